/* A sample's plan: every random choice made, as plain data without pointers.
 *
 * Pixels take this way, with x and y as they are stored until the very end:
 *
 *     window -> `before` -> one resize -> `after` -> `transposed` -> `place` in the output
 *
 * Users of the renderer need only the plan's size and each tile's window. */
#ifndef DLPK_TRANSFORM_PLAN_H
#define DLPK_TRANSFORM_PLAN_H

#include "base/image.h"
#include "base/planes.h"

#define DLPK_MAX_TILES 1
#define DLPK_MAX_LAYERS 4
/* Of any picture on the way, along either axis; and of the output in all. */
#define DLPK_MAX_SIDE (1 << 30)
#define DLPK_MAX_OUTPUT_PIXELS (1LL << 30)

enum { DLPK_X, DLPK_Y };

typedef enum dlpk_interpolation { DLPK_BILINEAR, DLPK_NEAREST, DLPK_BICUBIC } dlpk_interpolation;

typedef enum dlpk_padding_mode {
    DLPK_PAD_CONSTANT,
    DLPK_PAD_EDGE,
    DLPK_PAD_REFLECT,
    DLPK_PAD_SYMMETRIC,
} dlpk_padding_mode;

/* Pixel i of a layer shows pixel `first` + `step` * i of what lies below it, or padding where that
 * is not from `low` up to `high`. `step` is 1 or -1. */
typedef struct dlpk_layer_axis {
    int32_t first, step, low, high;
} dlpk_layer_axis;

typedef struct dlpk_layer {
    dlpk_layer_axis axis[2];
    float fill[3];      /* for each channel of the output; levels from 0 to 255 */
    bool fill_is_value; /* instead, `fill` is written to a float output as it is */
    uint8_t mode;       /* a dlpk_padding_mode */
} dlpk_layer;

/* Any chain of crops, flips and paddings. The last layer is on top, and is `size` pixels large. */
typedef struct dlpk_view {
    int32_t size[2];
    int32_t layer_count;
    dlpk_layer layers[DLPK_MAX_LAYERS];
} dlpk_view;

/* Resized pixel i of `count` is centred on `start` + (i + 0.5) * `scale` in an input of `size`
 * pixels, to which its taps are clamped. */
typedef struct dlpk_resize_axis {
    double start, scale;
    int32_t count, size;
} dlpk_resize_axis;

typedef struct dlpk_resize {
    dlpk_resize_axis axis[2];
    uint8_t interpolation; /* a dlpk_interpolation */
    bool antialias;
} dlpk_resize;

typedef struct dlpk_tile {
    dlpk_rect window; /* all that must be decoded, in stored pixels; never empty */
    dlpk_rect place;
    double matrix[2][3]; /* continuous (x, y, 1) of the upright image to (x, y) of the output */
    dlpk_view before;    /* has no layers unless padding goes into the resize */
    dlpk_resize resize;
    dlpk_view after;
    bool transposed;
} dlpk_tile;

typedef struct dlpk_plan {
    int32_t width, height; /* of the output */
    uint32_t value_steps;  /* bit n: the pipeline's nth normalize applies */
    int32_t tile_count;
    dlpk_tile tiles[DLPK_MAX_TILES];
} dlpk_plan;

/* The whole image, upright. To keep it as it is stored, pass an orientation of 1. */
void dlpk_plan_upright(const dlpk_image_info *image, dlpk_plan *out);

/* The whole image, upright and resized with antialiasing. Sides are from 1 to DLPK_MAX_SIDE. */
void dlpk_plan_resized(const dlpk_image_info *image, int32_t width, int32_t height,
                       dlpk_interpolation interpolation, dlpk_plan *out);

#endif
