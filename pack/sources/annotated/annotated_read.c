/* Lays an entry of the table out as a sample's values. */
#include <stdio.h>
#include <string.h>

#include "format/layout.h"
#include "pack/sources/annotated/annotated_table.h"
#include "pack/sources/images/mask_file.h"

#define MEMBER(name) offsetof(dlpk_object, name), sizeof(((dlpk_object *)NULL)->name)

/* The fields that are one member of each object. */
static const struct plain_field {
    unsigned flag;
    dlpk_field_spec spec;
    size_t offset, size;
} plain_fields[] = {
    {DLPK_HAS_BOXES, {"boxes", "boxes", NULL}, MEMBER(box)},
    {DLPK_HAS_BOX_LABELS, {"box_labels", "classes", NULL}, MEMBER(label)},
    {DLPK_HAS_ISCROWD, {"iscrowd", "list<bool>", NULL}, MEMBER(iscrowd)},
    {DLPK_HAS_AREA, {"area", "list<float32>", NULL}, MEMBER(area)},
    {DLPK_HAS_DIFFICULT, {"difficult", "list<bool>", NULL}, MEMBER(difficult)},
};

typedef struct objects {
    const dlpk_object *first;
    size_t count, outlines, points, runs;
    dlpk_arena *arena;
} objects;

static dlpk_status add_field(dlpk_annotated *table, const char *name, const char *type,
                             dlpk_error *error)
{
    return dlpk_buffer_append(&table->fields, &(dlpk_field_spec){name, type, NULL},
                              sizeof(dlpk_field_spec), error);
}

dlpk_status dlpk_table_add_object_fields(dlpk_annotated *table, dlpk_error *error)
{
    const dlpk_annotated_traits *traits = &table->traits;
    for (size_t i = 0; i < DLPK_COUNT(plain_fields); i++)
        if (traits->has & plain_fields[i].flag)
            DLPK_TRY(add_field(table, plain_fields[i].spec.name, plain_fields[i].spec.type, error));
    if (traits->keypoint_count > 0) {
        enum { TYPE_SIZE = 32 };
        char *type = dlpk_annotated_copy(table, NULL, TYPE_SIZE, error);
        if (!type)
            return DLPK_ERR_MEMORY;
        snprintf(type, TYPE_SIZE, "keypoints[%u]", traits->keypoint_count);
        DLPK_TRY(add_field(table, "keypoints", type, error));
    }
    if (traits->has & DLPK_HAS_POLYGONS)
        DLPK_TRY(add_field(table, "polygons", "polygons", error));
    if (traits->has & DLPK_HAS_RUN_LENGTHS)
        DLPK_TRY(add_field(table, "run_lengths", "run_lengths", error));
    return DLPK_OK;
}

static objects measure_objects(const dlpk_entry *entry, dlpk_arena *arena)
{
    objects all = {.first = entry->first_object, .arena = arena};
    for (const dlpk_object *o = all.first; o; o = o->next) {
        all.count++;
        all.outlines += o->outline_count;
        all.runs += o->run_count;
        for (uint32_t i = 0; i < o->outline_count; i++)
            all.points += o->outline_sizes[i];
    }
    return all;
}

/* Gives a value room for `size` bytes, which `put` then adds. */
static dlpk_status reserve(dlpk_value *value, size_t size, dlpk_arena *arena, dlpk_error *error)
{
    value->size = 0;
    value->data = dlpk_arena_take(arena, size, error);
    return value->data ? DLPK_OK : DLPK_ERR_MEMORY;
}

/* NULL adds zeroes. */
static void put(dlpk_value *value, const void *data, size_t size)
{
    uint8_t *end = (uint8_t *)value->data + value->size;
    if (data)
        memcpy(end, data, size);
    else
        memset(end, 0, size);
    value->size += size;
}

static uint64_t *take_offsets(size_t entries, dlpk_arena *arena, dlpk_error *error)
{
    uint64_t *offsets = dlpk_arena_take(arena, (entries + 1) * sizeof *offsets, error);
    if (offsets)
        offsets[0] = 0;
    return offsets;
}

static dlpk_status gather_plain(const objects *all, const struct plain_field *field,
                                dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(reserve(out, all->count * field->size, all->arena, error));
    for (const dlpk_object *o = all->first; o; o = o->next)
        put(out, (const uint8_t *)o + field->offset, field->size);
    return DLPK_OK;
}

static dlpk_status gather_keypoints(const objects *all, size_t keypoint_count, dlpk_value *out,
                                    dlpk_error *error)
{
    size_t size = keypoint_count * sizeof(float[3]);
    /* Objects without keypoints get zeroes, so a small file can ask for any amount. */
    if (all->count > DLPK_MAX_HEAD_SIZE / size)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%zu objects of %zu keypoints are past the limit of 1 GiB of labels",
                         all->count, keypoint_count);
    DLPK_TRY(reserve(out, all->count * size, all->arena, error));
    for (const dlpk_object *o = all->first; o; o = o->next)
        put(out, o->keypoints, size);
    return DLPK_OK;
}

