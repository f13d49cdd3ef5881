#include "loader/outputs.h"

#include <string.h>

#include "base/flip_pairs.h"
#include "base/text.h"

#define PRESENT_PREFIX "has_"

/* What the loader adds to a dataset's fields. A field of the same name goes first. */
static const struct extra {
    const char *name;
    dlpk_output_kind kind;
    dlpk_dtype dtype;
    dlpk_meaning meaning;
    uint32_t ndim;
    int64_t shape[2];
} extras[] = {
    {"box_count", DLPK_OUTPUT_OBJECT_COUNT, DLPK_INT64, DLPK_MEANING_NUMBERS, 0, {0}},
    {"index", DLPK_OUTPUT_INDEX, DLPK_INT64, DLPK_MEANING_NUMBERS, 0, {0}},
    {"valid", DLPK_OUTPUT_VALID, DLPK_BOOL, DLPK_MEANING_NUMBERS, 0, {0}},
    {"matrix", DLPK_OUTPUT_MATRIX, DLPK_FLOAT32, DLPK_MEANING_NUMBERS, 2, {2, 3}},
    {"original_size", DLPK_OUTPUT_ORIGINAL_SIZE, DLPK_INT64, DLPK_MEANING_NUMBERS, 1, {2}},
    {"image_size", DLPK_OUTPUT_IMAGE_SIZE, DLPK_INT64, DLPK_MEANING_NUMBERS, 1, {2}},
    {"key", DLPK_OUTPUT_KEY, DLPK_UINT8, DLPK_MEANING_TEXT, 0, {0}},
    {"instance_masks", DLPK_OUTPUT_INSTANCE_MASKS, DLPK_UINT8, DLPK_MEANING_MASK, 0, {0}},
};

static const struct extra *find_extra(const char *name)
{
    for (size_t i = 0; i < DLPK_COUNT(extras); i++)
        if (strcmp(extras[i].name, name) == 0)
            return &extras[i];
    return NULL;
}

static bool needs_plan(dlpk_output_kind kind)
{
    return kind >= DLPK_OUTPUT_ORIGINAL_SIZE;
}

/* Why the dataset cannot give an extra, or NULL. */
static const char *check_extra(const dlpk_outputs *outputs, const dlpk_provider *provider,
                               dlpk_output_kind kind)
{
    const dlpk_object_fields *objects = &outputs->objects;
    if (needs_plan(kind) && outputs->main_image == DLPK_NO_FIELD)
        return "describes an image, and the dataset has none";
    if (kind == DLPK_OUTPUT_OBJECT_COUNT && !objects->group)
        return "counts objects, and the dataset has none";
    if (kind == DLPK_OUTPUT_INSTANCE_MASKS && objects->polygons == DLPK_NO_FIELD &&
        objects->run_lengths == DLPK_NO_FIELD)
        return "are drawn from the objects' polygons or run lengths, and the dataset has neither";
    return kind == DLPK_OUTPUT_KEY && !provider->ops->key ? "is known only for packs" : NULL;
}

/* Why numbers that lie in `lists` lists cannot be stacked, or NULL. */
static const char *check_stackable(const dlpk_field *field, uint32_t lists)
{
    bool varies = field->list_depth > lists;
    for (uint32_t i = 0; i < field->ndim; i++)
        varies |= field->shape[i] < 0;
    if (varies)
        return "its shape differs between samples";
    return field->ndim + lists >= DLPK_MAX_DIMS ? "it has too many dimensions to gain one more"
                                                : NULL;
}

static bool holds_text(const dlpk_field *field)
{
    return field->meaning == DLPK_MEANING_TEXT || field->meaning == DLPK_MEANING_BYTES;
}

static const char *classify_of_objects(const dlpk_object_fields *objects, const dlpk_field *field,
                                       size_t at, dlpk_output_kind *kind)
{
    if (field->meaning == DLPK_MEANING_POLYGONS || field->meaning == DLPK_MEANING_RUN_LENGTHS)
        return "batches have the objects' shapes as 'instance_masks'";
    if (holds_text(field)) {
        *kind = DLPK_OUTPUT_OBJECT_TEXT;
        return field->list_depth > 2 ? "its lists are nested too deeply" : NULL;
    }
    if (field->meaning == DLPK_MEANING_BOXES)
        *kind = DLPK_OUTPUT_BOXES;
    else if (field->meaning == DLPK_MEANING_KEYPOINTS)
        *kind = DLPK_OUTPUT_KEYPOINTS;
    else if (field->meaning > DLPK_MEANING_BYTES)
        return "this version of dlpack cannot move it with the image";
    else if (at == objects->classes || (field->meaning == DLPK_MEANING_CLASS && field->ndim == 0))
        *kind = DLPK_OUTPUT_OBJECT_CLASS;
    else
        *kind = at == objects->area ? DLPK_OUTPUT_AREA : DLPK_OUTPUT_OBJECT_NUMBERS;
    if (*kind == DLPK_OUTPUT_AREA &&
        (field->dtype == DLPK_FLOAT16 || field->dtype == DLPK_BFLOAT16))
        return "areas need more than a float of 16 bits";
    return check_stackable(field, 1);
}

