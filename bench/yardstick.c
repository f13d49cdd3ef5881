/* The yardstick: decoding each whole image from memory, and nothing else. The files are read a
 * slab at a time while the clocks stand still, so the workload need not fit in memory. */
#include "bench/trial.h"

#include "base/crew.h"
#include "base/file.h"
#include "base/random.h"

enum { SLAB_BYTES = 256 << 20 };

typedef struct slab {
    dlpk_cpu cpu;
    dlpk_buffer bytes;
    dlpk_buffer ranges; /* a dlpk_range of `bytes` for each image */
    size_t count;
    atomic_size_t next;
} slab;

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

static dlpk_status decode_images(void *context, dlpk_error *error)
{
    slab *s = context;
    const dlpk_range *ranges = (const dlpk_range *)s->ranges.data;
    dlpk_decoder *decoder;
    DLPK_TRY(dlpk_decoder_create(s->cpu, &decoder, error));
    dlpk_buffer rgb = {0};
    dlpk_status status = DLPK_OK;
    for (size_t i; status == DLPK_OK && (i = s->next++) < s->count;)
        status = dlpk_decoder_yardstick(decoder, s->bytes.data + ranges[i].offset, ranges[i].size,
                                        &rgb, error);
    dlpk_buffer_free(&rgb);
    dlpk_decoder_destroy(decoder);
    return status;
}

static dlpk_status decode_all(const dlpk_testbed *testbed, const dlpk_file_list *list, slab *s,
                              dlpk_trial *trial, dlpk_error *error)
{
    DLPK_TRY(dlpk_cpu_choose(&s->cpu, error));
    uint64_t done = 0;
    while (done < list->count) {
        DLPK_TRY(fill_slab(s, list, &done, error));
        dlpk_crew crew;
        dlpk_crew_init(&crew, testbed->options->threads, s->count);
        dlpk_trial_start(trial);
        DLPK_TRY(dlpk_crew_run(&crew, decode_images, s, NULL, error));
        dlpk_trial_stop(trial);
    }
    return dlpk_testbed_check_count(testbed, done, error);
}

dlpk_status dlpk_trial_yardstick(const dlpk_testbed *testbed, dlpk_trial *trial, dlpk_error *error)
{
    slab s = {0};
    dlpk_file_list list;
    dlpk_status status = dlpk_files_list(testbed->paths[DLPK_PLACE_FILES], &list, error);
    if (status == DLPK_OK)
        status = decode_all(testbed, &list, &s, trial, error);
    dlpk_buffer_free(&s.bytes);
    dlpk_buffer_free(&s.ranges);
    dlpk_file_list_free(&list);
    return status;
}
