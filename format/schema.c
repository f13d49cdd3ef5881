/* A new schema is encoded and then decoded, so writers and readers see the very same thing. */
#include "format/schema.h"

#include "base/text.h"
#include "format/layout.h"
#include "format/type.h"

enum { MAX_NAME_SIZE = 255, MAX_NUMBERS_IN_CELL = 64 };

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static bool is_plain_name(const char *name)
{
    char escaped[4 * MAX_NAME_SIZE + 1];
    size_t size = strlen(name);
    return size > 0 && size <= MAX_NAME_SIZE &&
           dlpk_text_escape(escaped, sizeof escaped, name, size) == size;
}

/* Whether a value is a list, apart from the bytes that make up a text or a file. */
static bool has_rows(const dlpk_field *field)
{
    bool is_string = field->meaning == DLPK_MEANING_TEXT || field->meaning == DLPK_MEANING_BYTES ||
                     field->meaning == DLPK_MEANING_IMAGE;
    return field->list_depth > (is_string ? 1 : 0);
}

bool dlpk_field_name_is_reserved(const char *name)
{
    static const char *const reserved[] = {"key",           "index",  "valid",      "width",
                                           "height",        "matrix", "image_size", "box_count",
                                           "original_size", NULL};
    return is_among(name, reserved);
}

static dlpk_status check_field(const dlpk_field *fields, size_t number, dlpk_error *error)
{
    const dlpk_field *field = &fields[number];
    const char *why = NULL;
    if (!is_plain_name(field->name) || (field->group && !is_plain_name(field->group)))
        why = "a name is 1 to 255 bytes of UTF-8 without control characters";
    else if (dlpk_field_name_is_reserved(field->name))
        why = "batches and filters use this name themselves; choose another";
    else if (field->group && !has_rows(field))
        why = "a field in a group has a row for each object, so make it a list";
    for (size_t i = 0; i < number && !why; i++) {
        if (strcmp(fields[i].name, field->name) == 0)
            why = "two fields have this name; rename one";
    }
    return why ? dlpk_fail(error, DLPK_ERR_ARGUMENT, "field '%s': %s", field->name, why) : DLPK_OK;
}

/* ---- From a specification -------------------------------------------------------------------- */

static const char *default_group(const dlpk_field *fields, size_t count, const dlpk_field *field)
{
    static const char *const names[] = {"boxes",     "box_labels", "keypoints",   "iscrowd", "area",
                                        "difficult", "polygons",   "run_lengths", NULL};
    if (has_rows(field) && is_among(field->name, names))
        return "objects";
    if (!dlpk_type_lists_objects(field))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (&fields[i] != field && fields[i].meaning == field->meaning)
            return NULL;
    }
    return "objects";
}

/* Labels that filters and plans need go into cells; what may be large stays out of the columns. */
static dlpk_placement choose_placement(const dlpk_field *field)
{
    switch (field->meaning) {
    case DLPK_MEANING_IMAGE:
        return DLPK_PLACED_AS_IMAGE;
    case DLPK_MEANING_CLASS:
    case DLPK_MEANING_TEXT:
    case DLPK_MEANING_BOXES:
    case DLPK_MEANING_KEYPOINTS:
        return DLPK_PLACED_IN_CELL;
    case DLPK_MEANING_NUMBERS:
        if (field->list_depth == (field->group ? 1 : 0) &&
            dlpk_item_size(field->dtype, field->shape, field->ndim) <= MAX_NUMBERS_IN_CELL)
            return DLPK_PLACED_IN_CELL;
        return DLPK_PLACED_IN_BLOB;
    default:
        return DLPK_PLACED_IN_BLOB;
    }
}

