#include "transform/ops/blend_vector.h"
#include "transform/ops/colour_vector.h"
#include "transform/ops/spatial_vector.h"

/* From a table of 256 bytes. */
DLPK_INLINE vector pick(const vector table[4], vector index)
{
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(index),
                                  _mm512_permutex2var_epi8(table[0], index, table[1]),
                                  _mm512_permutex2var_epi8(table[2], index, table[3]));
}

static void look_up(const dlpk_planes *picture, int channel, const uint8_t table[256])
{
    const vector parts[4] = {LOAD(table), LOAD(table + 64), LOAD(table + 128), LOAD(table + 192)};
    for (int32_t y = 0; y < picture->height; y++) {
        uint8_t *at = dlpk_plane_row(picture, channel, y), *end = at + picture->width;
        for (; at < end; at += VECTOR_BYTES)
            STORE(at, pick(parts, LOAD(at)));
    }
}

/* Unless a warp shrinks the picture much, a tile of 8×8 output pixels comes from a patch of 16×16
 * input pixels. That is a table of 256 bytes, so nothing has to be fetched pixel by pixel. */
enum { TILE = 8, PATCH = 16 };

/* A tile's positions spread over less than 14 pixels. One more is for their fractions, and the
 * last for the neighbour that interpolation reads. */
static bool patch_covers_tile(const dlpk_warp_axis *axis)
{
    return llabs(axis->across) + llabs(axis->down) < (2LL << 32) - (1 << 20);
}

DLPK_INLINE void load_patch(vector patch[4], const uint8_t *corner, size_t stride)
{
    DLPK_UNROLL
    for (int i = 0; i < 4; i++, corner += 4 * stride) {
        vector rows = _mm512_castsi128_si512(_mm_loadu_si128((const void *)corner));
        rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(corner + stride)), 1);
        rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(corner + 2 * stride)), 2);
        patch[i] =
            _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(corner + 3 * stride)), 3);
    }
}

DLPK_INLINE void store_two_rows(uint8_t *out, size_t stride, __m128i rows)
{
    _mm_storel_epi64((void *)out, rows);
    _mm_storeh_pi((void *)(out + stride), _mm_castsi128_ps(rows));
}

DLPK_INLINE void store_tile(uint8_t *out, size_t stride, vector tile)
{
    store_two_rows(out, stride, _mm512_castsi512_si128(tile));
    store_two_rows(out + 2 * stride, stride, _mm512_extracti32x4_epi32(tile, 1));
    store_two_rows(out + 4 * stride, stride, _mm512_extracti32x4_epi32(tile, 2));
    store_two_rows(out + 6 * stride, stride, _mm512_extracti32x4_epi32(tile, 3));
}

/* One coordinate of a tile's pixels: the even rows, then the odd ones, which packing interleaves.
 * Words hold only four bits before the point, and that is enough within a patch. */
typedef struct tile_axis {
    vector half[2];
    int32_t lowest;
} tile_axis;

/* What the rows from `y` on add to the positions. */
DLPK_INLINE tile_axis row_terms(const dlpk_warp_axis *axis, int32_t y)
{
    uint16_t terms[2][TILE / 2][TILE];
    for (int row = 0; row < TILE; row++)
        _mm_storeu_si128((void *)terms[row % 2][row / 2],
                         _mm_set1_epi16((short)dlpk_warp_row(axis, y + row)));
    int64_t lowest = DLPK_MIN(dlpk_warp_row(axis, y), dlpk_warp_row(axis, y + TILE - 1));
    return (tile_axis){{LOAD(terms[0]), LOAD(terms[1])}, (int32_t)lowest};
}

/* Positions within the patch, whose first pixel is `lowest`. A patch that would lie outside the
 * picture lies in its border. */
DLPK_INLINE tile_axis place_tile(const tile_axis *rows, const int32_t *column, int32_t size)
{
    int32_t first = (DLPK_MIN(column[0], column[TILE - 1]) + rows->lowest) >> DLPK_WARP_BITS;
    __m128i terms = _mm_sub_epi16(_mm256_cvtepi32_epi16(LOAD_HALF(column)),
                                  _mm_set1_epi16((short)(first * (1 << DLPK_WARP_BITS))));
    vector columns = _mm512_broadcast_i32x4(terms);
    return (tile_axis){{ADD(columns, rows->half[0]), ADD(columns, rows->half[1])},
                       DLPK_CLAMP(first, -PATCH, size)};
}

