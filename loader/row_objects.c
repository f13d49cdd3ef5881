/* A row's objects: which of them each view keeps, and their entries in the fields of the group. */
#include <string.h>

#include "loader/row.h"

/* Any field of the group tells, unless it is null. Mostly the first does. */
static dlpk_status count_objects(dlpk_row *row, int32_t tile, size_t *out, dlpk_error *error)
{
    const dlpk_provider *provider = &row->recipe->provider;
    dlpk_value value = {.is_null = true};
    for (size_t i = 0; i < provider->field_count && value.is_null; i++)
        if (dlpk_object_fields_hold(&row->recipe->outputs.objects, &provider->fields[i]))
            DLPK_TRY(dlpk_row_read(row, tile, i, &value, error));
    *out = value.is_null ? 0 : value.length;
    return DLPK_OK;
}

/* Reads a field of integers as int64 or as bools. `*out` is NULL if the sample lacks it. */
static dlpk_status read_integers(dlpk_row *row, int32_t tile, size_t field, dlpk_dtype wanted,
                                 dlpk_buffer *memory, const void **out, dlpk_error *error)
{
    dlpk_value value;
    DLPK_TRY(dlpk_row_read(row, tile, field, &value, error));
    *out = value.is_null ? NULL : value.data;
    if (value.is_null || row->recipe->provider.fields[field].dtype == wanted)
        return DLPK_OK;
    DLPK_TRY(dlpk_buffer_reserve(memory, value.length * dlpk_dtype_size(wanted), error));
    for (size_t i = 0; i < value.length; i++) {
        int64_t number = dlpk_integer_at(value.data, row->recipe->provider.fields[field].dtype, i);
        if (wanted == DLPK_BOOL)
            memory->data[i] = number != 0;
        else
            ((int64_t *)memory->data)[i] = number;
    }
    *out = memory->data;
    return DLPK_OK;
}

/* Classes and crowds are read only for filters, which most pipelines do not have. */
static dlpk_status read_objects(dlpk_row *row, int32_t tile, dlpk_objects *out, dlpk_error *error)
{
    const dlpk_object_fields *fields = &row->recipe->outputs.objects;
    dlpk_value boxes;
    DLPK_TRY(dlpk_row_read(row, tile, fields->boxes, &boxes, error));
    *out = (dlpk_objects){.count = boxes.length, .boxes = boxes.is_null ? NULL : boxes.data};
    if (boxes.is_null)
        DLPK_TRY(count_objects(row, tile, &out->count, error));
    if (!row->recipe->renditions->filters_boxes)
        return DLPK_OK;
    const void *classes, *crowd;
    dlpk_tools *tools = row->tools;
    DLPK_TRY(
        read_integers(row, tile, fields->classes, DLPK_INT64, &tools->classes, &classes, error));
    DLPK_TRY(read_integers(row, tile, fields->crowd, DLPK_BOOL, &tools->crowd, &crowd, error));
    out->classes = classes;
    out->crowd = crowd;
    return DLPK_OK;
}

static dlpk_status keep_objects(const dlpk_row *row, uint32_t view, int32_t tile,
                                const dlpk_objects *objects, dlpk_error *error)
{
    dlpk_kept_objects *kept = &row->tools->kept[view];
    size_t room = kept->starts[tile] + objects->count, count;
    DLPK_TRY(dlpk_buffer_reserve(&kept->survivors, room * sizeof(dlpk_survivor), error));
    dlpk_status status =
        dlpk_objects_move(&row->recipe->renditions->items[view].labels, &row->tools->plans[view],
                          tile, objects, dlpk_survivors_of(kept, tile), &count, error);
    DLPK_TRY(dlpk_row_named(row, status, error));
    kept->starts[tile + 1] = kept->starts[tile] + count;
    kept->survivors.size = kept->starts[tile + 1] * sizeof(dlpk_survivor);
    return DLPK_OK;
}

dlpk_status dlpk_row_move_objects(dlpk_row *row, dlpk_error *error)
{
    for (int32_t tile = 0; tile < row->tile_count; tile++) {
        dlpk_objects objects;
        DLPK_TRY(read_objects(row, tile, &objects, error));
        for (uint32_t view = 0; view < row->recipe->renditions->count; view++)
            if (tile < row->tools->plans[view].tile_count)
                DLPK_TRY(keep_objects(row, view, tile, &objects, error));
    }
    return DLPK_OK;
}

