#include "format/value.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "format/type.h"

#define TOO_LARGE "it is past the limit of 16 GiB a sample"

static dlpk_status check_shape(const dlpk_field *field, dlpk_value *value, dlpk_error *error)
{
    if (value->ndim == 0 && !dlpk_type_shape_varies(field)) {
        value->ndim = field->ndim;
        memcpy(value->shape, field->shape, sizeof value->shape);
        return DLPK_OK;
    }
    if (value->ndim != field->ndim)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "an item of %s has %u dimensions, not %u",
                         field->type, field->ndim, value->ndim);
    for (uint32_t i = 0; i < field->ndim; i++) {
        if (value->shape[i] < 0 || (field->shape[i] >= 0 && value->shape[i] != field->shape[i]))
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "dimension %u is %" PRId64 ", which does not fit %s", i,
                             value->shape[i], field->type);
    }
    return DLPK_OK;
}

/* Follows the offsets down to the items, and counts the innermost lists on the way. */
static dlpk_status check_offsets(const dlpk_field *field, dlpk_value *value, uint64_t *lists,
                                 uint64_t *items, dlpk_error *error)
{
    static const uint64_t no_entries[1];
    *items = value->length;
    for (uint32_t level = 0; level + 1 < field->list_depth; level++) {
        *lists = *items;
        if (*lists > DLPK_MAX_SAMPLE_SIZE / sizeof(uint64_t))
            return dlpk_fail(error, DLPK_ERR_LIMIT, TOO_LARGE);
        if (*lists == 0 && !value->offsets[level]) {
            value->offsets[level] = no_entries;
            continue;
        }
        const uint64_t *offsets = value->offsets[level];
        bool sound = offsets && offsets[0] == 0;
        for (uint64_t i = 0; sound && i < *lists; i++)
            sound = offsets[i] <= offsets[i + 1];
        if (!sound)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "offsets[%u] must start at 0 and never fall",
                             level);
        *items = offsets[*lists];
    }
    return DLPK_OK;
}

/* Leaves the number of innermost lists in `lists`. */
static dlpk_status check_size(const dlpk_field *field, dlpk_value *value, uint64_t *lists,
                              dlpk_error *error)
{
    uint64_t item_size = dlpk_item_size(field->dtype, value->shape, value->ndim), items = 1, size;
    if (item_size == UINT64_MAX || value->size > DLPK_MAX_SAMPLE_SIZE)
        return dlpk_fail(error, DLPK_ERR_LIMIT, TOO_LARGE);
    if (value->size && !value->data)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "it has a size but no data");
    if (field->list_depth == 0)
        value->length = 0;
    else if (field->list_depth == 1 && item_size > 0)
        value->length = value->size / item_size;
    if (field->list_depth > 0)
        DLPK_TRY(check_offsets(field, value, lists, &items, error));
    if (__builtin_mul_overflow(items, item_size, &size) || size != value->size)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%zu bytes do not fit %s: that is not %" PRIu64 " x %" PRIu64 " bytes",
                         value->size, field->type, items, item_size);
    bool has_objects = field->group || dlpk_type_lists_objects(field);
    if ((has_objects && value->length > DLPK_MAX_OBJECTS) ||
        (item_size == 0 && items > DLPK_MAX_OBJECTS))
        return dlpk_fail(error, DLPK_ERR_LIMIT, "it is past the limit of %u objects a sample",
                         DLPK_MAX_OBJECTS);
    return DLPK_OK;
}

static dlpk_status check_classes(const dlpk_value *value, size_t class_count, dlpk_error *error)
{
    for (size_t at = 0; class_count > 0 && at < value->size; at += sizeof(int64_t)) {
        uint64_t number = dlpk_load_u64((const uint8_t *)value->data + at);
        if (number >= class_count)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "there is no class %" PRId64 "; the classes run from 0 to %zu",
                             (int64_t)number, class_count - 1);
    }
    return DLPK_OK;
}

static dlpk_status check_text(const dlpk_field *field, const dlpk_value *value, uint64_t count,
                              dlpk_error *error)
{
    const uint64_t whole[2] = {0, value->size};
    const uint64_t *ends = field->list_depth > 1 ? value->offsets[field->list_depth - 2] : whole;
    for (uint64_t i = 0; value->size > 0 && i < count; i++) {
        if (!dlpk_utf8_valid((const char *)value->data + ends[i], ends[i + 1] - ends[i]))
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the text is not UTF-8; convert it, or store it as bytes");
    }
    return DLPK_OK;
}

static dlpk_status check_coordinates(const dlpk_value *value, dlpk_error *error)
{
    for (size_t at = 0; at < value->size; at += sizeof(float)) {
        float coordinate;
        memcpy(&coordinate, (const uint8_t *)value->data + at, sizeof coordinate);
        if (!isfinite(coordinate))
            return dlpk_fail(error, DLPK_ERR_CONTENT, "a coordinate is infinite or not a number");
    }
    return DLPK_OK;
}

static dlpk_status check_bools(const dlpk_value *value, dlpk_error *error)
{
    for (size_t at = 0; at < value->size; at++) {
        if (((const uint8_t *)value->data)[at] > 1)
            return dlpk_fail(error, DLPK_ERR_CONTENT, "a bool must be 0 or 1");
    }
    return DLPK_OK;
}

/* `rows` is 0 until a field of the group has been seen, and then its length + 1. */
static dlpk_status check_group(const dlpk_field *field, const dlpk_value *value, uint64_t *rows,
                               dlpk_error *error)
{
    if (*rows && *rows != value->length + 1)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "it has %" PRIu64 " rows but other fields of group '%s' have %" PRIu64
                         "; give each a row for every object",
                         value->length, field->group, *rows - 1);
    *rows = value->length + 1;
    return DLPK_OK;
}

