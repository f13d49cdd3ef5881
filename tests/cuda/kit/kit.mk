# make gpu-kit; see docs/gpu-testing.md.

PORTABLE := $(addprefix $(BUILD)/portable/,dlpack tests/cuda/test_equal)
$(BUILD)/portable/tests/%: $(BUILD)/obj/tests/%.o $(BUILD)/obj/support.a $(BUILD)/obj/tools.a \
		$(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(PORTABLE_LINK) -lcmocka -o $@

KIT_PROGRAMS = $(PORTABLE) $(STANDIN) $(CUDA_EXAMPLES) \
	$(addprefix $(BUILD)/tests/cuda/,time_loader test_handover test_damage)

.PHONY: gpu-kit
gpu-kit:
	@$(if $(FATBIN),:,echo "The kit needs kernels: install nvcc or set NVCC, and do not set" \
		"CUDA_ARCHS=none." >&2; exit 1)
	@scripts/install-packages build python test
	@echo "Building in $(BUILD)/" && $(MAKE) -s $(JOBS) python $(KIT_PROGRAMS) \
		$(BUILD)/examples/make_pictures
	@$(PYTHON) tests/cuda/kit/assemble.py $(BUILD) $(BUILD)/gpu-kit "$$DATA" $(KIT_PROGRAMS) \
		$(BUILD)/$(SONAME)
