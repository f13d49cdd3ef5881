#include "bench/bench.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "bench/disk.h"
#include "bench/trial.h"
#include "loader/trace_file.h"

static const struct contender {
    const char *name, *title;
    dlpk_trial_fn *run;
    dlpk_place reads;
    bool is_loader; /* the others run on a warm cache only */
} contenders[DLPK_CONTENDER_COUNT] = {
    {"yardstick", "yardstick", dlpk_trial_yardstick, DLPK_PLACE_FILES, false},
    {"files", "raw files", dlpk_trial_files, DLPK_PLACE_FILES, true},
    {"shards", "tar shards", dlpk_trial_shards, DLPK_PLACE_SHARDS, true},
    {"pack-libjpeg", "pack, libjpeg-turbo", dlpk_trial_pack_libjpeg, DLPK_PLACE_PACK, true},
    {"pack", "pack, seek index", dlpk_trial_pack, DLPK_PLACE_PACK, true},
    {"pack-chunks", "pack, chunk shuffle", dlpk_trial_pack_chunks, DLPK_PLACE_PACK, true},
    {"packing", "packing", dlpk_trial_packing, DLPK_PLACE_FILES, false},
};

/* From a URL a pack is always shuffled by chunks, so its two rows are one there. */
static dlpk_trial_fn *served_trial(const dlpk_bench_options *options, dlpk_contender contender)
{
    switch (contender) {
    case DLPK_CONTENDER_FILES:
        return dlpk_trial_served_files;
    case DLPK_CONTENDER_SHARDS:
        return dlpk_trial_served_shards;
    case DLPK_CONTENDER_PACK:
        return options->contenders[DLPK_CONTENDER_PACK_CHUNKS] ? NULL : dlpk_trial_served_pack;
    case DLPK_CONTENDER_PACK_CHUNKS:
        return dlpk_trial_served_pack;
    default:
        return NULL;
    }
}

const char *dlpk_contender_name(dlpk_contender contender)
{
    return contenders[contender].name;
}

const char *dlpk_contender_title(dlpk_contender contender)
{
    return contenders[contender].title;
}

static bool has_row(const dlpk_bench_options *options, dlpk_contender contender, dlpk_cache cache)
{
    if (!options->contenders[contender])
        return false;
    if (!contenders[contender].is_loader)
        return cache == DLPK_CACHE_WARM;
    return options->caches[cache] &&
           (cache != DLPK_CACHE_REMOTE || served_trial(options, contender));
}

size_t dlpk_bench_count_rows(const dlpk_bench_options *options, bool only_loaders)
{
    size_t count = 0;
    for (dlpk_cache cache = 0; cache < DLPK_CACHE_COUNT; cache++)
        for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++)
            count += has_row(options, i, cache) && (contenders[i].is_loader || !only_loaders);
    return count;
}

typedef struct bench {
    dlpk_testbed testbed;
    const dlpk_bench_listener *audience;
    dlpk_bench_report *report;
    const dlpk_bench_row *row; /* that is being measured */
    bool is_tracing;
} bench;

static dlpk_status choose_rows(const bench *b, dlpk_error *error)
{
    const dlpk_bench_options *options = b->testbed.options;
    dlpk_bench_report *report = b->report;
    if (report->cache_stays && !options->caches[DLPK_CACHE_WARM])
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s: the page cache cannot be dropped on %s; choose a --dir on a disk",
                         options->scratch_parent, report->machine.file_system);
    for (dlpk_cache cache = 0; cache < DLPK_CACHE_COUNT; cache++)
        for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++)
            if (has_row(options, i, cache) && !(cache == DLPK_CACHE_COLD && report->cache_stays))
                report->rows[report->row_count++] =
                    (dlpk_bench_row){.contender = i, .cache = cache};
    return DLPK_OK;
}

static dlpk_status set_cache(const void *input, void *output, const dlpk_listener *listener,
                             dlpk_error *error)
{
    (void)listener;
    const bench *b = input;
    return dlpk_disk_set_cached(b->testbed.paths[contenders[b->row->contender].reads],
                                b->row->cache != DLPK_CACHE_COLD, output, error);
}

