#include "pack/labels.h"

#include <inttypes.h>
#include <string.h>

#include "base/flip_pairs.h"
#include "format/type.h"
#include "format/value.h"

static bool is_measured_in_pixels(const dlpk_field *field)
{
    return field->meaning == DLPK_MEANING_MASK || dlpk_type_lists_objects(field);
}

static bool is_area(const dlpk_field *field)
{
    return strcmp(field->name, "area") == 0 && field->group &&
           (field->dtype == DLPK_FLOAT32 || field->dtype == DLPK_FLOAT64);
}

bool dlpk_labels_follow_image(const dlpk_schema *schema)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (is_measured_in_pixels(&schema->fields[i]))
            return true;
    return false;
}

/* No loader would take a pack with broken pairs. Of several fields, they may mean the widest. */
static dlpk_status check_flip_pairs(const dlpk_schema *schema, dlpk_error *error)
{
    const char *pairs = dlpk_schema_metadata(schema, "flip_pairs");
    int64_t count = 0;
    for (size_t i = 0; pairs && i < schema->field_count; i++)
        if (schema->fields[i].meaning == DLPK_MEANING_KEYPOINTS)
            count = DLPK_MAX(count, schema->fields[i].shape[0]);
    return count > 0 ? dlpk_flip_pairs_check(pairs, (size_t)count, error) : DLPK_OK;
}

dlpk_status dlpk_label_mover_init(dlpk_label_mover *mover, const dlpk_schema *schema,
                                  dlpk_error *error)
{
    *mover = (dlpk_label_mover){.schema = schema};
    DLPK_TRY(check_flip_pairs(schema, error));
    mover->group_rows = dlpk_alloc(schema->field_count, sizeof *mover->group_rows, error);
    return mover->group_rows ? DLPK_OK : DLPK_ERR_MEMORY;
}

void dlpk_label_mover_free(dlpk_label_mover *mover)
{
    free(mover->group_rows);
    dlpk_arena_free(&mover->arena);
}

/* The caller's memory is not ours to change, and may not be aligned. */
static void *take_over(dlpk_label_mover *mover, dlpk_value *value, dlpk_error *error)
{
    void *copy = dlpk_arena_copy(&mover->arena, value->data, value->size, error);
    value->data = copy;
    return copy;
}

static dlpk_status scale_areas(dlpk_label_mover *mover, const dlpk_label_map *map, dlpk_dtype dtype,
                               dlpk_value *value, dlpk_error *error)
{
    void *areas = take_over(mover, value, error);
    if (!areas)
        return DLPK_ERR_MEMORY;
    double scale =
        (double)map->to_width * map->to_height / ((double)map->from_width * map->from_height);
    for (size_t i = 0; i < value->size / dlpk_dtype_size(dtype); i++) {
        if (dtype == DLPK_FLOAT32)
            ((float *)areas)[i] = (float)(((float *)areas)[i] * scale);
        else
            ((double *)areas)[i] *= scale;
    }
    return DLPK_OK;
}

/* What looked like a left hand in a mirror image is a right one. */
static dlpk_status swap_sides(dlpk_label_mover *mover, const dlpk_value *value, float *keypoints,
                              dlpk_error *error)
{
    const char *pairs = dlpk_schema_metadata(mover->schema, "flip_pairs");
    size_t count = (size_t)value->shape[0];
    if (!pairs || value->size == 0)
        return DLPK_OK;
    uint32_t *twins = dlpk_arena_take(&mover->arena, count * sizeof *twins, error);
    const float *before = dlpk_arena_copy(&mover->arena, keypoints, value->size, error);
    if (!twins || !before)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_flip_pairs_parse(pairs, count, twins, error));
    for (size_t first = 0; first < value->size / sizeof(float[3]); first += count)
        for (size_t k = 0; k < count; k++)
            memcpy(keypoints + 3 * (first + k), before + 3 * (first + twins[k]), sizeof(float[3]));
    return DLPK_OK;
}

static dlpk_status move_coordinates(dlpk_label_mover *mover, const dlpk_label_map *map,
                                    dlpk_meaning meaning, dlpk_value *value, dlpk_error *error)
{
    if (dlpk_label_map_is_identity(map))
        return DLPK_OK;
    float *numbers = take_over(mover, value, error);
    if (!numbers)
        return DLPK_ERR_MEMORY;
    if (meaning == DLPK_MEANING_BOXES) {
        dlpk_label_map_boxes(map, numbers, value->size / sizeof(float[4]));
    } else if (meaning == DLPK_MEANING_POLYGONS) {
        dlpk_label_map_points(map, numbers, value->size / sizeof(float[2]));
    } else {
        dlpk_label_map_keypoints(map, numbers, value->size / sizeof(float[3]));
        if (dlpk_label_map_mirrors(map))
            return swap_sides(mover, value, numbers, error);
    }
    return DLPK_OK;
}