/* Says how a field goes into a batch, or else returns why it cannot. */
static const char *classify(const dlpk_outputs *outputs, const dlpk_provider *provider, size_t at,
                            dlpk_output_kind *kind)
{
    const dlpk_field *field = &provider->fields[at];
    bool has_geometry = field->group || field->meaning > DLPK_MEANING_BYTES;
    if (has_geometry && outputs->main_image == DLPK_NO_FIELD)
        return "it follows an image's geometry, and the dataset has no image";
    if (dlpk_object_fields_hold(&outputs->objects, field))
        return classify_of_objects(&outputs->objects, field, at, kind);
    if (field->meaning == DLPK_MEANING_MASK || field->meaning == DLPK_MEANING_IMAGE) {
        *kind = field->meaning == DLPK_MEANING_MASK ? DLPK_OUTPUT_MASK : DLPK_OUTPUT_IMAGE;
        return NULL;
    }
    if (has_geometry)
        return "only masks and the fields of the group 'objects' follow the image's geometry";
    if (holds_text(field)) {
        *kind = DLPK_OUTPUT_TEXT;
        return field->list_depth > 2 ? "its lists are nested too deeply" : NULL;
    }
    if (field->meaning == DLPK_MEANING_CLASS && field->ndim == 0 && field->list_depth <= 1) {
        *kind = field->list_depth == 0 ? DLPK_OUTPUT_CLASS : DLPK_OUTPUT_MULTI_HOT;
        bool has_width = field->list_depth == 0 || provider->class_count > 0;
        return has_width ? NULL : "the dataset lists no classes to give its rows a width";
    }
    *kind = DLPK_OUTPUT_NUMBERS;
    return check_stackable(field, 0);
}

/* Adds an output whose rows have this shape. The caller has made room. */
static dlpk_status append(dlpk_outputs *outputs, const char *name, dlpk_output output,
                          uint32_t ndim, const int64_t *shape, dlpk_error *error)
{
    dlpk_tensor *like = &output.like;
    like->device = (dlpk_device){DLPK_DEVICE_CPU, 0};
    like->ndim = (int32_t)ndim + 1;
    like->strides[ndim] = 1;
    for (uint32_t i = ndim; i > 0; i--) {
        like->shape[i] = shape[i - 1];
        if (__builtin_mul_overflow(like->strides[i], shape[i - 1], &like->strides[i - 1]) ||
            like->strides[i - 1] > INT64_MAX / 8)
            return dlpk_fail(error, DLPK_ERR_LIMIT, "the field '%s' is too large to load", name);
    }
    output.row_size = (size_t)like->strides[0] * dlpk_dtype_size(like->dtype);
    output.number = outputs->count;
    if (output.kind == DLPK_OUTPUT_IMAGE)
        output.image_number = outputs->image_count++;
    outputs->has_objects |= output.kind >= DLPK_OUTPUT_OBJECT_COUNT;
    outputs->has_pixels |= dlpk_output_has_pixels(&output);
    output.name = dlpk_strdup(name, error);
    if (!output.name)
        return DLPK_ERR_MEMORY;
    outputs->items[outputs->count++] = output;
    return DLPK_OK;
}

