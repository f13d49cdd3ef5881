#include "bench/arena.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "bench/disk.h"
#include "bench/process.h"
#include "bench/workload.h"
#include "format/dataset.h"
#include "pack/sources/build.h"

/* Files of which more than this stays in the page cache are not cold. */
#define MAX_COLD_SHARE 0.01

dlpk_shard_set dlpk_arena_shards(const dlpk_arena *arena)
{
    const dlpk_workload *workload = arena->workload;
    return dlpk_shards_plan(arena->paths[DLPK_PLACE_SHARDS], workload->images, workload->classes,
                            workload->bytes, arena->options->threads);
}

dlpk_status dlpk_arena_check_count(const dlpk_arena *arena, uint64_t images, dlpk_error *error)
{
    if (images != arena->workload->images)
        return dlpk_fail(error, DLPK_ERR_STATE, "%" PRIu64 " images came instead of %" PRIu64,
                         images, arena->workload->images);
    return DLPK_OK;
}

dlpk_status dlpk_arena_pack(const dlpk_arena *arena, dlpk_place place,
                            const dlpk_listener *listener, dlpk_error *error)
{
    const char *folder = arena->paths[DLPK_PLACE_FILES];
    const dlpk_source_options source_options = {
        .paths = &folder, .path_count = 1, .scratch_beside = arena->paths[place]};
    const dlpk_build_options options = {.writer = DLPK_WRITER_OPTIONS_INIT,
                                        .threads = arena->options->threads};
    dlpk_source *source;
    DLPK_TRY(dlpk_source_open(&source_options, NULL, &source, error));
    dlpk_build_report report;
    dlpk_status status =
        dlpk_build(source, arena->paths[place], &options, listener, &report, error);
    if (status == DLPK_OK)
        status = dlpk_arena_check_count(arena, report.packed.samples, error);
    dlpk_build_report_free(&report);
    dlpk_source_close(source);
    return status;
}

static dlpk_status write_files(const void *input, void *output, const dlpk_listener *listener,
                               dlpk_error *error)
{
    const dlpk_arena *arena = input;
    dlpk_bench_report *report = output;
    struct statvfs disk;
    if (statvfs(arena->folder, &disk) != 0)
        return dlpk_fail_errno(error, "%s: cannot be examined", arena->folder);
    uint64_t copies = 0;
    for (dlpk_place place = 0; place < DLPK_PLACE_COUNT; place++)
        copies += arena->needed[place];
    uint64_t room = disk.f_blocks ? disk.f_bavail * disk.f_frsize / copies : UINT64_MAX;
    return dlpk_workload_write(arena->options, arena->paths[DLPK_PLACE_FILES], room, listener,
                               &report->workload, error);
}

static dlpk_status write_shards(const void *input, void *output, const dlpk_listener *listener,
                                dlpk_error *error)
{
    (void)output;
    const dlpk_arena *arena = input;
    const dlpk_shard_set set = dlpk_arena_shards(arena);
    dlpk_file_list list;
    dlpk_status status = dlpk_files_list(arena->paths[DLPK_PLACE_FILES], &list, error);
    if (status == DLPK_OK)
        status = dlpk_shards_write(&set, &list, listener, error);
    dlpk_file_list_free(&list);
    return status;
}

static dlpk_status write_pack(const void *input, void *output, const dlpk_listener *listener,
                              dlpk_error *error)
{
    const dlpk_arena *arena = input;
    dlpk_bench_report *report = output;
    dlpk_dataset *dataset;
    DLPK_TRY(dlpk_arena_pack(arena, DLPK_PLACE_PACK, listener, error));
    DLPK_TRY(dlpk_open(arena->paths[DLPK_PLACE_PACK], &dataset, error));
    report->pack_bytes = dlpk_dataset_summary(dataset)->bytes;
    report->fast_path_images = dlpk_dataset_summary(dataset)->totals.indexed_images;
    dlpk_close(dataset);
    return DLPK_OK;
}

/* Pages that wait to be written cannot be dropped, and writing them would disturb the timings. */
static dlpk_status settle(const void *input, void *output, const dlpk_listener *listener,
                          dlpk_error *error)
{
    (void)listener;
    const dlpk_arena *arena = input;
    dlpk_bench_report *report = output;
    int folder = open(arena->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    dlpk_status status = DLPK_OK;
    if (folder < 0 || syncfs(folder) != 0)
        status = dlpk_fail_errno(error, "%s: cannot be synced", arena->folder);
    if (folder >= 0)
        close(folder);
    if (status != DLPK_OK || !arena->options->caches[DLPK_CACHE_COLD])
        return status;
    dlpk_footprint footprint;
    DLPK_TRY(dlpk_disk_set_cached(arena->folder, false, &footprint, error));
    report->cache_stays = footprint.cached_share > MAX_COLD_SHARE;
    return DLPK_OK;
}

static dlpk_status make_folder(dlpk_arena *arena, dlpk_error *error)
{
    static const char *const names[DLPK_PLACE_COUNT] = {"files", "shards", "images.dlpk",
                                                        "new.dlpk"};
    const char *parent = arena->options->scratch_parent;
    char *folder = dlpk_format(error, "%s/dlpack-bench-XXXXXX", parent);
    if (!folder)
        return DLPK_ERR_MEMORY;
    if (!mkdtemp(folder)) {
        dlpk_error_set_errno(error, "%s: cannot hold the benchmark's files (see --dir)", parent);
        free(folder);
        return DLPK_ERR_IO;
    }
    arena->folder = folder;
    for (dlpk_place place = 0; place < DLPK_PLACE_COUNT; place++) {
        arena->paths[place] = dlpk_format(error, "%s/%s", folder, names[place]);
        if (!arena->paths[place])
            return DLPK_ERR_MEMORY;
    }
    return DLPK_OK;
}

/* The work is done in other processes, so that the runs are forked from one that is still small. */
dlpk_status dlpk_arena_create(dlpk_arena *arena, const dlpk_bench_listener *audience,
                              dlpk_bench_report *report, dlpk_error *error)
{
    static const struct {
        const char *name;
        dlpk_job_fn *run;
        dlpk_place serves;
    } stages[] = {
        {"Copying the images", write_files, DLPK_PLACE_FILES},
        {"Writing tar shards", write_shards, DLPK_PLACE_SHARDS},
        {"Packing", write_pack, DLPK_PLACE_PACK},
        {"Syncing", settle, DLPK_PLACE_FILES},
    };
    DLPK_TRY(make_folder(arena, error));
    DLPK_TRY(dlpk_machine_describe(arena->folder, &report->machine, error));
    for (size_t i = 0; i < DLPK_COUNT(stages); i++) {
        if (!arena->needed[stages[i].serves])
            continue;
        audience->stage(audience->listener->context, stages[i].name);
        const dlpk_job job = {stages[i].run, arena, report, sizeof *report};
        DLPK_TRY(dlpk_job_run(&job, audience->listener, NULL, error));
    }
    return DLPK_OK;
}

void dlpk_arena_remove(dlpk_arena *arena, const dlpk_listener *listener)
{
    dlpk_error error;
    if (arena->folder && dlpk_disk_remove(arena->folder, &error) != DLPK_OK)
        dlpk_listener_note(listener, "%s", error.message);
    for (dlpk_place place = 0; place < DLPK_PLACE_COUNT; place++)
        free(arena->paths[place]);
    free(arena->folder);
}
