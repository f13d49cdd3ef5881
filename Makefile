# make           the command, both libraries and the examples, in build/
# make demo      pack a picture set (or DATA=folder), train on it and run the benchmark
# make test      the tests
# make install   into PREFIX, below DESTDIR
#
# SANITIZE=address,undefined or SANITIZE=thread builds in a folder of its own.

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= python3

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
VENV ?= build/venv
VERSION := $(shell sed -n 's/^.define DLPK_VERSION "\(.*\)"/\1/p' include/dlpk.h)
SONAME := libdlpk.so.0

LIB_PACKAGES := libjpeg libpng libwebp libwebpdemux libwebpmux libzstd
CLI_PACKAGES := libarchive
LIB_LIBS = $(shell pkg-config --libs $(LIB_PACKAGES)) -lm -pthread
CLI_LIBS = $(shell pkg-config --libs $(CLI_PACKAGES)) $(LIB_LIBS)

# Contracted floating point would make results depend on the processor.
BASE_FLAGS = -std=c11 -D_GNU_SOURCE -I. -Iinclude -pthread -fPIC -fvisibility=hidden \
	-ffp-contract=off -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror) $(PACKAGE_FLAGS) $(SANITIZE_FLAGS)
PACKAGE_FLAGS = $(eval PACKAGE_FLAGS := $(patsubst -I%,-isystem %,\
	$(shell pkg-config --cflags $(LIB_PACKAGES) $(CLI_PACKAGES) libxxhash)))$(PACKAGE_FLAGS)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
AVX2_FLAGS := -mavx2 -mbmi -mbmi2 -mlzcnt -mpopcnt -mf16c
AVX512_FLAGS := $(AVX2_FLAGS) $(addprefix -mavx512,f bw dq vl cd vbmi vbmi2 vnni)
isa_flags = $(if $(filter %_avx2.c,$1),$(AVX2_FLAGS))$(if $(filter %_avx512.c,$1),$(AVX512_FLAGS))
LINK = $(CC) $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)

OTHER_ISAS := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),,\
	%_avx2.c %_avx512.c)
sources = $(sort $(filter-out $(OTHER_ISAS),$(wildcard $(addsuffix /*.c,$1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

LIB_SOURCES := $(call sources,base format codec codec/jpeg transform loader loader/cpu pack)
TOOL_SOURCES := $(filter-out cli/main.c,$(call sources,pack/sources unpack bench cli))
SUPPORT_SOURCES := $(call sources,tests/support)
TEST_SOURCES := $(filter-out $(SUPPORT_SOURCES),$(call sources,tests/*))
EXAMPLE_SOURCES := $(call sources,examples)
ALL_SOURCES := $(LIB_SOURCES) $(TOOL_SOURCES) $(wildcard cli/main.c) $(SUPPORT_SOURCES) \
	$(TEST_SOURCES) $(EXAMPLE_SOURCES)

EXAMPLES := $(EXAMPLE_SOURCES:%.c=$(BUILD)/%)
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)

.PHONY: all demo test test-programs install clean format
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/dlpack $(BUILD)/libdlpk.a $(BUILD)/libdlpk.so $(EXAMPLES)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(call isa_flags,$<) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libdlpk.a: $(call objects,$(LIB_SOURCES))
$(BUILD)/obj/tools.a: $(call objects,$(TOOL_SOURCES))
$(BUILD)/obj/support.a: $(call objects,$(SUPPORT_SOURCES))
$(BUILD)/%.a:
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libdlpk.so: $(call objects,$(LIB_SOURCES))
	$(LINK) -shared -Wl,-soname,$(SONAME) $^ $(LIB_LIBS) -o $@
	ln -sf libdlpk.so $(BUILD)/$(SONAME)

$(BUILD)/dlpack: $(BUILD)/obj/cli/main.o $(BUILD)/obj/tools.a $(BUILD)/libdlpk.a
	$(LINK) $^ $(CLI_LIBS) -o $@

# Examples link the shared library, which holds them to the public interface.
$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/libdlpk.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -ldlpk -Wl,-rpath,'$$ORIGIN/..' -lm -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/support.a $(BUILD)/obj/tools.a \
		$(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(CLI_LIBS) -o $@

test-programs: all $(TEST_PROGRAMS)

$(VENV)/ready: tests/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	touch $@

tidy/%.c:
	clang-tidy --quiet $*.c -- $(BASE_FLAGS) $(call isa_flags,$*.c)

format:
	clang-format -i $$(git ls-files -co --exclude-standard '*.c' '*.h')

clean:
	rm -rf build

-include $(patsubst %.o,%.d,$(call objects,$(ALL_SOURCES)))
