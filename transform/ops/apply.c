/* Hands each op to the code for its kind. */
#include "transform/ops/spatial.h"
#include "transform/ops/tone.h"

static dlpk_status apply(const dlpk_op_kernels *kernels, const dlpk_op *op,
                         const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error)
{
    switch ((dlpk_op_kind)op->kind) {
    case DLPK_OP_BRIGHTNESS:
    case DLPK_OP_CONTRAST:
        dlpk_share_levels(kernels, op, picture);
        break;
    case DLPK_OP_SOLARIZE:
    case DLPK_OP_POSTERIZE:
        dlpk_change_bits(kernels, op, picture);
        break;
    case DLPK_OP_AUTOCONTRAST:
        for (int channel = 0; channel < picture->channels; channel++)
            dlpk_autocontrast(kernels, picture, channel);
        break;
    case DLPK_OP_EQUALIZE:
        for (int channel = 0; channel < picture->channels; channel++)
            dlpk_equalize(kernels, picture, channel);
        break;
    case DLPK_OP_SATURATION:
        if (picture->channels == 3)
            kernels->saturate(picture, op->factor);
        break;
    case DLPK_OP_HUE:
        if (picture->channels == 3)
            kernels->turn_hue(picture, op->turn);
        break;
    case DLPK_OP_SHARPNESS:
        return dlpk_sharpen_picture(kernels, op, picture, scratch, error);
    case DLPK_OP_BLUR:
        return dlpk_blur_picture(kernels, op, picture, scratch, error);
    case DLPK_OP_WARP:
        return dlpk_warp_picture(kernels, op, picture, scratch, error);
    }
    return DLPK_OK;
}

dlpk_status dlpk_ops_apply(dlpk_cpu cpu, const dlpk_op *ops, size_t count,
                           const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error)
{
    for (size_t i = 0; i < count; i++)
        DLPK_TRY(apply(dlpk_op_kernels_for(cpu), &ops[i], picture, scratch, error));
    return DLPK_OK;
}
