/* Tests one sample against a parsed filter. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "format/filter_tree.h"

/* A subject's numbers or texts in one sample. */
typedef struct items {
    size_t count;
    const uint8_t *data;
    dlpk_dtype dtype;
    const uint64_t *offsets; /* of the texts in a list; else there is one, of `size` bytes */
    size_t size;
    uint64_t own; /* the one number, where `data` is NULL */
} items;

int dlpk_filter_order_numbers(const void *left, const void *right)
{
    const dlpk_filter_item *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

int dlpk_filter_order_texts(const void *left, const void *right)
{
    const dlpk_filter_text *a = left, *b = right;
    size_t common = DLPK_MIN(a->size, b->size);
    int order = common ? memcmp(a->bytes, b->bytes, common) : 0;
    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static size_t after_character(dlpk_filter_text text, size_t at)
{
    return at + DLPK_MAX(dlpk_utf8_length(text.bytes + at, text.size - at), 1);
}

bool dlpk_filter_like(dlpk_filter_text text, dlpk_filter_text pattern)
{
    /* After a mismatch only the latest star needs to take more. */
    size_t at = 0, wanted = 0, after_star = 0, star_end = 0;
    while (at < text.size) {
        int next = wanted < pattern.size ? (uint8_t)pattern.bytes[wanted] : -1;
        if (next == '*') {
            after_star = ++wanted;
            star_end = at;
        } else if (next == '?' || next == (uint8_t)text.bytes[at]) {
            at = next == '?' ? after_character(text, at) : at + 1;
            wanted++;
        } else if (after_star) {
            at = star_end = after_character(text, star_end);
            wanted = after_star;
        } else {
            return false;
        }
    }
    while (wanted < pattern.size && pattern.bytes[wanted] == '*')
        wanted++;
    return wanted == pattern.size;
}

static float short_float(uint16_t bits, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1, exponent = bits >> fraction_bits & top;
    int fraction = bits & ((1 << fraction_bits) - 1), whole = exponent ? 1 << fraction_bits : 0;
    float size = ldexpf((float)(whole + fraction), DLPK_MAX(exponent, 1) - top / 2 - fraction_bits);
    if (exponent == top)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static dlpk_filter_number number_at(const items *list, size_t i)
{
    const void *data = list->data;
    if (!data)
        return list->own;
    switch (list->dtype) {
    case DLPK_INT8:
        return ((const int8_t *)data)[i];
    case DLPK_UINT16:
        return ((const uint16_t *)data)[i];
    case DLPK_INT16:
        return ((const int16_t *)data)[i];
    case DLPK_UINT32:
        return ((const uint32_t *)data)[i];
    case DLPK_INT32:
        return ((const int32_t *)data)[i];
    case DLPK_UINT64:
        return ((const uint64_t *)data)[i];
    case DLPK_INT64:
        return ((const int64_t *)data)[i];
    case DLPK_FLOAT16:
        return short_float(((const uint16_t *)data)[i], 10);
    case DLPK_BFLOAT16:
        return short_float(((const uint16_t *)data)[i], 7);
    case DLPK_FLOAT32:
        return ((const float *)data)[i];
    case DLPK_FLOAT64:
        return ((const double *)data)[i];
    default:
        return list->data[i];
    }
}

static dlpk_filter_item item_at(const items *list, size_t i, bool is_text)
{
    if (!is_text)
        return (dlpk_filter_item){.number = number_at(list, i)};
    size_t start = list->offsets ? list->offsets[i] : 0;
    size_t end = list->offsets ? list->offsets[i + 1] : list->size;
    return (dlpk_filter_item){
        .text = {start < end ? (const char *)list->data + start : "", end - start}};
}

static items items_of_value(const dlpk_field *field, const dlpk_value *value, bool is_text)
{
    items list = {.data = value->data, .dtype = field->dtype, .size = value->size, .count = 1};
    if (value->is_null) {
        list.count = 0;
    } else if (!is_text) {
        list.count = value->size / dlpk_dtype_size(field->dtype);
    } else if (field->list_depth > 1) {
        list.count = value->length;
        for (uint32_t level = 0; level + 2 < field->list_depth && list.count > 0; level++)
            list.count = value->offsets[level][list.count];
        list.offsets = value->offsets[field->list_depth - 2];
    }
    return list;
}

static dlpk_status fetch(const dlpk_filter *filter, const dlpk_subject *subject,
                         const dlpk_filter_sample *sample, items *out, dlpk_error *error)
{
    dlpk_value value;
    dlpk_stored_image image;
    switch (subject->kind) {
    case DLPK_SUBJECT_INDEX:
        *out = (items){.count = 1, .own = sample->index};
        return DLPK_OK;
    case DLPK_SUBJECT_KEY:
        DLPK_TRY(sample->key(sample->context, &value, error));
        *out = (items){.count = 1, .data = value.data, .size = value.size};
        return DLPK_OK;
    case DLPK_SUBJECT_WIDTH:
    case DLPK_SUBJECT_HEIGHT:
        DLPK_TRY(sample->image(sample->context, subject->field, &image, error));
        *out = (items){.count = !image.is_null};
        out->own =
            (uint64_t)(subject->kind == DLPK_SUBJECT_WIDTH ? dlpk_upright_width(&image.info)
                                                           : dlpk_upright_height(&image.info));
        return DLPK_OK;
    default:
        DLPK_TRY(sample->value(sample->context, subject->field, &value, error));
        if (subject->kind == DLPK_SUBJECT_COUNT)
            *out = (items){.count = 1, .own = value.is_null ? 0 : value.length};
        else
            *out =
                items_of_value(&filter->schema->fields[subject->field], &value, subject->is_text);
        return DLPK_OK;
    }
}

static unsigned compare(const dlpk_filter_item *a, const dlpk_filter_item *b, bool is_text)
{
    if (!is_text && isunordered(a->number, b->number))
        return DLPK_UNORDERED;
    int order = is_text ? dlpk_filter_order_texts(a, b) : dlpk_filter_order_numbers(a, b);
    return DLPK_LESS << ((order >= 0) + (order > 0));
}

static unsigned outcome_of(const dlpk_filter_node *node, const dlpk_filter_item *item)
{
    const dlpk_filter_item *given = (const dlpk_filter_item *)node->items.data;
    bool is_text = node->subject.is_text;
    size_t count = node->items.size / sizeof *given;
    if (node->kind == DLPK_FILTER_COMPARE)
        return compare(item, given, is_text);
    if (node->kind == DLPK_FILTER_LIKE)
        return dlpk_filter_like(item->text, given->text) ? DLPK_EQUAL : DLPK_UNORDERED;
    /* A search without a branch on the outcome, which shuffled labels would make a coin toss. */
    for (; count > 1; count -= count / 2)
        given += count / 2 * (compare(item, given + count / 2, is_text) != DLPK_LESS);
    return count && compare(item, given, is_text) == DLPK_EQUAL ? DLPK_EQUAL : DLPK_UNORDERED;
}

static dlpk_status test_items(const dlpk_filter *filter, const dlpk_filter_node *node,
                              const dlpk_filter_sample *sample, bool *holds, dlpk_error *error)
{
    items list, others = {0};
    bool is_text = node->subject.is_text;
    unsigned seen = 0;
    DLPK_TRY(fetch(filter, &node->subject, sample, &list, error));
    if (node->kind == DLPK_FILTER_RELATE)
        DLPK_TRY(fetch(filter, &node->other, sample, &others, error));
    for (size_t i = 0; i < list.count && !(seen & node->outcomes); i++) {
        dlpk_filter_item item = item_at(&list, i, is_text);
        if (node->kind != DLPK_FILTER_RELATE)
            seen |= outcome_of(node, &item);
        for (size_t j = 0; j < others.count; j++) {
            dlpk_filter_item other = item_at(&others, j, is_text);
            seen |= compare(&item, &other, is_text);
        }
    }
    *holds = seen & node->outcomes;
    return DLPK_OK;
}

static dlpk_status test_classes(const dlpk_filter_node *node, const dlpk_filter_sample *sample,
                                bool *holds, dlpk_error *error)
{
    dlpk_value value;
    DLPK_TRY(sample->value(sample->context, node->subject.field, &value, error));
    const uint64_t *classes = value.data;
    unsigned seen = 0;
    for (size_t i = 0; !value.is_null && i < value.size / sizeof *classes; i++) {
        uint64_t byte = classes[i] / 8;
        bool listed = byte < node->items.size && node->items.data[byte] >> classes[i] % 8 & 1;
        seen |= listed ? DLPK_EQUAL : DLPK_UNORDERED;
    }
    *holds = seen & node->outcomes;
    return DLPK_OK;
}

static dlpk_status test_has(const dlpk_schema *schema, size_t field,
                            const dlpk_filter_sample *sample, bool *holds, dlpk_error *error)
{
    dlpk_placement placement = schema->layouts[field].placement;
    if (placement == DLPK_PLACED_AS_IMAGE) {
        dlpk_stored_image image;
        DLPK_TRY(sample->image(sample->context, field, &image, error));
        *holds = !image.is_null;
        return DLPK_OK;
    }
    dlpk_value value;
    DLPK_TRY(sample->value(sample->context, field, &value, error));
    bool may_be_empty = placement == DLPK_PLACED_IN_CELL && schema->fields[field].list_depth > 0;
    *holds = !value.is_null && (!may_be_empty || value.length > 0);
    return DLPK_OK;
}

static dlpk_status test_node(const dlpk_filter *filter, const dlpk_filter_node *node,
                             const dlpk_filter_sample *sample, bool *holds, dlpk_error *error)
{
    if (node->kind == DLPK_FILTER_ALL || node->kind == DLPK_FILTER_ANY) {
        bool undecided = *holds = node->kind == DLPK_FILTER_ALL;
        for (const dlpk_filter_node *child = node->first_child; child && *holds == undecided;
             child = child->next)
            DLPK_TRY(test_node(filter, child, sample, holds, error));
    } else if (node->kind == DLPK_FILTER_CLASSES) {
        DLPK_TRY(test_classes(node, sample, holds, error));
    } else if (node->kind == DLPK_FILTER_HAS) {
        DLPK_TRY(test_has(filter->schema, node->subject.field, sample, holds, error));
    } else {
        DLPK_TRY(test_items(filter, node, sample, holds, error));
    }
    *holds ^= node->negated;
    return DLPK_OK;
}

dlpk_status dlpk_filter_test(const dlpk_filter *filter, const dlpk_filter_sample *sample,
                             bool *passes, dlpk_error *error)
{
    return test_node(filter, filter->root, sample, passes, error);
}

bool dlpk_filter_needs_images(const dlpk_filter *filter)
{
    return filter->needs_images;
}
