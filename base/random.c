#include "base/random.h"

/* A Feistel network over the next power of two, applied again until the result is in range.
 * Tiny domains get at least MIN_BITS, as narrower halves reach few of the possible orders. */
enum { ROUNDS = 8, MIN_BITS = 8 };

uint64_t dlpk_permute(uint64_t key, uint64_t count, uint64_t at)
{
    if (count < 2)
        return 0;
    int bits = DLPK_MAX(64 - __builtin_clzll(count - 1), MIN_BITS), low_bits = bits / 2;
    const uint64_t mask[2] = {(1ULL << low_bits) - 1, (1ULL << (bits - low_bits)) - 1};
    key = dlpk_derive(key, count);
    do {
        uint64_t half[2] = {at & mask[0], at >> low_bits};
        for (int round = 0; round < ROUNDS; round++) {
            int side = round & 1;
            uint64_t input = half[!side] * ROUNDS + (uint64_t)round;
            half[side] ^= dlpk_mix(key + input * DLPK_GOLDEN_GAMMA) & mask[side];
        }
        at = half[1] << low_bits | half[0];
    } while (at >= count);
    return at;
}
