#include "format/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "format/schema.h"

typedef struct kind {
    const char *name;
    dlpk_meaning meaning;
    dlpk_dtype dtype;
    uint32_t list_depth, ndim;
    int64_t shape[2];
} kind;

/* Within a meaning, the deeper kind comes later. */
static const kind kinds[] = {
    {"image", DLPK_MEANING_IMAGE, DLPK_UINT8, 1, 0, {0}},
    {"class", DLPK_MEANING_CLASS, DLPK_INT64, 0, 0, {0}},
    {"classes", DLPK_MEANING_CLASS, DLPK_INT64, 1, 0, {0}},
    {"text", DLPK_MEANING_TEXT, DLPK_UINT8, 1, 0, {0}},
    {"texts", DLPK_MEANING_TEXT, DLPK_UINT8, 2, 0, {0}},
    {"bytes", DLPK_MEANING_BYTES, DLPK_UINT8, 1, 0, {0}},
    {"boxes", DLPK_MEANING_BOXES, DLPK_FLOAT32, 1, 1, {4}},
    {"keypoints", DLPK_MEANING_KEYPOINTS, DLPK_FLOAT32, 1, 2, {0, 3}},
    {"mask", DLPK_MEANING_MASK, DLPK_UINT8, 0, 2, {-1, -1}},
    {"polygons", DLPK_MEANING_POLYGONS, DLPK_FLOAT32, 3, 1, {2}},
    {"run_lengths", DLPK_MEANING_RUN_LENGTHS, DLPK_UINT32, 2, 0, {0}},
    {"int", DLPK_MEANING_NUMBERS, DLPK_INT64, 0, 0, {0}},
    {"float", DLPK_MEANING_NUMBERS, DLPK_FLOAT64, 0, 0, {0}},
};

bool dlpk_type_shape_varies(const dlpk_field *field)
{
    for (uint32_t i = 0; i < field->ndim; i++) {
        if (field->shape[i] < 0)
            return true;
    }
    return false;
}

uint64_t dlpk_item_size(dlpk_dtype dtype, const int64_t *shape, uint32_t ndim)
{
    /* An empty item must not hide sizes whose product overflows elsewhere. */
    uint64_t size = dlpk_dtype_size(dtype);
    bool empty = false;
    for (uint32_t i = 0; i < ndim; i++) {
        empty |= shape[i] == 0;
        if (shape[i] < 0 || __builtin_mul_overflow(size, DLPK_MAX(shape[i], 1), &size) ||
            size > DLPK_MAX_SAMPLE_SIZE)
            return UINT64_MAX;
    }
    return empty ? 0 : size;
}

bool dlpk_type_lists_objects(const dlpk_field *field)
{
    return field->meaning == DLPK_MEANING_BOXES || field->meaning == DLPK_MEANING_KEYPOINTS ||
           field->meaning == DLPK_MEANING_POLYGONS || field->meaning == DLPK_MEANING_RUN_LENGTHS;
}

static bool accept(const char **at, const char *token)
{
    *at += strspn(*at, " ");
    if (strncmp(*at, token, strlen(token)) != 0)
        return false;
    *at += strlen(token);
    return true;
}

static size_t word_size(const char *at)
{
    return strcspn(at, " <>[],?");
}

static bool accept_word(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    return word_size(*at) == strlen(word) && accept(at, word);
}

static dlpk_dtype accept_dtype(const char **at)
{
    for (dlpk_dtype dtype = DLPK_BOOL; dlpk_dtype_name(dtype); dtype++) {
        if (accept_word(at, dlpk_dtype_name(dtype)))
            return dtype;
    }
    return DLPK_DTYPE_AUTO;
}

/* A positive number, or 0. */
static int64_t accept_size(const char **at)
{
    int64_t size = 0;
    for (*at += strspn(*at, " "); **at >= '0' && **at <= '9' && size < INT64_MAX / 16; (*at)++)
        size = size * 10 + (**at - '0');
    return size;
}

static dlpk_status refuse(dlpk_error *error, const char *why)
{
    return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s", why);
}

static dlpk_status parse_name(const char **at, dlpk_field *out, dlpk_error *error)
{
    out->dtype = accept_dtype(at);
    if (out->dtype != DLPK_DTYPE_AUTO)
        return DLPK_OK;
    dlpk_nearest nearest = {.word = *at, .size = word_size(*at)};
    for (const kind *k = kinds; k < kinds + DLPK_COUNT(kinds); k++) {
        if (accept_word(at, k->name)) {
            *out = (dlpk_field){.meaning = k->meaning,
                                .dtype = k->dtype,
                                .list_depth = k->list_depth,
                                .ndim = k->ndim,
                                .shape = {k->shape[0], k->shape[1]}};
            return DLPK_OK;
        }
        dlpk_nearest_offer(&nearest, k->name);
    }
    for (dlpk_dtype dtype = DLPK_BOOL; dlpk_dtype_name(dtype); dtype++)
        dlpk_nearest_offer(&nearest, dlpk_dtype_name(dtype));
    if (nearest.best)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "no such type; did you mean '%s'?",
                         nearest.best);
    return refuse(error, "no such type; use one such as image, class, text, boxes, int or "
                         "float32[4,?]");
}

