#include "bench/workload.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/random.h"
#include "bench/files.h"
#include "pack/sources/source.h"

enum { IMAGE_FIELD = 0, LABEL_FIELD = 1 };

typedef enum verdict { UNSEEN, GOOD, BAD } verdict;

typedef struct copier {
    const dlpk_bench_options *options;
    const dlpk_listener *listener;
    const char *folder;
    dlpk_workload *workload;
    dlpk_source *source;
    uint8_t *verdicts; /* for each sample of the source */
    dlpk_source_sample sample;
    dlpk_decoder *decoder;
    dlpk_buffer index, converted;
    uint64_t jpegs;
} copier;

/* An image passes the same check as in a build, the first time that it is met. */
static dlpk_status read_image(copier *c, uint64_t number, dlpk_image *image, dlpk_error *error)
{
    DLPK_TRY(dlpk_source_read(c->source, number, &c->sample, error));
    const dlpk_value *value = &c->sample.values[IMAGE_FIELD];
    *image = (dlpk_image){.data = value->data, .size = value->size};
    DLPK_TRY(
        dlpk_image_probe(image->data, image->size, DLPK_DEFAULT_MAX_PIXELS, &image->info, error));
    if (c->verdicts[number] == UNSEEN)
        DLPK_TRY(dlpk_decoder_check(c->decoder, image, &c->index, error));
    c->verdicts[number] = GOOD;
    return DLPK_OK;
}

/* Boxes, masks and several labels have classes too, but give an image no class folder. */
static bool has_one_label(const dlpk_source *source)
{
    return source->class_count > 0 && source->field_count > LABEL_FIELD &&
           strcmp(source->fields[LABEL_FIELD].type, "class") == 0;
}

static dlpk_status refuse_or_skip(copier *c, uint64_t number, dlpk_error *error)
{
    char where[1024];
    c->source->locate(c->source, number, where, sizeof where);
    dlpk_error_prepend(error, "%s: ", where);
    if (!c->options->skip_bad) {
        dlpk_error_append(error, "; --on-error skip leaves such files out");
        return error->status;
    }
    dlpk_listener_note(c->listener, "skipped %s", error->message);
    c->verdicts[number] = BAD;
    c->workload->skipped_images++;
    return DLPK_OK;
}

static dlpk_status make_progressive_if_due(copier *c, dlpk_image *image, dlpk_error *error)
{
    if (image->info.format != DLPK_IMAGE_JPEG)
        return DLPK_OK;
    uint64_t due = (++c->jpegs * c->options->progressive_percent + 50) / 100;
    if (c->workload->made_progressive == due)
        return DLPK_OK;
    dlpk_status status = dlpk_jpeg_to_progressive(image->data, image->size, &c->converted, error);
    /* A few sound files cannot be rewritten. The next JPEG then takes the turn. */
    if (status != DLPK_OK)
        return status == DLPK_ERR_CONTENT ? DLPK_OK : status;
    image->data = c->converted.data;
    image->size = c->converted.size;
    c->workload->made_progressive++;
    return DLPK_OK;
}

static dlpk_status copy_sample(copier *c, uint64_t number, dlpk_error *error)
{
    dlpk_image image;
    dlpk_status status = read_image(c, number, &image, error);
    if (status == DLPK_OK)
        status = make_progressive_if_due(c, &image, error);
    if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
        return refuse_or_skip(c, number, error);
    DLPK_TRY(status);

    int64_t label = 0;
    if (has_one_label(c->source))
        memcpy(&label, c->sample.values[LABEL_FIELD].data, sizeof label);
    DLPK_TRY(dlpk_files_add(c->folder, (uint64_t)label, c->workload->images++, image.info.format,
                            image.data, image.size, error));
    c->workload->bytes += image.size;
    return DLPK_OK;
}

