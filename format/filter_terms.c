#include "format/filter_terms.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

static const char *const own_names[] = {
    [DLPK_SUBJECT_KEY] = "key",         [DLPK_SUBJECT_INDEX] = "index",
    [DLPK_SUBJECT_WIDTH] = "width",     [DLPK_SUBJECT_HEIGHT] = "height",
    [DLPK_SUBJECT_COUNT] = "box_count",
};

typedef struct named_class {
    dlpk_filter_text name;
    size_t number;
} named_class;

bool dlpk_filter_word_is(const dlpk_token *token, const char *word)
{
    bool same = token->kind == DLPK_TOKEN_NAME && token->size == strlen(word);
    for (size_t i = 0; same && i < token->size; i++)
        same = (token->text[i] | 0x20) == word[i];
    return same;
}

bool dlpk_filter_is_value(const dlpk_token *token)
{
    return token->kind == DLPK_TOKEN_NUMBER || token->kind == DLPK_TOKEN_STRING ||
           dlpk_filter_word_is(token, "true") || dlpk_filter_word_is(token, "false");
}

/* ---- Names ----------------------------------------------------------------------------------- */

static dlpk_status fail_unknown_field(dlpk_filter_parser *parser)
{
    enum { LISTED = 12 };
    const dlpk_schema *schema = parser->filter->schema;
    const dlpk_token *token = &parser->lexer.token;
    dlpk_error *error = parser->lexer.error;
    dlpk_nearest nearest = {.word = token->text, .size = token->size};
    for (size_t i = 0; i < schema->field_count; i++)
        dlpk_nearest_offer(&nearest, schema->fields[i].name);
    for (size_t i = DLPK_SUBJECT_KEY; i < DLPK_COUNT(own_names); i++)
        dlpk_nearest_offer(&nearest, own_names[i]);
    (void)dlpk_lexer_fail(&parser->lexer, token, "there is no field '%.*s'",
                          DLPK_TOKEN_TEXT(token));
    if (nearest.best) {
        dlpk_error_append(error, "; did you mean '%s'?", nearest.best);
        return DLPK_ERR_ARGUMENT;
    }
    dlpk_error_append(error, "; put a class or text in quotes, or use key, index");
    for (size_t i = 0; i < DLPK_MIN(schema->field_count, LISTED); i++) {
        bool is_image = schema->fields[i].meaning == DLPK_MEANING_IMAGE;
        dlpk_error_append(error, ", %s", is_image ? "width, height" : schema->fields[i].name);
    }
    return DLPK_ERR_ARGUMENT;
}

static dlpk_status read_field(dlpk_filter_parser *parser, size_t *field)
{
    const dlpk_schema *schema = parser->filter->schema;
    dlpk_token *token = &parser->lexer.token;
    dlpk_token name = *token;
    if (dlpk_token_is(token, "`")) {
        const char *end = strchr(token->text + 1, '`');
        if (!end)
            return dlpk_lexer_fail(&parser->lexer, token, "this name lacks its closing `");
        name = (dlpk_token){DLPK_TOKEN_NAME, token->text + 1, (size_t)(end - token->text - 1), 0};
        token->size = name.size + 2;
    }
    if (name.kind != DLPK_TOKEN_NAME)
        return dlpk_lexer_unexpected(&parser->lexer, "a field's name");
    for (*field = 0; *field < schema->field_count; ++*field) {
        if (dlpk_token_is(&name, schema->fields[*field].name)) {
            parser->filter->needs_images |= schema->fields[*field].meaning == DLPK_MEANING_IMAGE;
            return dlpk_lexer_next(&parser->lexer);
        }
    }
    *token = name;
    return fail_unknown_field(parser);
}

dlpk_status dlpk_filter_read_argument(dlpk_filter_parser *parser, size_t *field)
{
    dlpk_lexer *lexer = &parser->lexer;
    DLPK_TRY(dlpk_lexer_next(lexer));
    DLPK_TRY(read_field(parser, field));
    return dlpk_token_is(&lexer->token, ")") ? dlpk_lexer_next(lexer)
                                             : dlpk_lexer_unexpected(lexer, "')'");
}

