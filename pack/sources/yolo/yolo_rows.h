/* One YOLO label file: a row for each object, in fractions of the image. */
#ifndef DLPK_PACK_SOURCES_YOLO_YOLO_ROWS_H
#define DLPK_PACK_SOURCES_YOLO_YOLO_ROWS_H

#include "pack/sources/yolo/yolo_config.h"

typedef struct dlpk_yolo_row {
    int64_t class_number;
    double box[4]; /* x1 y1 x2 y2; of a polygon, its bounds */
    const double *polygon;
    size_t point_count;
    const double *keypoints; /* x, y and visibility for each, or NULL */
    bool has_confidence;
    double confidence;
    bool clipped;        /* rounding had left it just outside the image */
    bool resembles_pose; /* a polygon whose numbers would also make a box with keypoints in it */
} dlpk_yolo_row;

/* Set the first two members and leave the others zero. */
typedef struct dlpk_yolo_rows {
    char *text; /* decoded; it is rewritten */
    const dlpk_yolo_config *config;

    dlpk_yolo_row row; /* valid until the next is read */
    size_t line, count;
    dlpk_buffer numbers, keypoints;
} dlpk_yolo_rows;

/* Reads the next row, or gives NULL at the end. Messages give the cause, and `line` is where. */
dlpk_status dlpk_yolo_rows_next(dlpk_yolo_rows *rows, const dlpk_yolo_row **out, dlpk_error *error);
void dlpk_yolo_rows_free(dlpk_yolo_rows *rows);

/* Whether the first row is a whole number and at least four more numbers. Rewrites `text`. */
dlpk_status dlpk_yolo_rows_begin_well(char *text, bool *out, dlpk_error *error);

#endif
