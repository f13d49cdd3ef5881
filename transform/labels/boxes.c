#include <math.h>
#include <string.h>

#include "transform/labels/objects.h"

/* In pixels. A box that only touches a crop must not survive on a rounding error. */
#define SLIVER 1e-6
/* Stored coordinates are float32, so a box that was written one pixel wide may be a little less. */
#define SIZE_TOLERANCE 1e-3
#define SHARE_TOLERANCE 1e-6

typedef struct moving_box {
    dlpk_bounds bounds;
    double visible; /* the share that has not been cut off */
} moving_box;

static double side(const dlpk_bounds *bounds, int axis)
{
    return bounds->high[axis] - bounds->low[axis];
}

static bool has_area(const dlpk_bounds *bounds)
{
    return side(bounds, DLPK_X) > SLIVER && side(bounds, DLPK_Y) > SLIVER;
}

/* False if nothing is left. */
static bool take_leg(moving_box *box, const dlpk_leg *leg)
{
    dlpk_bounds whole = dlpk_bounds_map(&box->bounds, &leg->matrix);
    box->bounds = whole;
    dlpk_bounds_cut(&box->bounds, &leg->kept);
    if (!has_area(&box->bounds))
        return false;
    for (int axis = 0; axis < 2; axis++)
        box->visible *= side(&box->bounds, axis) / side(&whole, axis);
    return true;
}

static bool passes(const dlpk_box_filter *filter, const moving_box *box,
                   const dlpk_objects *objects, size_t row)
{
    double shorter = DLPK_MIN(side(&box->bounds, DLPK_X), side(&box->bounds, DLPK_Y));
    bool is_crowd = objects->crowd && objects->crowd[row];
    return shorter >= filter->min_size - SIZE_TOLERANCE &&
           box->visible >= filter->min_visible - SHARE_TOLERANCE && (filter->crowd || !is_crowd) &&
           (filter->classes.size == 0 || dlpk_box_filter_lists(filter, objects->classes[row]));
}

/* With NULL `labels` no filter applies. */
static bool follow_trail(const dlpk_labels *labels, const dlpk_trail *trail,
                         const dlpk_objects *objects, size_t row, moving_box *box)
{
    const float *stored = objects->boxes + 4 * row;
    dlpk_bounds image = dlpk_bounds_of_picture(trail->size);
    *box = (moving_box){{{stored[0], stored[1]}, {stored[2], stored[3]}}, 1};
    if (!has_area(&box->bounds))
        return false;
    dlpk_bounds_cut(&box->bounds, &image);
    for (const dlpk_leg *leg = trail->legs; leg < trail->legs + trail->leg_count; leg++) {
        if (!take_leg(box, leg))
            return false;
        if (labels && leg->filter != DLPK_NO_FILTER &&
            !passes(&labels->filters[leg->filter], box, objects, row))
            return false;
    }
    return true;
}

/* False if the box is too thin for float32, which would deliver it empty. */
static bool write_box(const dlpk_labels *labels, const dlpk_plan *plan, const dlpk_bounds *bounds,
                      float out[4])
{
    const int32_t size[2] = {plan->width, plan->height};
    dlpk_box_format format = labels->box_format;
    for (int axis = 0; axis < 2; axis++) {
        double unit = format.normalized ? size[axis] : 1;
        double low = bounds->low[axis] / unit, high = bounds->high[axis] / unit;
        if ((float)low == (float)high)
            return false;
        out[axis] = (float)(format.layout == DLPK_CXCYWH ? (low + high) / 2 : low);
        out[2 + axis] = (float)(format.layout == DLPK_XYXY ? high : high - low);
    }
    return true;
}

static dlpk_status check_fields(const dlpk_labels *labels, const dlpk_objects *objects,
                                dlpk_error *error)
{
    if (labels->filter_count > 0 && !objects->boxes)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "its objects have no boxes for filter_boxes to judge; leave out the step");
    for (int32_t i = 0; i < labels->filter_count; i++)
        if (labels->filters[i].classes.size > 0 && !objects->classes)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "its boxes have no 'box_labels'; leave out filter_boxes' classes");
    return DLPK_OK;
}

dlpk_status dlpk_objects_move(const dlpk_labels *labels, const dlpk_plan *plan, int32_t tile,
                              const dlpk_objects *objects, dlpk_survivor *out, size_t *count,
                              dlpk_error *error)
{
    const dlpk_trail *trail = &plan->trails[tile];
    double growth = fabs(dlpk_matrix_determinant(&trail->matrix));
    *count = 0;
    if (objects->count > 0)
        DLPK_TRY(check_fields(labels, objects, error));
    for (size_t row = 0; row < objects->count; row++) {
        dlpk_survivor survivor = {.row = (uint32_t)row};
        moving_box box = {.visible = 1};
        if (objects->boxes && !(follow_trail(labels, trail, objects, row, &box) &&
                                write_box(labels, plan, &box.bounds, survivor.box)))
            continue;
        survivor.area_factor = (float)(growth * box.visible);
        out[(*count)++] = survivor;
    }
    return DLPK_OK;
}

void dlpk_box_move(const dlpk_labels *labels, const dlpk_plan *plan, int32_t tile,
                   const float stored[4], float out[4])
{
    moving_box box;
    if (!follow_trail(NULL, &plan->trails[tile], &(dlpk_objects){.boxes = stored}, 0, &box) ||
        !write_box(labels, plan, &box.bounds, out))
        memset(out, 0, 4 * sizeof *out);
}
