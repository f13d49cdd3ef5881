#include "pack/sources/merge.h"

#include <string.h>

#include "format/dataset.h"
#include "pack/sources/field_list.h"
#include "pack/sources/text/name_map.h"

typedef struct merger {
    dlpk_merge *merge;
    dlpk_tree *tree;
    const dlpk_source_options *options;
    const dlpk_listener *listener;
    dlpk_source *out;
    dlpk_name_map places; /* of the merged classes: pointers to their numbers in `arena` */
    dlpk_arena arena;
    bool ids_clash;
} merger;

static const dlpk_schema *schema_of(const dlpk_merged_pack *pack)
{
    return dlpk_dataset_schema(pack->dataset);
}

static const char *name_of(const dlpk_merged_pack *pack)
{
    return dlpk_dataset_file_name(pack->dataset, 0);
}

static bool has_meaning(const dlpk_merged_pack *pack, dlpk_meaning meaning)
{
    for (size_t i = 0; i < schema_of(pack)->field_count; i++)
        if (schema_of(pack)->fields[i].meaning == meaning)
            return true;
    return false;
}

/* ---- Fields ---------------------------------------------------------------------------------- */

static size_t size_without_null(const char *type)
{
    return strlen(type) - (type[strlen(type) - 1] == '?');
}

static dlpk_status add_field(merger *m, const dlpk_merged_pack *pack, const dlpk_field *field,
                             size_t *place, dlpk_error *error)
{
    const dlpk_field_spec wanted = {field->name, field->type, field->group ? field->group : ""};
    dlpk_field_spec *specs = (dlpk_field_spec *)m->merge->fields.data;
    size_t count = m->merge->fields.size / sizeof *specs;
    for (*place = 0; *place < count && strcmp(specs[*place].name, wanted.name) != 0;)
        ++*place;
    if (*place == count)
        return dlpk_buffer_append(&m->merge->fields, &wanted, sizeof wanted, error);
    dlpk_field_spec *known = &specs[*place];
    size_t size = size_without_null(wanted.type);
    if (size != size_without_null(known->type) || memcmp(known->type, wanted.type, size) != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: the field '%s' is %s, but %s in the packs before it; such packs "
                         "cannot be merged",
                         name_of(pack), wanted.name, wanted.type, known->type);
    if (strcmp(known->group, wanted.group) != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: the field '%s' is in another group than in the packs before it; such "
                         "packs cannot be merged",
                         name_of(pack), wanted.name);
    if (field->nullable)
        known->type = wanted.type;
    return DLPK_OK;
}

static uint64_t count_samples_with(const dlpk_merge *merge, size_t field)
{
    uint64_t count = 0;
    for (const dlpk_merged_pack *pack = merge->packs; pack < merge->packs + merge->pack_count;
         pack++)
        for (size_t i = 0; i < schema_of(pack)->field_count; i++)
            count += pack->fields[i] == field ? dlpk_sample_count(pack->dataset) : 0;
    return count;
}

static dlpk_status merge_fields(merger *m, dlpk_error *error)
{
    dlpk_merge *merge = m->merge;
    for (dlpk_merged_pack *pack = merge->packs; pack < merge->packs + merge->pack_count; pack++) {
        const dlpk_schema *schema = schema_of(pack);
        pack->fields = dlpk_alloc(schema->field_count, sizeof *pack->fields, error);
        if (!pack->fields)
            return DLPK_ERR_MEMORY;
        for (size_t i = 0; i < schema->field_count; i++)
            DLPK_TRY(add_field(m, pack, &schema->fields[i], &pack->fields[i], error));
    }
    dlpk_field_spec *specs = (dlpk_field_spec *)merge->fields.data;
    m->out->fields = specs;
    m->out->field_count = merge->fields.size / sizeof *specs;
    uint64_t total = m->out->sample_count;
    for (size_t i = 0; i < m->out->field_count; i++) {
        uint64_t lacking = total - count_samples_with(merge, i);
        if (lacking > 0)
            DLPK_TRY(
                dlpk_field_list_allow_null(m->tree, &specs[i], lacking, total, m->listener, error));
    }
    return DLPK_OK;
}

/* ---- Classes --------------------------------------------------------------------------------- */

