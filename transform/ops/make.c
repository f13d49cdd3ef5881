/* From torchvision's arguments to the numbers that kernels use. */
#include <math.h>

#include "transform/ops/formulas.h"

#define RADIANS_PER_DEGREE (M_PI / 180)

static double clamp_factor(double factor)
{
    return fmin(fmax(factor, 0), DLPK_MAX_FACTOR);
}

static dlpk_op sharing_op(dlpk_op_kind kind, double factor)
{
    factor = clamp_factor(factor);
    return (dlpk_op){.kind = kind, .share = {(float)factor, (float)(1 - factor)}};
}

static dlpk_op scaling_op(dlpk_op_kind kind, double factor)
{
    return (dlpk_op){.kind = kind, .factor = (int32_t)lround(clamp_factor(factor) * 65536)};
}

dlpk_op dlpk_op_brightness(double factor)
{
    return sharing_op(DLPK_OP_BRIGHTNESS, factor);
}

dlpk_op dlpk_op_contrast(double factor)
{
    return sharing_op(DLPK_OP_CONTRAST, factor);
}

dlpk_op dlpk_op_saturation(double factor)
{
    return scaling_op(DLPK_OP_SATURATION, factor);
}

dlpk_op dlpk_op_sharpness(double factor)
{
    return scaling_op(DLPK_OP_SHARPNESS, factor);
}

dlpk_op dlpk_op_hue(double shift)
{
    long turn = lround((shift - floor(shift)) * (6 << 12));
    return (dlpk_op){.kind = DLPK_OP_HUE, .turn = (int32_t)(turn % (6 << 12))};
}

dlpk_op dlpk_op_grayscale(void)
{
    return dlpk_op_saturation(0);
}

dlpk_op dlpk_op_solarize(double threshold)
{
    /* torch compares in float32. */
    float first = ceilf((float)fmin(fmax(threshold, 0), 256));
    return (dlpk_op){.kind = DLPK_OP_SOLARIZE, .threshold = (int32_t)first};
}

dlpk_op dlpk_op_invert(void)
{
    return dlpk_op_solarize(0);
}

dlpk_op dlpk_op_posterize(int bits)
{
    return (dlpk_op){.kind = DLPK_OP_POSTERIZE,
                     .mask = (uint8_t)(0xFF00 >> DLPK_CLAMP(bits, 0, 8))};
}

dlpk_op dlpk_op_autocontrast(void)
{
    return (dlpk_op){.kind = DLPK_OP_AUTOCONTRAST};
}

dlpk_op dlpk_op_equalize(void)
{
    return (dlpk_op){.kind = DLPK_OP_EQUALIZE};
}

/* The running sum is what gets rounded, so that the weights add up exactly. Outer taps that hold
 * less than a quarter of a level between them are folded into the next one. */
static dlpk_blur_axis blur_axis(int32_t size, double sigma)
{
    const double negligible = 1.0 / 1024;
    int32_t radius = DLPK_CLAMP(size, 1, DLPK_MAX_BLUR_SIZE) / 2;
    double curve[DLPK_MAX_BLUR_SIZE / 2 + 1] = {0.5}, total = curve[0], tail = 0;
    for (int32_t k = 1; k <= radius; k++) {
        curve[k] = exp(-0.5 * (k / sigma) * (k / sigma));
        total += curve[k];
    }
    dlpk_blur_axis axis = {0};
    for (int32_t k = radius, given = 0; k >= 0; k--) {
        tail += curve[k] / total;
        if (tail < negligible)
            continue;
        axis.radius = (int16_t)DLPK_MAX(axis.radius, k);
        axis.weight[k] = (int16_t)(lround(tail * (1 << 14)) - given);
        given += axis.weight[k];
    }
    return axis;
}

dlpk_op dlpk_op_blur(const int32_t size[2], const double sigma[2])
{
    return (dlpk_op){.kind = DLPK_OP_BLUR,
                     .blur = {blur_axis(size[0], sigma[0]), blur_axis(size[1], sigma[1])}};
}

dlpk_matrix dlpk_affine_matrix(const dlpk_affine *affine)
{
    double sine = sin(affine->angle * RADIANS_PER_DEGREE);
    double cosine = cos(affine->angle * RADIANS_PER_DEGREE);
    double slope_x = -tan(affine->shear[0] * RADIANS_PER_DEGREE);
    double slope_y = -tan(affine->shear[1] * RADIANS_PER_DEGREE);
    /* A point is sheared along x, sheared along y, turned and scaled, all about the centre. */
    const double shear[2][2] = {{1, slope_x}, {slope_y, 1 + slope_x * slope_y}};
    const double turn[2][2] = {{cosine, -sine}, {sine, cosine}};
    dlpk_matrix matrix;
    for (int row = 0; row < 2; row++) {
        double *at = matrix.at[row];
        for (int column = 0; column < 2; column++)
            at[column] =
                affine->scale * (turn[row][0] * shear[0][column] + turn[row][1] * shear[1][column]);
        at[2] = affine->centre[row] + affine->translate[row] - at[0] * affine->centre[0] -
                at[1] * affine->centre[1];
    }
    return matrix;
}

/* Whether every position fits a dlpk_warp_axis. One that is no number does not. */
static bool within_reach(const double at[3], const int32_t size[2])
{
    return fabs(at[0]) * size[0] + fabs(at[1]) * size[1] + fabs(at[2]) < 0x1.8p30;
}

dlpk_op dlpk_op_warp(const dlpk_matrix *matrix, const int32_t size[2], bool bilinear,
                     const uint8_t fill[3])
{
    const dlpk_matrix from_outside = {{{0, 0, -1.5}, {0, 0, -1.5}}};
    dlpk_matrix inverse = dlpk_matrix_inverse(matrix);
    if (!within_reach(inverse.at[0], size) || !within_reach(inverse.at[1], size))
        inverse = from_outside;
    dlpk_op op = {
        .kind = DLPK_OP_WARP, .fill = {fill[0], fill[1], fill[2]}, .warp.bilinear = false};
    for (int i = 0; i < 2; i++) {
        const double *at = inverse.at[i];
        double origin = (at[0] + at[1]) / 2 + at[2] - (bilinear ? 0.5 : 0);
        dlpk_warp_axis *axis = &op.warp.axis[i];
        *axis = (dlpk_warp_axis){.origin = llround(origin * 0x1p32),
                                 .down = llround(at[1] * 0x1p32),
                                 .across = llround(at[0] * 0x1p32)};
        op.warp.size[i] = size[i];
        /* Where no position has a fraction, there is nothing to interpolate. */
        op.warp.bilinear |= bilinear && (uint32_t)(axis->origin | axis->across | axis->down) != 0;
    }
    return op;
}

void dlpk_warp_trim(dlpk_warp *warp, dlpk_rect part)
{
    for (dlpk_warp_axis *axis = warp->axis; axis < warp->axis + 2; axis++) {
        axis->origin += part.y * axis->down;
        axis->indent += part.x * axis->across;
    }
    warp->size[DLPK_X] = part.width;
    warp->size[DLPK_Y] = part.height;
}
