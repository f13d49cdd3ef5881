/* Ways to walk a loader through its passes, and to say which samples they must bring. */
#ifndef DLPK_TESTS_LOADER_PASSES_H
#define DLPK_TESTS_LOADER_PASSES_H

#include "tests/loader/fixtures.h"

/* The two arguments that stand for an array of sample numbers. */
#define INDICES(...) (const uint64_t[]){__VA_ARGS__}, DLPK_COUNT(((const uint64_t[]){__VA_ARGS__}))

/* `wanted` is the rest of the pass, as in "3 4|5 (3)": batches, and in brackets what is not valid.
 */
#define CHECK_PASS(loader, wanted) assert_string_equal(spell_pass(loader).text, wanted)

typedef struct spelling {
    char text[1024];
} spelling;

static inline spelling spell_pass(dlpk_loader *loader)
{
    spelling out = {""};
    size_t size = 0;
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
            const char *gap = size == 0 ? "" : row == 0 ? "|" : " ";
            size += (size_t)snprintf(out.text + size, sizeof out.text - size,
                                     int_at(batch, "valid", row) ? "%s%d" : "%s(%d)", gap,
                                     (int)int_at(batch, "index", row));
            CHECK(size < sizeof out.text, "the pass is too long");
        }
    }
    return out;
}

static inline void skip_batches(dlpk_loader *loader, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        dlpk_batch_release(next_batch(loader));
}

static inline dlpk_state saved_state(const dlpk_loader *loader)
{
    dlpk_state state;
    CHECK_OK(dlpk_loader_save(loader, &state, TEST_ERROR));
    return state;
}

#endif
