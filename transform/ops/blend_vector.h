/* The kernel of mixup, for any vector width. */
#ifndef DLPK_TRANSFORM_OPS_BLEND_VECTOR_H
#define DLPK_TRANSFORM_OPS_BLEND_VECTOR_H

#include "transform/ops/vector.h"

DLPK_INLINE vector blend_levels(vector own, vector other, vector weight)
{
    vector mixed[2];
    DLPK_UNROLL
    for (int half = 0; half < 2; half++) {
        vector start = unpack(own, BYTES(0), half);
        mixed[half] = ADD(start, TIMES_Q15(SUB(unpack(other, BYTES(0), half), start), weight));
    }
    return V(packus_epi16)(mixed[0], mixed[1]);
}

DLPK_INLINE half_vector to_float16(floats values)
{
    return V(cvtps_ph)(values, _MM_FROUND_TO_NEAREST_INT);
}

DLPK_INLINE floats weighed_float16(const uint8_t *from, floats weight)
{
    return V(cvtph_ps)(to_float16(V(cvtph_ps)(LOAD_HALF(from)) * weight));
}

DLPK_INLINE floats round_to_bfloat16(floats values)
{
    vector bits = (vector)values, odd = V(srli_epi32)(bits, 16) & INTS(1);
    return (floats)(V(add_epi32)(V(add_epi32)(bits, INTS(0x7FFF)), odd) & INTS(0xFFFF0000));
}

/* Each is in the high half of a float. */
DLPK_INLINE vector blend_bfloat16(vector own, vector other, const floats weight[2])
{
    return (vector)round_to_bfloat16(round_to_bfloat16((floats)own * weight[0]) +
                                     round_to_bfloat16((floats)other * weight[1]));
}

DLPK_INLINE void blend_vector(uint8_t *row, const uint8_t *other, dlpk_dtype dtype,
                              const dlpk_mixture *mixture)
{
    const floats weight[2] = {V(set1_ps)(mixture->own), V(set1_ps)(mixture->other)};
    vector a = LOAD(row), b = LOAD(other);
    if (dtype == DLPK_UINT8) {
        STORE(row, blend_levels(a, b, WORDS(mixture->other_q15)));
    } else if (dtype == DLPK_FLOAT32) {
        STORE(row, (vector)((floats)a * weight[0] + (floats)b * weight[1]));
    } else if (dtype == DLPK_BFLOAT16) {
        vector even = blend_bfloat16(V(slli_epi32)(a, 16), V(slli_epi32)(b, 16), weight);
        vector odd = blend_bfloat16(a & INTS(0xFFFF0000), b & INTS(0xFFFF0000), weight);
        STORE(row, V(srli_epi32)(even, 16) | odd);
    } else {
        DLPK_UNROLL
        for (int at = 0; at < VECTOR_BYTES; at += VECTOR_BYTES / 2)
            STORE_HALF(row + at, to_float16(weighed_float16(row + at, weight[0]) +
                                            weighed_float16(other + at, weight[1])));
    }
}

DLPK_INLINE void blend_vectors(uint8_t *row, const uint8_t *other, size_t size, dlpk_dtype dtype,
                               dlpk_mixture mixture)
{
    for (size_t at = 0; at < size; at += VECTOR_BYTES)
        blend_vector(row + at, other + at, dtype, &mixture);
}

static void blend(uint8_t *row, const uint8_t *other, size_t size, dlpk_dtype dtype,
                  const dlpk_mixture *mixture)
{
    size_t whole = size / VECTOR_BYTES * VECTOR_BYTES;
    if (dtype == DLPK_UINT8)
        blend_vectors(row, other, whole, DLPK_UINT8, *mixture);
    else if (dtype == DLPK_FLOAT32)
        blend_vectors(row, other, whole, DLPK_FLOAT32, *mixture);
    else if (dtype == DLPK_BFLOAT16)
        blend_vectors(row, other, whole, DLPK_BFLOAT16, *mixture);
    else
        blend_vectors(row, other, whole, DLPK_FLOAT16, *mixture);
    dlpk_blend_c(row + whole, other + whole, size - whole, dtype, mixture);
}

#endif
