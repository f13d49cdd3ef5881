#include "transform/labels/region.h"

#include "transform/filter.h"

/* Keeps the pixels of a row whose centre x has `start` + `slope` * x from `low` up to `high`. */
static void narrow(dlpk_pixel_span *span, double start, double slope, double low, double high)
{
    if (slope == 0) {
        if (!(start >= low && start < high))
            span->to = 0;
        return;
    }
    double enter = ((slope > 0 ? low : high) - start) / slope;
    double leave = ((slope > 0 ? high : low) - start) / slope;
    int32_t from = dlpk_first_centre(enter, span->to);
    span->from = DLPK_MAX(span->from, from);
    span->to = dlpk_first_centre(leave, span->to);
}

void dlpk_region_spans(const dlpk_plan *plan, int32_t tile, dlpk_pixel_span *rows)
{
    const dlpk_trail *trail = &plan->trails[tile];
    for (int32_t y = 0; y < plan->height; y++)
        rows[y] = (dlpk_pixel_span){0, plan->width};
    /* From the end of a leg to the output. The region's edges take the same nudge as the pixels. */
    dlpk_matrix onward = DLPK_IDENTITY, sampling = dlpk_region_sampling(trail);
    for (int axis = 0; axis < 2; axis++)
        onward.at[axis][2] = sampling.at[axis][2] - trail->matrix.at[axis][2];
    for (int32_t i = trail->leg_count - 1; i >= 0; i--) {
        const dlpk_leg *leg = &trail->legs[i];
        dlpk_matrix back = dlpk_matrix_inverse(&onward);
        for (int32_t y = 0; y < plan->height; y++)
            for (int axis = 0; axis < 2; axis++)
                narrow(&rows[y], dlpk_matrix_map(&back, axis, 0, y + 0.5), back.at[axis][DLPK_X],
                       leg->kept.low[axis], leg->kept.high[axis]);
        onward = dlpk_matrix_chain(&leg->matrix, &onward);
    }
}

dlpk_matrix dlpk_region_sampling(const dlpk_trail *trail)
{
    dlpk_matrix nudge = DLPK_IDENTITY;
    for (int axis = 0; axis < 2; axis++)
        nudge.at[axis][2] = -trail->lean[axis] * DLPK_NEAREST_NUDGE;
    return dlpk_matrix_chain(&nudge, &trail->matrix);
}
