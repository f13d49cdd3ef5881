/* Random numbers as pure functions of their inputs. Packs and saved loader states rely on these
 * exact values, so the arithmetic must never change. */
#ifndef DLPK_BASE_RANDOM_H
#define DLPK_BASE_RANDOM_H

#include <stdint.h>

#include "base/macros.h"

#define DLPK_GOLDEN_GAMMA 0x9E3779B97F4A7C15U

/* SplitMix64's finaliser (Steele, Lea and Flood, 2014): a bijection that mixes every bit. */
DLPK_SHARED uint64_t dlpk_mix(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

/* An independent key for part `value` of what `key` stands for; chain it: seed, epoch, position. */
DLPK_SHARED uint64_t dlpk_derive(uint64_t key, uint64_t value)
{
    return dlpk_mix(dlpk_mix(key + DLPK_GOLDEN_GAMMA) + value * DLPK_GOLDEN_GAMMA);
}

/* A stream of draws. Start it from a derived key. */
typedef struct dlpk_random {
    uint64_t state;
} dlpk_random;

DLPK_SHARED uint64_t dlpk_random_bits(dlpk_random *random)
{
    random->state += DLPK_GOLDEN_GAMMA;
    return dlpk_mix(random->state);
}

DLPK_SHARED void dlpk_random_skip(dlpk_random *random, uint64_t draws)
{
    random->state += draws * DLPK_GOLDEN_GAMMA;
}

/* From 0 to `bound` - 1, with a bias below bound / 2^64. */
DLPK_SHARED uint64_t dlpk_random_below(dlpk_random *random, uint64_t bound)
{
    return (uint64_t)(((__uint128_t)dlpk_random_bits(random) * bound) >> 64);
}

/* In [0, 1). */
DLPK_SHARED double dlpk_random_unit(dlpk_random *random)
{
    return (double)(dlpk_random_bits(random) >> 11) * 0x1p-53;
}

/* A keyed shuffle of 0 .. `count` - 1 that needs no memory. `at` < `count`. */
uint64_t dlpk_permute(uint64_t key, uint64_t count, uint64_t at);

#endif
