# make           the command, both libraries and the examples, in build/
# make python    the Python package, to import from build/python; `pip install .` installs it
# make wheel     a wheel that carries its libraries, and the source package, in dist/
# make demo      pack a picture set (or DATA=folder), train on it and run the benchmark
# make bench-peers   compare with other loaders; PEERS="--help" passes options, DATA names the data
# make bench-kernels   time each CPU kernel at each level; KERNELS="--help" passes options
# make test      the tests; TESTS="tests/codec -k crop" passes arguments to pytest
# make fuzz      each fuzz target for FUZZ_SECONDS; FUZZ="jpeg filter" picks some
# make test-arm64, test-clang, test-bare   on other platforms; see docs/install.md
# make gpu-kit   one folder, build/gpu-kit, that checks and times dlpack on a machine with a GPU
# make lint      formatting and static analysis; `make format` mends the formatting
# make install   into PREFIX, below DESTDIR; `make uninstall` takes it away again
#
# demo, test and lint install the packages that they miss.
# SANITIZE=address,undefined or SANITIZE=thread builds in a folder of its own.
# GPU kernels are built if NVCC is found. CUDA_ARCHS="80 90" compiles them for fewer GPUs,
# CUDA_ARCHS=ptx leaves the compiling to the driver, and CUDA_ARCHS=none leaves them out.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
INCLUDEDIR ?= $(PREFIX)/include
LIBDIR ?= $(PREFIX)/lib
# Programs find a library in /usr/local only through the linker's cache, which is root's to renew.
LDCONFIG ?= $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),,-PATH="$$PATH:/sbin" ldconfig)
# Full debugging information for instrumented kernels takes minutes to compile.
CFLAGS ?= $(if $(SANITIZE),-O1 -g1,-O2 -g)
PYTHON ?= python3
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard $(or $(CUDA_HOME),/usr/local/cuda)/bin/nvcc))
CUDA_ARCHS ?= 75 80 90 100 120

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
VENV ?= build/venv
REQUIREMENTS ?= tests/requirements.txt
VERSION := $(shell sed -n 's/^.define DLPK_VERSION "\(.*\)"/\1/p' include/dlpk.h)
SONAME := libdlpk.so.0

LIB_PACKAGES := libjpeg libmd libpng libwebp libwebpdemux libwebpmux libzstd
CLI_PACKAGES := libarchive zlib libtiff-4 json-c libutf8proc expat yaml-0.1
LIB_LIBS = $(shell pkg-config --libs $(LIB_PACKAGES)) -ldl -lm -pthread
CLI_LIBS = $(shell pkg-config --libs $(CLI_PACKAGES)) -lcsv -lgif $(LIB_LIBS)

# Contracted floating point would make results depend on the processor.
BASE_FLAGS = -std=c11 -D_GNU_SOURCE -I. -Iinclude -pthread -fPIC -fvisibility=hidden \
	-ffp-contract=off -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror) $(PACKAGE_FLAGS) $(SANITIZE_FLAGS)
PACKAGE_FLAGS = $(eval PACKAGE_FLAGS := $(patsubst -I%,-isystem %,\
	$(shell pkg-config --cflags $(LIB_PACKAGES) $(CLI_PACKAGES) libxxhash libcurl)))$(PACKAGE_FLAGS)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
AVX2_FLAGS := -mavx2 -mbmi -mbmi2 -mlzcnt -mpopcnt -mf16c
AVX512_FLAGS := $(AVX2_FLAGS) $(addprefix -mavx512,f bw dq vl cd vbmi vbmi2 vnni)
isa_flags = $(if $(filter %_avx2.c,$1),$(AVX2_FLAGS))$(if $(filter %_avx512.c,$1),$(AVX512_FLAGS))
LINK = $(CC) $(SANITIZE_FLAGS) $(CFLAGS) $(LDFLAGS)

OTHER_ISAS := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),,\
	%_avx2.c %_avx512.c)