static dlpk_status read_own_subject(dlpk_filter_parser *parser, dlpk_subject *subject)
{
    const dlpk_schema *schema = parser->filter->schema;
    bool of_boxes = subject->kind == DLPK_SUBJECT_COUNT;
    subject->is_text = subject->kind == DLPK_SUBJECT_KEY;
    if (subject->is_text || subject->kind == DLPK_SUBJECT_INDEX)
        return dlpk_lexer_next(&parser->lexer);
    for (; subject->field < schema->field_count; subject->field++) {
        if (schema->fields[subject->field].meaning ==
            (of_boxes ? DLPK_MEANING_BOXES : DLPK_MEANING_IMAGE)) {
            parser->filter->needs_images |= !of_boxes;
            return dlpk_lexer_next(&parser->lexer);
        }
    }
    return dlpk_lexer_fail(&parser->lexer, &parser->lexer.token,
                           "there is no %s, as the samples have no %s", own_names[subject->kind],
                           of_boxes ? "boxes" : "image");
}

dlpk_status dlpk_filter_read_subject(dlpk_filter_parser *parser, dlpk_subject *out)
{
    const dlpk_schema *schema = parser->filter->schema;
    dlpk_lexer *lexer = &parser->lexer, ahead = *lexer;
    const dlpk_token start = lexer->token;
    for (size_t kind = DLPK_SUBJECT_KEY; kind < DLPK_COUNT(own_names); kind++) {
        *out = (dlpk_subject){.kind = (dlpk_subject_kind)kind};
        if (dlpk_token_is(&start, own_names[kind]))
            return read_own_subject(parser, out);
    }
    bool counts = dlpk_filter_word_is(&start, "count") && dlpk_lexer_next(&ahead) == DLPK_OK &&
                  dlpk_token_is(&ahead.token, "(");
    if (counts)
        *lexer = ahead;
    out->kind = counts ? DLPK_SUBJECT_COUNT : DLPK_SUBJECT_FIELD;
    DLPK_TRY(counts ? dlpk_filter_read_argument(parser, &out->field)
                    : read_field(parser, &out->field));

    const dlpk_field *field = &schema->fields[out->field];
    bool is_text = field->meaning == DLPK_MEANING_TEXT;
    out->is_text = is_text && !counts;
    if (schema->layouts[out->field].placement != DLPK_PLACED_IN_CELL)
        return dlpk_lexer_fail(lexer, &start,
                               "'%s' is %s, which is too large to filter by; has(%s) works",
                               field->name, field->type, field->name);
    if (counts && field->list_depth <= is_text)
        return dlpk_lexer_fail(lexer, &start, "count() needs a list, but '%s' is %s", field->name,
                               field->type);
    return DLPK_OK;
}