static dlpk_status gather_polygons(const objects *all, dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(reserve(out, all->points * sizeof(float[2]), all->arena, error));
    uint64_t *outlines = take_offsets(all->count, all->arena, error);
    uint64_t *points = take_offsets(all->outlines, all->arena, error);
    if (!outlines || !points)
        return DLPK_ERR_MEMORY;
    out->offsets[0] = outlines;
    out->offsets[1] = points;
    out->length = all->count;
    for (const dlpk_object *o = all->first; o; o = o->next, outlines++) {
        outlines[1] = outlines[0] + o->outline_count;
        uint64_t first = *points;
        for (uint32_t i = 0; i < o->outline_count; i++, points++)
            points[1] = points[0] + o->outline_sizes[i];
        put(out, o->points, (*points - first) * sizeof(float[2]));
    }
    return DLPK_OK;
}

static dlpk_status gather_runs(const objects *all, dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(reserve(out, all->runs * sizeof(uint32_t), all->arena, error));
    uint64_t *offsets = take_offsets(all->count, all->arena, error);
    if (!offsets)
        return DLPK_ERR_MEMORY;
    out->offsets[0] = offsets;
    out->length = all->count;
    for (const dlpk_object *o = all->first; o; o = o->next, offsets++) {
        offsets[1] = offsets[0] + o->run_count;
        put(out, o->runs, o->run_count * sizeof(uint32_t));
    }
    return DLPK_OK;
}

static dlpk_status gather_objects(const dlpk_annotated_traits *traits, const objects *all,
                                  dlpk_value *out, dlpk_error *error)
{
    for (size_t i = 0; i < DLPK_COUNT(plain_fields); i++)
        if (traits->has & plain_fields[i].flag)
            DLPK_TRY(gather_plain(all, &plain_fields[i], out++, error));
    if (traits->keypoint_count > 0)
        DLPK_TRY(gather_keypoints(all, traits->keypoint_count, out++, error));
    if (traits->has & DLPK_HAS_POLYGONS)
        DLPK_TRY(gather_polygons(all, out++, error));
    return traits->has & DLPK_HAS_RUN_LENGTHS ? gather_runs(all, out, error) : DLPK_OK;
}

static dlpk_status gather_further(const dlpk_annotated *table, const dlpk_entry *entry,
                                  dlpk_arena *arena, dlpk_value *values, dlpk_error *error)
{
    size_t count;
    const dlpk_further_field *further = dlpk_table_further(table, &count);
    for (const dlpk_piece *piece = entry->first_piece; piece; piece = piece->next) {
        values[piece->field].size += piece->size;
        values[piece->field].length++;
    }
    for (size_t i = 0; i < count; i++) {
        dlpk_value *value = &values[i];
        value->is_null = value->length == 0 && !dlpk_table_defaults_to_empty(&further[i].parsed);
        if (value->is_null)
            continue;
        DLPK_TRY(reserve(value, value->size, arena, error));
        if (further[i].parsed.list_depth > 1 &&
            !(value->offsets[0] = take_offsets(value->length, arena, error)))
            return DLPK_ERR_MEMORY;
        value->length = 0;
    }
    for (const dlpk_piece *piece = entry->first_piece; piece; piece = piece->next) {
        dlpk_value *value = &values[piece->field];
        put(value, piece->data, piece->size);
        if (!value->offsets[0])
            continue;
        size_t item_size = dlpk_dtype_size(further[piece->field].parsed.dtype);
        ((uint64_t *)value->offsets[0])[++value->length] = value->size / item_size;
    }
    return DLPK_OK;
}

dlpk_status dlpk_table_read(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                            dlpk_error *error)
{
    const dlpk_annotated *table = (const dlpk_annotated *)source;
    size_t count;
    const dlpk_entry *entry = dlpk_table_entries(table, &count)[number];
    sample->key = entry->image->path + table->wrapping[entry->image->root];
    if (entry->problem)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s", entry->problem);
    sample->frame.width = entry->width;
    sample->frame.height = entry->height;
    sample->frame.normalised = table->traits.normalised;

    dlpk_value *values = sample->values;
    if (!sample->labels_only) {
        DLPK_TRY(dlpk_tree_read_image(table->tree, entry->image, &sample->bytes, error));
        values[0].data = sample->bytes.data;
        values[0].size = sample->bytes.size;
    }
    objects all = measure_objects(entry, &sample->arena);
    DLPK_TRY(gather_objects(&table->traits, &all, values + 1, error));
    if (table->has_masks)
        DLPK_TRY(dlpk_mask_read(table->tree, entry->mask, table->wide_masks, table->options->exif,
                                sample, &values[table->first_further - 1], error));
    return gather_further(table, entry, &sample->arena, values + table->first_further, error);
}
