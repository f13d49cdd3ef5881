/* The kernels of sharpness and blur, for any vector width. */
#ifndef DLPK_TRANSFORM_OPS_SPATIAL_VECTOR_H
#define DLPK_TRANSFORM_OPS_SPATIAL_VECTOR_H

#include "transform/ops/vector.h"

/* Each pair of bytes, weighed and added. */
DLPK_INLINE vector pairs(vector bytes, int first, int second)
{
    return V(maddubs_epi16)(bytes, WORDS(first | second << 8));
}

/* `sum` already has the 6 that rounds. The product divides by 13, exactly in this range. */
DLPK_INLINE vector sharpened(vector centre, vector sum, split_factor factor)
{
    return scaled_levels(centre, V(mulhi_epu16)(sum, WORDS(5042)), factor);
}

/* Even and odd pixels are worked out apart, from the same two loads of each row. */
static void sharpen(uint8_t *out, const uint8_t *const rows[3], size_t width, int32_t factor)
{
    const uint8_t *const in[3] = {rows[0], rows[1], rows[2]};
    split_factor parts = split(factor);
    for (size_t x = 0; x < width; x += VECTOR_BYTES) {
        vector even = WORDS(6), odd = WORDS(6);
        DLPK_UNROLL
        for (int i = 0; i < 3; i++) {
            vector left = LOAD(in[i] + x), right = LOAD(in[i] + x + 2);
            int middle = i == 1 ? 5 : 1;
            even = ADD(even, ADD(pairs(left, 1, middle), right & WORDS(0xFF)));
            odd = ADD(odd, ADD(V(srli_epi16)(left, 8), pairs(right, middle, 1)));
        }
        even = sharpened(V(srli_epi16)(LOAD(in[1] + x), 8), even, parts);
        odd = sharpened(LOAD(in[1] + x + 2) & WORDS(0xFF), odd, parts);
        STORE(out + x, V(packus_epi16)(V(unpacklo_epi16)(even, odd), V(unpackhi_epi16)(even, odd)));
    }
}

DLPK_INLINE void widen_16_reversed(int16_t *out, const uint8_t *in)
{
    const __m128i reverse = _mm_set_epi64x(0x0001020304050607, 0x08090A0B0C0D0E0F);
    __m128i levels = _mm_shuffle_epi8(_mm_loadu_si128((const void *)in), reverse);
    _mm256_storeu_si256((void *)out,
                        _mm256_slli_epi16(_mm256_cvtepu8_epi16(levels), DLPK_BLUR_BITS));
}

static void widen(int16_t *out, const uint8_t *in, int32_t width, int32_t margin)
{
    if (width <= DLPK_ROUND_UP(margin, 16)) {
        dlpk_widen_c(out, in, width, margin);
        return;
    }
    for (int32_t x = 0; x < width; x += VECTOR_WORDS)
        STORE(out + x, V(slli_epi16)(V(cvtepu8_epi16)(LOAD_HALF(in + x)), DLPK_BLUR_BITS));
    for (int32_t done = 0; done < margin; done += 16) {
        widen_16_reversed(out - done - 16, in + done + 1);
        widen_16_reversed(out + width + done, in + width - done - 17);
    }
}

/* A row goes in groups of this many vectors, and may end with half a group. */
enum { GROUP_VECTORS = DLPK_OP_GROUP / VECTOR_WORDS };

DLPK_INLINE void blur_sums(vector *sum, int vectors, const int16_t *centre, ptrdiff_t step,
                           const dlpk_blur_axis *axis)
{
    DLPK_UNROLL
    for (int i = 0; i < vectors; i++) {
        vector levels = LOAD(centre + i * VECTOR_WORDS);
        sum[i] = TIMES_Q15(ADD(levels, levels), WORDS(axis->weight[0]));
    }
    for (ptrdiff_t k = 1, radius = axis->radius; k <= radius; k++) {
        DLPK_UNROLL
        for (int i = 0; i < vectors; i++) {
            const int16_t *at = centre + i * VECTOR_WORDS;
            vector both = ADD(LOAD(at - k * step), LOAD(at + k * step));
            sum[i] = ADD(sum[i], TIMES_Q15(both, WORDS(axis->weight[k])));
        }
    }
}

DLPK_INLINE void group_across(int16_t *out, const int16_t *in, int vectors,
                              const dlpk_blur_axis *axis)
{
    vector sum[GROUP_VECTORS];
    blur_sums(sum, vectors, in, 1, axis);
    DLPK_UNROLL
    for (int i = 0; i < vectors; i++)
        STORE(out + i * VECTOR_WORDS, sum[i]);
}

static void blur_across(int16_t *out, const int16_t *in, size_t width, const dlpk_blur_axis *axis)
{
    size_t x = 0;
    for (; x + DLPK_OP_GROUP / 2 < width; x += DLPK_OP_GROUP)
        group_across(out + x, in + x, GROUP_VECTORS, axis);
    if (x < width)
        group_across(out + x, in + x, GROUP_VECTORS / 2, axis);
}

DLPK_INLINE void group_down(uint8_t *out, const int16_t *in, ptrdiff_t pitch, int vectors,
                            const dlpk_blur_axis *axis)
{
    const vector unit = WORDS(1 << (15 - DLPK_BLUR_BITS));
    vector sum[GROUP_VECTORS] = {{0}};
    blur_sums(sum, vectors, in, pitch, axis);
    DLPK_UNROLL
    for (int i = 0; i < vectors; i += 2)
        STORE(out + i * VECTOR_WORDS,
              in_order(V(packus_epi16)(TIMES_Q15(sum[i], unit), TIMES_Q15(sum[i + 1], unit))));
}

static void blur_down(uint8_t *out, const int16_t *in, ptrdiff_t pitch, size_t width,
                      const dlpk_blur_axis *axis)
{
    size_t x = 0;
    for (; x + DLPK_OP_GROUP / 2 < width; x += DLPK_OP_GROUP)
        group_down(out + x, in + x, pitch, GROUP_VECTORS, axis);
    if (x < width)
        group_down(out + x, in + x, pitch, GROUP_VECTORS / 2, axis);
}

#endif
