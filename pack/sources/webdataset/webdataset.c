#include "pack/sources/webdataset/webdataset.h"

#include <stdio.h>
#include <string.h>

#include "base/npy.h"
#include "format/type.h"
#include "format/value.h"
#include "pack/sources/field_list.h"
#include "pack/sources/images/mask_file.h"
#include "pack/sources/metadata.h"
#include "pack/sources/text/json_value.h"
#include "pack/sources/text/text_number.h"
#include "pack/sources/webdataset/shard_fields.h"

typedef struct shard_source {
    dlpk_source base;
    const dlpk_tree *tree;
    dlpk_exif exif;
    dlpk_shards shards;
    dlpk_manifest manifest;
    dlpk_shard_fields fields;
    dlpk_schema *schema;
    dlpk_buffer metadata;
} shard_source;

/* ---- Reading --------------------------------------------------------------------------------- */

static dlpk_status decode_integer(dlpk_source_sample *sample, dlpk_value *out, dlpk_error *error)
{
    char text[64] = "", rest;
    int64_t *number = dlpk_arena_take(&sample->arena, sizeof *number, error);
    if (!number)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_buffer_append(&sample->bytes, NULL, 1, error));
    const char *content = (const char *)sample->bytes.data;
    if (strlen(content) + 1 != sample->bytes.size || sscanf(content, "%63s %c", text, &rest) != 1 ||
        !dlpk_text_to_integer(text, number))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "'%.40s' is no whole number", content);
    *out = (dlpk_value){.data = number, .size = sizeof *number};
    return DLPK_OK;
}

static dlpk_status decode_array(const dlpk_field *field, dlpk_source_sample *sample,
                                dlpk_value *out, dlpk_error *error)
{
    const dlpk_buffer *file = &sample->bytes;
    dlpk_npy array;
    DLPK_TRY(dlpk_npy_read_header(file->data, file->size, &array, error));
    if (array.dtype != (field->dtype == DLPK_BFLOAT16 ? DLPK_UINT16 : field->dtype) ||
        array.ndim != field->list_depth + field->ndim)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "its array does not fit %s", field->type);
    if (array.header_size > file->size ||
        dlpk_item_size(array.dtype, array.shape, array.ndim) != file->size - array.header_size)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "its size is not that of its array's shape");
    size_t size = file->size - array.header_size;
    uint8_t *elements = dlpk_arena_take(&sample->arena, size, error);
    if (!elements)
        return DLPK_ERR_MEMORY;
    dlpk_npy_copy(&array, file->data + array.header_size, size, elements);
    *out = (dlpk_value){.data = elements, .size = size, .ndim = field->ndim};
    out->length = field->list_depth ? (uint64_t)array.shape[0] : 0;
    memcpy(out->shape, array.shape + field->list_depth, field->ndim * sizeof *out->shape);
    return DLPK_OK;
}

static dlpk_status decode_member(const shard_source *source, const dlpk_shard_member *member,
                                 dlpk_source_sample *sample, dlpk_error *error)
{
    const dlpk_suffix_use *use = &source->fields.uses[member->suffix];
    const dlpk_field *field = &source->schema->fields[use->field];
    dlpk_value *out = &sample->values[use->field];
    if (!out->is_null)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "another member is its '%s' too", field->name);
    *out = (dlpk_value){0};
    if (field->meaning == DLPK_MEANING_IMAGE && sample->labels_only)
        return DLPK_OK;
    DLPK_TRY(dlpk_shard_member_read(source->tree, member, 0, &sample->bytes, error));
    switch (use->content) {
    case DLPK_HOLDS_INTEGER:
        return decode_integer(sample, out, error);
    case DLPK_HOLDS_NPY:
        return decode_array(field, sample, out, error);
    case DLPK_HOLDS_JSON:
        return dlpk_json_value_read((const char *)sample->bytes.data, sample->bytes.size, field,
                                    &sample->arena, out, error);
    default:
        *out = (dlpk_value){.data = sample->bytes.data, .size = sample->bytes.size};
        return dlpk_value_keep(field, out, &sample->arena, error);
    }
}

static dlpk_status read_member(const shard_source *source, const dlpk_shard_member *member,
                               uint64_t *group_rows, dlpk_source_sample *sample, dlpk_error *error)
{
    const dlpk_suffix_use *use = &source->fields.uses[member->suffix];
    const dlpk_field *field = &source->schema->fields[use->field];
    dlpk_value *value = &sample->values[use->field];
    if (use->content == DLPK_HOLDS_MASK)
        return dlpk_mask_read(source->tree, member->file, field->dtype == DLPK_UINT16, source->exif,
                              sample, value, error);
    dlpk_status status = decode_member(source, member, sample, error);
    if (status == DLPK_OK && field->meaning != DLPK_MEANING_IMAGE)
        status = dlpk_value_check(source->schema, use->field, value, group_rows, error);
    if (status == DLPK_OK)
        return DLPK_OK;
    dlpk_error_prepend(error, "%s: ", member->file->member + member->key_size);
    /* A value that does not fit its field is the shard's fault here, and not the caller's. */
    if (status == DLPK_ERR_ARGUMENT && error)
        error->status = DLPK_ERR_CONTENT;
    return status == DLPK_ERR_ARGUMENT ? DLPK_ERR_CONTENT : status;
}