static dlpk_status run_trial(const void *input, void *output, const dlpk_listener *listener,
                             dlpk_error *error)
{
    (void)listener;
    static const char *const caches[DLPK_CACHE_COUNT] = {"warm", "cold", "remote"};
    const bench *b = input;
    dlpk_trial *trial = output;
    if (b->is_tracing) {
        trial->trace_number = (uint32_t)(b->row - b->report->rows) + 1;
        snprintf(trial->trace_title, sizeof trial->trace_title, "%s (%s)",
                 contenders[b->row->contender].title, caches[b->row->cache]);
    }
    if (b->row->cache != DLPK_CACHE_REMOTE)
        return contenders[b->row->contender].run(&b->testbed, output, error);
    dlpk_status status =
        served_trial(b->testbed.options, b->row->contender)(&b->testbed, output, error);
    if (status == DLPK_ERR_IO && error->system_errno == ENOENT)
        dlpk_error_append(error, "; --url must be where the server shows --dir");
    return status;
}

static dlpk_status measure(bench *b, dlpk_bench_row *row, uint32_t repeat,
                           const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_footprint footprint = {0};
    dlpk_trial trial = {0};
    b->row = row;
    const dlpk_bench_job cache_job = {set_cache, b, &footprint, sizeof footprint};
    const dlpk_bench_job trial_job = {run_trial, b, &trial, sizeof trial};
    dlpk_memory_peak seen = {0};
    DLPK_TRY(dlpk_job_run(&cache_job, listener, NULL, error));
    DLPK_TRY(dlpk_job_run(&trial_job, listener, &seen, error));
    if (b->is_tracing)
        return DLPK_OK;

    bool is_loader = contenders[row->contender].is_loader;
    bool from_memory = row->contender == DLPK_CONTENDER_YARDSTICK;
    bool is_remote = row->cache == DLPK_CACHE_REMOTE;
    double images = (double)b->report->workload.images;
    double own = (double)DLPK_MAX(seen.own_bytes, trial.memory.own_bytes);
    double mapped = (double)DLPK_MAX(seen.mapped_bytes, trial.memory.mapped_bytes);
    const double values[DLPK_METRIC_COUNT] = {
        [DLPK_METRIC_FIRST_BATCH_SECONDS] = is_loader ? trial.first_batch_seconds : NAN,
        [DLPK_METRIC_IMAGES_PER_SECOND] = images / trial.wall_seconds,
        [DLPK_METRIC_IMAGES_PER_CPU_SECOND] = images / trial.cpu_seconds,
        [DLPK_METRIC_OWN_BYTES] = from_memory ? NAN : own,
        [DLPK_METRIC_MAPPED_BYTES] = from_memory ? NAN : mapped,
        [DLPK_METRIC_CACHED_SHARE] = from_memory || is_remote ? NAN : footprint.cached_share,
        [DLPK_METRIC_BYTES_FETCHED] = is_remote ? (double)trial.bytes_fetched : NAN,
        [DLPK_METRIC_REQUESTS] = is_remote ? (double)trial.requests : NAN,
        [DLPK_METRIC_CLASSES_PER_BATCH] = is_loader ? trial.variety.classes : NAN,
        [DLPK_METRIC_VS_TRUE_SHUFFLE] =
            is_loader ? trial.variety.classes / trial.variety.true_shuffle : NAN,
    };
    for (dlpk_metric metric = 0; metric < DLPK_METRIC_COUNT; metric++)
        row->figures[metric].runs[repeat] = values[metric];
    row->disk_bytes = is_loader ? (double)footprint.disk_bytes : NAN;
    return DLPK_OK;
}

/* Timed runs report nothing, so a round's progress advances by whole runs. */
typedef struct round_progress {
    const dlpk_listener *listener;
    uint64_t done, total;
} round_progress;

static bool report_round(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    const round_progress *round = context;
    return dlpk_listener_progress(round->listener, round->done, round->total, NULL) == DLPK_OK;
}

