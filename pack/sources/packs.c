#include "pack/sources/packs.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/names.h"
#include "base/random.h"
#include "format/cursor.h"
#include "format/type.h"
#include "format/value.h"
#include "pack/sources/merge.h"
#include "pack/sources/tree/containers.h"

typedef struct pack_source {
    dlpk_source base;
    dlpk_merge merge;
} pack_source;

static const dlpk_merged_pack *pack_of(const dlpk_source *base, uint64_t number)
{
    const dlpk_merge *merge = &((const pack_source *)base)->merge;
    size_t low = 0, high = merge->pack_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (merge->packs[middle].first_sample <= number)
            low = middle;
        else
            high = middle;
    }
    return &merge->packs[low];
}

/* ---- Reading --------------------------------------------------------------------------------- */

static dlpk_status renumber(const dlpk_merged_pack *pack, dlpk_value *value, dlpk_error *error)
{
    int64_t *numbers = (int64_t *)value->data; /* the sample's own copy */
    for (size_t i = 0; i < value->size / sizeof *numbers; i++) {
        if (pack->classes[numbers[i]] == DLPK_UNLISTED_CLASS)
            return dlpk_fail(error, DLPK_ERR_CONTENT, "its class '%s' is not among --classes",
                             dlpk_class_name(pack->dataset, (size_t)numbers[i]));
        numbers[i] = pack->classes[numbers[i]];
    }
    return DLPK_OK;
}

static dlpk_status read_image(dlpk_cursor *cursor, size_t field, dlpk_source_sample *sample,
                              dlpk_value *out, dlpk_stored_image *image, dlpk_error *error)
{
    DLPK_TRY(sample->labels_only ? dlpk_cursor_image_info(cursor, field, image, error)
                                 : dlpk_cursor_image(cursor, field, image, error));
    *out = (dlpk_value){.data = image->data, .size = image->size, .is_null = image->is_null};
    if (image->is_null)
        return DLPK_OK;
    /* The earlier build may have ignored what the file says. */
    if (image->info.orientation > 1)
        sample->frame.ignores_exif = false;
    if (image->info.format == DLPK_IMAGE_RAW) {
        out->shape[0] = image->info.height;
        out->shape[1] = image->info.width;
        out->shape[2] = image->info.channels;
        out->ndim = 3;
    }
    if (!image->original)
        return DLPK_OK;
    image->original = dlpk_arena_copy(&sample->arena, image->original, image->original_size, error);
    return image->original ? DLPK_OK : DLPK_ERR_MEMORY;
}

static dlpk_status read_values(const dlpk_merged_pack *pack, dlpk_cursor *cursor,
                               dlpk_source_sample *sample, dlpk_stored_image *images,
                               dlpk_error *error)
{
    const dlpk_schema *schema = dlpk_dataset_schema(pack->dataset);
    const char *key;
    DLPK_TRY(dlpk_cursor_key(cursor, &key, error));
    sample->key = dlpk_arena_copy(&sample->arena, key, strlen(key) + 1, error);
    if (!sample->key)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < schema->field_count; i++) {
        const dlpk_field *field = &schema->fields[i];
        dlpk_value *value = &sample->values[pack->fields[i]];
        DLPK_TRY(field->meaning == DLPK_MEANING_IMAGE
                     ? read_image(cursor, i, sample, value, &images[pack->fields[i]], error)
                     : dlpk_cursor_value(cursor, i, value, error));
        if (value->is_null)
            continue;
        DLPK_TRY(dlpk_value_keep(field, value, &sample->arena, error));
        if (field->meaning == DLPK_MEANING_CLASS && pack->classes)
            DLPK_TRY(renumber(pack, value, error));
    }
    return DLPK_OK;
}