/* A name that a list has twice, as ImageNet's has "crane", gets this for its number. */
#define REPEATED (-2)

static dlpk_status append_class(merger *m, const char *name, int64_t id, dlpk_error *error)
{
    dlpk_merge *merge = m->merge;
    int64_t *number = dlpk_arena_take(&m->arena, sizeof *number, error);
    if (!number)
        return DLPK_ERR_MEMORY;
    *number = dlpk_name_map_get(&m->places, name) ? REPEATED : (int64_t)m->out->class_count;
    DLPK_TRY(dlpk_name_map_put(&m->places, name, number, error));
    DLPK_TRY(dlpk_buffer_append(&merge->classes, &name, sizeof name, error));
    DLPK_TRY(dlpk_buffer_append(&merge->class_ids, &id, sizeof id, error));
    m->out->classes = (const char *const *)merge->classes.data;
    m->out->class_ids = (const int64_t *)merge->class_ids.data;
    m->out->class_count++;
    return DLPK_OK;
}

static bool has_own_ids(const dlpk_schema *schema)
{
    for (size_t i = 0; i < schema->class_count; i++)
        if (schema->class_ids[i] != (int64_t)i)
            return true;
    return false;
}

static dlpk_status place_class(merger *m, const dlpk_merged_pack *pack, size_t number,
                               bool is_first, dlpk_error *error)
{
    const char *name = schema_of(pack)->classes[number];
    int64_t id = schema_of(pack)->class_ids[number], *place = &pack->classes[number];
    const int64_t *known = dlpk_name_map_get(&m->places, name);
    if (number < m->out->class_count && strcmp(name, m->out->classes[number]) == 0) {
        *place = (int64_t)number;
    } else if (m->options->classes && !known) {
        *place = DLPK_UNLISTED_CLASS;
        return DLPK_OK;
    } else if (!known || is_first) {
        *place = (int64_t)m->out->class_count;
        return append_class(m, name, id, error);
    } else if (*known == REPEATED) {
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: several classes are called '%s', so they cannot be matched by name; "
                         "pack the sources with one --classes list",
                         name_of(pack), name);
    } else {
        *place = *known;
    }
    /* A text file has no ids, so those of the packs stay. */
    int64_t *merged_id = (int64_t *)m->merge->class_ids.data + *place;
    if (*merged_id == INT64_MIN)
        *merged_id = id;
    m->ids_clash |= *merged_id != id && !m->options->class_ids;
    return DLPK_OK;
}

static dlpk_status place_classes(merger *m, dlpk_merged_pack *pack, dlpk_error *error)
{
    size_t count = schema_of(pack)->class_count;
    bool is_first = m->out->class_count == 0, moves = false;
    pack->classes = dlpk_alloc(count, sizeof *pack->classes, error);
    if (!pack->classes)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        DLPK_TRY(place_class(m, pack, i, is_first, error));
        moves |= pack->classes[i] != (int64_t)i;
    }
    if (moves) {
        dlpk_listener_note(m->listener, "the classes of %s get new numbers, by their names%s",
                           name_of(pack),
                           has_meaning(pack, DLPK_MEANING_MASK)
                               ? "; the values in its masks do NOT follow, and stay as they are"
                               : "");
    } else {
        free(pack->classes);
        pack->classes = NULL;
    }
    return DLPK_OK;
}

