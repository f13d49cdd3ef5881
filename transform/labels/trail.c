#include "transform/labels/trail.h"

#include "base/macros.h"

dlpk_bounds dlpk_bounds_map(const dlpk_bounds *bounds, const dlpk_matrix *matrix)
{
    dlpk_bounds hull;
    for (int axis = 0; axis < 2; axis++) {
        const double *by = matrix->at[axis];
        double left = by[0] * bounds->low[DLPK_X], right = by[0] * bounds->high[DLPK_X];
        double top = by[1] * bounds->low[DLPK_Y], bottom = by[1] * bounds->high[DLPK_Y];
        hull.low[axis] = DLPK_MIN(left, right) + DLPK_MIN(top, bottom) + by[2];
        hull.high[axis] = DLPK_MAX(left, right) + DLPK_MAX(top, bottom) + by[2];
    }
    return hull;
}

void dlpk_bounds_cut(dlpk_bounds *bounds, const dlpk_bounds *to)
{
    for (int axis = 0; axis < 2; axis++) {
        bounds->low[axis] = DLPK_CLAMP(bounds->low[axis], to->low[axis], to->high[axis]);
        bounds->high[axis] = DLPK_CLAMP(bounds->high[axis], to->low[axis], to->high[axis]);
    }
}

void dlpk_trail_start(dlpk_trail *trail, const int32_t size[2])
{
    for (int axis = 0; axis < 2; axis++) {
        trail->size[axis] = size[axis];
        trail->lean[axis] = 1;
    }
    trail->matrix = DLPK_IDENTITY;
    trail->leg_count = 1;
    trail->legs[0] = (dlpk_leg){DLPK_IDENTITY, dlpk_bounds_of_picture(size), DLPK_NO_FILTER};
}

/* The leg that further steps are merged into. A filter ends one. */
static dlpk_leg *open_leg(dlpk_trail *trail)
{
    const dlpk_leg *last = &trail->legs[trail->leg_count - 1];
    if (last->filter != DLPK_NO_FILTER)
        trail->legs[trail->leg_count++] = (dlpk_leg){DLPK_IDENTITY, last->kept, DLPK_NO_FILTER};
    return &trail->legs[trail->leg_count - 1];
}

void dlpk_trail_follow(dlpk_trail *trail, const dlpk_matrix *step, const int32_t size[2])
{
    dlpk_bounds picture = dlpk_bounds_of_picture(size);
    trail->matrix = dlpk_matrix_chain(&trail->matrix, step);
    if (!dlpk_matrix_keeps_axes(step)) {
        trail->legs[trail->leg_count++] = (dlpk_leg){*step, picture, DLPK_NO_FILTER};
        return;
    }
    /* Cutting before such a step is the same as cutting to the mapped rectangle after it. */
    dlpk_leg *leg = open_leg(trail);
    leg->matrix = dlpk_matrix_chain(&leg->matrix, step);
    leg->kept = dlpk_bounds_map(&leg->kept, step);
    dlpk_bounds_cut(&leg->kept, &picture);
}

static void stretch_row(double row[3], double factor, double shift)
{
    row[0] *= factor;
    row[1] *= factor;
    row[2] = row[2] * factor + shift;
}

void dlpk_trail_follow_axis(dlpk_trail *trail, int axis, double factor, double shift, int32_t size)
{
    dlpk_leg *leg = open_leg(trail);
    stretch_row(trail->matrix.at[axis], factor, shift);
    stretch_row(leg->matrix.at[axis], factor, shift);
    double a = leg->kept.low[axis] * factor + shift, b = leg->kept.high[axis] * factor + shift;
    double low = DLPK_MIN(a, b), high = DLPK_MAX(a, b), end = size;
    leg->kept.low[axis] = DLPK_CLAMP(low, 0, end);
    leg->kept.high[axis] = DLPK_CLAMP(high, 0, end);
}

void dlpk_trail_resample(dlpk_trail *trail)
{
    const dlpk_matrix *matrix = &trail->matrix;
    for (int axis = 0; axis < 2; axis++)
        trail->lean[axis] = matrix->at[DLPK_X][axis] + matrix->at[DLPK_Y][axis] < 0 ? -1 : 1;
}

void dlpk_trail_filter(dlpk_trail *trail, int32_t filter)
{
    open_leg(trail)->filter = filter;
}