static dlpk_status add_field(dlpk_outputs *outputs, const dlpk_provider *provider, size_t at,
                             dlpk_error *error)
{
    const dlpk_field *field = &provider->fields[at];
    dlpk_output output = {.field = at, .like = {.dtype = field->dtype, .meaning = field->meaning}};
    const char *obstacle = classify(outputs, provider, at, &output.kind);
    if (obstacle)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the field '%s' cannot go into a batch: %s; leave it out of the fields, "
                         "and read it sample by sample",
                         field->name, obstacle);
    dlpk_output_kind kind = output.kind;
    if (kind == DLPK_OUTPUT_CLASS || kind == DLPK_OUTPUT_OBJECT_CLASS || kind == DLPK_OUTPUT_MASK)
        output.like.dtype = DLPK_INT64;
    else if (kind == DLPK_OUTPUT_AREA)
        output.like.dtype = DLPK_FLOAT32;
    if (kind == DLPK_OUTPUT_KEYPOINTS && at == outputs->objects.keypoints && provider->flip_pairs) {
        outputs->twins = dlpk_alloc(field->shape[0], sizeof *outputs->twins, error);
        if (!outputs->twins)
            return DLPK_ERR_MEMORY;
        DLPK_TRY(
            dlpk_flip_pairs_parse(provider->flip_pairs, field->shape[0], outputs->twins, error));
    }
    uint32_t ndim = kind == DLPK_OUTPUT_IMAGE || kind == DLPK_OUTPUT_MASK ? 0 : field->ndim;
    return append(outputs, field->name, output, ndim, field->shape, error);
}

char *dlpk_presence_name(const dlpk_provider *provider, const char *of, dlpk_error *error)
{
    char *name = dlpk_format(error, PRESENT_PREFIX "%s", of);
    while (name && dlpk_provider_find(provider, name) != DLPK_NO_FIELD) {
        char *longer = dlpk_format(error, "_%s", name);
        free(name);
        name = longer;
    }
    return name;
}

static dlpk_status add_presence(dlpk_outputs *outputs, const char *name, size_t field,
                                dlpk_error *error)
{
    dlpk_output output = {.kind = DLPK_OUTPUT_PRESENT, .field = field, .like.dtype = DLPK_BOOL};
    return append(outputs, name, output, 0, NULL, error);
}

static dlpk_status add_extra(dlpk_outputs *outputs, const dlpk_provider *provider,
                             const struct extra *extra, dlpk_error *error)
{
    const char *obstacle = check_extra(outputs, provider, extra->kind);
    if (obstacle)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "'%s' %s; leave it out", extra->name, obstacle);
    dlpk_output output = {.kind = extra->kind,
                          .field = DLPK_NO_FIELD,
                          .like = {.dtype = extra->dtype, .meaning = extra->meaning}};
    return append(outputs, extra->name, output, extra->ndim, extra->shape, error);
}

static dlpk_status refuse_unknown(const dlpk_provider *provider, const char *name,
                                  dlpk_error *error)
{
    dlpk_nearest nearest = {.word = name, .size = strlen(name)};
    for (size_t i = 0; i < provider->field_count; i++)
        dlpk_nearest_offer(&nearest, provider->fields[i].name);
    for (size_t i = 0; i < DLPK_COUNT(extras); i++)
        dlpk_nearest_offer(&nearest, extras[i].name);
    dlpk_error_set(error, DLPK_ERR_RANGE, "the dataset has no field '%s'; ", name);
    if (nearest.best)
        dlpk_error_append(error, "did you mean '%s'?", nearest.best);
    else
        dlpk_error_append(error, "'dlpack info' lists its fields");
    return DLPK_ERR_RANGE;
}

/* The field whose presence goes by `name`, which is no field's own. */
static size_t find_marked(const dlpk_provider *provider, const char *name)
{
    while (*name == '_')
        if (dlpk_provider_find(provider, ++name) == DLPK_NO_FIELD)
            return DLPK_NO_FIELD;
    bool is_mark = strncmp(name, PRESENT_PREFIX, strlen(PRESENT_PREFIX)) == 0;
    return is_mark ? dlpk_provider_find(provider, name + strlen(PRESENT_PREFIX)) : DLPK_NO_FIELD;
}

static dlpk_status add_named(dlpk_outputs *outputs, const dlpk_provider *provider, const char *name,
                             dlpk_error *error)
{
    if (!name)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "a name in the fields is NULL");
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].name, name) == 0)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the fields name '%s' twice", name);
    size_t field = dlpk_provider_find(provider, name);
    if (field != DLPK_NO_FIELD)
        return add_field(outputs, provider, field, error);
    const struct extra *extra = find_extra(name);
    if (extra)
        return add_extra(outputs, provider, extra, error);
    field = find_marked(provider, name);
    if (field != DLPK_NO_FIELD && provider->fields[field].meaning != DLPK_MEANING_IMAGE)
        return add_presence(outputs, name, field, error);
    return refuse_unknown(provider, name, error);
}

/* The one called "image", or else the first. */
static size_t find_main_image(const dlpk_provider *provider)
{
    size_t found = DLPK_NO_FIELD;
    for (size_t i = 0; i < provider->field_count; i++)
        if (provider->fields[i].meaning == DLPK_MEANING_IMAGE &&
            (found == DLPK_NO_FIELD || strcmp(provider->fields[i].name, "image") == 0))
            found = i;
    return found;
}

