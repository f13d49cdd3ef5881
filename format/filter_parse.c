/* The filter's grammar:
 *
 *     any  = all {"or" all}
 *     all  = not {"and" not}
 *     not  = {"not"} ("(" any ")" | "has" "(" field ")" | test)
 *     test = subject [compare (value | subject) | ["not"] "in" values | ["not"] "like" text]
 *          | value (compare | ["not"] "in") subject
 */
#include <string.h>

#include "format/filter_terms.h"

enum { MAX_DEPTH = 64, DIFFERENT = DLPK_LESS | DLPK_GREATER | DLPK_UNORDERED };

static const struct {
    const char *symbol;
    unsigned outcomes;
} comparisons[] = {
    {"==", DLPK_EQUAL},
    {"=", DLPK_EQUAL},
    {"!=", DIFFERENT},
    {"<", DLPK_LESS},
    {">", DLPK_GREATER},
    {"<=", DLPK_LESS | DLPK_EQUAL},
    {">=", DLPK_GREATER | DLPK_EQUAL},
};

/* Moves past the current token if it is this keyword or symbol. */
static dlpk_status accept(dlpk_lexer *lexer, const char *text, bool *found)
{
    *found = dlpk_filter_word_is(&lexer->token, text) || dlpk_token_is(&lexer->token, text);
    return *found ? dlpk_lexer_next(lexer) : DLPK_OK;
}

static unsigned comparison_of(const dlpk_token *token)
{
    for (size_t i = 0; i < DLPK_COUNT(comparisons); i++)
        if (dlpk_token_is(token, comparisons[i].symbol))
            return comparisons[i].outcomes;
    return 0;
}

static dlpk_filter_node *new_node(dlpk_filter_parser *parser, dlpk_filter_node_kind kind)
{
    dlpk_filter_node *node = dlpk_alloc_zeroed(1, sizeof *node, parser->lexer.error);
    if (node) {
        *node = (dlpk_filter_node){.kind = kind, .made_before = parser->filter->last_made};
        parser->filter->last_made = node;
    }
    return node;
}

static dlpk_status read_value(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    if (!dlpk_filter_is_value(&parser->lexer.token))
        return dlpk_lexer_unexpected(&parser->lexer, "a number, or text in quotes");
    DLPK_TRY(dlpk_filter_add_value(parser, &parser->lexer.token, node));
    return dlpk_lexer_next(&parser->lexer);
}

static dlpk_status read_values(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    static const char *const brackets[][3] = {
        {"(", ")", "',' or ')'"}, {"[", "]", "',' or ']'"}, {"{", "}", "',' or '}'"}};
    dlpk_lexer *lexer = &parser->lexer;
    for (size_t i = 0; i < DLPK_COUNT(brackets); i++) {
        bool more, closed;
        DLPK_TRY(accept(lexer, brackets[i][0], &more));
        if (!more)
            continue;
        while (more && !dlpk_token_is(&lexer->token, brackets[i][1])) {
            DLPK_TRY(read_value(parser, node));
            DLPK_TRY(accept(lexer, ",", &more));
        }
        DLPK_TRY(accept(lexer, brackets[i][1], &closed));
        return closed ? DLPK_OK : dlpk_lexer_unexpected(lexer, brackets[i][2]);
    }
    return dlpk_lexer_unexpected(lexer, "a list such as (1, 2)");
}

static bool holds_many(const dlpk_filter_parser *parser, const dlpk_subject *subject)
{
    const dlpk_field *field = dlpk_filter_field(parser, subject);
    return field && (field->list_depth > subject->is_text || field->ndim > 0);
}

static dlpk_status read_comparison(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    dlpk_lexer *lexer = &parser->lexer;
    DLPK_TRY(dlpk_lexer_next(lexer));
    const dlpk_token start = lexer->token;
    if (dlpk_filter_is_value(&start) ||
        (start.kind != DLPK_TOKEN_NAME && !dlpk_token_is(&start, "`")))
        return read_value(parser, node);
    node->kind = DLPK_FILTER_RELATE;
    DLPK_TRY(dlpk_filter_read_subject(parser, &node->other));
    if (node->other.is_text != node->subject.is_text)
        return dlpk_lexer_fail(lexer, &start, "text cannot be compared with a number");
    if (holds_many(parser, &node->subject) && holds_many(parser, &node->other))
        return dlpk_lexer_fail(lexer, &start, "two lists cannot be compared; test each by itself");
    return DLPK_OK;
}

static dlpk_status read_subject_first(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    dlpk_lexer *lexer = &parser->lexer;
    DLPK_TRY(dlpk_filter_read_subject(parser, &node->subject));
    node->outcomes = comparison_of(&lexer->token);
    if (node->outcomes)
        return read_comparison(parser, node);

    bool inverted, found;
    DLPK_TRY(accept(lexer, "not", &inverted));
    node->outcomes = inverted ? DIFFERENT : DLPK_EQUAL;
    node->kind = DLPK_FILTER_IN;
    DLPK_TRY(accept(lexer, "in", &found));
    if (found)
        return read_values(parser, node);
    node->kind = DLPK_FILTER_LIKE;
    DLPK_TRY(accept(lexer, "like", &found));
    if (found)
        return read_value(parser, node);

    const dlpk_field *field = dlpk_filter_field(parser, &node->subject);
    if (inverted || !field || field->dtype != DLPK_BOOL)
        return dlpk_lexer_unexpected(lexer, inverted ? "'in' or 'like'"
                                                     : "==, !=, <, <=, >, >=, 'in' or 'like'");
    node->kind = DLPK_FILTER_COMPARE;
    node->outcomes = DIFFERENT;
    const dlpk_filter_item zero = {.number = 0};
    return dlpk_buffer_append(&node->items, &zero, sizeof zero, lexer->error);
}