static dlpk_status parse_fields(const dlpk_schema_spec *spec, dlpk_field *fields, dlpk_error *error)
{
    for (size_t i = 0; i < spec->field_count; i++) {
        const dlpk_field_spec *given = &spec->fields[i];
        if (!given->name || !given->type)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "field %zu needs a name and a type", i);
        dlpk_status status = dlpk_type_parse(given->type, &fields[i], error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "field '%s' of type '%s': ", given->name, given->type);
            return status;
        }
        fields[i].name = given->name;
    }
    for (size_t i = 0; i < spec->field_count; i++) {
        const char *group = spec->fields[i].group;
        if (!group)
            group = default_group(fields, spec->field_count, &fields[i]);
        fields[i].group = group && *group ? group : NULL;
        DLPK_TRY(check_field(fields, i, error));
    }
    return DLPK_OK;
}

static dlpk_status check_spec(const dlpk_schema_spec *spec, dlpk_error *error)
{
    if (spec->field_count > DLPK_MAX_FIELDS)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%zu fields are past the limit of %d; join some into an array",
                         spec->field_count, DLPK_MAX_FIELDS);
    if (spec->class_count > DLPK_MAX_CLASSES)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%zu classes are past the limit of %u; store the label as an int",
                         spec->class_count, DLPK_MAX_CLASSES);
    if (spec->field_count && !spec->fields)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "`fields` is NULL but `field_count` is not 0");
    for (size_t i = 0; i < spec->class_count; i++) {
        if (!spec->classes || !spec->classes[i])
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "class %zu needs a name", i);
    }
    return DLPK_OK;
}

static void encode_field(const dlpk_field *field, dlpk_bytes_out *out)
{
    const uint8_t storage[] = {field->meaning, field->dtype,    field->list_depth,
                               field->ndim,    field->nullable, choose_placement(field)};
    dlpk_put_string(out, field->name);
    dlpk_put_string(out, field->group ? field->group : "");
    dlpk_put_bytes(out, storage, sizeof storage);
    for (uint32_t i = 0; i < field->ndim; i++)
        dlpk_put_varint(out, (uint64_t)DLPK_MAX(field->shape[i], 0));
}

static void encode(const dlpk_schema_spec *spec, const dlpk_field *fields, dlpk_bytes_out *out)
{
    dlpk_put_varint(out, spec->field_count);
    for (size_t i = 0; i < spec->field_count; i++)
        encode_field(&fields[i], out);
    dlpk_put_varint(out, spec->class_count);
    for (size_t i = 0; i < spec->class_count; i++) {
        dlpk_put_string(out, spec->classes[i]);
        dlpk_put_u64(out, spec->class_ids ? (uint64_t)spec->class_ids[i] : i);
    }
    dlpk_put_varint(out, spec->metadata_count);
    for (size_t i = 0; i < spec->metadata_count; i++) {
        dlpk_put_string(out, spec->metadata[i].key);
        dlpk_put_string(out, spec->metadata[i].value);
    }
}

dlpk_status dlpk_schema_create(const dlpk_schema_spec *spec, dlpk_schema **out, dlpk_error *error)
{
    DLPK_TRY(check_spec(spec, error));
    dlpk_field *fields = dlpk_alloc(spec->field_count, sizeof *fields, error);
    if (!fields)
        return DLPK_ERR_MEMORY;
    dlpk_buffer encoded = {0};
    dlpk_bytes_out bytes = {&encoded, error, parse_fields(spec, fields, error)};
    if (bytes.status == DLPK_OK)
        encode(spec, fields, &bytes);
    dlpk_status status = bytes.status;
    if (status == DLPK_OK)
        status = dlpk_schema_decode(encoded.data, encoded.size, out, error);
    dlpk_buffer_free(&encoded);
    free(fields);
    return status;
}

/* ---- From bytes ------------------------------------------------------------------------------ */

static dlpk_status malformed(const char *what, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CORRUPT, "its list of %s is malformed", what);
}

