# make wheel; see docs/install.md.

# Debian's shared libarchive needs libxml2 and ICU, 35 MB for a format that dlpack does not read.
STATIC_ARCHIVE = $(wildcard $(shell $(CC) -print-file-name=libarchive.a))
ARCHIVE_NEEDS = $(shell objdump -p $(STATIC_ARCHIVE:.a=.so) | sed -n 's/^ *NEEDED */-l:/p')
SLIM_LIBS = $(if $(STATIC_ARCHIVE),$(STATIC_ARCHIVE) \
	$(filter-out -larchive -l:libxml2%,$(CLI_LIBS) $(ARCHIVE_NEEDS)),$(CLI_LIBS))
# Auditwheel counts on the system for expat, which small container images lack.
STATIC_EXPAT = $(wildcard $(shell $(CC) -print-file-name=libexpat.a))
PORTABLE_LIBS = $(patsubst -lexpat,$(or $(STATIC_EXPAT),-lexpat),$(SLIM_LIBS))
PORTABLE_LINK = $(LINK) -Wl,--start-group $^ -Wl,--end-group,--as-needed,--gc-sections \
	$(PORTABLE_LIBS)

$(BUILD)/portable/dlpack: $(call objects,cli/main.c scripts/wheel/entropy.c) $(BUILD)/obj/tools.a \
		$(BUILD)/libdlpk.a
	@mkdir -p $(@D)
	$(PORTABLE_LINK) -o $@

WHEEL_VENV := build/wheel-venv
.PHONY: wheel
wheel:
	@scripts/install-packages build python wheel
	@echo "Building in build/" && $(MAKE) -s $(JOBS) BUILD=build SANITIZE= build/portable/dlpack \
		venv VENV=$(WHEEL_VENV) REQUIREMENTS=scripts/wheel/requirements.txt
	@$(if $(FATBIN),:,echo "The wheel will have no GPU kernels; they need nvcc." >&2)
	@+$(WHEEL_VENV)/bin/python scripts/wheel/make_wheel.py build/portable/dlpack dist