static dlpk_status read_value_first(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    dlpk_lexer *lexer = &parser->lexer;
    const dlpk_token value = lexer->token;
    DLPK_TRY(dlpk_lexer_next(lexer));
    DLPK_TRY(accept(lexer, "not", &node->negated));
    bool contains = dlpk_filter_word_is(&lexer->token, "in");
    node->outcomes = contains ? DLPK_EQUAL : comparison_of(&lexer->token);
    if (!contains && (node->negated || !node->outcomes))
        return dlpk_lexer_unexpected(lexer, node->negated ? "'in'" : "a comparison or 'in'");
    if (dlpk_filter_orders(node))
        node->outcomes ^= DLPK_LESS | DLPK_GREATER;
    DLPK_TRY(dlpk_lexer_next(lexer));
    const dlpk_token start = lexer->token;
    DLPK_TRY(dlpk_filter_read_subject(parser, &node->subject));
    if (contains && !holds_many(parser, &node->subject))
        return dlpk_lexer_fail(lexer, &start, "'%.*s' is no list; use ==, or like \"*part*\"",
                               DLPK_TOKEN_TEXT(&start));
    return dlpk_filter_add_value(parser, &value, node);
}

static dlpk_status read_test(dlpk_filter_parser *parser, dlpk_filter_node *node)
{
    dlpk_lexer ahead = parser->lexer;
    if (dlpk_filter_word_is(&ahead.token, "has") && dlpk_lexer_next(&ahead) == DLPK_OK &&
        dlpk_token_is(&ahead.token, "(")) {
        parser->lexer = ahead;
        node->kind = DLPK_FILTER_HAS;
        return dlpk_filter_read_argument(parser, &node->subject.field);
    }
    DLPK_TRY(dlpk_filter_is_value(&parser->lexer.token) ? read_value_first(parser, node)
                                                        : read_subject_first(parser, node));
    return dlpk_filter_end_values(parser, node);
}

static dlpk_status read_chain(dlpk_filter_parser *parser, dlpk_filter_node_kind kind, int depth,
                              dlpk_filter_node **out);

static dlpk_status read_not(dlpk_filter_parser *parser, int depth, dlpk_filter_node **out)
{
    dlpk_lexer *lexer = &parser->lexer;
    bool negated = false, found;
    do {
        DLPK_TRY(accept(lexer, "not", &found));
        negated ^= found;
    } while (found);
    DLPK_TRY(accept(lexer, "(", &found));
    if (found) {
        if (depth == MAX_DEPTH)
            return dlpk_lexer_fail(lexer, &lexer->token, "brackets go at most %d deep", MAX_DEPTH);
        DLPK_TRY(read_chain(parser, DLPK_FILTER_ANY, depth + 1, out));
        DLPK_TRY(accept(lexer, ")", &found));
        if (!found)
            return dlpk_lexer_unexpected(lexer, "'and', 'or' or ')'");
    } else {
        *out = new_node(parser, DLPK_FILTER_COMPARE);
        if (!*out)
            return DLPK_ERR_MEMORY;
        DLPK_TRY(read_test(parser, *out));
    }
    (*out)->negated ^= negated;
    return DLPK_OK;
}

static dlpk_status read_chain(dlpk_filter_parser *parser, dlpk_filter_node_kind kind, int depth,
                              dlpk_filter_node **out)
{
    bool any = kind == DLPK_FILTER_ANY, more = true;
    dlpk_filter_node *first = NULL;
    for (dlpk_filter_node **link = &first; more; link = &(*link)->next) {
        DLPK_TRY(any ? read_chain(parser, DLPK_FILTER_ALL, depth, link)
                     : read_not(parser, depth, link));
        DLPK_TRY(accept(&parser->lexer, any ? "or" : "and", &more));
    }
    *out = first->next ? new_node(parser, kind) : first;
    if (!*out)
        return DLPK_ERR_MEMORY;
    if (*out != first)
        (*out)->first_child = first;
    return DLPK_OK;
}

static dlpk_status parse(dlpk_filter_parser *parser, const char *text, dlpk_error *error)
{
    parser->free_text = parser->filter->texts = dlpk_alloc(strlen(text), 1, error);
    if (!parser->free_text)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_lexer_start(&parser->lexer, "filter", text, error));
    DLPK_TRY(read_chain(parser, DLPK_FILTER_ANY, 0, &parser->filter->root));
    if (parser->lexer.token.kind != DLPK_TOKEN_END)
        return dlpk_lexer_unexpected(&parser->lexer, "'and' or 'or'");
    return DLPK_OK;
}

dlpk_status dlpk_filter_create(const char *text, const dlpk_schema *schema, dlpk_filter **out,
                               dlpk_error *error)
{
    dlpk_filter_parser parser = {.filter = dlpk_alloc_zeroed(1, sizeof(dlpk_filter), error)};
    if (!parser.filter)
        return DLPK_ERR_MEMORY;
    parser.filter->schema = schema;
    dlpk_status status = parse(&parser, text, error);
    dlpk_buffer_free(&parser.class_names);
    if (status == DLPK_OK)
        *out = parser.filter;
    else
        dlpk_filter_destroy(parser.filter);
    return status;
}

void dlpk_filter_destroy(dlpk_filter *filter)
{
    if (!filter)
        return;
    while (filter->last_made) {
        dlpk_filter_node *node = filter->last_made;
        filter->last_made = node->made_before;
        dlpk_buffer_free(&node->items);
        free(node);
    }
    free(filter->texts);
    free(filter);
}