dlpk_status dlpk_value_check(const dlpk_schema *schema, size_t field, dlpk_value *value,
                             uint64_t *group_rows, dlpk_error *error)
{
    const dlpk_field *about = &schema->fields[field];
    uint64_t lists = 1;
    DLPK_TRY(check_shape(about, value, error));
    DLPK_TRY(check_size(about, value, &lists, error));
    if (about->group)
        DLPK_TRY(check_group(about, value, &group_rows[schema->layouts[field].leader], error));
    if (about->meaning == DLPK_MEANING_CLASS)
        return check_classes(value, schema->class_count, error);
    if (about->meaning == DLPK_MEANING_TEXT)
        return check_text(about, value, lists, error);
    if (dlpk_type_lists_objects(about) && about->dtype == DLPK_FLOAT32)
        return check_coordinates(value, error);
    return about->dtype == DLPK_BOOL ? check_bools(value, error) : DLPK_OK;
}

dlpk_status dlpk_value_keep(const dlpk_field *field, dlpk_value *value, dlpk_arena *arena,
                            dlpk_error *error)
{
    uint64_t entries = value->length;
    for (uint32_t level = 0; level + 1 < field->list_depth; level++) {
        size_t size = (entries + 1) * sizeof(uint64_t);
        value->offsets[level] = dlpk_arena_copy(arena, value->offsets[level], size, error);
        if (!value->offsets[level])
            return DLPK_ERR_MEMORY;
        entries = value->offsets[level][entries];
    }
    if (value->size > 0 && !(value->data = dlpk_arena_copy(arena, value->data, value->size, error)))
        return DLPK_ERR_MEMORY;
    return DLPK_OK;
}

/* A single list of items of one size needs no length: the value's size tells it. */
static bool stores_length(const dlpk_field *field)
{
    return field->list_depth > 1 || (field->list_depth == 1 && dlpk_type_shape_varies(field));
}

void dlpk_value_put_prefix(const dlpk_field *field, const dlpk_value *value, dlpk_bytes_out *out)
{
    for (uint32_t i = 0; i < field->ndim; i++) {
        if (field->shape[i] < 0)
            dlpk_put_u64(out, (uint64_t)value->shape[i]);
    }
    if (stores_length(field))
        dlpk_put_u64(out, value->length);
    uint64_t entries = value->length;
    for (uint32_t level = 0; level + 1 < field->list_depth; level++) {
        dlpk_put_bytes(out, value->offsets[level], (entries + 1) * sizeof(uint64_t));
        entries = value->offsets[level][entries];
    }
}

bool dlpk_value_decode(const dlpk_field *field, const uint8_t *data, size_t size, dlpk_value *out)
{
    dlpk_bytes_in in = {data, size, false};
    *out = (dlpk_value){.ndim = field->ndim};
    for (uint32_t i = 0; i < field->ndim; i++)
        out->shape[i] = field->shape[i] < 0 ? (int64_t)dlpk_take_u64(&in) : field->shape[i];
    if (stores_length(field))
        out->length = dlpk_take_u64(&in);
    uint64_t entries = out->length;
    for (uint32_t level = 0; level + 1 < field->list_depth; level++) {
        if (entries >= in.left / sizeof(uint64_t))
            return false;
        out->offsets[level] = (const uint64_t *)in.at;
        dlpk_take_bytes(&in, entries * sizeof(uint64_t));
        entries = dlpk_take_u64(&in);
    }
    out->data = in.at;
    out->size = in.left;
    return !in.failed;
}

bool dlpk_image_cell_decode(const dlpk_image_cell *cell, dlpk_stored_image *out)
{
    *out = (dlpk_stored_image){
        .info = {cell->width, cell->height, cell->format, cell->channels, cell->orientation},
        .is_source = cell->flags & DLPK_IMAGE_IS_SOURCE,
    };
    return cell->width > 0 && cell->height > 0 && cell->format < DLPK_IMAGE_FORMAT_COUNT &&
           (cell->channels == 1 || cell->channels == 3) && cell->orientation >= 1 &&
           cell->orientation <= 8;
}

dlpk_status dlpk_image_cell_read(const dlpk_cell *cell, dlpk_stored_image *out, dlpk_error *error)
{
    dlpk_image_cell image;
    if (cell->is_null) {
        *out = (dlpk_stored_image){.is_null = true};
        return DLPK_OK;
    }
    memcpy(&image, cell->data, sizeof image);
    if (!dlpk_image_cell_decode(&image, out))
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "the description of its image is malformed");
    return DLPK_OK;
}

dlpk_status dlpk_image_cell_make(const dlpk_stored_image *image, dlpk_image_cell *out,
                                 dlpk_error *error)
{
    const dlpk_image_info *info = &image->info;
    uint8_t flags = (image->is_source ? DLPK_IMAGE_IS_SOURCE : 0) |
                    (image->index_size ? DLPK_IMAGE_HAS_INDEX : 0) |
                    (image->original_size ? DLPK_IMAGE_HAS_ORIGINAL : 0);
    *out = (dlpk_image_cell){info->width,    info->height,      info->format,
                             info->channels, info->orientation, flags};
    dlpk_stored_image decoded;
    if (!dlpk_image_cell_decode(out, &decoded))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the image's size, format, channels or orientation is impossible");
    if (!image->data || !image->size || (image->index_size && !image->index) ||
        (image->original_size && !image->original))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the image lacks its bytes");
    if (info->format == DLPK_IMAGE_RAW &&
        image->size != (uint64_t)info->width * (uint64_t)info->height * info->channels)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%zu bytes are not %d x %d x %d pixels",
                         image->size, info->height, info->width, info->channels);
    return DLPK_OK;
}
