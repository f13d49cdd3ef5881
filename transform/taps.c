#include "transform/taps.h"

#include <string.h>

static void gather_wide_weights(const dlpk_taps *taps)
{
    memset(taps->wide, 0, taps->pitch * taps->wide_pitch * sizeof(int16_t));
    for (size_t pixel = 0; pixel < (size_t)taps->filter.count; pixel++)
        for (size_t pair = 0; pair < (size_t)taps->pairs; pair++)
            memcpy(taps->wide + pixel * taps->wide_pitch + 2 * pair,
                   taps->fine + pair * taps->pitch + pixel, sizeof(uint32_t));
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
        .wide_pitch = wide ? DLPK_ROUND_UP((size_t)filter.taps, 16) : 0,
    };
    size_t first_size = out->pitch * sizeof(int32_t);
    size_t pairs_size = out->pitch * (size_t)out->pairs * sizeof(uint32_t);
    size_t wide_size = out->pitch * out->wide_pitch * sizeof(int16_t);
    DLPK_TRY(dlpk_buffer_scratch(memory, first_size + pairs_size + wide_size, error));

    out->first = (int32_t *)memory->data;
    if (filter.bits == DLPK_COARSE_BITS)
        out->coarse = (uint16_t *)(memory->data + first_size);
    else
        out->fine = (uint32_t *)(memory->data + first_size);
    kernels->weigh(out);
    if (wide && out->fine) {
        out->wide = (int16_t *)(memory->data + first_size + pairs_size);
        gather_wide_weights(out);
    }
    return DLPK_OK;
}