static dlpk_status read_sample(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                               dlpk_error *error)
{
    const dlpk_merged_pack *pack = pack_of(base, number);
    dlpk_stored_image *images =
        dlpk_arena_take(&sample->arena, base->field_count * sizeof *images, error);
    if (!images)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < base->field_count; i++)
        sample->values[i].is_null = true;
    sample->stored = images;
    sample->frame.ignores_exif = true;

    dlpk_cursor *cursor;
    DLPK_TRY(dlpk_cursor_create(pack->dataset, &cursor, error));
    dlpk_status status = dlpk_cursor_seek(cursor, number - pack->first_sample, error);
    if (status == DLPK_OK)
        status = read_values(pack, cursor, sample, images, error);
    dlpk_cursor_destroy(cursor);
    /* Damage concerns this sample only, so it can be skipped. */
    if (status == DLPK_ERR_CORRUPT)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it is damaged; 'dlpack verify' says how");
    return status;
}

static void expect_sample(const dlpk_source *base, uint64_t number)
{
    const dlpk_merged_pack *pack = pack_of(base, number);
    dlpk_cursor *cursor;
    if (dlpk_cursor_create(pack->dataset, &cursor, NULL) != DLPK_OK)
        return;
    dlpk_cursor_prefetch(cursor, number - pack->first_sample);
    dlpk_cursor_destroy(cursor);
}

static void locate_sample(const dlpk_source *base, uint64_t number, char *out, size_t capacity)
{
    const dlpk_merged_pack *pack = pack_of(base, number);
    uint64_t index = number - pack->first_sample;
    dlpk_sample *sample = NULL;
    bool has_key = dlpk_sample_open(pack->dataset, index, &sample, NULL) == DLPK_OK;
    snprintf(out, capacity, "%s: sample %" PRIu64 " (%.300s)",
             dlpk_dataset_file_name(pack->dataset, 0), index,
             has_key ? dlpk_sample_key(sample) : "its key is lost");
    dlpk_sample_release(sample);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static dlpk_status check_exif(const dlpk_dataset *dataset, const dlpk_source_options *options,
                              dlpk_error *error)
{
    const dlpk_schema *schema = dlpk_dataset_schema(dataset);
    for (size_t i = 0; i < schema->field_count && options->exif == DLPK_EXIF_IGNORE; i++) {
        const dlpk_field *field = &schema->fields[i];
        if (dlpk_type_lists_objects(field) || field->meaning == DLPK_MEANING_MASK)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "%s: '%s' fits the images as the pack turns them; leave --exif out, "
                             "or give it when packing the original source",
                             dlpk_dataset_file_name(dataset, 0), field->name);
    }
    return DLPK_OK;
}

/* A pack among the tree's files. */
typedef struct candidate {
    const dlpk_tree_file *file;
    const char *path; /* NULL once it has been opened */
    dlpk_part part;
} candidate;

static dlpk_status inspect(dlpk_tree *tree, const dlpk_source_options *options, candidate *c,
                           dlpk_error *error)
{
    char path[2 * PATH_MAX];
    dlpk_tree_locate(c->file, path, sizeof path);
    if (c->file->extent.store)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: a pack is read from a file of its own; save it as one first", path);
    bool is_output;
    DLPK_TRY(dlpk_same_file(path, options->scratch_beside, &is_output, error));
    if (is_output)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s is a source of this build, and sources are never overwritten; choose "
                         "an output outside the source",
                         path);
    const char *url = tree->roots[c->file->root].url;
    c->path = url ? url : dlpk_tree_keep(tree, dlpk_strdup(path, error), error);
    if (!c->path)
        return DLPK_ERR_MEMORY;
    /* A remote folder or pattern is a whole dataset. */
    if (url && (!dlpk_has_extension(path, ".dlpk") || strpbrk(path, "*?{")))
        return DLPK_OK;
    dlpk_dataset *alone;
    DLPK_TRY(dlpk_dataset_open_alone(c->path, NULL, &alone, error));
    c->part = dlpk_dataset_file_part(alone, 0);
    dlpk_close(alone);
    return DLPK_OK;
}

static bool share_a_folder(const dlpk_tree_file *a, const dlpk_tree_file *b)
{
    size_t size = (size_t)(dlpk_base_name(a->path) - a->path);
    return a->root == b->root && strncmp(a->path, b->path, size) == 0 &&
           !strchr(b->path + size, '/');
}

