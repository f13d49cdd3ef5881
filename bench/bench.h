/* The layout benchmark: one pipeline over the same images as raw files, tar shards and a pack.
 * It gives data and prints nothing. docs/bench.md explains the method. */
#ifndef DLPK_BENCH_BENCH_H
#define DLPK_BENCH_BENCH_H

#include "base/file.h"
#include "base/listener.h"
#include "bench/machine.h"

#define DLPK_BENCH_MAX_REPEATS 100

typedef enum dlpk_contender {
    DLPK_CONTENDER_YARDSTICK,
    DLPK_CONTENDER_FILES,
    DLPK_CONTENDER_SHARDS,
    DLPK_CONTENDER_PACK_LIBJPEG,
    DLPK_CONTENDER_PACK,
    DLPK_CONTENDER_PACK_CHUNKS,
    DLPK_CONTENDER_PACKING,
    DLPK_CONTENDER_COUNT,
} dlpk_contender;

/* For programs and for people, as "files" and "raw files". */
const char *dlpk_contender_name(dlpk_contender contender);
const char *dlpk_contender_title(dlpk_contender contender);

typedef enum dlpk_cache {
    DLPK_CACHE_WARM,
    DLPK_CACHE_COLD,
    DLPK_CACHE_REMOTE, /* none: everything comes from the server */
    DLPK_CACHE_COUNT,
} dlpk_cache;

typedef struct dlpk_bench_options {
    const char *const *paths; /* of the source */
    size_t path_count;
    bool skip_bad;
    const char *scratch_parent;
    const char *url; /* at which a server shows that folder, without login or query; or NULL */
    /* The workload ends at whichever of these it reaches first. One of them may be 0, for none. */
    uint64_t max_bytes, max_images;
    uint32_t progressive_percent;
    const char *pipeline;
    uint32_t batch_size, threads, shuffle_buffer, repeats; /* none may be 0 */
    dlpk_device device;                                    /* that the loaders deliver to */
    dlpk_decode decode;
    bool scaled_decode;
    bool contenders[DLPK_CONTENDER_COUNT];
    bool caches[DLPK_CACHE_COUNT];
    const dlpk_file *trace; /* an empty file for the timeline of one more, untimed round; or NULL */
} dlpk_bench_options;

/* How many rows the options ask for. A run needs one, and a timeline one that is a loader's. */
size_t dlpk_bench_count_rows(const dlpk_bench_options *options, bool only_loaders);

/* The images that every contender gets. */
typedef struct dlpk_workload {
    uint64_t source_images, skipped_images;
    uint64_t images, bytes, classes;
    uint64_t made_progressive;
    uint64_t fingerprint; /* the sum of dlpk_derive(sample number, label) */
} dlpk_workload;

typedef enum dlpk_metric {
    DLPK_METRIC_FIRST_BATCH_SECONDS,
    DLPK_METRIC_IMAGES_PER_SECOND,
    DLPK_METRIC_IMAGES_PER_CPU_SECOND,
    DLPK_METRIC_OWN_BYTES,    /* the peak of what the process allocated */
    DLPK_METRIC_MAPPED_BYTES, /* the peak of the page cache that it mapped, its code included */
    DLPK_METRIC_CACHED_SHARE, /* of the layout, when the run began */
    DLPK_METRIC_CLASSES_PER_BATCH,
    DLPK_METRIC_VS_TRUE_SHUFFLE, /* those classes, over what a true shuffle gives */
    DLPK_METRIC_BYTES_FETCHED,
    DLPK_METRIC_REQUESTS,
    DLPK_METRIC_COUNT,
} dlpk_metric;

/* One metric over the repeats. Here and below, NaN stands for what does not apply. */
typedef struct dlpk_figure {
    double median, least, most;
    double runs[DLPK_BENCH_MAX_REPEATS];
} dlpk_figure;

typedef struct dlpk_bench_row {
    dlpk_contender contender;
    dlpk_cache cache;
    dlpk_figure figures[DLPK_METRIC_COUNT];
    double vs_yardstick; /* the ratio of the medians, per CPU-second */
    double disk_bytes;
} dlpk_bench_row;

typedef struct dlpk_bench_report {
    dlpk_machine machine;
    dlpk_workload workload;
    uint64_t pack_bytes, fast_path_images; /* 0 if no contender needed a pack */
    bool cache_stays; /* the file system cannot drop its cache, so the cold rows are left out */
    dlpk_bench_row rows[DLPK_CONTENDER_COUNT * DLPK_CACHE_COUNT];
    size_t row_count;
} dlpk_bench_report;

/* `stage` is told the name of each part of the work, after which progress counts images from 0. */
typedef struct dlpk_bench_listener {
    const dlpk_listener *listener;
    void (*stage)(void *context, const char *name);
} dlpk_bench_listener;

/* Forks, so the calling process must have no other threads. It leaves no files behind, whether it
 * succeeds, fails or is cancelled. */
dlpk_status dlpk_bench_run(const dlpk_bench_options *options, const dlpk_bench_listener *audience,
                           dlpk_bench_report *report, dlpk_error *error);

#endif
