#include "pack/sources/webdataset/manifest.h"

#include <ctype.h>
#include <string.h>

#include "base/names.h"
#include "format/schema.h"

enum { VERSION = 1, LARGEST_MANIFEST = 256 << 20 };

static size_t length_of(const json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static bool read_fields(dlpk_manifest *m, const json_object *list)
{
    for (size_t i = 0; i < m->field_count; i++) {
        const json_object *field = json_object_array_get_idx(list, i);
        m->fields[i] = (dlpk_field_spec){dlpk_json_text(dlpk_json_member(field, "name")),
                                         dlpk_json_text(dlpk_json_member(field, "type")),
                                         dlpk_json_text(dlpk_json_member(field, "group"))};
        m->suffixes[i] = dlpk_json_text(dlpk_json_member(field, "suffix"));
        if (!m->fields[i].name || !m->fields[i].type || !m->suffixes[i] || !*m->suffixes[i])
            return false;
    }
    return true;
}

static bool read_classes(dlpk_manifest *m, const json_object *names, const json_object *ids)
{
    for (size_t i = 0; i < m->class_count; i++) {
        m->classes[i] = dlpk_json_text(json_object_array_get_idx(names, i));
        if (!m->classes[i] || i >= length_of(ids) ||
            !dlpk_json_integer(json_object_array_get_idx(ids, i), &m->class_ids[i]))
            return false;
    }
    return true;
}

static bool read_metadata(dlpk_manifest *m, json_object *object)
{
    struct json_object_iterator at = json_object_iter_begin(object);
    for (size_t i = 0; i < m->metadata_count; i++, json_object_iter_next(&at)) {
        m->metadata[i] = (dlpk_metadata){json_object_iter_peek_name(&at),
                                         dlpk_json_text(json_object_iter_peek_value(&at))};
        if (!m->metadata[i].value)
            return false;
    }
    return true;
}

static dlpk_status check_fields(const dlpk_manifest *m, dlpk_error *error)
{
    dlpk_schema *schema;
    dlpk_schema_spec spec = {.fields = m->fields, .field_count = m->field_count};
    DLPK_TRY(dlpk_schema_create(&spec, &schema, error));
    dlpk_schema_destroy(schema);
    return DLPK_OK;
}

static dlpk_status parse(const dlpk_buffer *text, dlpk_manifest *m, dlpk_error *error)
{
    DLPK_TRY(dlpk_json_parse((const char *)text->data, text->size, &m->json, error));
    int64_t version = 0;
    json_object *fields = dlpk_json_member(m->json, "fields");
    json_object *classes = dlpk_json_member(m->json, "classes");
    json_object *metadata = dlpk_json_member(m->json, "metadata");
    if (dlpk_json_integer(dlpk_json_member(m->json, "version"), &version) && version > VERSION)
        return dlpk_fail(error, DLPK_ERR_VERSION, "it was written by a newer dlpack");
    if (version != VERSION || !json_object_is_type(metadata, json_type_object))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it is no manifest of dlpack's");
    m->field_count = length_of(fields);
    m->class_count = length_of(classes);
    m->metadata_count = (size_t)json_object_object_length(metadata);
    m->fields = dlpk_alloc(m->field_count, sizeof *m->fields, error);
    m->suffixes = dlpk_alloc(m->field_count, sizeof(char *), error);
    m->classes = dlpk_alloc(m->class_count, sizeof(char *), error);
    m->class_ids = dlpk_alloc(m->class_count, sizeof *m->class_ids, error);
    m->metadata = dlpk_alloc(m->metadata_count, sizeof *m->metadata, error);
    if (!m->fields || !m->suffixes || !m->classes || !m->class_ids || !m->metadata)
        return DLPK_ERR_MEMORY;
    if (!read_fields(m, fields) || !read_metadata(m, metadata) ||
        !read_classes(m, classes, dlpk_json_member(m->json, "class_ids")))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "an entry is missing or of the wrong kind");
    return check_fields(m, error);
}

static dlpk_status fail_mixed(const char *shard, const char *other, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s and %s come from datasets with other fields or classes; pack each "
                     "dataset on its own, then merge the packs with 'dlpack build'",
                     shard, other);
}

static dlpk_status read_all(const dlpk_tree *tree, const dlpk_tree_file *const *files, size_t count,
                            dlpk_buffer texts[2], dlpk_manifest *out, dlpk_error *error)
{
    for (size_t i = 0; i < count; i++) {
        dlpk_status status = dlpk_tree_read(tree, files[i], LARGEST_MANIFEST, &texts[i > 0], error);
        if (status == DLPK_OK && i == 0)
            status = parse(&texts[0], out, error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "%s: ", dlpk_tree_place(files[i]).text);
            if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
                dlpk_error_append(error, "; copy or unpack the shards again");
            return status;
        }
        if (i > 0 && (texts[0].size != texts[1].size ||
                      memcmp(texts[0].data, texts[1].data, texts[0].size) != 0))
            return fail_mixed(files[0]->origin, files[i]->origin, error);
    }
    return DLPK_OK;
}

/* Another's shard would have its class numbers taken for ours. */
static dlpk_status check_all_have_one(const dlpk_shards *shards, const dlpk_tree_file *const *files,
                                      size_t count, dlpk_error *error)
{
    for (size_t i = 0; i < shards->member_count; i++) {
        const char *origin = shards->members[i].file->origin;
        bool found = i > 0 && origin == shards->members[i - 1].file->origin;
        for (size_t file = 0; file < count && !found; file++)
            found = files[file]->origin == origin;
        if (!found)
            return fail_mixed(files[0]->origin, origin, error);
    }
    return DLPK_OK;
}

dlpk_status dlpk_manifest_read(const dlpk_tree *tree, const dlpk_shards *shards, dlpk_manifest *out,
                               dlpk_error *error)
{
    const dlpk_tree_file *const *files = (const dlpk_tree_file *const *)shards->manifests.data;
    size_t count = shards->manifests.size / sizeof(void *);
    if (count == 0)
        return DLPK_OK;
    DLPK_TRY(check_all_have_one(shards, files, count, error));
    dlpk_buffer texts[2] = {0};
    dlpk_status status = read_all(tree, files, count, texts, out, error);
    dlpk_buffer_free(&texts[0]);
    dlpk_buffer_free(&texts[1]);
    return status;
}

void dlpk_manifest_free(dlpk_manifest *manifest)
{
    json_object_put(manifest->json);
    free(manifest->fields);
    free(manifest->suffixes);
    free(manifest->classes);
    free(manifest->class_ids);
    free(manifest->metadata);
}

size_t dlpk_manifest_find(const dlpk_manifest *manifest, const char *suffix)
{
    for (size_t i = 0; i < manifest->field_count; i++) {
        const char *declared = manifest->suffixes[i];
        size_t size = strlen(declared), wanted = strlen(suffix);
        if (declared[size - 1] == '*') {
            size_t extension = dlpk_suffix_image_extension(suffix);
            size--;
            wanted = extension ? wanted - extension : SIZE_MAX;
        } else if (dlpk_has_extension(declared, ".gz")) {
            size -= strlen(".gz");
        }
        if (size == wanted && memcmp(declared, suffix, size) == 0)
            return i;
    }
    return SIZE_MAX;
}

void dlpk_manifest_restore_key(char *key)
{
    char *out = key;
    for (const char *at = key; *at && strncmp(at, "%~", 2) != 0; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *out++ = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}