/* Opens `first` and, if it is a part, the rest of its set. `paths` has room for all. */
static dlpk_status open_pack(candidate *first, candidate *end, const char **paths,
                             dlpk_dataset **out, dlpk_error *error)
{
    size_t count = 1;
    paths[0] = first->path;
    for (candidate *c = first + 1; c < end && first->part.count > 0; c++) {
        if (dlpk_same_set(c->part, first->part)) {
            paths[count++] = c->path;
            c->path = NULL;
        } else if (c->part.count > 0 && c->path && share_a_folder(first->file, c->file)) {
            return dlpk_fail_foreign_part(c->path, first->path, error);
        }
    }
    return dlpk_open_many(paths, count, NULL, out, error);
}

static dlpk_status open_packs(pack_source *source, dlpk_tree *tree, candidate *all, size_t count,
                              const char **paths, const dlpk_source_options *options,
                              dlpk_error *error)
{
    for (size_t i = 0; i < count; i++)
        DLPK_TRY(inspect(tree, options, &all[i], error));
    for (size_t i = 0; i < count; i++) {
        if (!all[i].path)
            continue;
        dlpk_merged_pack *pack = &source->merge.packs[source->merge.pack_count++];
        pack->first_sample = source->base.sample_count;
        DLPK_TRY(open_pack(&all[i], all + count, paths, &pack->dataset, error));
        if (dlpk_dataset_is_remote(pack->dataset))
            source->base.expect = expect_sample;
        source->base.sample_count += dlpk_sample_count(pack->dataset);
        tree->digest = dlpk_derive(tree->digest, dlpk_content_id(pack->dataset));
        DLPK_TRY(check_exif(pack->dataset, options, error));
    }
    source->base.layout = source->merge.pack_count > 1 ? "several packs" : "a pack";
    if (source->base.sample_count == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s has no samples", tree->roots[0].path);
    return DLPK_OK;
}

static dlpk_status add_packs(pack_source *source, dlpk_tree *tree, const dlpk_buffer *files,
                             const dlpk_source_options *options, dlpk_error *error)
{
    size_t count = files->size / sizeof(void *);
    source->merge.packs = dlpk_alloc_zeroed(count, sizeof *source->merge.packs, error);
    candidate *all = dlpk_alloc_zeroed(count, sizeof *all, error);
    const char **paths = dlpk_alloc(count, sizeof *paths, error);
    dlpk_status status = DLPK_ERR_MEMORY;
    if (source->merge.packs && all && paths) {
        for (size_t i = 0; i < count; i++)
            all[i].file = ((const dlpk_tree_file **)files->data)[i];
        status = open_packs(source, tree, all, count, paths, options, error);
    }
    free(all);
    free(paths);
    return status;
}

static void destroy(dlpk_source *base)
{
    dlpk_merge_free(&((pack_source *)base)->merge);
    free(base);
}

dlpk_status dlpk_packs_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                              dlpk_clue *out, dlpk_error *error)
{
    (void)options;
    (void)error;
    *out = dlpk_containers_clue(tree, ".dlpk");
    return DLPK_OK;
}

dlpk_status dlpk_packs_open(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    pack_source *source = dlpk_alloc_zeroed(1, sizeof *source, error);
    if (!source)
        return DLPK_ERR_MEMORY;
    source->base = (dlpk_source){.read = read_sample, .locate = locate_sample, .destroy = destroy};
    dlpk_buffer files = {0};
    dlpk_status status =
        dlpk_containers_list(tree, ".dlpk", &files, &source->base.other_count, error);
    if (status == DLPK_OK)
        status = add_packs(source, tree, &files, options, error);
    if (status == DLPK_OK)
        status = dlpk_merge_describe(&source->merge, tree, options, listener, &source->base, error);
    dlpk_buffer_free(&files);
    if (status == DLPK_OK)
        *out = &source->base;
    else
        destroy(&source->base);
    return status;
}
