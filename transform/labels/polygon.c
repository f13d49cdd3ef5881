/* pycocotools snaps an outline to a grid five times as fine as the pixels, and walks each edge one
 * step at a time along its longer axis. Where a step passes the middle of a column, the column
 * switches. This finds the same steps, with the same rounding, but visits only those. */
#include "transform/labels/stencil.h"

enum { FINE = 5, MIDDLE = 2 /* a column's middle lies between this fine place and the next */ };

/* In fine places. pycocotools itself overflows beyond it. */
#define FARTHEST 0x1p31

typedef struct fine_point {
    int64_t at[2];
} fine_point;

/* An edge from its lower end on, as the walk sees it. */
typedef struct walk {
    int64_t start, steps; /* along the longer axis */
    double origin, slope; /* along the other */
} walk;

/* Tenths lie on the fine grid's ties, where float32's error would decide. They go back to what the
 * annotation said. */
static double as_written(float stored)
{
    double tenths = rint(stored * 10.0) / 10;
    return (float)tenths == stored ? tenths : stored;
}

static fine_point snap(const dlpk_matrix *matrix, const float point[2])
{
    double x = as_written(point[0]), y = as_written(point[1]), fine[2];
    for (int axis = 0; axis < 2; axis++)
        fine[axis] = FINE * dlpk_matrix_map(matrix, axis, x, y) + 0.5;
    /* A far point comes nearer in a straight line, so its edges keep their way in the picture. */
    double distance = DLPK_MAX(fabs(fine[DLPK_X]), fabs(fine[DLPK_Y]));
    double factor = distance > FARTHEST ? FARTHEST / distance : 1;
    fine_point snapped;
    for (int axis = 0; axis < 2; axis++) {
        double near = fine[axis] * factor;
        snapped.at[axis] = fabs(near) < 2 * FARTHEST ? (int64_t)near : 0;
    }
    return snapped;
}

static walk walk_along(int axis, fine_point a, fine_point b)
{
    fine_point from = a.at[axis] < b.at[axis] ? a : b, to = a.at[axis] < b.at[axis] ? b : a;
    int64_t steps = to.at[axis] - from.at[axis];
    return (walk){from.at[axis], steps, (double)from.at[!axis],
                  (double)(to.at[!axis] - from.at[!axis]) / (double)steps};
}

static int64_t place_after(const walk *edge, int64_t steps)
{
    return (int64_t)(edge->origin + edge->slope * (double)steps + 0.5);
}

/* The upper fine row of the step that leaves fine column `before`. */
static int64_t cross_shallow(const walk *edge, int64_t before)
{
    return place_after(edge, before - edge->start + (edge->slope < 0));
}

static bool has_passed(const walk *edge, int64_t steps, int64_t before)
{
    return (place_after(edge, steps) > before) == (edge->slope > 0);
}

static int64_t cross_steep(const walk *edge, int64_t before)
{
    int64_t steps = (int64_t)(((double)before + 0.5 - edge->origin) / edge->slope);
    /* Only rounding can make that estimate wrong. */
    while (steps > 0 && has_passed(edge, steps, before))
        steps--;
    while (steps + 1 < edge->steps && !has_passed(edge, steps + 1, before))
        steps++;
    return edge->start + steps;
}

/* The first of `size` pixels whose middle is not before a fine place, or else `size`. */
static int32_t first_pixel(int64_t fine, int32_t size)
{
    return (int32_t)DLPK_CLAMP((fine - MIDDLE + FINE - 1) / FINE, 0, size);
}

static void add_edge(dlpk_stencil *stencil, fine_point a, fine_point b)
{
    int32_t from = first_pixel(DLPK_MIN(a.at[DLPK_X], b.at[DLPK_X]), stencil->width);
    int32_t to = first_pixel(DLPK_MAX(a.at[DLPK_X], b.at[DLPK_X]), stencil->width);
    if (from == to)
        return;
    bool is_steep = llabs(a.at[DLPK_X] - b.at[DLPK_X]) < llabs(a.at[DLPK_Y] - b.at[DLPK_Y]);
    walk edge = walk_along(is_steep ? DLPK_Y : DLPK_X, a, b);
    for (int32_t x = from; x < to; x++) {
        int64_t before = (int64_t)x * FINE + MIDDLE;
        int64_t row = is_steep ? cross_steep(&edge, before) : cross_shallow(&edge, before);
        dlpk_stencil_cross(stencil, x, first_pixel(row, stencil->height));
    }
}

void dlpk_stencil_polygon(dlpk_stencil *stencil, const dlpk_matrix *matrix, const float *points,
                          size_t count)
{
    if (count == 0)
        return;
    fine_point previous = snap(matrix, points + 2 * (count - 1));
    for (size_t i = 0; i < count; i++) {
        fine_point next = snap(matrix, points + 2 * i);
        add_edge(stencil, previous, next);
        previous = next;
    }
}
