#include <immintrin.h>

#include "base/macros.h"
#include "codec/split.h"

enum { STEP = 32 };

/* Each 128-bit lane works on 16 pixels, which are 48 bytes. */
DLPK_INLINE __m256i load_third(const uint8_t *rgb)
{
    return _mm256_loadu2_m128i((const __m128i *)(rgb + 48), (const __m128i *)rgb);
}

/* As 16 is 1 modulo 3, a channel's bytes have different places in the three thirds. Two blends
 * therefore collect them in one vector, and a shuffle sorts them. */
DLPK_INLINE void store_channel(uint8_t *out, __m256i at_0, __m256i at_1, __m256i at_2, int channel)
{
    const __m256i place_1 = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0));
    const __m256i place_2 = _mm256_slli_si256(place_1, 1);
    const __m256i red_order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 3, 6, 9, 12, 15, 2, 5, 8, 11, 14, 1, 4, 7, 10, 13));
    __m256i mixed = _mm256_blendv_epi8(_mm256_blendv_epi8(at_0, at_1, place_1), at_2, place_2);
    __m256i order = _mm256_add_epi8(red_order, _mm256_set1_epi8(channel));
    _mm256_storeu_si256((__m256i *)out, _mm256_shuffle_epi8(mixed, order));
}

void dlpk_split_rgb_avx2(uint8_t *red, uint8_t *green, uint8_t *blue, const uint8_t *rgb,
                         size_t width)
{
    if (width < STEP) {
        dlpk_split_rgb_c(red, green, blue, rgb, width);
        return;
    }
    for (size_t next = 0; next < width; next += STEP) {
        size_t x = DLPK_MIN(next, width - STEP); /* the last step overlaps the one before */
        __m256i first = load_third(rgb + 3 * x);
        __m256i second = load_third(rgb + 3 * x + 16);
        __m256i third = load_third(rgb + 3 * x + 32);
        store_channel(red + x, first, third, second, 0);
        store_channel(green + x, second, first, third, 1);
        store_channel(blue + x, third, second, first, 2);
    }
}
