/* A run within one column of the image is a rectangle, and a parallelogram once it is mapped. Each
 * adds its four sides to the stencil, so the image is never expanded. Where two touch, their
 * crossings cancel, because those depend only on the line of the image's grid that a side is on. */
#include "transform/labels/stencil.h"

/* Adds the side from `corner` to `length` pixels further along `axis` of the image. */
static void add_side(dlpk_stencil *stencil, const dlpk_matrix *matrix, const double corner[2],
                     int axis, double length)
{
    double end[2] = {corner[DLPK_X], corner[DLPK_Y]};
    end[axis] += length;
    double a = dlpk_matrix_map(matrix, DLPK_X, corner[DLPK_X], corner[DLPK_Y]);
    double b = dlpk_matrix_map(matrix, DLPK_X, end[DLPK_X], end[DLPK_Y]);
    int32_t first = dlpk_first_centre(a, stencil->width);
    int32_t last = dlpk_first_centre(b, stencil->width);
    if (first == last)
        return;
    double origin_x = matrix->at[DLPK_X][!axis] * corner[!axis] + matrix->at[DLPK_X][2];
    double origin_y = matrix->at[DLPK_Y][!axis] * corner[!axis] + matrix->at[DLPK_Y][2];
    double slope = matrix->at[DLPK_Y][axis] / matrix->at[DLPK_X][axis];
    for (int32_t x = DLPK_MIN(first, last); x < DLPK_MAX(first, last); x++)
        dlpk_stencil_cross(
            stencil, x,
            dlpk_first_centre(origin_y + (x + 0.5 - origin_x) * slope, stencil->height));
}

static void add_rectangle(dlpk_stencil *stencil, const dlpk_matrix *matrix, double x, double y,
                          double width, double height)
{
    add_side(stencil, matrix, (double[]){x, y}, DLPK_X, width);
    add_side(stencil, matrix, (double[]){x, y}, DLPK_Y, height);
    add_side(stencil, matrix, (double[]){x, y + height}, DLPK_X, width);
    add_side(stencil, matrix, (double[]){x + width, y}, DLPK_Y, height);
}

/* A run ends one column, fills whole ones and starts another, at most. */
static void add_run(dlpk_stencil *stencil, const dlpk_matrix *matrix, uint64_t start,
                    uint64_t length, uint64_t height)
{
    while (length > 0) {
        uint64_t x = start / height, y = start % height;
        uint64_t rows = DLPK_MIN(length, height - y);
        uint64_t columns = rows == height ? length / height : 1;
        add_rectangle(stencil, matrix, (double)x, (double)y, (double)columns, (double)rows);
        start += columns * rows;
        length -= columns * rows;
    }
}

void dlpk_stencil_runs(dlpk_stencil *stencil, const dlpk_matrix *matrix, const uint32_t *runs,
                       size_t count, int32_t height)
{
    uint64_t start = 0;
    for (size_t i = 0; i < count; start += runs[i++])
        if (i % 2 == 1)
            add_run(stencil, matrix, start, runs[i], (uint64_t)height);
}
