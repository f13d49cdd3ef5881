/* The first pass picks each pixel's taps out of 64 bytes with vpermb, whose indices also mirror. */
#include <immintrin.h>

#include "transform/lanes.h"

/* Up to this step, 64 bytes hold all four taps of 32 pixels. Beyond it they hold two. */
#define ONE_LOAD_STEP (DLPK_POSITION_ONE * 60 / 31)

DLPK_INLINE __m512i flip_levels(__m512i levels)
{
    return _mm512_xor_si512(levels, _mm512_set1_epi8(DLPK_LEVEL_FLIP));
}

DLPK_INLINE __m512i add_coarse(__m512i sum, __m512i weights, __m512i flipped)
{
    return _mm512_add_epi16(sum, _mm512_maddubs_epi16(weights, flipped));
}

/* Four vectors of sums to levels, in the order of the pack instructions. */
DLPK_INLINE __m512i pack_fine(const __m512i sum[4], __m512i bits)
{
    __m512i a = _mm512_srav_epi32(sum[0], bits), b = _mm512_srav_epi32(sum[1], bits);
    __m512i c = _mm512_srav_epi32(sum[2], bits), d = _mm512_srav_epi32(sum[3], bits);
    return _mm512_packus_epi16(_mm512_packs_epi32(a, b), _mm512_packs_epi32(c, d));
}

/* ---- Rows ------------------------------------------------------------------------------------ */

/* 32 pixels, whose taps start at byte `base` of a row. */
typedef struct coarse_group {
    ptrdiff_t base;
    __m512i index[2], weights[2];
} coarse_group;

DLPK_INLINE coarse_group load_coarse_group(const dlpk_taps *taps, size_t x, int pairs)
{
    const int32_t *first = taps->first + x;
    int32_t base = DLPK_MIN(first[0], first[31]);
    __m256i low = _mm512_cvtepi32_epi16(_mm512_load_si512(first));
    __m256i high = _mm512_cvtepi32_epi16(_mm512_load_si512(first + 16));
    __m512i at = _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
    at = _mm512_sub_epi16(at, _mm512_set1_epi16((int16_t)base));
    at = _mm512_or_si512(at, _mm512_slli_epi16(at, 8));
    return (coarse_group){
        base,
        {_mm512_add_epi8(at, _mm512_set1_epi16(0x0100)),
         _mm512_add_epi8(at, _mm512_set1_epi16(0x0302))},
        {_mm512_load_si512(taps->coarse + x),
         _mm512_load_si512(taps->coarse + (pairs - 1) * taps->pitch + x)},
    };
}

/* The results are the high bytes. */
DLPK_INLINE __m512i coarse_sums(const coarse_group *group, const uint8_t *row, int pairs,
                                bool one_load)
{
    __m512i levels = flip_levels(_mm512_loadu_si512(row + group->base));
    __m512i sum = add_coarse(_mm512_set1_epi16(DLPK_COARSE_BIAS), group->weights[0],
                             _mm512_permutexvar_epi8(group->index[0], levels));
    if (pairs == 1)
        return sum;
    if (!one_load)
        levels = flip_levels(_mm512_loadu_si512(row + group->base + 2));
    return add_coarse(sum, group->weights[1],
                      _mm512_permutexvar_epi8(group->index[one_load], levels));
}

DLPK_INLINE void coarse_rows(dlpk_band out, dlpk_band in, int32_t height, const dlpk_taps *taps,
                             int pairs, bool one_load)
{
    const __m512i odd_bytes = _mm512_set_epi64(
        0x7F7D7B7977757371, 0x6F6D6B6967656361, 0x5F5D5B5957555351, 0x4F4D4B4947454341,
        0x3F3D3B3937353331, 0x2F2D2B2927252321, 0x1F1D1B1917151311, 0x0F0D0B0907050301);
    size_t x = 0, count = (size_t)taps->filter.count;
    for (; x + 32 < count; x += 64) {
        coarse_group left = load_coarse_group(taps, x, pairs);
        coarse_group right = load_coarse_group(taps, x + 32, pairs);
        for (int32_t y = 0; y < height; y++) {
            const uint8_t *row = dlpk_band_row(&in, y, 0);
            __m512i a = coarse_sums(&left, row, pairs, one_load);
            __m512i b = coarse_sums(&right, row, pairs, one_load);
            _mm512_storeu_si512(dlpk_band_row(&out, y, 0) + x,
                                _mm512_permutex2var_epi8(a, odd_bytes, b));
        }
    }
    if (x < count) {
        coarse_group last = load_coarse_group(taps, x, pairs);
        for (int32_t y = 0; y < height; y++) {
            __m512i sums = coarse_sums(&last, dlpk_band_row(&in, y, 0), pairs, one_load);
            _mm512_storeu_si512(dlpk_band_row(&out, y, 0) + x,
                                _mm512_permutexvar_epi8(odd_bytes, sums));
        }
    }
}

