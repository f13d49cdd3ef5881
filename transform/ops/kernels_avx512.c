#include "transform/ops/blend_vector.h"
#include "transform/ops/colour_vector.h"
#include "transform/ops/spatial_vector.h"

static void look_up(const dlpk_planes *picture, int channel, const uint8_t table[256])
{
    const vector parts[4] = {LOAD(table), LOAD(table + 64), LOAD(table + 128), LOAD(table + 192)};
    for (int32_t y = 0; y < picture->height; y++) {
        uint8_t *at = dlpk_plane_row(picture, channel, y), *end = at + picture->width;
        for (; at < end; at += VECTOR_BYTES)
            STORE(at, pick(parts, 4, LOAD(at)));
    }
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
        .warp = dlpk_warp_avx512,
        .blend = blend,
    };
    return &kernels;
}
