#include <string.h>

#include "transform/labels/objects.h"

/* In pixels. A point on the edge of a crop is inside it, however the two were rounded. */
#define EDGE_TOLERANCE 1e-6

static bool holds(const dlpk_bounds *bounds, int axis, double at)
{
    double low = bounds->low[axis], high = bounds->high[axis];
    return low < high && at >= low - EDGE_TOLERANCE && at <= high + EDGE_TOLERANCE;
}

static void move_point(const dlpk_trail *trail, float point[3])
{
    double x = point[0], y = point[1];
    for (const dlpk_leg *leg = trail->legs; leg < trail->legs + trail->leg_count; leg++) {
        double moved_x = dlpk_matrix_map(&leg->matrix, DLPK_X, x, y);
        y = dlpk_matrix_map(&leg->matrix, DLPK_Y, x, y);
        x = moved_x;
        if (!holds(&leg->kept, DLPK_X, x) || !holds(&leg->kept, DLPK_Y, y))
            point[2] = 0;
    }
    point[0] = (float)x;
    point[1] = (float)y;
}

void dlpk_keypoints_move(const dlpk_trail *trail, const uint32_t *twins, size_t count,
                         const float *stored, float *out)
{
    bool swaps = twins && dlpk_matrix_determinant(&trail->matrix) < 0;
    for (size_t i = 0; i < count; i++) {
        float *point = out + 3 * i;
        memcpy(point, stored + 3 * (swaps ? twins[i] : i), 3 * sizeof *point);
        /* A point that nobody labelled has no place to move from. */
        if (point[2] != 0)
            move_point(trail, point);
    }
}
