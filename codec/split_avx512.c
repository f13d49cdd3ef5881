#include <immintrin.h>

#include "base/macros.h"
#include "codec/split.h"

enum { STEP = 64 };

/* Bit i is set where i is a multiple of 3. */
#define EVERY_THIRD 0x9249249249249249U

/* As 64 is 1 modulo 3, a channel's bytes have different places in the three vectors. Two blends
 * therefore collect them in one, and a permutation, which counts modulo 64, sorts them. */
DLPK_INLINE void store_channel(uint8_t *out, __m512i at_0, __m512i at_1, __m512i at_2, int channel)
{
    const __m512i count = _mm512_set_epi64(
        0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928, 0x2726252423222120,
        0x1F1E1D1C1B1A1918, 0x1716151413121110, 0x0F0E0D0C0B0A0908, 0x0706050403020100);
    __m512i order = _mm512_add_epi8(_mm512_add_epi8(count, count),
                                    _mm512_add_epi8(count, _mm512_set1_epi8(channel)));
    __m512i mixed = _mm512_mask_blend_epi8(EVERY_THIRD << 1, at_0, at_1);
    mixed = _mm512_mask_blend_epi8(EVERY_THIRD << 2, mixed, at_2);
    _mm512_storeu_si512(out, _mm512_permutexvar_epi8(order, mixed));
}

void dlpk_split_rgb_avx512(uint8_t *red, uint8_t *green, uint8_t *blue, const uint8_t *rgb,
                           size_t width)
{
    if (width < STEP) {
        dlpk_split_rgb_avx2(red, green, blue, rgb, width);
        return;
    }
    for (size_t next = 0; next < width; next += STEP) {
        size_t x = DLPK_MIN(next, width - STEP); /* the last step overlaps the one before */
        __m512i first = _mm512_loadu_si512(rgb + 3 * x);
        __m512i second = _mm512_loadu_si512(rgb + 3 * x + 64);
        __m512i third = _mm512_loadu_si512(rgb + 3 * x + 128);
        store_channel(red + x, first, third, second, 0);
        store_channel(green + x, second, first, third, 1);
        store_channel(blue + x, third, second, first, 2);
    }
}
