/* The colour kernels for any vector width. The file that includes this first defines `vector`,
 * V(name) for an intrinsic, LOAD, STORE, and neighbours(): each of half a vector's bytes paired
 * with the byte after it. */
#ifndef DLPK_CODEC_JPEG_COLOUR_VECTOR_H
#define DLPK_CODEC_JPEG_COLOUR_VECTOR_H

#include "codec/jpeg/colour.h"

#define WORDS(x) V(set1_epi16)((short)(x))

/* Sixteenths of four samples: `first` and `second` weigh each pair across. */
DLPK_INLINE vector mix(vector near, vector far, int first, int second, vector bias)
{
    vector sum = V(add_epi16)(V(maddubs_epi16)(near, WORDS(3 * (first | second << 8))),
                              V(maddubs_epi16)(far, WORDS(first | second << 8)));
    return V(add_epi16)(sum, bias);
}

DLPK_INLINE void widen_row(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t gaps,
                           int left_bias, int right_bias)
{
    for (size_t i = 0; i < gaps; i += sizeof(vector) / 2) {
        vector near_pairs = neighbours(near + i), far_pairs = neighbours(far + i);
        vector left = mix(near_pairs, far_pairs, 3, 1, WORDS(left_bias));
        vector right = mix(near_pairs, far_pairs, 1, 3, WORDS(right_bias));
        STORE(out + 2 * i, V(srli_epi16)(left, 4) | (V(slli_epi16)(right, 4) & WORDS(0xFF00)));
    }
}

/* `chroma` has Cb and Cr as signed bytes, side by side. */
DLPK_INLINE void convert(vector rgb[3], vector luma, vector chroma)
{
    vector twice_cb = V(maddubs_epi16)(WORDS(2), chroma),
           twice_cr = V(maddubs_epi16)(WORDS(2 << 8), chroma);
    vector low =
        V(add_epi16)(V(maddubs_epi16)(WORDS(DLPK_GREEN_LOW), chroma), WORDS(DLPK_GREEN_BIAS));
    vector green =
        V(add_epi16)(V(maddubs_epi16)(WORDS(DLPK_GREEN_HIGH), chroma), V(srai_epi16)(low, 8));
    rgb[0] = V(add_epi16)(luma, V(mulhrs_epi16)(twice_cr, WORDS(DLPK_RED_Q15)));
    rgb[1] = V(sub_epi16)(luma, V(srai_epi16)(green, 7));
    rgb[2] = V(add_epi16)(luma, V(mulhrs_epi16)(twice_cb, WORDS(DLPK_BLUE_Q15)));
}

DLPK_INLINE void convert_row(uint8_t *const rgb[3], const uint8_t *const ycbcr[3], size_t width)
{
    uint8_t *const out[3] = {rgb[0], rgb[1], rgb[2]};
    const uint8_t *const in[3] = {ycbcr[0], ycbcr[1], ycbcr[2]};
    for (size_t x = 0; x < width; x += sizeof(vector)) {
        vector luma = LOAD(in[0] + x), low[3], high[3];
        vector cb = LOAD(in[1] + x) ^ WORDS(0x8080), cr = LOAD(in[2] + x) ^ WORDS(0x8080);
        convert(low, V(unpacklo_epi8)(luma, WORDS(0)), V(unpacklo_epi8)(cb, cr));
        convert(high, V(unpackhi_epi8)(luma, WORDS(0)), V(unpackhi_epi8)(cb, cr));
        DLPK_UNROLL
        for (int c = 0; c < 3; c++)
            STORE(out[c] + x, V(packus_epi16)(low[c], high[c]));
    }
}

#endif
