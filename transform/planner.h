/* What the steps share while they make one plan. The checks have made sure that it has room. */
#ifndef DLPK_TRANSFORM_PLANNER_H
#define DLPK_TRANSFORM_PLANNER_H

#include <math.h>

#include "base/random.h"
#include "transform/geometry.h"
#include "transform/steps.h"

struct dlpk_planner {
    dlpk_plan *plan;        /* for a sample, or else */
    dlpk_batch_plan *batch; /* for a batch, which needs only `random` besides */
    dlpk_geometry geometry; /* of the last tile; steps read its `size` */
    dlpk_random random;     /* the current step's own */
    int32_t first_trail;    /* the picture shows the plan's tiles from this one on */
    bool floats;
    bool takes_ops; /* nothing has followed the last pass's ops */
    bool erased;    /* levels were erased on the last tile's picture */
    dlpk_error *error;
};

void dlpk_planner_start(dlpk_planner *planner, const dlpk_image_info *image, dlpk_plan *plan,
                        dlpk_error *error);
void dlpk_planner_finish(dlpk_planner *planner);

/* For a mosaic: each tile is ended by putting it at `corner` of the joint picture, which they must
 * cover. Then the next tile starts, or after the last one the steps go on with that picture. */
void dlpk_planner_place_tile(dlpk_planner *planner, const int32_t corner[2],
                             const int32_t joint_size[2]);
void dlpk_planner_start_tile(dlpk_planner *planner, const dlpk_image_info *image);

/* As in transform/geometry.h. A step that calls these has called dlpk_note_geometry. */
void dlpk_planner_flip(dlpk_planner *planner, int axis);
void dlpk_planner_transpose(dlpk_planner *planner);
void dlpk_planner_crop(dlpk_planner *planner, const int32_t corner[2], const int32_t size[2],
                       const dlpk_layer *padding);
void dlpk_planner_resize(dlpk_planner *planner, const int32_t size[2],
                         dlpk_interpolation interpolation, bool antialias);

/* Crops with the step's prepared padding, whose fill is in levels or floats as the picture is. */
void dlpk_planner_crop_padded(dlpk_planner *planner, const dlpk_step *step, const int32_t corner[2],
                              const int32_t size[2]);

/* The pipeline's nth filter_boxes judges the boxes as they are now. */
void dlpk_planner_filter_boxes(dlpk_planner *planner, int32_t filter);

/* A step that calls these has called dlpk_note_ops. */
void dlpk_planner_add_op(dlpk_planner *planner, dlpk_op op);
void dlpk_planner_warp(dlpk_planner *planner, const dlpk_affine *affine, bool bilinear,
                       const uint8_t fill[3]);

/* Sets the patch's `pass`. */
void dlpk_planner_erase(dlpk_planner *planner, dlpk_patch patch);

static inline int32_t dlpk_draw_up_to(dlpk_planner *planner, int64_t most)
{
    return (int32_t)dlpk_random_below(&planner->random, (uint64_t)most + 1);
}

static inline double dlpk_draw_between(dlpk_planner *planner, const double range[2])
{
    return range[0] + (range[1] - range[0]) * dlpk_random_unit(&planner->random);
}

/* As Python's round(): halves go to the even neighbour. */
static inline int64_t dlpk_round_even(double x)
{
    return llrint(x);
}

#endif
