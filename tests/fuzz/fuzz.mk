# make fuzz and make fuzz-quick; see docs/fuzzing.md.

FUZZ_SOURCES := $(call sources,tests/fuzz)
FUZZ_MAINS := $(filter tests/fuzz/fuzz_%,$(FUZZ_SOURCES))
FUZZ ?= $(FUZZ_MAINS:tests/fuzz/fuzz_%.c=%)
FUZZ_SECONDS ?= 600
FUZZ_JOBS ?= $(shell nproc)
FUZZ_CC ?= clang
FUZZ_CFLAGS = -O1 -g1
FUZZ_BUILD = build/fuzz
# Optimising takes three times as long to compile, which a quick run does not win back.
fuzz-quick: FUZZ_CFLAGS = -O0 -g1
fuzz-quick: FUZZ_BUILD = build/fuzz-quick

ALL_SOURCES += $(FUZZ_SOURCES)
lint-tidy: $(FUZZ_SOURCES:%=tidy/%)

.PHONY: fuzz fuzz-quick fuzz-programs
fuzz-programs:
	@FUZZ_CC="$(FUZZ_CC)" scripts/install-packages build test fuzz
	@echo "Building in $(FUZZ_BUILD)/" && $(MAKE) -s $(JOBS) FUZZING=1 BUILD=$(FUZZ_BUILD) \
		CC="$(FUZZ_CC)" CFLAGS="$(FUZZ_CFLAGS)" SANITIZE=address,undefined CUDA_ARCHS=none \
		venv $(FUZZ_BUILD)/make_seeds $(FUZZ:%=$(FUZZ_BUILD)/fuzz_%)

RUN_FUZZERS = $(VENV)/bin/python tests/fuzz/run.py $(FUZZ_BUILD) $(FUZZ) --jobs $(FUZZ_JOBS)
fuzz: fuzz-programs
	@$(RUN_FUZZERS) --seconds $(FUZZ_SECONDS)
fuzz-quick: fuzz-programs
	@$(RUN_FUZZERS)

ifdef FUZZING
# A stack's depth varies from run to run, and would keep a seeded run from repeating itself.
FUZZ_FLAGS = -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth
BASE_FLAGS += $(FUZZ_FLAGS)

# Tracing the comparisons of a loop over pixels or bits takes most of the time, and guides nowhere.
FUZZ_LOOPS := %_avx2.c %_avx512.c base/checksum.c base/random.c codec/split.c loader/cuda/% \
	$(addprefix codec/jpeg/,bounds.c colour.c huffman.c idct.c indexer.c pairs.c reduced.c \
		refinement.c stride_table.c strips.c sweep.c) \
	$(addprefix transform/,kernels.c render.c resize.c taps.c ops/% labels/%) tests/cuda/%
$(call objects,$(filter $(FUZZ_LOOPS),$(ALL_SOURCES))): FUZZ_FLAGS += -fno-sanitize-coverage=trace-cmp
$(call objects,$(FUZZ_SOURCES) $(SUPPORT_SOURCES)): FUZZ_FLAGS =

$(addprefix $(BUILD)/fuzz_,folder webdataset coco voc yolo table masks beton): \
	FUZZ_LDFLAGS = -Wl,--wrap=dlpk_annotated_declare_class,--wrap=dlpk_crew_run

# A saved state names its pack by a checksum, so its target must agree with the seeds.
UNSEALED := $(BUILD)/fuzz_container $(BUILD)/fuzz_state $(BUILD)/make_seeds
$(UNSEALED): $(call objects,tests/fuzz/unsealed.c)
$(UNSEALED): FUZZ_LDFLAGS = -Wl,--wrap=dlpk_checksum,--wrap=dlpk_checksum_for,--wrap=fsync
$(BUILD)/fuzz_pipeline $(BUILD)/fuzz_gpu: FUZZ_LDFLAGS = -Wl,--wrap=dlpk_pipeline_plan_tiles
$(BUILD)/fuzz_gpu: $(STANDIN)
$(BUILD)/fuzz_gpu: FUZZ_LDFLAGS += -Wl,--wrap=dlpk_cuda_get_image,-rpath,'$$ORIGIN/tests/cuda/standin'

FUZZ_ARCHIVES := $(addprefix $(BUILD)/,obj/fuzz.a obj/support.a obj/tools.a libdlpk.a)
$(BUILD)/obj/fuzz.a: $(call objects,$(filter-out $(FUZZ_MAINS) %/make_seeds.c,$(FUZZ_SOURCES)))
$(BUILD)/make_seeds: $(BUILD)/obj/tests/fuzz/make_seeds.o $(FUZZ_ARCHIVES)
	$(LINK) $^ $(FUZZ_LDFLAGS) -lcmocka $(LIB_LIBS) -o $@
$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_ARCHIVES)
	$(LINK) -fsanitize=fuzzer $^ $(FUZZ_LDFLAGS) -Wl,--as-needed -lcmocka $(CLI_LIBS) -o $@
endif