static bool take_field(dlpk_bytes_in *in, dlpk_field *field, dlpk_placement *placement)
{
    field->name = dlpk_take_string(in);
    const char *group = dlpk_take_string(in);
    field->group = *group ? group : NULL;
    uint8_t meaning = dlpk_take_u8(in);
    field->meaning = meaning <= DLPK_MEANING_RUN_LENGTHS ? meaning : DLPK_MEANING_NUMBERS;
    field->dtype = dlpk_take_u8(in);
    field->list_depth = dlpk_take_u8(in);
    field->ndim = dlpk_take_u8(in);
    field->nullable = dlpk_take_u8(in) != 0;
    *placement = dlpk_take_u8(in);
    if (!dlpk_dtype_size(field->dtype) || field->list_depth > DLPK_MAX_LIST_DEPTH ||
        field->ndim > DLPK_MAX_DIMS || *placement > DLPK_PLACED_AS_IMAGE ||
        (*placement == DLPK_PLACED_AS_IMAGE) != (field->meaning == DLPK_MEANING_IMAGE))
        return false;
    for (uint32_t i = 0; i < field->ndim; i++) {
        int64_t size = (int64_t)dlpk_take_varint(in);
        field->shape[i] = size ? size : -1;
    }
    return !in->failed;
}

/* Other rooms rely on boxes being four floats, and so on. That holds if the spelling parses back.
 */
static bool storage_suits_meaning(const dlpk_field *field)
{
    dlpk_field parsed;
    return dlpk_type_parse(field->type, &parsed, NULL) == DLPK_OK &&
           parsed.meaning == field->meaning && parsed.dtype == field->dtype &&
           parsed.list_depth == field->list_depth && parsed.ndim == field->ndim &&
           memcmp(parsed.shape, field->shape, sizeof parsed.shape) == 0;
}

static uint64_t cell_size_of(const dlpk_field *field, dlpk_placement placement)
{
    if (field->nullable)
        return DLPK_CELL_VARIES;
    if (placement != DLPK_PLACED_IN_CELL)
        return placement == DLPK_PLACED_AS_IMAGE ? sizeof(dlpk_image_cell) : 0;
    if (field->list_depth > 0 || dlpk_type_shape_varies(field))
        return DLPK_CELL_VARIES;
    return dlpk_item_size(field->dtype, field->shape, field->ndim);
}

static size_t leader_of(const dlpk_field *fields, size_t number)
{
    for (size_t i = 0; fields[number].group && i < number; i++) {
        if (fields[i].group && strcmp(fields[i].group, fields[number].group) == 0)
            return i;
    }
    return number;
}

static dlpk_status decode_fields(dlpk_bytes_in *in, dlpk_schema *schema, dlpk_error *error)
{
    uint64_t count = dlpk_take_varint(in);
    if (in->failed || count > DLPK_MAX_FIELDS)
        return malformed("fields", error);
    schema->fields = dlpk_alloc_zeroed(count, sizeof *schema->fields, error);
    schema->layouts = dlpk_alloc_zeroed(count, sizeof *schema->layouts, error);
    if (!schema->fields || !schema->layouts)
        return DLPK_ERR_MEMORY;
    schema->field_count = count;
    for (size_t i = 0; i < count; i++) {
        dlpk_field *field = &schema->fields[i];
        dlpk_field_layout *layout = &schema->layouts[i];
        if (!take_field(in, field, &layout->placement))
            return malformed("fields", error);
        field->type = layout->type = dlpk_type_spell(field, error);
        if (!field->type)
            return DLPK_ERR_MEMORY;
        if (!storage_suits_meaning(field) || check_field(schema->fields, i, NULL) != DLPK_OK)
            return malformed("fields", error);
        layout->cell_size = cell_size_of(field, layout->placement);
        layout->leader = leader_of(schema->fields, i);
    }
    return DLPK_OK;
}