const dlpk_field *dlpk_filter_field(const dlpk_filter_parser *parser, const dlpk_subject *subject)
{
    return subject->kind == DLPK_SUBJECT_FIELD ? &parser->filter->schema->fields[subject->field]
                                               : NULL;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static dlpk_filter_text text_of(const char *string)
{
    return (dlpk_filter_text){string, strlen(string)};
}

static dlpk_status add_item(dlpk_filter_parser *parser, dlpk_filter_node *node,
                            dlpk_filter_item item)
{
    return dlpk_buffer_append(&node->items, &item, sizeof item, parser->lexer.error);
}

static dlpk_status sort_class_names(dlpk_filter_parser *parser)
{
    const dlpk_schema *schema = parser->filter->schema;
    if (parser->class_names.size > 0)
        return DLPK_OK;
    DLPK_TRY(dlpk_buffer_scratch(&parser->class_names, schema->class_count * sizeof(named_class),
                                 parser->lexer.error));
    named_class *classes = (named_class *)parser->class_names.data;
    for (size_t i = 0; i < schema->class_count; i++)
        classes[i] = (named_class){text_of(schema->classes[i]), i};
    qsort(classes, schema->class_count, sizeof *classes, dlpk_filter_order_texts);
    return DLPK_OK;
}

/* Several classes may have one name, as ImageNet's two cranes do. */
static dlpk_status add_named_classes(dlpk_filter_parser *parser, dlpk_filter_text name,
                                     dlpk_filter_node *node)
{
    DLPK_TRY(sort_class_names(parser));
    const named_class *first = (const named_class *)parser->class_names.data;
    const named_class *end = first + parser->filter->schema->class_count;
    const named_class *at =
        bsearch(&name, first, (size_t)(end - first), sizeof *first, dlpk_filter_order_texts);
    while (at && at > first && dlpk_filter_order_texts(at - 1, &name) == 0)
        at--;
    for (; at && at < end && dlpk_filter_order_texts(at, &name) == 0; at++)
        DLPK_TRY(add_item(parser, node, (dlpk_filter_item){.number = at->number}));
    return DLPK_OK;
}

static dlpk_status add_classes(dlpk_filter_parser *parser, const dlpk_token *token,
                               dlpk_filter_text name, dlpk_filter_node *node)
{
    const dlpk_schema *schema = parser->filter->schema;
    size_t before = node->items.size;
    if (schema->class_count == 0)
        return dlpk_lexer_fail(&parser->lexer, token, "the classes have no names; give a number");
    if (dlpk_filter_orders(node))
        return dlpk_lexer_fail(&parser->lexer, token,
                               "a class's name has no order; use ==, != or in");
    if (node->kind != DLPK_FILTER_LIKE)
        DLPK_TRY(add_named_classes(parser, name, node));
    for (size_t i = 0; node->kind == DLPK_FILTER_LIKE && i < schema->class_count; i++)
        if (dlpk_filter_like(text_of(schema->classes[i]), name))
            DLPK_TRY(add_item(parser, node, (dlpk_filter_item){.number = i}));
    node->kind = DLPK_FILTER_IN;
    if (node->items.size > before)
        return DLPK_OK;

    dlpk_nearest nearest = {.word = name.bytes, .size = name.size};
    for (size_t i = 0; i < schema->class_count; i++)
        dlpk_nearest_offer(&nearest, schema->classes[i]);
    if (nearest.best)
        return dlpk_lexer_fail(&parser->lexer, token,
                               "there is no class %.*s; did you mean \"%s\"?",
                               DLPK_TOKEN_TEXT(token), nearest.best);
    return dlpk_lexer_fail(&parser->lexer, token,
                           "there is no class %.*s; 'dlpack info --json' lists them",
                           DLPK_TOKEN_TEXT(token));
}

/* To the nearest that a field of this type can hold, so that 0.1 equals a stored 0.1. */
static double round_to(dlpk_dtype dtype, double number)
{
    int digits = dtype == DLPK_FLOAT16 ? 11 : dtype == DLPK_BFLOAT16 ? 8 : FLT_MANT_DIG, exponent;
    (void)frexp(number, &exponent);
    exponent = DLPK_MAX(exponent, dtype == DLPK_FLOAT16 ? -13 : FLT_MIN_EXP) - digits;
    return ldexp(nearbyint(ldexp(number, -exponent)), exponent);
}

static dlpk_filter_number number_of(const dlpk_token *token, dlpk_dtype dtype)
{
    if (token->kind != DLPK_TOKEN_NUMBER)
        return dlpk_filter_word_is(token, "true");
    if (dtype == DLPK_FLOAT16 || dtype == DLPK_BFLOAT16 || dtype == DLPK_FLOAT32)
        return round_to(dtype, token->number);
    if (dtype == DLPK_FLOAT64 || strspn(token->text, "+-0123456789") < token->size)
        return token->number;
    /* The lexer's double would lose the last digits of a long id. */
    dlpk_filter_number whole = 0;
    for (size_t i = strspn(token->text, "+-"); i < token->size; i++)
        whole = whole * 10 + (token->text[i] - '0');
    return token->text[0] == '-' ? -whole : whole;
}

/* Whether the node tests a class, of which the dataset has a list, against values. */
static bool tests_classes(const dlpk_filter_parser *parser, const dlpk_filter_node *node)
{
    const dlpk_field *field = dlpk_filter_field(parser, &node->subject);
    return field && field->meaning == DLPK_MEANING_CLASS && field->dtype == DLPK_INT64 &&
           parser->filter->schema->class_count > 0 && node->kind != DLPK_FILTER_RELATE;
}

static dlpk_status add_number(dlpk_filter_parser *parser, const dlpk_token *token,
                              const dlpk_field *field, dlpk_filter_node *node)
{
    size_t class_count = parser->filter->schema->class_count;
    dlpk_filter_number number = number_of(token, field ? field->dtype : DLPK_INT64);
    if (tests_classes(parser, node) && !dlpk_filter_orders(node) &&
        (number < 0 || number >= class_count || number != floorl(number)))
        return dlpk_lexer_fail(
            &parser->lexer, token,
            "there is no class %.*s; they are numbered 0 to %zu, and a name goes in quotes",
            DLPK_TOKEN_TEXT(token), class_count - 1);
    return add_item(parser, node, (dlpk_filter_item){.number = number});
}

dlpk_status dlpk_filter_add_value(dlpk_filter_parser *parser, const dlpk_token *token,
                                  dlpk_filter_node *node)
{
    dlpk_lexer *lexer = &parser->lexer;
    const dlpk_field *field = dlpk_filter_field(parser, &node->subject);
    const char *name = field                                      ? field->name
                       : node->subject.kind == DLPK_SUBJECT_COUNT ? "a count"
                                                                  : own_names[node->subject.kind];
    if (token->kind != DLPK_TOKEN_STRING) {
        if (node->subject.is_text || node->kind == DLPK_FILTER_LIKE)
            return dlpk_lexer_fail(lexer, token, "text is needed here; put %.*s in quotes",
                                   DLPK_TOKEN_TEXT(token));
        return add_number(parser, token, field, node);
    }
    dlpk_token_copy(token, parser->free_text, token->size);
    dlpk_filter_text text = text_of(parser->free_text);
    parser->free_text += text.size + 1;
    if (node->kind == DLPK_FILTER_LIKE && strchr(text.bytes, '%') && !strpbrk(text.bytes, "*?"))
        return dlpk_lexer_fail(lexer, token, "in a pattern, write * for any characters, not %%");
    if (node->subject.is_text)
        return add_item(parser, node, (dlpk_filter_item){.text = text});
    if (field && field->meaning == DLPK_MEANING_CLASS)
        return add_classes(parser, token, text, node);
    return dlpk_lexer_fail(lexer, token, "%s is a number, so it cannot be tested against text",
                           name);
}

static void set_bit(dlpk_buffer *bits, size_t number)
{
    bits->data[number / 8] |= 1 << number % 8;
}

dlpk_status dlpk_filter_end_values(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    dlpk_filter_item *items = (dlpk_filter_item *)node->items.data;
    size_t count = node->items.size / sizeof *items;
    size_t class_count = parser->filter->schema->class_count;
    if (count == 0)
        return DLPK_OK;
    qsort(items, count, sizeof *items,
          node->subject.is_text ? dlpk_filter_order_texts : dlpk_filter_order_numbers);
    if (!tests_classes(parser, node))
        return DLPK_OK;

    dlpk_buffer bits = {0};
    DLPK_TRY(dlpk_buffer_append(&bits, NULL, DLPK_DIV_UP(class_count, 8), parser->lexer.error));
    if (dlpk_filter_orders(node)) {
        for (size_t i = 0; i < class_count; i++)
            if (node->outcomes & DLPK_LESS << ((i >= items->number) + (i > items->number)))
                set_bit(&bits, i);
        node->outcomes = DLPK_EQUAL;
    } else {
        for (size_t i = 0; i < count; i++)
            set_bit(&bits, (size_t)items[i].number);
    }
    dlpk_buffer_free(&node->items);
    node->items = bits;
    node->kind = DLPK_FILTER_CLASSES;
    return DLPK_OK;
}
