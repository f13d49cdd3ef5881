/* The IDCT on two blocks at a time, one in each half of a vector. */
#include <immintrin.h>

#include "codec/jpeg/kernels.h"

#define FACTORS(output, pair) _mm512_set1_epi32(dlpk_idct_factors(output, pair))

/* dlpk_idct_pass without its shift, on four vectors of pairs. */
DLPK_INLINE void pass(__m512i out[8], const __m512i in[4], int bias)
{
    DLPK_UNROLL
    for (int i = 0; i < 4; i++) {
        __m512i even = _mm512_dpwssd_epi32(_mm512_set1_epi32(bias), in[0], FACTORS(i, 0));
        even = _mm512_dpwssd_epi32(even, in[1], FACTORS(i, 1));
        __m512i odd = _mm512_madd_epi16(in[2], FACTORS(i, 2));
        odd = _mm512_dpwssd_epi32(odd, in[3], FACTORS(i, 3));
        out[i] = _mm512_add_epi32(even, odd);
        out[7 - i] = _mm512_sub_epi32(even, odd);
    }
}

/* From a vector for each row to one for each pair of columns. Its quarters hold rows 0 to 3 of
 * either block, then rows 4 to 7 of either. */
DLPK_INLINE void transpose(__m512i pairs[4], const __m512i rows[8])
{
    __m512 two_rows[4];
    DLPK_UNROLL
    for (int i = 0; i < 4; i++)
        two_rows[i] = _mm512_castsi512_ps(
            _mm512_packs_epi32(_mm512_srai_epi32(rows[2 * i], DLPK_IDCT_COLUMN_SHIFT),
                               _mm512_srai_epi32(rows[2 * i + 1], DLPK_IDCT_COLUMN_SHIFT)));
    const __m512 top[2] = {_mm512_shuffle_ps(two_rows[0], two_rows[1], 0x88),
                           _mm512_shuffle_ps(two_rows[0], two_rows[1], 0xDD)};
    const __m512 bottom[2] = {_mm512_shuffle_ps(two_rows[2], two_rows[3], 0x88),
                              _mm512_shuffle_ps(two_rows[2], two_rows[3], 0xDD)};
    DLPK_UNROLL
    for (int i = 0; i < 2; i++) {
        pairs[i] = _mm512_castps_si512(_mm512_shuffle_f32x4(top[i], bottom[i], 0x88));
        pairs[i + 2] = _mm512_castps_si512(_mm512_shuffle_f32x4(top[i], bottom[i], 0xDD));
    }
}

DLPK_INLINE void store_pixels(uint8_t *out, size_t stride, const __m512i columns[8])
{
    static const uint16_t order[32] = {0, 4, 32, 36, 8,  12, 40, 44, 1, 5, 33, 37, 9,  13, 41, 45,
                                       2, 6, 34, 38, 10, 14, 42, 46, 3, 7, 35, 39, 11, 15, 43, 47};
    const __m512i upper_words = _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302);
    __m512i two_columns[4];
    DLPK_UNROLL
    for (int i = 0; i < 4; i++)
        two_columns[i] =
            _mm512_srai_epi16(_mm512_mask_shuffle_epi8(columns[2 * i + 1], 0x3333333333333333U,
                                                       columns[2 * i], upper_words),
                              DLPK_IDCT_ROW_SHIFT - 16);
    __m512i left = _mm512_packus_epi16(two_columns[0], two_columns[1]);
    __m512i right = _mm512_packus_epi16(two_columns[2], two_columns[3]);
    DLPK_UNROLL
    for (int half = 0; half < 2; half++, out += 4 * stride) {
        __m512i from = _mm512_add_epi16(_mm512_loadu_si512(order), _mm512_set1_epi16(16 * half));
        __m512i rows = _mm512_permutex2var_epi16(left, from, right);
        _mm_storeu_si128((void *)out, _mm512_castsi512_si128(rows));
        _mm_storeu_si128((void *)(out + stride), _mm512_extracti32x4_epi32(rows, 1));
        _mm_storeu_si128((void *)(out + 2 * stride), _mm512_extracti32x4_epi32(rows, 2));
        _mm_storeu_si128((void *)(out + 3 * stride), _mm512_extracti32x4_epi32(rows, 3));
    }
}

/* The first pass of the pair that starts at block `at`. A last odd block is paired with itself. */
DLPK_INLINE void start_pair(__m512i pairs[4], const dlpk_block_row *row, size_t at)
{
    int16_t *first = row->blocks + at / 2 * row->pair_step;
    int16_t *second = at + 1 < row->count ? first + row->neighbour_step : first;
    __m512i rows[8];
    DLPK_UNROLL
    for (int i = 0; i < 4; i++) {
        __m512i both =
            _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_load_si256((void *)(first + 16 * i))),
                               _mm256_load_si256((void *)(second + 16 * i)), 1);
        pairs[i] = _mm512_mullo_epi16(
            both, _mm512_broadcast_i64x4(_mm256_load_si256((const void *)(row->quant + 16 * i))));
    }
    DLPK_UNROLL
    for (int i = 0; i < 64; i += 32) {
        _mm512_store_si512(first + i, _mm512_setzero_si512());
        _mm512_store_si512(second + i, _mm512_setzero_si512());
    }
    pass(rows, pairs, DLPK_IDCT_COLUMN_BIAS);
    transpose(pairs, rows);
}

void dlpk_jpeg_idct_avx512(const dlpk_block_row *row, uint8_t *out, size_t stride)
{
    const dlpk_block_row blocks = *row;
    __m512i pairs[4], columns[8];
    /* A pair's second pass runs beside the next pair's first, which hides the latency of both. */
    start_pair(pairs, &blocks, 0);
    for (size_t at = 0; at < blocks.count; at += 2) {
        pass(columns, pairs, DLPK_IDCT_ROW_BIAS);
        if (at + 2 < blocks.count)
            start_pair(pairs, &blocks, at + 2);
        store_pixels(out + 8 * at, stride, columns);
    }
}