static dlpk_outputs no_outputs(const dlpk_provider *provider)
{
    return (dlpk_outputs){.main_image = find_main_image(provider),
                          .objects = dlpk_object_fields_find(provider)};
}

bool dlpk_batches_can_hold(const dlpk_provider *provider, const char *name)
{
    const dlpk_outputs outputs = no_outputs(provider);
    size_t field = dlpk_provider_find(provider, name);
    dlpk_output_kind kind;
    if (field != DLPK_NO_FIELD)
        return !classify(&outputs, provider, field, &kind);
    const struct extra *extra = find_extra(name);
    return extra && !check_extra(&outputs, provider, extra->kind);
}

static dlpk_status add_default_presence(dlpk_outputs *outputs, const dlpk_provider *provider,
                                        size_t field, dlpk_error *error)
{
    char *name = dlpk_presence_name(provider, provider->fields[field].name, error);
    if (!name)
        return DLPK_ERR_MEMORY;
    dlpk_status status = add_presence(outputs, name, field, error);
    free(name);
    return status;
}

static dlpk_status add_defaults(dlpk_outputs *outputs, const dlpk_provider *provider,
                                dlpk_error *error)
{
    for (size_t i = 0; i < provider->field_count; i++) {
        bool nullable = provider->fields[i].nullable;
        dlpk_output_kind kind;
        /* A null image has no filler, so an optional one would fail the batches that lack it. */
        if (classify(outputs, provider, i, &kind) ||
            (kind == DLPK_OUTPUT_IMAGE && nullable && i != outputs->main_image))
            continue;
        DLPK_TRY(add_field(outputs, provider, i, error));
        if (nullable && kind != DLPK_OUTPUT_IMAGE)
            DLPK_TRY(add_default_presence(outputs, provider, i, error));
    }
    for (const struct extra *extra = extras; extra < extras + DLPK_COUNT(extras); extra++) {
        bool is_usual = extra->kind != DLPK_OUTPUT_KEY && extra->kind != DLPK_OUTPUT_INSTANCE_MASKS;
        if (is_usual && !check_extra(outputs, provider, extra->kind))
            DLPK_TRY(add_extra(outputs, provider, extra, error));
    }
    return DLPK_OK;
}

/* Another image than the main one may be loaded alone, and may then have a size of its own. */
static size_t choose_planned_field(const dlpk_outputs *outputs)
{
    size_t first_image = DLPK_NO_FIELD;
    bool is_needed = false;
    for (const dlpk_output *item = outputs->items; item < outputs->items + outputs->count; item++) {
        bool is_image = item->kind == DLPK_OUTPUT_IMAGE;
        if (dlpk_output_follows_plan(item) || (is_image && item->field == outputs->main_image))
            return outputs->main_image;
        if (is_image && first_image == DLPK_NO_FIELD)
            first_image = item->field;
        is_needed |= needs_plan(item->kind);
    }
    return first_image == DLPK_NO_FIELD && is_needed ? outputs->main_image : first_image;
}

static void allow_marked_nulls(dlpk_outputs *outputs)
{
    for (size_t mark = 0; mark < outputs->count; mark++) {
        if (outputs->items[mark].kind != DLPK_OUTPUT_PRESENT)
            continue;
        for (size_t i = 0; i < outputs->count; i++)
            outputs->items[i].takes_null |= outputs->items[i].field == outputs->items[mark].field;
    }
}

dlpk_status dlpk_outputs_choose(const dlpk_provider *provider, const dlpk_loader_options *options,
                                dlpk_outputs *out, dlpk_error *error)
{
    *out = no_outputs(provider);
    out->collate = options->collate;
    if (!options->fields != !options->field_count)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "set both fields and field_count, or neither to get every field");
    /* No name is taken twice, so this is room for all that exist. */
    size_t most = 2 * provider->field_count + DLPK_COUNT(extras);
    out->items = dlpk_alloc(most, sizeof *out->items, error);
    if (!out->items)
        return DLPK_ERR_MEMORY;
    if (!options->fields)
        DLPK_TRY(add_defaults(out, provider, error));
    for (size_t i = 0; i < options->field_count; i++)
        DLPK_TRY(add_named(out, provider, options->fields[i], error));
    allow_marked_nulls(out);
    out->planned_field = choose_planned_field(out);
    return DLPK_OK;
}

void dlpk_outputs_free(dlpk_outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        free(outputs->items[i].name);
    free(outputs->items);
    free(outputs->twins);
}