static int compare_ids(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Ids are kept if there were any, and each class has one of its own. */
static dlpk_status settle_ids(merger *m, bool had_ids, dlpk_error *error)
{
    size_t count = m->out->class_count;
    if (m->options->class_ids || count == 0)
        return DLPK_OK;
    int64_t *sorted = dlpk_arena_take(&m->arena, count * sizeof *sorted, error);
    if (!sorted)
        return DLPK_ERR_MEMORY;
    memcpy(sorted, m->out->class_ids, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_ids);
    for (size_t i = 0; i < count; i++)
        m->ids_clash |= sorted[i] == INT64_MIN || (i > 0 && sorted[i] == sorted[i - 1]);
    if (m->ids_clash && had_ids)
        dlpk_listener_note(m->listener, "the classes' original ids are dropped, as not each class "
                                        "would have one of its own");
    if (m->ids_clash || !had_ids)
        m->out->class_ids = NULL;
    return DLPK_OK;
}

static dlpk_status merge_classes(merger *m, dlpk_error *error)
{
    const dlpk_source_options *options = m->options;
    for (size_t i = 0; i < options->class_count; i++)
        DLPK_TRY(append_class(m, options->classes[i],
                              options->class_ids ? options->class_ids[i] : INT64_MIN, error));
    const dlpk_merged_pack *named = NULL, *unnamed = NULL;
    bool had_ids = false;
    for (size_t i = 0; i < m->merge->pack_count; i++) {
        dlpk_merged_pack *pack = &m->merge->packs[i];
        DLPK_TRY(place_classes(m, pack, error));
        had_ids |= has_own_ids(schema_of(pack));
        if (schema_of(pack)->class_count > 0)
            named = pack;
        else if (has_meaning(pack, DLPK_MEANING_CLASS))
            unnamed = pack;
    }
    if (named && unnamed && !options->classes)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s names its classes, but %s has only numbers; if they mean the same, "
                         "give --classes %s",
                         name_of(named), name_of(unnamed), name_of(named));
    return settle_ids(m, had_ids, error);
}

/* ---- Metadata -------------------------------------------------------------------------------- */

static dlpk_status add_metadata(merger *m, const dlpk_merged_pack *pack, const dlpk_metadata *entry,
                                dlpk_error *error)
{
    const dlpk_metadata *known = (const dlpk_metadata *)m->merge->metadata.data;
    for (size_t i = 0; i < m->merge->metadata.size / sizeof *known; i++) {
        if (strcmp(known[i].key, entry->key) != 0)
            continue;
        bool is_pairs = strcmp(entry->key, "flip_pairs") == 0;
        if (strcmp(known[i].value, entry->value) == 0 || (is_pairs && m->options->flip_pairs))
            return DLPK_OK;
        if (is_pairs || strcmp(entry->key, "keypoint_names") == 0)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s has other %s than the packs before it, so their keypoints mean "
                             "other things; %s",
                             name_of(pack), entry->key,
                             is_pairs ? "if not, give --flip-pairs" : "keep the packs apart");
        dlpk_listener_note(m->listener,
                           "%s has other metadata under '%s'; the first pack's is kept",
                           name_of(pack), entry->key);
        return DLPK_OK;
    }
    return dlpk_buffer_append(&m->merge->metadata, entry, sizeof *entry, error);
}

static dlpk_status merge_metadata(merger *m, dlpk_error *error)
{
    dlpk_merge *merge = m->merge;
    for (const dlpk_merged_pack *pack = merge->packs; pack < merge->packs + merge->pack_count;
         pack++)
        for (size_t i = 0; i < schema_of(pack)->metadata_count; i++)
            DLPK_TRY(add_metadata(m, pack, &schema_of(pack)->metadata[i], error));
    m->out->metadata = (const dlpk_metadata *)merge->metadata.data;
    m->out->metadata_count = merge->metadata.size / sizeof(dlpk_metadata);
    return DLPK_OK;
}

dlpk_status dlpk_merge_describe(dlpk_merge *merge, dlpk_tree *tree,
                                const dlpk_source_options *options, const dlpk_listener *listener,
                                dlpk_source *out, dlpk_error *error)
{
    merger m = {.merge = merge, .tree = tree, .options = options, .listener = listener, .out = out};
    dlpk_status status = merge_fields(&m, error);
    if (status == DLPK_OK)
        status = merge_classes(&m, error);
    if (status == DLPK_OK)
        status = merge_metadata(&m, error);
    dlpk_name_map_free(&m.places);
    dlpk_arena_free(&m.arena);
    return status;
}

void dlpk_merge_free(dlpk_merge *merge)
{
    for (size_t i = 0; i < merge->pack_count; i++) {
        dlpk_close(merge->packs[i].dataset);
        free(merge->packs[i].fields);
        free(merge->packs[i].classes);
    }
    free(merge->packs);
    dlpk_buffer_free(&merge->fields);
    dlpk_buffer_free(&merge->classes);
    dlpk_buffer_free(&merge->class_ids);
    dlpk_buffer_free(&merge->metadata);
}