/* How many images the workload will have, going by those so far. */
static uint64_t expected_images(const copier *c)
{
    const dlpk_workload *workload = c->workload;
    uint64_t most = c->options->max_images ? c->options->max_images : UINT64_MAX;
    if (!c->options->max_bytes || workload->images == 0)
        return most;
    if (workload->bytes >= c->options->max_bytes)
        return workload->images;
    __uint128_t scaled = (__uint128_t)workload->images * c->options->max_bytes;
    return (uint64_t)DLPK_MIN(DLPK_DIV_UP(scaled, workload->bytes), most);
}

static dlpk_status refuse_size(const copier *c, uint64_t room_bytes, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_LIMIT,
                     "%s has room for the layouts of %" PRIu64 " MB of images only; "
                     "choose a smaller --size or another --dir",
                     c->options->scratch_parent, room_bytes / 1000000);
}

static dlpk_status copy_samples(copier *c, uint64_t room_bytes, dlpk_error *error)
{
    dlpk_workload *workload = c->workload;
    uint64_t count = c->source->sample_count;
    for (uint64_t turn = 0; workload->images < expected_images(c); turn++) {
        uint64_t number = dlpk_permute(turn / count, count, turn % count);
        if (c->verdicts[number] != BAD)
            DLPK_TRY(copy_sample(c, number, error));
        if (workload->skipped_images == count)
            return dlpk_fail(error, DLPK_ERR_CONTENT, "%s: none of the images can be decoded",
                             c->options->paths[0]);
        if (workload->bytes > room_bytes)
            return refuse_size(c, room_bytes, error);
        DLPK_TRY(dlpk_listener_progress(c->listener, workload->images, expected_images(c), error));
    }
    return DLPK_OK;
}

static dlpk_status open_and_copy(copier *c, uint64_t room_bytes, dlpk_error *error)
{
    const dlpk_bench_options *options = c->options;
    if (!options->max_images && options->max_bytes > room_bytes)
        return refuse_size(c, room_bytes, error);
    const dlpk_source_options source_options = {.paths = options->paths,
                                                .path_count = options->path_count,
                                                .scratch_beside = c->folder,
                                                .skip_bad = options->skip_bad};
    DLPK_TRY(dlpk_source_open(&source_options, c->listener, &c->source, error));
    c->workload->source_images = c->source->sample_count;
    c->verdicts = dlpk_alloc_zeroed(c->source->sample_count, 1, error);
    if (!c->verdicts)
        return DLPK_ERR_MEMORY;
    dlpk_cpu cpu;
    DLPK_TRY(dlpk_cpu_choose(&cpu, error));
    DLPK_TRY(dlpk_decoder_create(cpu, &c->decoder, error));
    if (mkdir(c->folder, 0777) != 0)
        return dlpk_fail_errno(error, "%s: cannot be created", c->folder);
    return copy_samples(c, room_bytes, error);
}

static dlpk_status take_fingerprint(const char *folder, dlpk_workload *workload, dlpk_error *error)
{
    dlpk_file_list list;
    dlpk_status status = dlpk_files_list(folder, &list, error);
    workload->classes = list.class_count;
    for (uint64_t i = 0; i < list.count; i++)
        workload->fingerprint += dlpk_derive(i, (uint64_t)list.files[i].label);
    dlpk_file_list_free(&list);
    return status;
}

dlpk_status dlpk_workload_write(const dlpk_bench_options *options, const char *folder,
                                uint64_t room_bytes, const dlpk_listener *listener,
                                dlpk_workload *out, dlpk_error *error)
{
    *out = (dlpk_workload){0};
    copier c = {.options = options, .listener = listener, .folder = folder, .workload = out};
    dlpk_status status = open_and_copy(&c, room_bytes, error);
    dlpk_buffer_free(&c.converted);
    dlpk_buffer_free(&c.index);
    dlpk_decoder_destroy(c.decoder);
    dlpk_source_sample_free(&c.sample);
    free(c.verdicts);
    dlpk_source_close(c.source);
    return status == DLPK_OK ? take_fingerprint(folder, out, error) : status;
}
