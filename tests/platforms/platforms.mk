# Other processors, compilers and systems; see docs/install.md. TESTS replaces a target's own tests.

.PHONY: c-programs test-arm64 test-clang test-bare
c-programs: all $(BUILD)/bench/kernels $(STANDIN) $(filter-out $(UNNAMED_TESTS),$(TEST_PROGRAMS))

test-arm64:
	@scripts/install-packages build test arm64
	@$(MAKE) -s $(JOBS) venv all $(BUILD)/tests/loader/dump_batches
	@+MAKE="$(MAKE) $(JOBS) WERROR=1" tests/platforms/arm64 $(BUILD) $(PYTEST_PROGRAM) \
		$(or $(TESTS),$(wildcard tests/*/test_*.c) tests/spec tests/platforms/same_as_native.py)

test-clang:
	@scripts/install-packages build python test clang
	@$(MAKE) -s $(JOBS) BUILD=build/clang CC=clang WERROR=1 TESTS= test-programs
	@$(MAKE) BUILD=build/clang CC=clang WERROR=1 test \
		TESTS="$(or $(TESTS),$(wildcard tests/codec/test_*.c tests/transform/test_*.c))"

ROUTES ?= demo test source wheel
test-bare: $(filter wheel,$(ROUTES))
	@scripts/install-packages bare
	@tests/platforms/bare-root build/bare $(ROUTES)
