/* The yardstick: decoding each whole image from memory, and nothing else. The files are read a
 * slab at a time while the clocks stand still, so the workload need not fit in memory. */
#include "bench/trial.h"

#include <stdatomic.h>

#include "base/file.h"
#include "base/random.h"
#include "base/thread.h"

enum { SLAB_BYTES = 256 << 20 };

typedef struct slab {
    dlpk_buffer bytes;
    dlpk_buffer ranges; /* a dlpk_range of `bytes` for each image */
    size_t count;
    atomic_size_t next;
} slab;

typedef struct worker {
    pthread_t thread;
    slab *slab;
    dlpk_decoder *decoder;
    dlpk_buffer rgb;
    dlpk_status status;
    dlpk_error error;
} worker;

/* Takes the files from `*done` on, in a shuffled order like everybody else. */
static dlpk_status fill_slab(slab *s, const dlpk_file_list *list, uint64_t *done, dlpk_error *error)
{
    s->bytes.size = s->ranges.size = s->count = 0;
    s->next = 0;
    dlpk_buffer file = {0};
    dlpk_status status = DLPK_OK;
    for (; status == DLPK_OK && *done < list->count && s->bytes.size < SLAB_BYTES; s->count++) {
        const char *path = list->files[dlpk_permute(0, list->count, (*done)++)].path;
        status = dlpk_file_read_all(path, UINT64_MAX, &file, error);
        const dlpk_range range = {.offset = s->bytes.size, .size = file.size};
        if (status == DLPK_OK)
            status = dlpk_buffer_append(&s->bytes, file.data, file.size, error);
        if (status == DLPK_OK)
            status = dlpk_buffer_append(&s->ranges, &range, sizeof range, error);
    }
    dlpk_buffer_free(&file);
    return status;
}

static void *decode_images(void *argument)
{
    worker *w = argument;
    slab *s = w->slab;
    const dlpk_range *ranges = (const dlpk_range *)s->ranges.data;
    for (size_t i; w->status == DLPK_OK && (i = s->next++) < s->count;)
        w->status = dlpk_decoder_yardstick(w->decoder, s->bytes.data + ranges[i].offset,
                                           ranges[i].size, &w->rgb, &w->error);
    return NULL;
}

static dlpk_status decode_slab(worker *workers, uint32_t count, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    uint32_t started = 0;
    while (started < count && status == DLPK_OK) {
        worker *w = &workers[started];
        status = dlpk_thread_start(&w->thread, "dlpk-yardstick", decode_images, w, error);
        started += status == DLPK_OK;
    }
    for (uint32_t i = 0; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].status != DLPK_OK)
            status = dlpk_fail(error, workers[i].status, "%s", workers[i].error.message);
    }
    return status;
}

static dlpk_status decode_all(const dlpk_file_list *list, slab *s, worker *workers, uint32_t count,
                              dlpk_trial *trial, dlpk_error *error)
{
    dlpk_cpu cpu;
    DLPK_TRY(dlpk_cpu_choose(&cpu, error));
    for (uint32_t i = 0; i < count; i++) {
        workers[i].slab = s;
        DLPK_TRY(dlpk_decoder_create(cpu, &workers[i].decoder, error));
    }
    for (uint64_t done = 0; done < list->count;) {
        DLPK_TRY(fill_slab(s, list, &done, error));
        dlpk_trial_start(trial);
        DLPK_TRY(decode_slab(workers, count, error));
        dlpk_trial_stop(trial);
    }
    return DLPK_OK;
}

dlpk_status dlpk_trial_yardstick(const dlpk_arena *arena, dlpk_trial *trial, dlpk_error *error)
{
    uint32_t count = arena->options->threads;
    worker *workers = dlpk_alloc_zeroed(count, sizeof *workers, error);
    if (!workers)
        return DLPK_ERR_MEMORY;
    slab s = {0};
    dlpk_file_list list;
    dlpk_status status = dlpk_files_list(arena->paths[DLPK_PLACE_FILES], &list, error);
    if (status == DLPK_OK)
        status = dlpk_arena_check_count(arena, list.count, error);
    if (status == DLPK_OK)
        status = decode_all(&list, &s, workers, count, trial, error);
    for (uint32_t i = 0; i < count; i++) {
        dlpk_decoder_destroy(workers[i].decoder);
        dlpk_buffer_free(&workers[i].rgb);
    }
    free(workers);
    dlpk_buffer_free(&s.bytes);
    dlpk_buffer_free(&s.ranges);
    dlpk_file_list_free(&list);
    return status;
}