static dlpk_status parse_shape(const char **at, dlpk_field *out, dlpk_error *error)
{
    do {
        if (out->ndim == DLPK_MAX_DIMS)
            return dlpk_fail(error, DLPK_ERR_LIMIT, "an array has at most %d dimensions",
                             DLPK_MAX_DIMS);
        out->shape[out->ndim] = accept(at, "?") ? -1 : accept_size(at);
        if (out->shape[out->ndim++] == 0)
            return refuse(error, "a size is a positive number, or ? if it varies");
    } while (accept(at, ","));
    return accept(at, "]") ? DLPK_OK : refuse(error, "close the shape with ]");
}

static dlpk_status parse_arguments(const char **at, dlpk_field *out, dlpk_error *error)
{
    if (out->meaning == DLPK_MEANING_NUMBERS && accept(at, "["))
        return parse_shape(at, out, error);
    if (out->meaning == DLPK_MEANING_KEYPOINTS) {
        out->shape[0] = accept(at, "[") ? accept_size(at) : 0;
        if (out->shape[0] == 0 || !accept(at, "]"))
            return refuse(error, "say how many an object has, as in keypoints[17]");
    }
    if (out->meaning == DLPK_MEANING_MASK && accept(at, "<")) {
        out->dtype = accept_dtype(at);
        if ((out->dtype != DLPK_UINT8 && out->dtype != DLPK_UINT16 && out->dtype != DLPK_INT32) ||
            !accept(at, ">"))
            return refuse(error, "write mask, mask<uint16> or mask<int32>");
    }
    return DLPK_OK;
}

static dlpk_status check_limits(const dlpk_field *field, dlpk_error *error)
{
    int64_t smallest[DLPK_MAX_DIMS];
    for (uint32_t i = 0; i < field->ndim; i++)
        smallest[i] = DLPK_MAX(field->shape[i], 1);
    if (dlpk_item_size(field->dtype, smallest, field->ndim) == UINT64_MAX)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "an item is past the limit of 16 GiB");
    if (field->list_depth > DLPK_MAX_LIST_DEPTH)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "lists nest at most %d deep, where text and bytes count as one",
                         DLPK_MAX_LIST_DEPTH);
    return DLPK_OK;
}

dlpk_status dlpk_type_parse(const char *text, dlpk_field *out, dlpk_error *error)
{
    const char *at = text;
    uint32_t lists = 0;
    *out = (dlpk_field){0};
    for (; accept_word(&at, "list"); lists++) {
        if (!accept(&at, "<"))
            return refuse(error, "say what the list holds, as in list<float32>");
    }
    DLPK_TRY(parse_name(&at, out, error));
    DLPK_TRY(parse_arguments(&at, out, error));
    if (lists && (out->meaning == DLPK_MEANING_IMAGE || out->meaning == DLPK_MEANING_MASK ||
                  dlpk_type_lists_objects(out)))
        return refuse(error, "a list holds numbers, classes, text or bytes; use several fields");
    for (out->list_depth += lists; lists; lists--) {
        if (!accept(&at, ">"))
            return refuse(error, "close the list with >");
    }
    out->nullable = accept(&at, "?");
    at += strspn(at, " ");
    if (*at)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "remove '%s' from its end", at);
    return check_limits(out, error);
}

/* The deepest kind that the field is, or is a list of. NULL for plain numbers. */
static const kind *kind_of(const dlpk_field *field)
{
    const kind *found = NULL;
    for (const kind *k = kinds; k < kinds + DLPK_COUNT(kinds); k++) {
        if (k->meaning == field->meaning && k->list_depth <= field->list_depth)
            found = k;
    }
    return field->meaning == DLPK_MEANING_NUMBERS ? NULL : found;
}

char *dlpk_type_spell(const dlpk_field *field, dlpk_error *error)
{
    const kind *k = kind_of(field);
    char arguments[DLPK_MAX_DIMS * 24] = "", *at = arguments;
    if (field->meaning == DLPK_MEANING_KEYPOINTS)
        sprintf(at, "[%" PRId64 "]", field->shape[0]);
    if (field->meaning == DLPK_MEANING_MASK && field->dtype != DLPK_UINT8)
        sprintf(at, "<%s>", dlpk_dtype_name(field->dtype));
    for (uint32_t i = 0; !k && i < field->ndim; i++) {
        *at++ = i ? ',' : '[';
        at += field->shape[i] < 0 ? sprintf(at, "?") : sprintf(at, "%" PRId64, field->shape[i]);
        sprintf(at, "]");
    }
    int lists = (int)(field->list_depth - (k ? k->list_depth : 0));
    return dlpk_format(error, "%.*s%s%s%.*s%s", 5 * lists, "list<list<list<",
                       k ? k->name : dlpk_dtype_name(field->dtype), arguments, lists, ">>>",
                       field->nullable ? "?" : "");
}
