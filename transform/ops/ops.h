/* Operations on a resized picture of 8-bit planes, after torchvision's functions on uint8 tensors.
 *
 * An op is plain data without pointers: every random choice is made, and its numbers are in the
 * form that kernels use. Every processor level gives the same bits. */
#ifndef DLPK_TRANSFORM_OPS_OPS_H
#define DLPK_TRANSFORM_OPS_OPS_H

#include "base/cpu.h"
#include "base/memory.h"
#include "base/planes.h"
#include "transform/matrix.h"

#define DLPK_MAX_FACTOR 127
#define DLPK_MAX_BLUR_SIZE 63

typedef enum dlpk_op_kind {
    DLPK_OP_BRIGHTNESS,
    DLPK_OP_CONTRAST,
    DLPK_OP_SOLARIZE,
    DLPK_OP_POSTERIZE,
    DLPK_OP_AUTOCONTRAST,
    DLPK_OP_EQUALIZE,
    DLPK_OP_SATURATION,
    DLPK_OP_HUE,
    DLPK_OP_SHARPNESS,
    DLPK_OP_BLUR,
    DLPK_OP_WARP,
} dlpk_op_kind;

/* Weight k is for both pixels at distance k, so the centre counts twice. They add up to 1 << 14. */
typedef struct dlpk_blur_axis {
    int16_t radius;
    int16_t weight[DLPK_MAX_BLUR_SIZE / 2 + 1];
} dlpk_blur_axis;

/* Output pixel (x, y) shows the input at `origin` + y * `down` + `indent` + x * `across`, along one
 * axis. These have 32 bits after the point, and their whole part is the first pixel to be read. */
typedef struct dlpk_warp_axis {
    int64_t origin, down, indent, across;
} dlpk_warp_axis;

typedef struct dlpk_warp {
    dlpk_warp_axis axis[2];
    int32_t size[2]; /* of the part that is written, from the top left */
    bool bilinear;
} dlpk_warp;

typedef struct dlpk_op {
    uint8_t kind;    /* a dlpk_op_kind */
    uint8_t fill[3]; /* of a warp; a grey picture takes the first */
    union {
        struct {
            float own, other;
        } share;           /* brightness and contrast */
        int32_t factor;    /* saturation and sharpness, with 16 bits after the point */
        int32_t turn;      /* hue, in sixths of the circle with 12 bits after the point */
        int32_t threshold; /* solarize */
        uint8_t mask;      /* posterize */
        dlpk_blur_axis blur[2];
        dlpk_warp warp;
    };
} dlpk_op;

/* Factors are clamped to 0 .. DLPK_MAX_FACTOR; 1 changes nothing. */
dlpk_op dlpk_op_brightness(double factor);
dlpk_op dlpk_op_contrast(double factor);
dlpk_op dlpk_op_saturation(double factor);
dlpk_op dlpk_op_sharpness(double factor);
/* `shift` is in turns of the colour circle, from -0.5 to 0.5. */
dlpk_op dlpk_op_hue(double shift);
/* The picture keeps its channels. */
dlpk_op dlpk_op_grayscale(void);
/* Inverts the levels from `threshold` up, on the scale of 0 to 255. */
dlpk_op dlpk_op_solarize(double threshold);
dlpk_op dlpk_op_invert(void);
/* Keeps the highest 0 to 8 bits. */
dlpk_op dlpk_op_posterize(int bits);
dlpk_op dlpk_op_autocontrast(void);
dlpk_op dlpk_op_equalize(void);
/* Along x, then y. Sizes are odd, up to DLPK_MAX_BLUR_SIZE, and sigmas are positive. Edges are
 * reflected, over and over if the picture is smaller than the kernel. */
dlpk_op dlpk_op_blur(const int32_t size[2], const double sigma[2]);

/* The arguments of torchvision's `affine`. Its `rotate` is the same with the opposite angle. */
typedef struct dlpk_affine {
    double angle; /* in degrees, clockwise */
    double translate[2];
    double scale;
    double shear[2];  /* in degrees */
    double centre[2]; /* torchvision's default is half the picture's size */
} dlpk_affine;

dlpk_matrix dlpk_affine_matrix(const dlpk_affine *affine);

/* For a picture of `size`, which stays. What comes from outside it is `fill`, and so is everything
 * if the matrix cannot be inverted. Without `bilinear` it takes the nearest pixel. */
dlpk_op dlpk_op_warp(const dlpk_matrix *matrix, const int32_t size[2], bool bilinear,
                     const uint8_t fill[3]);

/* Makes a warp write just `part` of its result, with the same bits, to the picture's top left. */
void dlpk_warp_trim(dlpk_warp *warp, dlpk_rect part);

/* Applies `count` ops in order and in place, to a picture that is not empty and whose planes do not
 * overlap. May overwrite the slack of its rows. `scratch` is the calling thread's own: it starts
 * as zeroes, is kept between calls and is freed by the caller. Fails only if memory runs out. */
dlpk_status dlpk_ops_apply(dlpk_cpu cpu, const dlpk_op *ops, size_t count,
                           const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error);

#endif
