/* Fills a shape from the places where its outline crosses each column: going down a column, every
 * crossing switches between outside and inside. The order of crossings does not matter, and the
 * memory does not grow with their number. */
#ifndef DLPK_TRANSFORM_LABELS_STENCIL_H
#define DLPK_TRANSFORM_LABELS_STENCIL_H

#include "transform/labels/region.h"

typedef struct dlpk_stencil {
    uint8_t *crossings; /* height + 1 rows, all zeroes between shapes */
    size_t stride;
    int32_t width, height;
    dlpk_pixel_span columns, rows; /* around the crossings so far */
} dlpk_stencil;

/* `memory` is used for nothing else. */
dlpk_status dlpk_stencil_start(dlpk_stencil *stencil, dlpk_buffer *memory, int32_t width,
                               int32_t height, dlpk_error *error);

/* Switches column `x` from row `y` on, which is from 0 to the height. */
static inline void dlpk_stencil_cross(dlpk_stencil *stencil, int32_t x, int32_t y)
{
    stencil->columns.from = DLPK_MIN(stencil->columns.from, x);
    stencil->columns.to = DLPK_MAX(stencil->columns.to, x + 1);
    stencil->rows.from = DLPK_MIN(stencil->rows.from, y);
    stencil->rows.to = DLPK_MAX(stencil->rows.to, y);
    stencil->crossings[(size_t)y * stencil->stride + (size_t)x] ^= 1;
}

/* Sets the pixels that lie in both the shape and `region` to 1, widens `touched` around them, and
 * starts the next shape. Each column must have been crossed an even number of times. */
void dlpk_stencil_fill(dlpk_stencil *stencil, const dlpk_pixel_span *region, uint8_t *plane,
                       size_t stride, dlpk_rect *touched);

/* The outline through `count` points, by the rule of pycocotools. */
void dlpk_stencil_polygon(dlpk_stencil *stencil, const dlpk_matrix *matrix, const float *points,
                          size_t count);

/* The outline of column-major runs, which cover an image of `height` rows. Pixels whose centres
 * lie in the mapped ones are inside. */
void dlpk_stencil_runs(dlpk_stencil *stencil, const dlpk_matrix *matrix, const uint32_t *runs,
                       size_t count, int32_t height);

#endif
