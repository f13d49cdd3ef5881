/* The IDCT with a row or a column of one block in each vector. */
#include <immintrin.h>

#include "codec/jpeg/kernels.h"

#define TERM(output, pair)                                                                         \
    _mm256_madd_epi16(in[pair], _mm256_set1_epi32(dlpk_idct_factors(output, pair)))

/* dlpk_idct_pass on four vectors of pairs. Packs outputs 2i and 2i + 1 into out[i]. */
DLPK_INLINE void pass(__m256i out[4], const __m256i in[4], int bias, int shift)
{
    __m256i even[4], wide[8];
    DLPK_UNROLL
    for (int i = 0; i < 2; i++) {
        __m256i first = _mm256_add_epi32(TERM(i, 0), _mm256_set1_epi32(bias)), second = TERM(i, 1);
        even[i] = _mm256_add_epi32(first, second);
        even[3 - i] = _mm256_sub_epi32(first, second);
    }
    DLPK_UNROLL
    for (int i = 0; i < 4; i++) {
        __m256i odd = _mm256_add_epi32(TERM(i, 2), TERM(i, 3));
        wide[i] = _mm256_srai_epi32(_mm256_add_epi32(even[i], odd), shift);
        wide[7 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even[i], odd), shift);
    }
    DLPK_UNROLL
    for (int i = 0; i < 4; i++)
        out[i] = _mm256_packs_epi32(wide[2 * i], wide[2 * i + 1]);
}

/* The first pass. Leaves a vector for each pair of columns. */
DLPK_INLINE void start_block(__m256i pairs[4], int16_t *block, const int16_t *quant)
{
    __m256i two_rows[4];
    DLPK_UNROLL
    for (int i = 0; i < 4; i++) {
        pairs[i] = _mm256_mullo_epi16(_mm256_load_si256((void *)(block + 16 * i)),
                                      _mm256_load_si256((const void *)(quant + 16 * i)));
        _mm256_store_si256((void *)(block + 16 * i), _mm256_setzero_si256());
    }
    pass(two_rows, pairs, DLPK_IDCT_COLUMN_BIAS, DLPK_IDCT_COLUMN_SHIFT);
    const __m256 even[2] = {
        _mm256_castsi256_ps(_mm256_permute2x128_si256(two_rows[0], two_rows[2], 0x20)),
        _mm256_castsi256_ps(_mm256_permute2x128_si256(two_rows[1], two_rows[3], 0x20))};
    const __m256 odd[2] = {
        _mm256_castsi256_ps(_mm256_permute2x128_si256(two_rows[0], two_rows[2], 0x31)),
        _mm256_castsi256_ps(_mm256_permute2x128_si256(two_rows[1], two_rows[3], 0x31))};
    pairs[0] = _mm256_castps_si256(_mm256_shuffle_ps(even[0], even[1], 0x88));
    pairs[1] = _mm256_castps_si256(_mm256_shuffle_ps(even[0], even[1], 0xDD));
    pairs[2] = _mm256_castps_si256(_mm256_shuffle_ps(odd[0], odd[1], 0x88));
    pairs[3] = _mm256_castps_si256(_mm256_shuffle_ps(odd[0], odd[1], 0xDD));
}

DLPK_INLINE void store_two_rows(uint8_t *out, size_t stride, __m128i rows)
{
    _mm_storel_epi64((void *)out, rows);
    _mm_storeh_pi((void *)(out + stride), _mm_castsi128_ps(rows));
}

DLPK_INLINE void store_pixels(uint8_t *out, size_t stride, const __m256i two_columns[4])
{
    const __m256i by_rows = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i left =
        _mm256_shuffle_epi8(_mm256_packus_epi16(two_columns[0], two_columns[1]), by_rows);
    __m256i right =
        _mm256_shuffle_epi8(_mm256_packus_epi16(two_columns[2], two_columns[3]), by_rows);
    const __m256i rows[2] = {_mm256_unpacklo_epi32(left, right),
                             _mm256_unpackhi_epi32(left, right)};
    DLPK_UNROLL
    for (int i = 0; i < 2; i++, out += 2 * stride) {
        store_two_rows(out, stride, _mm256_castsi256_si128(rows[i]));
        store_two_rows(out + 4 * stride, stride, _mm256_extracti128_si256(rows[i], 1));
    }
}

void dlpk_jpeg_idct_avx2(const dlpk_block_row *row, uint8_t *out, size_t stride)
{
    const dlpk_block_row blocks = *row;
    int16_t *block = blocks.blocks;
    __m256i pairs[4], two_columns[4];
    /* A block's second pass runs beside the next block's first, which hides the latency of both. */
    start_block(pairs, block, blocks.quant);
    for (size_t at = 0; at < blocks.count; at++) {
        pass(two_columns, pairs, DLPK_IDCT_ROW_BIAS, DLPK_IDCT_ROW_SHIFT);
        if (at + 1 < blocks.count) {
            block += at % 2 ? blocks.pair_step - blocks.neighbour_step : blocks.neighbour_step;
            start_block(pairs, block, blocks.quant);
        }
        store_pixels(out + 8 * at, stride, two_columns);
    }
}
