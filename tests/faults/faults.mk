# The program that fails each allocation and system call in turn; see tests/faults/sweep.c.

RIG_SOURCES := $(call sources,tests/faults/rig)
ALL_SOURCES += $(RIG_SOURCES)
lint-tidy: $(RIG_SOURCES:%=tidy/%)

# These are called while a sanitizer is still starting.
$(call objects,$(addprefix tests/faults/rig/,fault.c heap.c system.c)): SANITIZE_FLAGS :=

$(BUILD)/tests/faults/sweep: $(call objects,tests/faults/sweep.c $(RIG_SOURCES)) \
		$(BUILD)/obj/support.a $(BUILD)/obj/tools.a $(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka $(CLI_LIBS) -o $@