sources = $(sort $(filter-out $(OTHER_ISAS),$(wildcard $(addsuffix /*.c,$1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

LIB_SOURCES := $(call sources,base format format/remote codec codec/jpeg transform transform/ops transform/labels loader \
	loader/cpu loader/cuda loader/cuda/jpeg loader/cuda/pixels pack)
TOOL_SOURCES := $(filter-out cli/main.c,$(call sources,pack/sources pack/sources/* unpack bench \
	bench/page cli))
SUPPORT_SOURCES := $(call sources,tests/support)
TEST_SOURCES := $(filter-out $(SUPPORT_SOURCES) tests/fuzz/%,$(call sources,tests/*))
STANDIN_SOURCES := $(call sources,tests/cuda/standin)
EXAMPLE_SOURCES := $(call sources,examples bench/scripts)
MICRO_SOURCES := $(call sources,bench/kernels)
EXTENSION_SOURCES := $(call sources,python/native)
ALL_SOURCES := $(LIB_SOURCES) $(TOOL_SOURCES) $(wildcard cli/main.c) $(SUPPORT_SOURCES) \
	$(TEST_SOURCES) $(STANDIN_SOURCES) $(EXAMPLE_SOURCES) $(MICRO_SOURCES) $(EXTENSION_SOURCES)

EXAMPLES := $(EXAMPLE_SOURCES:%.c=$(BUILD)/%)
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)
STANDIN := $(BUILD)/tests/cuda/standin/libcuda.so.1
PACKAGE_FILES := $(addprefix $(BUILD)/,$(wildcard python/dlpk/*.py*) python/dlpk/py.typed)

ROOMS := $(wildcard include base format codec transform loader pack unpack bench cli python examples \
	tests)
C_FILES = $(shell find $(ROOMS) -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp')
TYPED_PYTHON_FILES = $(shell find $(filter-out tests,$(ROOMS)) scripts -name '*.py')

# A make that starts after packages are installed sees them. It is parallel unless told otherwise.
MAKEFLAGS += --no-print-directory
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all libraries-present python demo bench-peers bench-kernels test test-python test-programs \
	venv lint lint-format lint-tidy lint-ruff lint-mypy format install uninstall clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/dlpack $(BUILD)/libdlpk.a $(BUILD)/libdlpk.so $(EXAMPLES)

libraries-present:
	@scripts/install-packages --check build

$(BUILD)/obj/%.o: %.c Makefile | libraries-present
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(call isa_flags,$<) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Vector kernels touch only their own thread's rows, and ASan sees their stray pointers. These
# further checks would make them take minutes to compile and run.
$(BUILD)/obj/%_avx2.o $(BUILD)/obj/%_avx512.o: SANITIZE_FLAGS += \
	$(if $(SANITIZE),$(addprefix -fno-sanitize=,thread null pointer-overflow object-size alignment))

# Every build folder shares one fatbin, and every GPU's code in it comes from the one PTX that the
# tests read. Fused multiply-adds would differ from the CPU's results, and older drivers
# cannot read what newer toolkits compress.
NVCC_FLAGS := -I. -Iinclude --fmad=false --no-compress -Xptxas -warn-spills,-warn-lmem-usage \
	$(if $(WERROR),-Werror all-warnings -Xptxas -Werror)
KNOWN_ARCHS := $(if $(filter-out none,$(CUDA_ARCHS)),$(if $(NVCC),\
	$(patsubst sm_%,%,$(shell "$(NVCC)" --list-gpu-code))))
BUILT_ARCHS := $(filter $(KNOWN_ARCHS),$(CUDA_ARCHS))
FATBIN := $(if $(filter 75,$(KNOWN_ARCHS)),build/cuda/$(subst $() ,-,$(strip ptx $(BUILT_ARCHS))).fatbin)

$(FATBIN): loader/cuda/kernels.cu Makefile
	@mkdir -p $(@D)
	"$(NVCC)" $(NVCC_FLAGS) -arch=compute_75 \
		-code=$(subst $() ,$(comma),$(strip compute_75 $(BUILT_ARCHS:%=sm_%))) \
		-MMD -MP -MF $(@:.fatbin=.d) -MT $@ -fatbin $< -o $@ || \
		{ echo 'Set CUDA_ARCHS=none to build without GPU kernels.' >&2; exit 1; }

# The file changes when another fatbin is chosen.
$(BUILD)/obj/fatbin-name: FORCE
	@mkdir -p $(@D) && echo '$(FATBIN)' | cmp -s - $@ || echo '$(FATBIN)' >$@

$(BUILD)/obj/loader/cuda/image.o: $(FATBIN) $(BUILD)/obj/fatbin-name
$(BUILD)/obj/loader/cuda/image.o: BASE_FLAGS += $(if $(FATBIN),-DDLPK_FATBIN='"$(FATBIN)"' \
	-DDLPK_CUDA_TARGETS='"$(BUILT_ARCHS:%=sm_%)"' \
	-DDLPK_CUDA_TOOLKIT=$(shell "$(NVCC)" --version | sed -n 's/.*release \([0-9]*\).*/\1/p'))

$(BUILD)/libdlpk.a: $(call objects,$(LIB_SOURCES))
$(BUILD)/obj/tools.a: $(call objects,$(TOOL_SOURCES))
$(BUILD)/obj/support.a: $(call objects,$(SUPPORT_SOURCES))
$(BUILD)/%.a:
	@mkdir -p $(@D) && rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libdlpk.so: include/dlpk.map $(call objects,$(LIB_SOURCES))
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,$< $(filter %.o,$^) $(LIB_LIBS) -o $@
	ln -sf libdlpk.so $(BUILD)/$(SONAME)

$(BUILD)/dlpack: $(BUILD)/obj/cli/main.o $(BUILD)/obj/tools.a $(BUILD)/libdlpk.a
	$(LINK) $^ $(CLI_LIBS) -o $@

# Examples link the shared library, which holds them to the public interface.
$(BUILD)/examples/make_pictures: EXAMPLE_LIBS = $(shell pkg-config --libs libjpeg)
$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/libdlpk.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -ldlpk -Wl,-rpath,'$$ORIGIN/..' $(EXAMPLE_LIBS) -lm -o $@

# It needs the whole toolkit, which `all` does without. The driver compiles it for the GPU at hand.
CUDA_EXAMPLES := $(if $(FATBIN),$(if $(SANITIZE),,$(BUILD)/examples/train_cuda))
$(BUILD)/examples/train_cuda: examples/train_cuda.cu $(BUILD)/libdlpk.so
	@mkdir -p $(@D)
	"$(NVCC)" -Iinclude -arch=sm_75 $(if $(WERROR),-Werror all-warnings) $< -L$(BUILD) -ldlpk \
		-Xlinker -rpath,'\$$ORIGIN/..' -o $@

$(BUILD)/bench/scripts/%: $(BUILD)/obj/bench/scripts/%.o $(BUILD)/obj/tools.a $(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,--as-needed $(CLI_LIBS) -o $@

$(BUILD)/bench/kernels: $(call objects,$(MICRO_SOURCES)) $(BUILD)/obj/tools.a $(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,--as-needed $(CLI_LIBS) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/support.a $(BUILD)/obj/tools.a \
		$(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(CLI_LIBS) -o $@

$(STANDIN): $(call objects,$(STANDIN_SOURCES) base/random.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(@F) $^ -lm -pthread -o $@

$(filter $(BUILD)/tests/cuda/%,$(TEST_PROGRAMS)): | $(STANDIN)

python: $(BUILD)/python/dlpk/_native.abi3.so $(PACKAGE_FILES)

$(BUILD)/obj/python/%.o tidy/python/%.c: BASE_FLAGS += -isystem "$(PYTHON_HEADERS)"
PYTHON_HEADERS = $(shell "$(PYTHON)" -c 'import sysconfig; print(sysconfig.get_path("include"))')

# The library stays private to the extension, as the process may load another libdlpk.
$(BUILD)/python/dlpk/_native.abi3.so: $(call objects,$(EXTENSION_SOURCES)) $(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,--exclude-libs,ALL $^ $(LIB_LIBS) -o $@

$(PACKAGE_FILES): $(BUILD)/%: %
	@mkdir -p $(@D)
	ln -sfr $< $@

# Where TESTS names files or folders, the C tests of the other folders are not built.
NAMED_FOLDERS := $(foreach path,$(filter tests/%,$(TESTS)),$(word 2,$(subst /, ,$(path))))
UNNAMED_TESTS := $(if $(NAMED_FOLDERS),$(basename $(addprefix $(BUILD)/,\
	$(filter-out $(addprefix tests/,$(NAMED_FOLDERS:=/%)),$(wildcard tests/*/test_*.c)))))
test-programs: all python $(BUILD)/bench/kernels $(CUDA_EXAMPLES) $(STANDIN) \
	$(filter-out $(UNNAMED_TESTS),$(TEST_PROGRAMS))

demo:
	@scripts/install-packages build
	@echo "Building in $(BUILD)/" && $(MAKE) -s $(JOBS) all
	@scripts/demo $(BUILD) "$$DATA"

# A rival whose system packages are missing gets a row that says so.
bench-peers:
	@scripts/install-packages build python
	@-scripts/install-packages peers
	@echo "Building in $(BUILD)/" && $(MAKE) -s $(JOBS) $(BUILD)/dlpack python \
		$(BUILD)/bench/scripts/draw_page
	@DLPK_BUILD=$(BUILD) PYTHONPATH=bench $(PYTHON) -m peers $(PEERS)

bench-kernels:
	@$(MAKE) -s $(JOBS) $(BUILD)/bench/kernels
	@$(BUILD)/bench/kernels $(KERNELS)

PYTEST_PROGRAM = $(VENV)/bin/python -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile
# Packages are installed without bytecode. If none were kept, every process would compile torch anew.
PYTEST = PYTHONDONTWRITEBYTECODE= DLPK_BUILD=$(BUILD) DLPK_SANITIZE=$(SANITIZE) $(PYTEST_PROGRAM)

test:
	@scripts/install-packages build python test
	@echo "Building in $(BUILD)/" && $(MAKE) -s $(JOBS) venv test-programs
	@$(PYTEST) $(if $(SANITIZE),--ignore tests/python) $(TESTS)

# Python loads a sanitized extension only behind ASan's runtime, and itself leaks at exit.
ASAN_PYTHON = LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0
test-python: venv python $(BUILD)/dlpack $(BUILD)/tests/format/make_noise $(STANDIN)
	@$(if $(findstring address,$(SANITIZE)),$(ASAN_PYTHON)) $(PYTEST) tests/python

venv: $(VENV)/ready
$(VENV)/ready: $(sort $(REQUIREMENTS) tests/requirements.txt)
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --no-compile -r $(REQUIREMENTS)
	touch $@

lint:
	@scripts/install-packages build python test lint
	@$(MAKE) -s -k $(JOBS) lint-format lint-tidy lint-ruff lint-mypy

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

# How far the analyzer follows each function's paths. Its own default, 225000, takes minutes more.
ANALYZER_NODES ?= 20000
lint-tidy: $(ALL_SOURCES:%=tidy/%)
tidy/%.c:
	clang-tidy --quiet $*.c -- $(BASE_FLAGS) $(call isa_flags,$*.c) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

lint-ruff: venv
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .

lint-mypy: venv
	$(VENV)/bin/mypy $(TYPED_PYTHON_FILES)

format: venv
	clang-format -i $(C_FILES)
	$(VENV)/bin/ruff format .

install: $(BUILD)/dlpack $(BUILD)/libdlpk.a $(BUILD)/libdlpk.so
	install -D -m 755 $(BUILD)/dlpack "$(DESTDIR)$(BINDIR)/dlpack"
	install -D -m 644 include/dlpk.h "$(DESTDIR)$(INCLUDEDIR)/dlpk.h"
	install -D -m 644 $(BUILD)/libdlpk.a "$(DESTDIR)$(LIBDIR)/libdlpk.a"
	install -m 755 $(BUILD)/libdlpk.so "$(DESTDIR)$(LIBDIR)/libdlpk.so.$(VERSION)"
	ln -sf libdlpk.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libdlpk.so"
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
		-e 's|@VERSION@|$(VERSION)|' -e 's|@PACKAGES@|$(LIB_PACKAGES)|' dlpk.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/dlpk.pc"
	$(LDCONFIG)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/dlpack" "$(DESTDIR)$(INCLUDEDIR)/dlpk.h"
	for name in libdlpk.a libdlpk.so $(SONAME) libdlpk.so.$(VERSION) pkgconfig/dlpk.pc; do \
		rm -f "$(DESTDIR)$(LIBDIR)/$$name"; done
	$(LDCONFIG)

clean:
	rm -rf build

-include cli/extras.mk
-include scripts/wheel/wheel.mk
-include tests/cuda/kit/kit.mk
-include tests/platforms/platforms.mk
-include tests/faults/faults.mk
-include tests/fuzz/fuzz.mk
-include $(patsubst %.o,%.d,$(call objects,$(ALL_SOURCES))) $(FATBIN:.fatbin=.d)
