/* The input is a byte that picks a loader, and then a saved state. A state that is refused must
 * change nothing. One that is taken must be saved as a state that leads to the same samples. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/orders.h"
#include "tests/loader/fixtures.h"

enum { STEPS = 5 };

static dlpk_state save(const dlpk_loader *loader)
{
    dlpk_state state;
    CHECK_OK(dlpk_loader_save(loader, &state, TEST_ERROR));
    return state;
}

/* A digest of the next few steps. */
static uint64_t walk(dlpk_loader *loader)
{
    uint64_t digest = 0;
    for (int step = 0; step < STEPS; step++) {
        dlpk_batch *batch;
        dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
        digest = dlpk_derive(digest, status);
        if (status == DLPK_END_OF_EPOCH || !fuzz_succeeded(status, &test_error))
            continue;
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
            digest = dlpk_derive(digest, int_at(batch, "index", row));
        dlpk_batch_release(batch);
    }
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    char *text = fuzz_text(data + 1, size - 1);
    dlpk_loader *loader = fuzz_order_open(data[0]);
    dlpk_state before = save(loader);
    if (fuzz_succeeded(dlpk_loader_restore(loader, text, TEST_ERROR), &test_error)) {
        dlpk_loader *twin = fuzz_order_open(data[0]);
        CHECK_OK(dlpk_loader_restore(twin, save(loader).text, TEST_ERROR));
        REQUIRE(walk(loader) == walk(twin), "the saved state leads elsewhere");
        CHECK_OK(dlpk_loader_restore(twin, save(loader).text, TEST_ERROR));
        dlpk_loader_destroy(twin);
    } else {
        REQUIRE(strcmp(before.text, save(loader).text) == 0, "a refused state left a trace");
    }
    dlpk_loader_destroy(loader);
    free(text);
    return 0;
}
