/* Affine maps between pictures. Coordinates are continuous: pixel i spans i to i + 1. */
#ifndef DLPK_TRANSFORM_MATRIX_H
#define DLPK_TRANSFORM_MATRIX_H

#include <stdbool.h>

enum { DLPK_X, DLPK_Y };

/* Maps (x, y, 1) of the input to (x, y) of the output. */
typedef struct dlpk_matrix {
    double at[2][3];
} dlpk_matrix;

#define DLPK_IDENTITY ((dlpk_matrix){{{1, 0, 0}, {0, 1, 0}}})

/* One coordinate of where the point goes. */
static inline double dlpk_matrix_map(const dlpk_matrix *matrix, int axis, double x, double y)
{
    return matrix->at[axis][0] * x + matrix->at[axis][1] * y + matrix->at[axis][2];
}

static inline dlpk_matrix dlpk_matrix_chain(const dlpk_matrix *first, const dlpk_matrix *then)
{
    const double *x = first->at[DLPK_X], *y = first->at[DLPK_Y];
    dlpk_matrix both;
    for (int axis = 0; axis < 2; axis++) {
        const double *by = then->at[axis];
        both.at[axis][0] = by[0] * x[0] + by[1] * y[0];
        both.at[axis][1] = by[0] * x[1] + by[1] * y[1];
        both.at[axis][2] = by[0] * x[2] + by[1] * y[2] + by[2];
    }
    return both;
}

/* By how much areas grow. It is negative for a mirror. */
static inline double dlpk_matrix_determinant(const dlpk_matrix *matrix)
{
    return matrix->at[0][0] * matrix->at[1][1] - matrix->at[0][1] * matrix->at[1][0];
}

/* Not finite if there is none. */
static inline dlpk_matrix dlpk_matrix_inverse(const dlpk_matrix *matrix)
{
    const double *x = matrix->at[DLPK_X], *y = matrix->at[DLPK_Y];
    double area = dlpk_matrix_determinant(matrix);
    dlpk_matrix inverse = {{{y[1] / area, -x[1] / area}, {-y[0] / area, x[0] / area}}};
    for (int axis = 0; axis < 2; axis++)
        inverse.at[axis][2] = -inverse.at[axis][0] * x[2] - inverse.at[axis][1] * y[2];
    return inverse;
}

/* Whether upright rectangles stay upright. */
static inline bool dlpk_matrix_keeps_axes(const dlpk_matrix *matrix)
{
    const double *x = matrix->at[DLPK_X], *y = matrix->at[DLPK_Y];
    return (x[1] == 0 && y[0] == 0) || (x[0] == 0 && y[1] == 0);
}

#endif