/* Shuffle indices that widen the first two taps of 16 pixels, from byte `*base` of a row. */
DLPK_INLINE __m512i fine_index(const int32_t *first, ptrdiff_t *base)
{
    *base = DLPK_MIN(first[0], first[15]);
    __m512i at = _mm512_sub_epi32(_mm512_load_si512(first), _mm512_set1_epi32((int32_t)*base));
    at = _mm512_or_si512(at, _mm512_slli_epi32(at, 16));
    return _mm512_add_epi32(at, _mm512_set1_epi32(1 << 16));
}

/* 16 pixels of four rows, which share indices and weights. A load serves `reach` pairs of taps. */
DLPK_INLINE __m512i fine_levels(const uint8_t *const rows[4], ptrdiff_t at, __m512i first_index,
                                const uint32_t *weights, const dlpk_taps *taps, int32_t reach)
{
    const __m512i half = _mm512_set1_epi32(1 << (taps->filter.bits - 1));
    __m512i sum[4] = {half, half, half, half}, levels[4];
    for (int32_t left = taps->pairs; left > 0; left -= reach, at += 2 * reach) {
#pragma GCC unroll 16
        for (int i = 0; i < 4; i++)
            levels[i] = _mm512_loadu_si512(rows[i] + at);
        __m512i index = first_index;
        for (int32_t pair = DLPK_MIN(left, reach); pair > 0; pair--, weights += taps->pitch) {
            __m512i weight = _mm512_load_si512(weights);
#pragma GCC unroll 16
            for (int i = 0; i < 4; i++)
                sum[i] = _mm512_add_epi32(
                    sum[i], _mm512_madd_epi16(weight, _mm512_maskz_permutexvar_epi8(
                                                          0x5555555555555555, index, levels[i])));
            index = _mm512_add_epi16(index, _mm512_set1_epi16(2));
        }
    }
    const __m512i in_order =
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i packed = pack_fine(sum, _mm512_set1_epi32(taps->filter.bits));
    return flip_levels(_mm512_permutexvar_epi32(in_order, packed));
}

static void fine_rows(dlpk_band out, dlpk_band in, int32_t height, dlpk_taps taps)
{
    int32_t spread = (int32_t)DLPK_DIV_UP(15 * llabs(taps.filter.step), DLPK_POSITION_ONE);
    int32_t reach = (64 - spread) / 2;
    for (int32_t y = 0; y < height; y += 4) {
        const uint8_t *rows[4];
        uint8_t *results[4];
#pragma GCC unroll 16
        for (int i = 0; i < 4; i++) {
            rows[i] = dlpk_band_row(&in, DLPK_MIN(y + i, height - 1), 0);
            results[i] = dlpk_band_row(&out, DLPK_MIN(y + i, height - 1), 0);
        }
        for (size_t x = 0; x < (size_t)taps.filter.count; x += 16) {
            ptrdiff_t base;
            __m512i index = fine_index(taps.first + x, &base);
            __m512i levels = fine_levels(rows, base, index, taps.fine + x, &taps, reach);
            _mm_storeu_epi8(results[0] + x, _mm512_castsi512_si128(levels));
            _mm_storeu_epi8(results[1] + x, _mm512_extracti32x4_epi32(levels, 1));
            _mm_storeu_epi8(results[2] + x, _mm512_extracti32x4_epi32(levels, 2));
            _mm_storeu_epi8(results[3] + x, _mm512_extracti32x4_epi32(levels, 3));
        }
    }
}

