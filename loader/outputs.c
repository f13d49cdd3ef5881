#include "loader/outputs.h"

#include <string.h>

#include "base/text.h"

#define PRESENT_PREFIX "has_"

/* What the loader adds to a dataset's fields. No field may have one of these names. */
static const struct extra {
    const char *name;
    dlpk_output_kind kind;
    dlpk_dtype dtype;
    uint32_t ndim;
    int64_t shape[2];
} extras[] = {
    {"index", DLPK_OUTPUT_INDEX, DLPK_INT64, 0, {0}},
    {"valid", DLPK_OUTPUT_VALID, DLPK_BOOL, 0, {0}},
    {"matrix", DLPK_OUTPUT_MATRIX, DLPK_FLOAT32, 2, {2, 3}},
    {"original_size", DLPK_OUTPUT_ORIGINAL_SIZE, DLPK_INT64, 1, {2}},
    {"image_size", DLPK_OUTPUT_IMAGE_SIZE, DLPK_INT64, 1, {2}},
    {"key", DLPK_OUTPUT_KEY, DLPK_UINT8, 0, {0}},
};

static bool needs_plan(dlpk_output_kind kind)
{
    return kind >= DLPK_OUTPUT_MATRIX;
}

static size_t find_field(const dlpk_provider *provider, const char *name)
{
    for (size_t i = 0; i < provider->field_count; i++)
        if (strcmp(provider->fields[i].name, name) == 0)
            return i;
    return DLPK_NO_FIELD;
}

/* Says how a field goes into a batch, or else returns why it cannot. */
static const char *classify(const dlpk_provider *provider, const dlpk_field *field,
                            dlpk_output_kind *kind)
{
    if (field->group || field->meaning > DLPK_MEANING_BYTES)
        return "it must follow the image's geometry, and the loader moves only pixels";
    if (field->meaning == DLPK_MEANING_IMAGE) {
        *kind = DLPK_OUTPUT_IMAGE;
        return NULL;
    }
    if (field->meaning == DLPK_MEANING_TEXT || field->meaning == DLPK_MEANING_BYTES) {
        *kind = DLPK_OUTPUT_TEXT;
        return field->list_depth > 2 ? "its lists are nested too deeply" : NULL;
    }
    if (field->meaning == DLPK_MEANING_CLASS && field->ndim == 0 && field->list_depth <= 1) {
        *kind = field->list_depth == 0 ? DLPK_OUTPUT_CLASS : DLPK_OUTPUT_MULTI_HOT;
        bool has_width = field->list_depth == 0 || provider->class_count > 0;
        return has_width ? NULL : "the dataset lists no classes to give its rows a width";
    }
    *kind = DLPK_OUTPUT_NUMBERS;
    bool varies = field->list_depth > 0;
    for (uint32_t i = 0; i < field->ndim; i++)
        varies |= field->shape[i] < 0;
    if (varies)
        return "its shape differs between samples";
    return field->ndim == DLPK_MAX_DIMS ? "it has too many dimensions to gain one more" : NULL;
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
    if (output.kind != DLPK_OUTPUT_IMAGE && !dlpk_output_is_text(&output))
        output.row_size = (size_t)like->strides[0] * dlpk_dtype_size(like->dtype);
    output.number = outputs->count;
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
    const char *obstacle = classify(provider, field, &output.kind);
    if (obstacle)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the field '%s' cannot go into a batch: %s; leave it out of the fields, "
                         "and read it sample by sample",
                         field->name, obstacle);
    if (output.kind == DLPK_OUTPUT_CLASS)
        output.like.dtype = DLPK_INT64;
    uint32_t ndim = output.kind == DLPK_OUTPUT_NUMBERS ? field->ndim : 0;
    return append(outputs, field->name, output, ndim, field->shape, error);
}

static dlpk_status add_presence(dlpk_outputs *outputs, const char *name, size_t field,
                                dlpk_error *error)
{
    dlpk_output output = {.kind = DLPK_OUTPUT_PRESENT, .field = field, .like.dtype = DLPK_BOOL};
    return append(outputs, name, output, 0, NULL, error);
}

