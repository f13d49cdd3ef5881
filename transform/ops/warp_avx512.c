/* Unless a warp shrinks the picture much, a tile of 8×8 output pixels comes from a patch of 16×16
 * input pixels. That is a table of 256 bytes, so nothing has to be fetched pixel by pixel. */
#include "transform/ops/warp_vector.h"

enum { TILE = 8, PATCH = 16, BAND_TILES = 32 };
_Static_assert(PATCH <= DLPK_WARP_BORDER, "a patch must fit the border");

/* Tiles side by side. They are planned first and then drawn, one channel after the other, which
 * keeps each loop's chain of latencies short. */
typedef struct band {
    int32_t left, top, count;
    ptrdiff_t corner[BAND_TILES]; /* of each patch, in its plane */
    /* For nearest, [0] has an index for each pixel. For bilinear, two for each of half of them. */
    vector index[BAND_TILES][2];
    bilinear_weights weights[BAND_TILES][2];
    vector drawn[BAND_TILES];
} band;

/* Whether `size` pixels hold a tile's positions, with one to spare for their fractions and one for
 * the neighbour that interpolation reads. */
static bool covers_tile(const dlpk_warp_axis *axis, int64_t size)
{
    return llabs(axis->across) + llabs(axis->down) < ((size - 2) << 32) / (TILE - 1) - (1 << 20);
}

/* One coordinate of a tile's pixels: the even rows, then the odd ones, which packing interleaves.
 * Words hold only four bits before the point, and that is enough within a patch. */
typedef struct tile_axis {
    vector half[2];
} tile_axis;

/* What the band's rows add to the positions. */
DLPK_INLINE tile_axis row_terms(const dlpk_warp_axis *axis, int32_t top)
{
    const vector even = _mm512_setr_epi64(0, 0, 2, 2, 4, 4, 6, 6);
    const vector low_word = _mm512_set4_epi32(0x09080908, 0x09080908, 0x01000100, 0x01000100);
    int64_t terms[TILE];
    for (int row = 0; row < TILE; row++)
        terms[row] = dlpk_warp_row(axis, top + row);
    vector spread = _mm512_shuffle_epi8(LOAD(terms), low_word);
    return (tile_axis){
        {_mm512_permutexvar_epi64(even, spread), _mm512_permutexvar_epi64(even + 1, spread)}};
}

/* The first pixel of each tile's patch along one axis. */
DLPK_INLINE void find_patches(int32_t first[BAND_TILES], const band *tiles,
                              const dlpk_warp_job *job, int i)
{
    const dlpk_warp_axis *axis = &job->warp->axis[i];
    int32_t row = (int32_t)dlpk_warp_row(axis, tiles->top + (axis->down < 0 ? TILE - 1 : 0));
    const int32_t *column = job->column[i] + tiles->left + (axis->across < 0 ? TILE - 1 : 0);
    for (int32_t tile = 0; tile < tiles->count; tile++)
        first[tile] = (column[tile * TILE] + row) >> DLPK_WARP_BITS;
}

/* Positions within the patch that starts at pixel `first`. */
DLPK_INLINE tile_axis place_tile(const tile_axis *rows, const int32_t *column, int32_t first)
{
    __m128i terms = _mm256_cvtepi32_epi16(LOAD_HALF(column));
    vector columns =
        SUB(_mm512_broadcast_i32x4(terms), _mm512_slli_epi16(WORDS(first), DLPK_WARP_BITS));
    return (tile_axis){{ADD(columns, rows->half[0]), ADD(columns, rows->half[1])}};
}

DLPK_INLINE void plan_band(band *tiles, const dlpk_warp_job *job, bool bilinear)
{
    int32_t first[2][BAND_TILES];
    tile_axis rows[2];
    for (int i = 0; i < 2; i++) {
        find_patches(first[i], tiles, job, i);
        rows[i] = row_terms(&job->warp->axis[i], tiles->top);
    }
    const int32_t *const column[2] = {job->column[0] + tiles->left, job->column[1] + tiles->left};
    const ptrdiff_t width = job->in.width, height = job->in.height, stride = job->in.stride;
    for (int32_t tile = 0, count = tiles->count; tile < count; tile++) {
        /* A patch that would lie outside the picture lies in its border. */
        tiles->corner[tile] = DLPK_CLAMP(first[1][tile], -PATCH, height) * stride +
                              DLPK_CLAMP(first[0][tile], -PATCH, width);
        tile_axis x = place_tile(&rows[0], column[0] + tile * TILE, first[0][tile]);
        tile_axis y = place_tile(&rows[1], column[1] + tile * TILE, first[1][tile]);
        vector index[2];
        DLPK_UNROLL
        for (int half = 0; half < 2; half++) {
            vector row = _mm512_srli_epi16(y.half[half], DLPK_WARP_BITS);
            index[half] = _mm512_shldi_epi16(row, x.half[half], 16 - DLPK_WARP_BITS);
            if (bilinear) {
                tiles->index[tile][half] =
                    ADD(_mm512_slli_epi16(index[half], 8) | index[half], WORDS(1 << 8));
                tiles->weights[tile][half] = weigh_positions(x.half[half], y.half[half]);
            }
        }
        if (!bilinear)
            tiles->index[tile][0] = _mm512_packus_epi16(index[0], index[1]);
    }
}

