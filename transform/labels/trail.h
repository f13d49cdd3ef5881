/* The way from an upright image to the output, as labels have to follow it. One matrix is not
 * enough: what a crop removed must stay removed when later padding or a warp makes room for it. */
#ifndef DLPK_TRANSFORM_LABELS_TRAIL_H
#define DLPK_TRANSFORM_LABELS_TRAIL_H

#include <stdint.h>

#include "transform/matrix.h"

/* A trail starts with one leg, and each warp and each filter may add another. */
#define DLPK_MAX_LEGS 32
#define DLPK_NO_FILTER (-1)

typedef struct dlpk_bounds {
    double low[2], high[2];
} dlpk_bounds;

/* Labels are mapped, then cut to `kept`, then filtered. */
typedef struct dlpk_leg {
    dlpk_matrix matrix;
    dlpk_bounds kept; /* may have no area */
    int32_t filter;   /* the pipeline's nth filter_boxes, or DLPK_NO_FILTER */
} dlpk_leg;

typedef struct dlpk_trail {
    int32_t size[2];    /* of the upright image */
    dlpk_matrix matrix; /* of all legs together */
    /* Along each axis of the image: 1 if a centre between two pixels takes the later, else -1. */
    int8_t lean[2];
    int32_t leg_count;
    dlpk_leg legs[DLPK_MAX_LEGS];
} dlpk_trail;

void dlpk_trail_start(dlpk_trail *trail, const int32_t size[2]);

/* Notes a step that maps the picture into one of `size`. */
void dlpk_trail_follow(dlpk_trail *trail, const dlpk_matrix *step, const int32_t size[2]);
/* The same, but quicker, for one that takes coordinate u to `factor` * u + `shift`. */
void dlpk_trail_follow_axis(dlpk_trail *trail, int axis, double factor, double shift, int32_t size);
/* Notes that the picture, as it lies now, is resampled. */
void dlpk_trail_resample(dlpk_trail *trail);
void dlpk_trail_filter(dlpk_trail *trail, int32_t filter);

/* The upright rectangle around the mapped corners. */
dlpk_bounds dlpk_bounds_map(const dlpk_bounds *bounds, const dlpk_matrix *matrix);
void dlpk_bounds_cut(dlpk_bounds *bounds, const dlpk_bounds *to);

static inline dlpk_bounds dlpk_bounds_of_picture(const int32_t size[2])
{
    return (dlpk_bounds){.high = {size[DLPK_X], size[DLPK_Y]}};
}

#endif