/* Every row runs once a round, and each round starts at another, so that a machine whose speed
 * drifts favours nobody. */
static dlpk_status run_round(bench *b, uint32_t repeat, dlpk_error *error)
{
    dlpk_bench_report *report = b->report;
    char stage[48];
    snprintf(stage, sizeof stage, "Round %u of %u", repeat + 1, b->testbed.options->repeats);
    b->audience->stage(b->audience->listener->context, b->is_tracing ? "Tracing" : stage);
    round_progress round = {b->audience->listener, 0, report->row_count * report->workload.images};
    const dlpk_listener listener = {.context = &round, .progress = report_round};
    size_t first = repeat ? repeat * report->row_count / b->testbed.options->repeats : 0;
    for (size_t i = 0; i < report->row_count; i++) {
        dlpk_bench_row *row = &report->rows[(first + i) % report->row_count];
        bool left_out = b->is_tracing && !contenders[row->contender].is_loader;
        dlpk_status status = left_out ? DLPK_OK : measure(b, row, repeat, &listener, error);
        if (status != DLPK_OK && status != DLPK_ERR_CANCELLED)
            dlpk_error_prepend(error, "%s: ", contenders[row->contender].title);
        DLPK_TRY(status);
        round.done += report->workload.images;
    }
    return DLPK_OK;
}

static int by_value(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void summarise_figure(dlpk_figure *figure, uint32_t repeats)
{
    double sorted[DLPK_BENCH_MAX_REPEATS];
    memcpy(sorted, figure->runs, sizeof sorted);
    qsort(sorted, repeats, sizeof *sorted, by_value);
    figure->median = (sorted[(repeats - 1) / 2] + sorted[repeats / 2]) / 2;
    figure->least = sorted[0];
    figure->most = sorted[repeats - 1];
}

static void summarise(dlpk_bench_report *report, uint32_t repeats)
{
    double yardstick = NAN; /* if it ran, it is the first row */
    for (dlpk_bench_row *row = report->rows; row < report->rows + report->row_count; row++) {
        for (dlpk_metric metric = 0; metric < DLPK_METRIC_COUNT; metric++)
            summarise_figure(&row->figures[metric], repeats);
        double rate = row->figures[DLPK_METRIC_IMAGES_PER_CPU_SECOND].median;
        if (row->contender == DLPK_CONTENDER_YARDSTICK)
            yardstick = rate;
        row->vs_yardstick = rate / yardstick;
    }
}

static dlpk_status run_on_testbed(bench *b, dlpk_error *error)
{
    DLPK_TRY(dlpk_testbed_create(&b->testbed, b->audience, b->report, error));
    DLPK_TRY(choose_rows(b, error));
    for (uint32_t repeat = 0; repeat < b->testbed.options->repeats; repeat++)
        DLPK_TRY(run_round(b, repeat, error));
    summarise(b->report, b->testbed.options->repeats);
    if (!b->testbed.options->trace)
        return DLPK_OK;
    b->is_tracing = true;
    DLPK_TRY(run_round(b, 0, error));
    return dlpk_trace_file_end(b->testbed.options->trace, error);
}

dlpk_status dlpk_bench_run(const dlpk_bench_options *options, const dlpk_bench_listener *audience,
                           dlpk_bench_report *report, dlpk_error *error)
{
    memset(report, 0, sizeof *report);
    bench b = {.testbed = {.options = options, .workload = &report->workload},
               .audience = audience,
               .report = report};
    bool *needed = b.testbed.needed;
    needed[DLPK_PLACE_FILES] = true;
    needed[DLPK_PLACE_PACK] = needed[DLPK_PLACE_NEW_PACK] =
        options->contenders[DLPK_CONTENDER_PACKING];
    for (dlpk_contender i = 0; i < DLPK_CONTENDER_COUNT; i++)
        needed[contenders[i].reads] |= options->contenders[i];
    dlpk_status status = run_on_testbed(&b, error);
    dlpk_testbed_remove(&b.testbed, audience->listener);
    return status;
}