static dlpk_status move_value(dlpk_label_mover *mover, const dlpk_label_map *map, bool normalised,
                              const dlpk_field *field, dlpk_value *value, dlpk_error *error)
{
    bool stays = dlpk_label_map_is_identity(map);
    if (field->meaning == DLPK_MEANING_MASK) {
        if (value->shape[0] != map->from_height || value->shape[1] != map->from_width)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the mask is %" PRId64 "x%" PRId64 ", but the image is %dx%d; give "
                             "each mask the size of its image",
                             value->shape[1], value->shape[0], map->from_width, map->from_height);
        return stays ? DLPK_OK
                     : dlpk_label_map_mask(map, dlpk_dtype_size(field->dtype), value, &mover->arena,
                                           error);
    }
    if (field->meaning == DLPK_MEANING_RUN_LENGTHS)
        return dlpk_label_map_runs(map, value, &mover->arena, error);
    if (!is_measured_in_pixels(field))
        return stays ? DLPK_OK : scale_areas(mover, map, field->dtype, value, error);
    dlpk_label_map own = *map;
    if (normalised)
        own.from_width = own.from_height = 1;
    return move_coordinates(mover, &own, field->meaning, value, error);
}

static void count_boxes(const dlpk_label_map *map, const dlpk_value *value,
                        dlpk_label_counts *counts)
{
    float box[4];
    for (size_t at = 0; at < value->size; at += sizeof box) {
        memcpy(box, (const uint8_t *)value->data + at, sizeof box);
        counts->boxes++;
        counts->boxes_in_pixels += box[2] > 2 || box[3] > 2;
        counts->empty_boxes += box[2] <= box[0] || box[3] <= box[1];
        counts->boxes_outside += box[0] < 0 || box[1] < 0 || box[2] > (float)map->to_width ||
                                 box[3] > (float)map->to_height;
    }
}

DLPK_INLINE void survey_mask(const dlpk_value *mask, size_t item_size, dlpk_label_counts *counts)
{
    int32_t highest = 0;
    bool has_255 = false;
    for (size_t at = 0; at < mask->size; at += item_size) {
        int32_t number = 0;
        memcpy(&number, (const uint8_t *)mask->data + at, item_size);
        has_255 |= number == UINT8_MAX;
        highest = DLPK_MAX(highest, number == UINT8_MAX ? 0 : number);
    }
    dlpk_label_counts_add(
        counts,
        &(dlpk_label_counts){.masks = 1, .masks_with_255 = has_255, .highest_mask_value = highest});
}

static void count_mask(dlpk_dtype dtype, const dlpk_value *mask, dlpk_label_counts *counts)
{
    if (dtype == DLPK_UINT8)
        survey_mask(mask, sizeof(uint8_t), counts);
    else if (dtype == DLPK_UINT16)
        survey_mask(mask, sizeof(uint16_t), counts);
    else
        survey_mask(mask, sizeof(int32_t), counts);
}

void dlpk_label_counts_add(dlpk_label_counts *sum, const dlpk_label_counts *more)
{
    sum->boxes += more->boxes;
    sum->empty_boxes += more->empty_boxes;
    sum->boxes_outside += more->boxes_outside;
    sum->boxes_in_pixels += more->boxes_in_pixels;
    sum->masks += more->masks;
    sum->masks_with_255 += more->masks_with_255;
    sum->highest_mask_value = DLPK_MAX(sum->highest_mask_value, more->highest_mask_value);
}

dlpk_status dlpk_labels_move(dlpk_label_mover *mover, const dlpk_label_map *map, bool normalised,
                             dlpk_record_value *values, dlpk_label_counts *counts,
                             dlpk_error *error)
{
    const dlpk_schema *schema = mover->schema;
    dlpk_arena_reset(&mover->arena);
    memset(mover->group_rows, 0, schema->field_count * sizeof *mover->group_rows);
    for (size_t i = 0; i < schema->field_count; i++) {
        const dlpk_field *field = &schema->fields[i];
        dlpk_value *value = &values[i].value;
        if ((!is_measured_in_pixels(field) && !is_area(field)) || value->is_null)
            continue;
        dlpk_status status = dlpk_value_check(schema, i, value, mover->group_rows, error);
        if (status == DLPK_OK)
            status = move_value(mover, map, normalised, field, value, error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "field '%s': ", field->name);
            return status;
        }
        if (field->meaning == DLPK_MEANING_BOXES)
            count_boxes(map, value, counts);
        if (field->meaning == DLPK_MEANING_MASK)
            count_mask(field->dtype, value, counts);
    }
    return DLPK_OK;
}
