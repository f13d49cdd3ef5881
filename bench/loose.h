/* What the providers of raw files and of tar shards share: a sample is one whole image file in
 * memory, and a label. */
#ifndef DLPK_BENCH_LOOSE_H
#define DLPK_BENCH_LOOSE_H

#include "loader/provider.h"

/* A layout starts its own struct with this one. */
typedef struct dlpk_loose {
    dlpk_provider_ops ops; /* the layout sets `seek`, `describe`, `destroy` and maybe `prefetch` */
} dlpk_loose;

/* `seek` fills `file` and `label`. */
typedef struct dlpk_loose_cursor {
    dlpk_loose *layout;
    dlpk_buffer file;
    int64_t label;
    dlpk_image_info info;
} dlpk_loose_cursor;

/* Completes the layout's operations. The provider has the fields "image" and "label". */
dlpk_provider dlpk_loose_provider(dlpk_loose *layout, uint64_t sample_count, size_t class_count);

#endif