static dlpk_status decode_classes(dlpk_bytes_in *in, dlpk_schema *schema, dlpk_error *error)
{
    uint64_t count = dlpk_take_varint(in);
    if (count > DLPK_MAX_CLASSES || count > in->left)
        return malformed("classes", error);
    schema->classes = dlpk_alloc(count, sizeof *schema->classes, error);
    schema->class_ids = dlpk_alloc(count, sizeof *schema->class_ids, error);
    if (!schema->classes || !schema->class_ids)
        return DLPK_ERR_MEMORY;
    schema->class_count = count;
    for (size_t i = 0; i < count; i++) {
        schema->classes[i] = dlpk_take_string(in);
        schema->class_ids[i] = (int64_t)dlpk_take_u64(in);
    }
    return in->failed ? malformed("classes", error) : DLPK_OK;
}

static dlpk_status decode_metadata(dlpk_bytes_in *in, dlpk_schema *schema, dlpk_error *error)
{
    uint64_t count = dlpk_take_varint(in);
    if (count > in->left / 2)
        return malformed("metadata", error);
    schema->metadata = dlpk_alloc(count, sizeof *schema->metadata, error);
    if (!schema->metadata)
        return DLPK_ERR_MEMORY;
    schema->metadata_count = count;
    for (size_t i = 0; i < count; i++) {
        schema->metadata[i].key = dlpk_take_string(in);
        schema->metadata[i].value = dlpk_take_string(in);
    }
    return in->failed ? malformed("metadata", error) : DLPK_OK;
}

static dlpk_status decode(const uint8_t *data, size_t size, dlpk_schema *schema, dlpk_error *error)
{
    DLPK_TRY(dlpk_buffer_append(&schema->encoded, data, size, error));
    dlpk_bytes_in in = {schema->encoded.data, size, false};
    DLPK_TRY(decode_fields(&in, schema, error));
    DLPK_TRY(decode_classes(&in, schema, error));
    schema->shared_size = size - in.left;
    return decode_metadata(&in, schema, error);
}

dlpk_status dlpk_schema_decode(const uint8_t *data, size_t size, dlpk_schema **out,
                               dlpk_error *error)
{
    dlpk_schema *schema = dlpk_alloc_zeroed(1, sizeof *schema, error);
    if (!schema)
        return DLPK_ERR_MEMORY;
    dlpk_status status = decode(data, size, schema, error);
    if (status == DLPK_OK)
        *out = schema;
    else
        dlpk_schema_destroy(schema);
    return status;
}

void dlpk_schema_destroy(dlpk_schema *schema)
{
    if (!schema)
        return;
    for (size_t i = 0; i < schema->field_count; i++)
        free(schema->layouts[i].type);
    free(schema->fields);
    free(schema->layouts);
    free(schema->classes);
    free(schema->class_ids);
    free(schema->metadata);
    dlpk_buffer_free(&schema->encoded);
    free(schema);
}

dlpk_status dlpk_schema_find(const dlpk_schema *schema, const char *name, size_t *out,
                             dlpk_error *error)
{
    for (size_t i = 0; i < schema->field_count; i++) {
        if (strcmp(schema->fields[i].name, name) == 0) {
            *out = i;
            return DLPK_OK;
        }
    }
    dlpk_nearest nearest = {.word = name, .size = strlen(name)};
    for (size_t i = 0; i < schema->field_count; i++)
        dlpk_nearest_offer(&nearest, schema->fields[i].name);
    if (nearest.best)
        return dlpk_fail(error, DLPK_ERR_RANGE, "there is no field '%s'; did you mean '%s'?", name,
                         nearest.best);
    return dlpk_fail(error, DLPK_ERR_RANGE, "there is no field '%s'; 'dlpack info' lists them",
                     name);
}

const char *dlpk_schema_metadata(const dlpk_schema *schema, const char *key)
{
    for (size_t i = 0; i < schema->metadata_count; i++) {
        if (strcmp(schema->metadata[i].key, key) == 0)
            return schema->metadata[i].value;
    }
    return NULL;
}
