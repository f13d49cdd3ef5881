/* Which pixels of the output show a tile's image, and which of its pixels they show. */
#ifndef DLPK_TRANSFORM_LABELS_REGION_H
#define DLPK_TRANSFORM_LABELS_REGION_H

#include <math.h>

#include "transform/plan.h"

/* Pixels `from` up to `to`; none unless `from` < `to`. */
typedef struct dlpk_pixel_span {
    int32_t from, to;
} dlpk_pixel_span;

/* The region is convex, so each of the plan's rows has one span. */
void dlpk_region_spans(const dlpk_plan *plan, int32_t tile, dlpk_pixel_span *rows);

/* The trail's matrix, nudged so that no centre of the output falls between two pixels. */
dlpk_matrix dlpk_region_sampling(const dlpk_trail *trail);

/* The first of `size` pixels whose centre is not before `position`, or else `size`. */
static inline int32_t dlpk_first_centre(double position, int32_t size)
{
    double edge = position - 0.5;
    if (!(edge > 0))
        return 0;
    if (edge >= size)
        return size;
    int32_t whole = (int32_t)edge;
    return whole + (whole < edge);
}

#endif