static dlpk_status add_extra(dlpk_outputs *outputs, const struct extra *extra, dlpk_error *error)
{
    dlpk_output output = {.kind = extra->kind, .field = DLPK_NO_FIELD, .like.dtype = extra->dtype};
    if (extra->kind == DLPK_OUTPUT_KEY)
        output.like.meaning = DLPK_MEANING_TEXT;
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

static dlpk_status add_named(dlpk_outputs *outputs, const dlpk_provider *provider, const char *name,
                             dlpk_error *error)
{
    if (!name)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "a name in the fields is NULL");
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].name, name) == 0)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the fields name '%s' twice", name);
    size_t field = find_field(provider, name);
    if (field != DLPK_NO_FIELD)
        return add_field(outputs, provider, field, error);
    for (size_t i = 0; i < DLPK_COUNT(extras); i++)
        if (strcmp(extras[i].name, name) == 0 &&
            (extras[i].kind != DLPK_OUTPUT_KEY || provider->ops->key))
            return add_extra(outputs, &extras[i], error);
    if (strncmp(name, PRESENT_PREFIX, strlen(PRESENT_PREFIX)) == 0)
        field = find_field(provider, name + strlen(PRESENT_PREFIX));
    if (field != DLPK_NO_FIELD && provider->fields[field].meaning != DLPK_MEANING_IMAGE)
        return add_presence(outputs, name, field, error);
    return refuse_unknown(provider, name, error);
}

/* The image that is meant where none is named: the one called "image", or the only one. */
static dlpk_status find_main_image(const dlpk_provider *provider, size_t *out, dlpk_error *error)
{
    *out = find_field(provider, "image");
    if (*out != DLPK_NO_FIELD && provider->fields[*out].meaning == DLPK_MEANING_IMAGE)
        return DLPK_OK;
    *out = DLPK_NO_FIELD;
    for (size_t i = 0; i < provider->field_count; i++) {
        if (provider->fields[i].meaning != DLPK_MEANING_IMAGE)
            continue;
        if (*out != DLPK_NO_FIELD)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "the dataset has several images, such as '%s' and '%s'; name one of "
                             "them in the fields",
                             provider->fields[*out].name, provider->fields[i].name);
        *out = i;
    }
    return DLPK_OK;
}

static dlpk_status add_default_presence(dlpk_outputs *outputs, const dlpk_provider *provider,
                                        size_t field, dlpk_error *error)
{
    char *name = dlpk_format(error, PRESENT_PREFIX "%s", provider->fields[field].name);
    if (!name)
        return DLPK_ERR_MEMORY;
    bool taken = find_field(provider, name) != DLPK_NO_FIELD;
    dlpk_status status = taken ? DLPK_OK : add_presence(outputs, name, field, error);
    free(name);
    return status;
}

static dlpk_status add_defaults(dlpk_outputs *outputs, const dlpk_provider *provider,
                                dlpk_error *error)
{
    size_t image;
    DLPK_TRY(find_main_image(provider, &image, error));
    for (size_t i = 0; i < provider->field_count; i++) {
        dlpk_output_kind kind;
        if (classify(provider, &provider->fields[i], &kind) ||
            (kind == DLPK_OUTPUT_IMAGE && i != image))
            continue;
        DLPK_TRY(add_field(outputs, provider, i, error));
        if (provider->fields[i].nullable && kind != DLPK_OUTPUT_IMAGE)
            DLPK_TRY(add_default_presence(outputs, provider, i, error));
    }
    for (const struct extra *extra = extras; extra < extras + DLPK_COUNT(extras); extra++) {
        bool possible = image != DLPK_NO_FIELD || !needs_plan(extra->kind);
        if (possible && extra->kind != DLPK_OUTPUT_KEY)
            DLPK_TRY(add_extra(outputs, extra, error));
    }
    return DLPK_OK;
}

static dlpk_status choose_planned_field(dlpk_outputs *outputs, const dlpk_provider *provider,
                                        dlpk_error *error)
{
    const dlpk_output *needs = NULL;
    for (const dlpk_output *item = outputs->items; item < outputs->items + outputs->count; item++) {
        if (needs_plan(item->kind))
            needs = item;
        if (item->kind != DLPK_OUTPUT_IMAGE)
            continue;
        if (outputs->image)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "a loader delivers one image a sample; choose '%s' or '%s'",
                             outputs->image->name, item->name);
        outputs->image = item;
        outputs->planned_field = item->field;
    }
    if (outputs->image || !needs)
        return DLPK_OK;
    DLPK_TRY(find_main_image(provider, &outputs->planned_field, error));
    if (outputs->planned_field == DLPK_NO_FIELD)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "'%s' describes an image, and the dataset has none; leave it out",
                         needs->name);
    return DLPK_OK;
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
    *out = (dlpk_outputs){.planned_field = DLPK_NO_FIELD};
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
    return choose_planned_field(out, provider, error);
}

void dlpk_outputs_free(dlpk_outputs *outputs)
{
    for (size_t i = 0; i < outputs->count; i++)
        free(outputs->items[i].name);
    free(outputs->items);
}
