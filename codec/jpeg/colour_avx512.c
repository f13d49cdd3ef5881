#include <immintrin.h>

#include "codec/jpeg/kernels.h"

typedef __m512i vector;
#define V(name) _mm512_##name
#define LOAD(from) _mm512_loadu_si512((const void *)(from))
#define STORE(to, x) _mm512_storeu_si512((void *)(to), x)

DLPK_INLINE vector neighbours(const uint8_t *row)
{
    const vector within = _mm512_set4_epi32(0x08070706, 0x06050504, 0x04030302, 0x02010100);
    const vector start =
        _mm512_set_epi64(0x1818181818181818, 0x1818181818181818, 0x1010101010101010,
                         0x1010101010101010, 0x0808080808080808, 0x0808080808080808, 0, 0);
    return _mm512_permutexvar_epi8(_mm512_add_epi8(within, start), LOAD(row));
}

#include "codec/jpeg/colour_vector.h"

void dlpk_jpeg_widen_avx512(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t gaps,
                            int left_bias, int right_bias)
{
    widen_row(out, near, far, gaps, left_bias, right_bias);
}

void dlpk_jpeg_colour_avx512(uint8_t *const rgb[3], const uint8_t *const ycbcr[3], size_t width)
{
    convert_row(rgb, ycbcr, width);
}
