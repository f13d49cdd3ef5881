/* Vectors as wide as the including file's instruction set has them, so that a kernel is written
 * once. V(name) is the intrinsic of that width. */
#ifndef DLPK_TRANSFORM_OPS_VECTOR_H
#define DLPK_TRANSFORM_OPS_VECTOR_H

#include <immintrin.h>
#include <string.h>

#include "transform/ops/kernels.h"

#ifdef __AVX512F__
typedef __m512i vector;
typedef __m512 floats;
typedef __m256i half_vector;
#define V(name) _mm512_##name
#define LOAD(from) _mm512_loadu_si512((const void *)(from))
#define STORE(to, x) _mm512_storeu_si512((void *)(to), x)
#define LOAD_HALF(from) _mm256_loadu_si256((const void *)(from))
#define STORE_HALF(to, x) _mm256_storeu_si256((void *)(to), x)

/* Each word of `yes` where those of `a` and `b` are equal, else of `no`. */
DLPK_INLINE vector where_equal(vector a, vector b, vector yes, vector no)
{
    return _mm512_mask_blend_epi16(_mm512_cmpeq_epi16_mask(a, b), no, yes);
}

/* Packing takes 8 bytes from each of its two arguments in turn. This puts the first's first. */
DLPK_INLINE vector in_order(vector packed)
{
    return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
}

/* From a table of 3 or 4 `vectors`. */
DLPK_INLINE vector pick(const vector *table, int vectors, vector index)
{
    __mmask64 late = _mm512_movepi8_mask(index);
    vector early = _mm512_permutex2var_epi8(table[0], index, table[1]);
    if (vectors == 3)
        return _mm512_mask_permutexvar_epi8(early, late, index, table[2]);
    return _mm512_mask_blend_epi8(late, early, _mm512_permutex2var_epi8(table[2], index, table[3]));
}
#else
typedef __m256i vector;
typedef __m256 floats;
typedef __m128i half_vector;
#define V(name) _mm256_##name
#define LOAD(from) _mm256_loadu_si256((const void *)(from))
#define STORE(to, x) _mm256_storeu_si256((void *)(to), x)
#define LOAD_HALF(from) _mm_loadu_si128((const void *)(from))
#define STORE_HALF(to, x) _mm_storeu_si128((void *)(to), x)

DLPK_INLINE vector where_equal(vector a, vector b, vector yes, vector no)
{
    return _mm256_blendv_epi8(no, yes, _mm256_cmpeq_epi16(a, b));
}

DLPK_INLINE vector in_order(vector packed)
{
    return _mm256_permute4x64_epi64(packed, 0xD8);
}
#endif

#define BYTES(x) V(set1_epi8)((char)(x))
#define WORDS(x) V(set1_epi16)((short)(x))
#define INTS(x) V(set1_epi32)((int)(x))
#define ADD V(add_epi16)
#define SUB V(sub_epi16)
#define TIMES_Q15 V(mulhrs_epi16)

enum { VECTOR_BYTES = sizeof(vector), VECTOR_WORDS = VECTOR_BYTES / 2 };

/* Half 0 or 1 of the bytes as words, in the order that packing undoes. */
DLPK_INLINE vector unpack(vector low_bytes, vector high_bytes, int half)
{
    return half ? V(unpackhi_epi8)(low_bytes, high_bytes) : V(unpacklo_epi8)(low_bytes, high_bytes);
}

/* A dlpk_op's factor as a whole number and a rest from -1/2 to 1/2. */
typedef struct split_factor {
    vector whole, rest;
} split_factor;

DLPK_INLINE split_factor split(int32_t factor)
{
    return (split_factor){WORDS((factor + 0x8000) >> 16), WORDS(factor)};
}

/* dlpk_scaled_level, which packing will clamp. */
DLPK_INLINE vector scaled_levels(vector levels, vector base, split_factor factor)
{
    vector distance = SUB(levels, base);
    return ADD(ADD(base, V(mullo_epi16)(distance, factor.whole)),
               V(mulhi_epi16)(distance, factor.rest));
}

#endif