/* In each quarter, the totals of that quarter of four vectors. */
DLPK_INLINE __m512i add_across(const __m512i v[4])
{
    __m512i a =
        _mm512_add_epi32(_mm512_unpacklo_epi32(v[0], v[1]), _mm512_unpackhi_epi32(v[0], v[1]));
    __m512i b =
        _mm512_add_epi32(_mm512_unpacklo_epi32(v[2], v[3]), _mm512_unpackhi_epi32(v[2], v[3]));
    return _mm512_add_epi32(_mm512_unpacklo_epi64(a, b), _mm512_unpackhi_epi64(a, b));
}

/* The sums of 16 pixels, each a dot product along the row in half a vector. */
DLPK_INLINE __m512i wide_sums(const uint8_t *row, const int32_t *first,
                              const dlpk_wide_block *block, size_t blocks)
{
    __m512i sum[8] = {0};
    for (size_t done = 0; done < blocks; done++, block++, row += 16) {
#pragma GCC unroll 16
        for (int i = 0; i < 8; i++) {
            __m256i levels = _mm256_loadu2_m128i((const __m128i *)(row + first[2 * i + 1]),
                                                 (const __m128i *)(row + first[2 * i]));
            sum[i] = _mm512_dpwssd_epi32(sum[i], _mm512_cvtepu8_epi16(levels),
                                         _mm512_load_si512(block->weight[2 * i]));
        }
    }
    const __m512i early =
        _mm512_setr_epi32(0, 8, 1, 9, 2, 10, 3, 11, 16, 24, 17, 25, 18, 26, 19, 27);
    const __m512i late = _mm512_add_epi32(early, _mm512_set1_epi32(4));
    __m512i low = add_across(sum), high = add_across(sum + 4);
    return _mm512_add_epi32(_mm512_permutex2var_epi32(low, early, high),
                            _mm512_permutex2var_epi32(low, late, high));
}

DLPK_INLINE void wide_rows(dlpk_band out, dlpk_band in, int32_t height, dlpk_taps taps,
                           size_t blocks)
{
    const __m512i bits = _mm512_set1_epi32(taps.filter.bits), zero = {0};
    const __m512i half = _mm512_set1_epi32(1 << (taps.filter.bits - 1));
    for (int32_t y = 0; y < height; y++) {
        const dlpk_wide_block *block = taps.wide;
        for (size_t x = 0; x < (size_t)taps.filter.count; x += 16, block += blocks) {
            __m512i sums = wide_sums(dlpk_band_row(&in, y, 0), taps.first + x, block, blocks);
            sums = _mm512_max_epi32(_mm512_srav_epi32(_mm512_add_epi32(sums, half), bits), zero);
            _mm_storeu_epi8(
                dlpk_band_row(&out, y, 0) + x,
                _mm_xor_si128(_mm512_cvtusepi32_epi8(sums), _mm_set1_epi8(DLPK_LEVEL_FLIP)));
        }
    }
}

static void resize_rows(const dlpk_band *out, const dlpk_band *in, int32_t height,
                        const dlpk_taps *taps)
{
    if (taps->blocks == 1)
        wide_rows(*out, *in, height, *taps, 1);
    else if (taps->wide)
        wide_rows(*out, *in, height, *taps, taps->blocks);
    else if (taps->fine)
        fine_rows(*out, *in, height, *taps);
    else if (taps->pairs == 1)
        coarse_rows(*out, *in, height, taps, 1, true);
    else if (llabs(taps->filter.step) <= ONE_LOAD_STEP)
        coarse_rows(*out, *in, height, taps, 2, true);
    else
        coarse_rows(*out, *in, height, taps, 2, false);
}

/* ---- Columns --------------------------------------------------------------------------------- */

DLPK_INLINE __m512i coarse_column(const uint8_t *in, ptrdiff_t step, const __m512i weights[2],
                                  int pairs)
{
    __m512i low = _mm512_set1_epi16(DLPK_COARSE_BIAS), high = low;
#pragma GCC unroll 16
    for (int pair = 0; pair < pairs; pair++, in += 2 * step) {
        __m512i even = _mm512_loadu_si512(in), odd = _mm512_loadu_si512(in + step);
        low = add_coarse(low, weights[pair], _mm512_unpacklo_epi8(even, odd));
        high = add_coarse(high, weights[pair], _mm512_unpackhi_epi8(even, odd));
    }
    return flip_levels(_mm512_packs_epi16(_mm512_srai_epi16(low, 8), _mm512_srai_epi16(high, 8)));
}

