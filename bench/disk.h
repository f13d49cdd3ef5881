/* Things done to a whole file or folder: a layout on disk and in the page cache. */
#ifndef DLPK_BENCH_DISK_H
#define DLPK_BENCH_DISK_H

#include "dlpk.h"

typedef struct dlpk_footprint {
    uint64_t disk_bytes; /* in whole blocks, folders included */
    double cached_share;
} dlpk_footprint;

/* Reads everything into the page cache, or asks the kernel to drop it from there. Only what is
 * synced can be dropped. `out` tells how that went, as mincore() sees it. */
dlpk_status dlpk_disk_set_cached(const char *path, bool cached, dlpk_footprint *out,
                                 dlpk_error *error);

/* Follows no links. */
dlpk_status dlpk_disk_remove(const char *path, dlpk_error *error);

#endif
