#include "transform/taps.h"

#include <string.h>

static void gather_wide_weights(const dlpk_taps *taps)
{
    for (size_t pixel = 0; pixel < (size_t)taps->filter.count; pixel++) {
        dlpk_wide_block *blocks = taps->wide + pixel / 16 * taps->blocks;
        for (size_t pair = 0; pair < (size_t)taps->pairs; pair++)
            memcpy(&blocks[pair / 8].weight[pixel % 16][pair % 8 * 2],
                   taps->fine + pair * taps->pitch + pixel, sizeof(uint32_t));
    }
}

dlpk_status dlpk_taps_make(const dlpk_kernels *kernels, const dlpk_resize *resize, int axis,
                           bool mirror, dlpk_buffer *memory, dlpk_taps *out, dlpk_error *error)
{
    dlpk_filter filter = dlpk_filter_for(resize, axis, mirror);
    bool wide = axis == DLPK_X && resize->axis[axis].scale > DLPK_MAX_NARROW_SCALE;
    *out = (dlpk_taps){
        .filter = filter,
        .pairs = DLPK_DIV_UP(filter.taps, 2),
        .pitch = DLPK_ROUND_UP((size_t)filter.count, DLPK_TAP_GROUP),
        .blocks = wide ? DLPK_DIV_UP((size_t)filter.taps, 16) : 0,
    };
    size_t first_size = out->pitch * sizeof(int32_t);
    size_t pairs_size = out->pitch * (size_t)out->pairs * sizeof(uint32_t);
    size_t wide_size = out->pitch / 16 * out->blocks * sizeof(dlpk_wide_block);
    DLPK_TRY(dlpk_buffer_scratch(memory, first_size + pairs_size + wide_size, error));

    out->first = (int32_t *)memory->data;
    if (!wide && filter.bits == DLPK_COARSE_BITS)
        out->coarse = (uint16_t *)(memory->data + first_size);
    else
        out->fine = (uint32_t *)(memory->data + first_size);
    kernels->weigh(out);
    if (wide) {
        out->wide = memset(memory->data + first_size + pairs_size, 0, wide_size);
        gather_wide_weights(out);
    }
    return DLPK_OK;
}