DLPK_INLINE vector load_four_rows(const uint8_t *first, size_t stride)
{
    vector rows = _mm512_castsi128_si512(_mm_loadu_si128((const void *)first));
    rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(first + stride)), 1);
    rows = _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(first + 2 * stride)), 2);
    return _mm512_inserti32x4(rows, _mm_loadu_si128((const void *)(first + 3 * stride)), 3);
}

/* Only the first `quarters` of each patch are needed. */
DLPK_INLINE void draw_band(band *tiles, const uint8_t *plane, size_t stride, bool bilinear,
                           int quarters)
{
    for (int32_t tile = 0, count = tiles->count; tile < count; tile++) {
        vector patch[4], levels[2];
        DLPK_UNROLL
        for (int i = 0; i < quarters; i++) {
            patch[i] = load_four_rows(plane + tiles->corner[tile] + 4 * i * stride, stride);
            patch[i] ^= BYTES(bilinear ? 128 : 0);
        }
        if (!bilinear) {
            tiles->drawn[tile] = pick(patch, quarters, tiles->index[tile][0]);
            continue;
        }
        DLPK_UNROLL
        for (int half = 0; half < 2; half++) {
            vector upper = tiles->index[tile][half], lower = _mm512_add_epi8(upper, BYTES(PATCH));
            levels[half] = interpolate(pick(patch, quarters, upper), pick(patch, quarters, lower),
                                       &tiles->weights[tile][half]);
        }
        tiles->drawn[tile] = pack_signed_levels(levels[0], levels[1]);
    }
}

/* Eight tiles become eight rows, by parting even and odd pieces three times over. */
static void store_band(const band *tiles, uint8_t *out, size_t stride)
{
    const vector even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
    for (int32_t first = 0; first < tiles->count; first += TILE) {
        vector pieces[4][TILE];
        DLPK_UNROLL
        for (int i = 0; i < TILE; i++)
            pieces[0][i] = tiles->drawn[first + i];
        DLPK_UNROLL
        for (int round = 0; round < 3; round++) {
            DLPK_UNROLL
            for (int i = 0; i < TILE; i++)
                pieces[round + 1][i] = _mm512_permutex2var_epi64(
                    pieces[round][i % 4 * 2], even + i / 4, pieces[round][i % 4 * 2 + 1]);
        }
        DLPK_UNROLL
        for (int row = 0; row < TILE; row++)
            STORE(out + row * stride + first * TILE, pieces[3][row]);
    }
}

DLPK_INLINE void warp_band(band *tiles, const dlpk_warp_job *job, bool bilinear)
{
    /* Any rotation makes do with 12 rows. */
    bool low = covers_tile(&job->warp->axis[1], PATCH * 3 / 4);
    plan_band(tiles, job, bilinear);
    for (int channel = 0; channel < job->out.channels; channel++) {
        if (low)
            draw_band(tiles, job->in.plane[channel], job->in.stride, bilinear, 3);
        else
            draw_band(tiles, job->in.plane[channel], job->in.stride, bilinear, 4);
        store_band(tiles, dlpk_plane_row(&job->out, channel, tiles->top) + tiles->left,
                   job->out.stride);
    }
}

void dlpk_warp_avx512(const dlpk_warp_job *job)
{
    int32_t width = job->out.width, height = job->out.height;
    if (height < TILE || !covers_tile(&job->warp->axis[0], PATCH) ||
        !covers_tile(&job->warp->axis[1], PATCH)) {
        warp_rows(job);
        return;
    }
    band tiles;
    memset(tiles.drawn, 0, sizeof tiles.drawn);
    for (int32_t top = 0; top < height; top += TILE)
        for (tiles.left = 0; tiles.left < width; tiles.left += BAND_TILES * TILE) {
            /* The last band overlaps the one before it. */
            tiles.top = DLPK_MIN(top, height - TILE);
            tiles.count = DLPK_MIN(DLPK_DIV_UP(width - tiles.left, TILE), BAND_TILES);
            if (job->warp->bilinear)
                warp_band(&tiles, job, true);
            else
                warp_band(&tiles, job, false);
        }
}
