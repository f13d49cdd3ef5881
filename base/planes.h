/* How pixels pass between rooms: 8-bit planes, one a channel, pulled a few rows at a time. */
#ifndef DLPK_BASE_PLANES_H
#define DLPK_BASE_PLANES_H

#include "dlpk.h"

/* Kernels work in whole vectors, so they may read and overwrite this many bytes after a row. */
#define DLPK_ROW_SLACK 64

typedef struct dlpk_rect {
    int32_t x, y, width, height;
} dlpk_rect;

/* `stride` is at least `width` + DLPK_ROW_SLACK, and the last row has its slack too. */
typedef struct dlpk_planes {
    uint8_t *plane[3]; /* grey alone, or red, green and blue */
    size_t stride;
    int32_t width, height, channels;
} dlpk_planes;

/* Yields the rows of a picture from top to bottom, straight into its consumer's memory. */
typedef struct dlpk_row_source {
    int32_t width, height, channels;
    void *context;
    /* Fills `rows` with the next rows->height rows. Its width and channels are the source's.
     * The consumer may stop before the last row. */
    dlpk_status (*read)(void *context, const dlpk_planes *rows, dlpk_error *error);
} dlpk_row_source;

#endif
