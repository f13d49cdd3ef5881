/* Seeded choices for property tests. */
#ifndef DLPK_TESTS_LOADER_CHANCE_H
#define DLPK_TESTS_LOADER_CHANCE_H

#include "tests/support/testing.h"

/* From 1 to `most`, with small numbers as likely as large ones. */
static inline uint64_t some(dlpk_random *random, uint64_t most)
{
    uint64_t bound = 2ULL << dlpk_random_below(random, 64 - (uint64_t)__builtin_clzll(most));
    return 1 + dlpk_random_below(random, DLPK_MIN(bound, most));
}

static inline bool one_in(dlpk_random *random, uint64_t count)
{
    return dlpk_random_below(random, count) == 0;
}

#endif