static dlpk_status read_sample(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                               dlpk_error *error)
{
    const shard_source *source = (const shard_source *)base;
    const dlpk_shards *shards = &source->shards;
    const dlpk_shard_member *first = &shards->members[shards->starts[number]];
    if (first->is_ambiguous)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the key has a member twice, and their order does not show which belong "
                         "together; give each sample a key of its own");
    char *key = dlpk_arena_take(&sample->arena, first->key_size + 1, error);
    uint64_t *rows = dlpk_arena_take(&sample->arena, base->field_count * sizeof *rows, error);
    if (!key || !rows)
        return DLPK_ERR_MEMORY;
    snprintf(key, first->key_size + 1, "%s", first->file->member);
    if (source->manifest.json)
        dlpk_manifest_restore_key(key);
    sample->key = key;
    for (size_t i = 0; i < base->field_count; i++) {
        sample->values[i].is_null = true;
        rows[i] = 0;
    }
    for (size_t i = shards->starts[number]; i < shards->starts[number + 1]; i++)
        DLPK_TRY(read_member(source, &shards->members[i], rows, sample, error));
    return DLPK_OK;
}

static void locate_sample(const dlpk_source *base, uint64_t number, char *out, size_t capacity)
{
    const dlpk_shards *shards = &((const shard_source *)base)->shards;
    const dlpk_shard_member *first = &shards->members[shards->starts[number]];
    snprintf(out, capacity, "%s: %.*s", first->file->origin, (int)first->key_size,
             first->file->member);
}

/* ---- Opening --------------------------------------------------------------------------------- */

static void destroy(dlpk_source *base)
{
    shard_source *source = (shard_source *)base;
    dlpk_shards_free(&source->shards);
    dlpk_manifest_free(&source->manifest);
    dlpk_shard_fields_free(&source->fields);
    dlpk_schema_destroy(source->schema);
    dlpk_buffer_free(&source->metadata);
    free(source);
}

static dlpk_status choose_classes(shard_source *source, const dlpk_source_options *options,
                                  dlpk_error *error)
{
    const dlpk_manifest *manifest = &source->manifest;
    for (size_t i = 0; options->classes && i < manifest->class_count; i++)
        if (i >= options->class_count || strcmp(options->classes[i], manifest->classes[i]) != 0)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s names its classes otherwise than --classes does; pack it without "
                             "that, and give the option when building from the pack",
                             options->paths[0]);
    source->base.classes = manifest->classes;
    source->base.class_ids = manifest->class_ids;
    source->base.class_count = manifest->class_count;
    return dlpk_field_list_name_classes(&source->base, options, error);
}

static dlpk_status choose_metadata(shard_source *source, dlpk_error *error)
{
    const dlpk_manifest *manifest = &source->manifest;
    DLPK_TRY(dlpk_buffer_append(&source->metadata, manifest->metadata,
                                manifest->metadata_count * sizeof(dlpk_metadata), error));
    DLPK_TRY(dlpk_metadata_set(&source->metadata, DLPK_BARE_KEYS.key, DLPK_BARE_KEYS.value, error));
    source->base.metadata = (const dlpk_metadata *)source->metadata.data;
    source->base.metadata_count = source->metadata.size / sizeof(dlpk_metadata);
    return DLPK_OK;
}

/* Class folders whose images have captions beside them are shards by every other sign. */
static void note_possible_classes(const shard_source *source, const dlpk_listener *listener)
{
    const dlpk_shards *shards = &source->shards;
    const char *first = shards->members[0].file->member;
    const char *last = shards->members[shards->member_count - 1].file->member;
    const char *slash = strrchr(first, '/');
    size_t field;
    if (slash && strncmp(first, last, (size_t)(slash + 1 - first)) != 0 && !source->manifest.json &&
        dlpk_schema_find(source->schema, "label", &field, NULL) != DLPK_OK)
        dlpk_listener_note(listener,
                           "the samples lie in folders such as %.*s, and have no .cls; if those "
                           "are their classes, use --from folder",
                           (int)(slash - first), first);
}

static dlpk_status describe(shard_source *source, dlpk_tree *tree,
                            const dlpk_source_options *options, const dlpk_listener *listener,
                            dlpk_error *error)
{
    dlpk_source *base = &source->base;
    DLPK_TRY(dlpk_shards_list(tree, &source->shards, error));
    if (source->shards.sample_count == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no WebDataset samples, which are members such as 1.jpg and 1.cls",
                         options->paths[0]);
    DLPK_TRY(dlpk_manifest_read(tree, &source->shards, &source->manifest, error));
    DLPK_TRY(dlpk_shard_fields_choose(tree, &source->shards, &source->manifest, listener,
                                      &source->fields, error));
    base->layout = source->shards.shard_count > 1 ? "WebDataset shards" : "a WebDataset shard";
    base->sample_count = source->shards.sample_count;
    base->other_count = source->shards.other_count;
    base->fields = source->fields.specs;
    base->field_count = source->fields.count;
    DLPK_TRY(choose_classes(source, options, error));
    DLPK_TRY(choose_metadata(source, error));
    dlpk_schema_spec spec = {.fields = base->fields, .field_count = base->field_count};
    DLPK_TRY(dlpk_schema_create(&spec, &source->schema, error));
    if (!options->kind)
        note_possible_classes(source, listener);
    return DLPK_OK;
}

dlpk_status dlpk_webdataset_open(dlpk_tree *tree, const dlpk_source_options *options,
                                 const dlpk_listener *listener, dlpk_source **out,
                                 dlpk_error *error)
{
    shard_source *source = dlpk_alloc_zeroed(1, sizeof *source, error);
    if (!source)
        return DLPK_ERR_MEMORY;
    source->base = (dlpk_source){
        .hidden_count = tree->hidden_count,
        .read = read_sample,
        .locate = locate_sample,
        .destroy = destroy,
    };
    source->tree = tree;
    source->exif = options->exif;
    tree->folder_notes.size = 0;
    dlpk_status status = describe(source, tree, options, listener, error);
    if (status == DLPK_OK)
        *out = &source->base;
    else
        destroy(&source->base);
    return status;
}
