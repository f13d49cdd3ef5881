#include "transform/ops/blend_vector.h"
#include "transform/ops/colour_vector.h"
#include "transform/ops/spatial_vector.h"

DLPK_INLINE vector table_part(const uint8_t table[256], int part)
{
    return part >= 0 && part < 16 ? _mm256_broadcastsi128_si256(LOAD_HALF(table + 16 * part))
                                  : BYTES(0);
}

/* A shuffle looks up 16 entries, and gives 0 for an index with its high bit set. As 16 is taken off
 * again and again, a dark level passes that test up to its own part of the table, and a bright one
 * from its own part on. The parts are stored so that all but that one cancel out. */
static void look_up(const dlpk_planes *picture, int channel, const uint8_t table[256])
{
    vector dark[8], bright[8];
    for (int i = 0; i < 8; i++) {
        dark[i] = table_part(table, i) ^ table_part(table, i - 1);
        bright[i] = table_part(table, 8 + i) ^ table_part(table, 9 + i);
    }
    for (int32_t y = 0; y < picture->height; y++) {
        uint8_t *at = dlpk_plane_row(picture, channel, y), *end = at + picture->width;
        for (; at < end; at += VECTOR_BYTES) {
            vector levels = LOAD(at), index = levels, if_dark = BYTES(0), if_bright = BYTES(0);
            DLPK_UNROLL
            for (int i = 0; i < 8; i++) {
                if_dark ^= _mm256_shuffle_epi8(dark[i], index);
                index = _mm256_sub_epi8(index, BYTES(16));
                if_bright ^= _mm256_shuffle_epi8(bright[i], index);
            }
            STORE(at, _mm256_blendv_epi8(if_dark, if_bright, levels));
        }
    }
}

const dlpk_op_kernels *dlpk_op_kernels_avx2(void)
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
        .warp = warp_rows,
        .blend = blend,
    };
    return &kernels;
}