DLPK_INLINE __m512i fine_column(const uint8_t *in, ptrdiff_t step, const dlpk_taps *taps, int32_t y)
{
    const __m512i half = _mm512_set1_epi32(1 << (taps->filter.bits - 1)), zero = {0};
    const uint32_t *weights = taps->fine + y;
    __m512i sum[4] = {half, half, half, half};
    for (int32_t pair = 0; pair < taps->pairs; pair++, in += 2 * step, weights += taps->pitch) {
        __m512i even = flip_levels(_mm512_loadu_si512(in));
        __m512i odd = flip_levels(_mm512_loadu_si512(in + step));
        __m512i low = _mm512_unpacklo_epi8(even, odd), high = _mm512_unpackhi_epi8(even, odd);
        __m512i weight = _mm512_set1_epi32((int32_t)*weights);
        sum[0] = _mm512_dpwssd_epi32(sum[0], _mm512_unpacklo_epi8(low, zero), weight);
        sum[1] = _mm512_dpwssd_epi32(sum[1], _mm512_unpackhi_epi8(low, zero), weight);
        sum[2] = _mm512_dpwssd_epi32(sum[2], _mm512_unpacklo_epi8(high, zero), weight);
        sum[3] = _mm512_dpwssd_epi32(sum[3], _mm512_unpackhi_epi8(high, zero), weight);
    }
    return pack_fine(sum, _mm512_set1_epi32(taps->filter.bits));
}

DLPK_INLINE __m512i column(const uint8_t *in, ptrdiff_t step, const dlpk_taps *taps, int32_t y,
                           const __m512i weights[2], int coarse_pairs)
{
    return coarse_pairs ? coarse_column(in, step, weights, coarse_pairs)
                        : fine_column(in, step, taps, y);
}

/* When streaming, `mask` has either 32 bytes or all. */
DLPK_INLINE void store(uint8_t *out, __mmask64 mask, __m512i levels, bool stream)
{
    if (!stream) {
        _mm512_mask_storeu_epi8(out, mask, levels);
        return;
    }
    _mm256_stream_si256((__m256i *)out, _mm512_castsi512_si256(levels));
    if (mask == UINT64_MAX)
        _mm256_stream_si256((__m256i *)out + 1, _mm512_extracti64x4_epi64(levels, 1));
}

/* The arguments are copies, or each store would make the compiler load them again. */
DLPK_INLINE void columns(dlpk_column_job job, dlpk_taps taps, int coarse_pairs)
{
    ptrdiff_t last = (job.width - 1) & ~63, step = job.in.row_step;
    bool stream = job.stream && dlpk_band_can_stream(&job.out, (size_t)job.width, 32);
    __mmask64 tail = _bzhi_u64(UINT64_MAX, (unsigned)(job.width - last));
    for (int32_t y = job.from; y < job.to; y++) {
        __m512i weights[2] = {0};
#pragma GCC unroll 16
        for (int pair = 0; pair < coarse_pairs; pair++)
            weights[pair] = _mm512_set1_epi16((int16_t)taps.coarse[pair * taps.pitch + y]);
        const uint8_t *in = dlpk_band_row(&job.in, taps.first[y] - job.in_top, 0);
        for (int32_t plane = 0; plane < job.channels; plane++, in += job.in.plane_step) {
            uint8_t *out = dlpk_band_row(&job.out, y - job.from, plane);
            for (ptrdiff_t x = 0; x < last; x += 64)
                store(out + x, UINT64_MAX, column(in + x, step, &taps, y, weights, coarse_pairs),
                      stream);
            store(out + last, tail, column(in + last, step, &taps, y, weights, coarse_pairs),
                  stream);
        }
    }
}

static void resize_columns(const dlpk_column_job *job, const dlpk_taps *taps)
{
    if (taps->fine)
        columns(*job, *taps, 0);
    else if (taps->pairs == 1)
        columns(*job, *taps, 1);
    else
        columns(*job, *taps, 2);
}

void dlpk_resize_kernels_avx512(dlpk_kernels *kernels)
{
    kernels->weigh = dlpk_weigh_lanes;
    kernels->resize_rows = resize_rows;
    kernels->resize_columns = resize_columns;
    kernels->to_grey = dlpk_to_grey_lanes;
}
