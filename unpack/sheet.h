/* A contact sheet: samples as the loader delivers them, with their labels drawn. */
#ifndef DLPK_UNPACK_SHEET_H
#define DLPK_UNPACK_SHEET_H

#include "base/memory.h"

#define DLPK_MAX_SHEET_SAMPLES 1024

typedef struct dlpk_sheet_options {
    const char *pipeline, *filter; /* either may be NULL */
    uint32_t count; /* from 1 to DLPK_MAX_SHEET_SAMPLES; fewer if there are no more */
    uint64_t seed;
} dlpk_sheet_options;

/* Start from all zeroes, and free `pixels` even after a failure. */
typedef struct dlpk_sheet {
    dlpk_buffer pixels; /* height × width × 3 */
    int32_t width, height;
    uint32_t count;
} dlpk_sheet;

dlpk_status dlpk_sheet_draw(dlpk_dataset *dataset, const dlpk_sheet_options *options,
                            dlpk_sheet *out, dlpk_error *error);

/* Writes a PNG. Without `overwrite` it replaces only a sheet that it wrote earlier. */
dlpk_status dlpk_sheet_save(const dlpk_sheet *sheet, const char *path, bool overwrite,
                            dlpk_error *error);

#endif
