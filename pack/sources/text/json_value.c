#include "pack/sources/text/json_value.h"

#include <math.h>

#include "format/value.h"
#include "pack/sources/text/json.h"

typedef struct reader {
    const dlpk_field *field;
    dlpk_buffer data, offsets[DLPK_MAX_LIST_DEPTH - 1];
    uint64_t entries[DLPK_MAX_LIST_DEPTH]; /* so far, at each level */
    dlpk_error *error;
} reader;

static dlpk_status fail_misfit(const reader *r)
{
    return dlpk_fail(r->error, DLPK_ERR_CONTENT, "the JSON does not fit the type %s",
                     r->field->type);
}

static dlpk_status read_float(reader *r, json_object *json)
{
    /* JSON has no NaN, so that was written as null. */
    double number = NAN;
    if (json && !dlpk_json_number(json, &number))
        return fail_misfit(r);
    float single = (float)number;
    return r->field->dtype == DLPK_FLOAT32
               ? dlpk_buffer_append(&r->data, &single, sizeof single, r->error)
               : dlpk_buffer_append(&r->data, &number, sizeof number, r->error);
}

static dlpk_status read_integer(reader *r, json_object *json)
{
    dlpk_dtype dtype = r->field->dtype;
    bool is_signed =
        dtype == DLPK_INT8 || dtype == DLPK_INT16 || dtype == DLPK_INT32 || dtype == DLPK_INT64;
    if (dtype == DLPK_FLOAT16 || dtype == DLPK_BFLOAT16 ||
        !json_object_is_type(json, dtype == DLPK_BOOL ? json_type_boolean : json_type_int))
        return fail_misfit(r);
    int64_t number = json_object_get_int64(json);
    uint64_t bits = number < 0 ? (uint64_t)number : json_object_get_uint64(json);
    size_t size = dlpk_dtype_size(dtype);
    uint64_t largest = UINT64_MAX >> (64 - 8 * size + is_signed);
    if (number < 0 ? !is_signed || ~bits > largest : bits > largest)
        return fail_misfit(r);
    return dlpk_buffer_append(&r->data, &bits, size, r->error);
}

static dlpk_status read_item(reader *r, json_object *json, uint32_t dimension)
{
    const dlpk_field *field = r->field;
    if (dimension == field->ndim)
        return field->dtype >= DLPK_FLOAT32 ? read_float(r, json) : read_integer(r, json);
    if (!json_object_is_type(json, json_type_array) ||
        (int64_t)json_object_array_length(json) != field->shape[dimension])
        return fail_misfit(r);
    for (size_t i = 0; i < json_object_array_length(json); i++)
        DLPK_TRY(read_item(r, json_object_array_get_idx(json, i), dimension + 1));
    return DLPK_OK;
}

static dlpk_status read_text(reader *r, json_object *json, uint32_t level)
{
    if (!json_object_is_type(json, json_type_string))
        return fail_misfit(r);
    size_t size = (size_t)json_object_get_string_len(json);
    r->entries[level] += size;
    return dlpk_buffer_append(&r->data, json_object_get_string(json), size, r->error);
}

static dlpk_status read_list(reader *r, json_object *json, uint32_t level)
{
    bool is_innermost = level + 1 == r->field->list_depth;
    if (is_innermost && r->field->meaning == DLPK_MEANING_TEXT)
        return read_text(r, json, level);
    if (!json_object_is_type(json, json_type_array))
        return fail_misfit(r);
    for (size_t i = 0; i < json_object_array_length(json); i++, r->entries[level]++) {
        json_object *entry = json_object_array_get_idx(json, i);
        DLPK_TRY(is_innermost ? read_item(r, entry, 0) : read_list(r, entry, level + 1));
        if (!is_innermost)
            DLPK_TRY(dlpk_buffer_append(&r->offsets[level], &r->entries[level + 1],
                                        sizeof(uint64_t), r->error));
    }
    return DLPK_OK;
}

static dlpk_status read_value(reader *r, json_object *json, dlpk_arena *arena, dlpk_value *out)
{
    uint32_t levels = r->field->list_depth - 1;
    for (uint32_t level = 0; level < levels; level++)
        DLPK_TRY(dlpk_buffer_append(&r->offsets[level], NULL, sizeof(uint64_t), r->error));
    DLPK_TRY(read_list(r, json, 0));
    *out = (dlpk_value){.data = r->data.data, .size = r->data.size, .length = r->entries[0]};
    for (uint32_t level = 0; level < levels; level++)
        out->offsets[level] = (const uint64_t *)r->offsets[level].data;
    return dlpk_value_keep(r->field, out, arena, r->error);
}

dlpk_status dlpk_json_value_read(const char *text, size_t size, const dlpk_field *field,
                                 dlpk_arena *arena, dlpk_value *out, dlpk_error *error)
{
    json_object *json;
    DLPK_TRY(dlpk_json_parse(text, size, &json, error));
    reader r = {.field = field, .error = error};
    dlpk_status status = read_value(&r, json, arena, out);
    json_object_put(json);
    dlpk_buffer_free(&r.data);
    for (size_t i = 0; i < DLPK_COUNT(r.offsets); i++)
        dlpk_buffer_free(&r.offsets[i]);
    return status;
}