DLPK_INLINE vector patch_index(const tile_axis *x, const tile_axis *y, int half)
{
    return _mm512_shldi_epi16(_mm512_srli_epi16(y->half[half], DLPK_WARP_BITS), x->half[half], 4);
}

/* `from` and `to` are the offsets of the patch and the tile in their planes. */
DLPK_INLINE void nearest_tile(const dlpk_warp_job *job, const tile_axis *x, const tile_axis *y,
                              ptrdiff_t from, size_t to)
{
    vector index = _mm512_packus_epi16(patch_index(x, y, 0), patch_index(x, y, 1)), patch[4];
    for (int channel = 0; channel < job->out.channels; channel++) {
        load_patch(patch, job->in.plane[channel] + from, job->in.stride);
        store_tile(job->out.plane[channel] + to, job->out.stride, pick(patch, index));
    }
}

DLPK_INLINE void bilinear_tile(const dlpk_warp_job *job, const tile_axis *x, const tile_axis *y,
                               ptrdiff_t from, size_t to)
{
    vector upper[2], lower[2], patch[4], levels[2];
    bilinear_weights weights[2];
    DLPK_UNROLL
    for (int half = 0; half < 2; half++) {
        vector index = patch_index(x, y, half);
        upper[half] = ADD(_mm512_slli_epi16(index, 8) | index, WORDS(1 << 8));
        lower[half] = _mm512_add_epi8(upper[half], BYTES(PATCH));
        weights[half] = weigh_positions(x->half[half], y->half[half]);
    }
    for (int channel = 0; channel < job->out.channels; channel++) {
        load_patch(patch, job->in.plane[channel] + from, job->in.stride);
        DLPK_UNROLL
        for (int half = 0; half < 2; half++)
            levels[half] = interpolate(pick(patch, upper[half]) ^ BYTES(128),
                                       pick(patch, lower[half]) ^ BYTES(128), &weights[half]);
        store_tile(job->out.plane[channel] + to, job->out.stride,
                   pack_signed_levels(levels[0], levels[1]));
    }
}

static void warp_band(const dlpk_warp_job *job, int32_t top)
{
    tile_axis rows_x = row_terms(&job->warp->axis[0], top);
    tile_axis rows_y = row_terms(&job->warp->axis[1], top);
    for (int32_t left = 0; left < job->out.width; left += TILE) {
        tile_axis x = place_tile(&rows_x, job->column[0] + left, job->in.width);
        tile_axis y = place_tile(&rows_y, job->column[1] + left, job->in.height);
        ptrdiff_t from = y.lowest * (ptrdiff_t)job->in.stride + x.lowest;
        size_t to = top * job->out.stride + left;
        if (job->warp->bilinear)
            bilinear_tile(job, &x, &y, from, to);
        else
            nearest_tile(job, &x, &y, from, to);
    }
}

static void warp(const dlpk_warp_job *job)
{
    _Static_assert(PATCH <= DLPK_WARP_BORDER, "a patch must fit the border");
    int32_t height = job->out.height;
    if (height < TILE || !patch_covers_tile(&job->warp->axis[0]) ||
        !patch_covers_tile(&job->warp->axis[1])) {
        warp_rows(job);
        return;
    }
    /* The last band overlaps the one before it. */
    for (int32_t top = 0; top < height; top += TILE)
        warp_band(job, DLPK_MIN(top, height - TILE));
}

const dlpk_op_kernels *dlpk_op_kernels_avx512(void)
{
    static const dlpk_op_kernels kernels = {
        .look_up = look_up,
        .extremes = extremes,
        .sum_grey = sum_grey,
        .saturate = saturate,
        .turn_hue = turn_hue,
        .sharpen = sharpen,
        .widen = widen,
        .blur_across = blur_across,
        .blur_down = blur_down,
        .warp = warp,
        .blend = blend,
    };
    return &kernels;
}
