#include <immintrin.h>

#include "codec/jpeg/kernels.h"

typedef __m256i vector;
#define V(name) _mm256_##name
#define LOAD(from) _mm256_loadu_si256((const void *)(from))
#define STORE(to, x) _mm256_storeu_si256((void *)(to), x)

DLPK_INLINE vector neighbours(const uint8_t *row)
{
    const __m128i pairs = _mm_setr_epi8(0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8);
    return _mm256_shuffle_epi8(_mm256_permute4x64_epi64(LOAD(row), 0x94),
                               _mm256_broadcastsi128_si256(pairs));
}

#include "codec/jpeg/colour_vector.h"

void dlpk_jpeg_widen_avx2(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t gaps,
                          int left_bias, int right_bias)
{
    widen_row(out, near, far, gaps, left_bias, right_bias);
}

void dlpk_jpeg_colour_avx2(uint8_t *const rgb[3], const uint8_t *const ycbcr[3], size_t width)
{
    convert_row(rgb, ycbcr, width);
}

void dlpk_jpeg_blend_avx2(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t width,
                          int bias)
{
    for (size_t x = 0; x < width; x += sizeof(vector)) {
        vector nearer = LOAD(near + x), farther = LOAD(far + x);
        vector half[2] = {_mm256_unpacklo_epi8(nearer, farther),
                          _mm256_unpackhi_epi8(nearer, farther)};
        for (int i = 0; i < 2; i++)
            half[i] = _mm256_srli_epi16(
                _mm256_add_epi16(_mm256_maddubs_epi16(half[i], WORDS(3 | 1 << 8)), WORDS(bias)), 2);
        STORE(out + x, _mm256_packus_epi16(half[0], half[1]));
    }
}