static double number_at(const void *data, dlpk_dtype dtype, size_t at)
{
    if (dtype == DLPK_FLOAT32)
        return ((const float *)data)[at];
    return dtype == DLPK_FLOAT64 ? ((const double *)data)[at]
                                 : (double)dlpk_integer_at(data, dtype, at);
}

/* Writes one object's entry, from the `value` of the tile in work. */
static dlpk_status write_entry(const dlpk_row *row, const dlpk_output *output,
                               const dlpk_value *value, const dlpk_survivor *object, void *out,
                               dlpk_error *error)
{
    const dlpk_outputs *chosen = &row->recipe->outputs;
    const dlpk_labels *labels = &row->recipe->renditions->items[output->view].labels;
    const dlpk_plan *plan = &row->tools->plans[output->view];
    dlpk_dtype dtype = row->recipe->provider.fields[output->field].dtype;
    if (output->kind == DLPK_OUTPUT_OBJECT_CLASS) {
        int64_t stored = dlpk_integer_at(value->data, dtype, object->row);
        return dlpk_row_named(row, dlpk_labels_map(labels, stored, out, error), error);
    }
    if (output->kind == DLPK_OUTPUT_AREA) {
        *(float *)out = (float)(number_at(value->data, dtype, object->row) * object->area_factor);
        return DLPK_OK;
    }
    const void *stored = (const uint8_t *)value->data + object->row * output->row_size;
    if (output->kind == DLPK_OUTPUT_KEYPOINTS)
        dlpk_keypoints_move(&plan->trails[row->tile],
                            output->field == chosen->objects.keypoints ? chosen->twins : NULL,
                            output->like.shape[1], stored, out);
    else if (output->field == chosen->objects.boxes)
        memcpy(out, object->box, sizeof object->box);
    else if (output->kind == DLPK_OUTPUT_BOXES)
        dlpk_box_move(labels, plan, row->tile, stored, out);
    else
        memcpy(out, stored, output->row_size);
    return DLPK_OK;
}

static dlpk_status write_numbers(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    const dlpk_kept_objects *kept = &row->tools->kept[output->view];
    const dlpk_survivor *survivors = dlpk_survivors_of(kept, 0);
    dlpk_room room = dlpk_row_room(row, output);
    size_t at = 0;
    for (int32_t tile = 0; tile < row->tools->plans[output->view].tile_count; tile++) {
        dlpk_value value;
        DLPK_TRY(dlpk_row_read_output(row, tile, output, &value, error));
        for (; at < kept->starts[tile + 1]; at++) {
            void *out = room.data + at * output->row_size;
            if (value.is_null)
                dlpk_collate_null(output, out);
            else
                DLPK_TRY(write_entry(row, output, &value, &survivors[at], out, error));
        }
    }
    memset(room.data + at * output->row_size, output->kind == DLPK_OUTPUT_OBJECT_CLASS ? 0xFF : 0,
           (room.extent.objects - at) * output->row_size);
    return DLPK_OK;
}

static dlpk_status write_texts(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    const dlpk_kept_objects *kept = &row->tools->kept[output->view];
    dlpk_text_cell *cell = &dlpk_draft_cells(row->draft, output)[row->number];
    cell->bytes.size = cell->ends.size = 0;
    for (int32_t tile = 0; tile < row->tools->plans[output->view].tile_count; tile++) {
        dlpk_value value;
        DLPK_TRY(dlpk_row_read_output(row, tile, output, &value, error));
        for (const dlpk_survivor *object = dlpk_survivors_of(kept, tile);
             object < dlpk_survivors_of(kept, tile + 1); object++)
            DLPK_TRY(dlpk_text_cell_add(cell, &value, object->row, error));
    }
    return DLPK_OK;
}

dlpk_status dlpk_row_write_objects(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    return output->kind == DLPK_OUTPUT_OBJECT_TEXT ? write_texts(row, output, error)
                                                   : write_numbers(row, output, error);
}
