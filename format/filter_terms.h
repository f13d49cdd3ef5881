/* The terms of a filter: names resolved against the schema, and values made to suit them. */
#ifndef DLPK_FORMAT_FILTER_TERMS_H
#define DLPK_FORMAT_FILTER_TERMS_H

#include "base/lexer.h"
#include "format/filter_tree.h"

typedef struct dlpk_filter_parser {
    dlpk_lexer lexer;
    dlpk_filter *filter;
    char *free_text;         /* in the filter's `texts` */
    dlpk_buffer class_names; /* sorted for look-up, once one is needed */
} dlpk_filter_parser;

/* Whether the token is this keyword, in either case. */
bool dlpk_filter_word_is(const dlpk_token *token, const char *word);
bool dlpk_filter_is_value(const dlpk_token *token);

/* Reads `(field)`. */
dlpk_status dlpk_filter_read_argument(dlpk_filter_parser *parser, size_t *field);
dlpk_status dlpk_filter_read_subject(dlpk_filter_parser *parser, dlpk_subject *out);

/* The field whose values a subject gives, or NULL. */
const dlpk_field *dlpk_filter_field(const dlpk_filter_parser *parser, const dlpk_subject *subject);

/* Adds the value that `token` spells to a node whose kind, subject and outcomes are set. A pattern
 * for a class becomes the classes that it matches. */
dlpk_status dlpk_filter_add_value(dlpk_filter_parser *parser, const dlpk_token *token,
                                  dlpk_filter_node *node);

/* Puts a node's values into the form that is quickest to search. */
dlpk_status dlpk_filter_end_values(dlpk_filter_parser *parser, dlpk_filter_node *node);

/* Whether the test is one of <, <=, > and >=. */
static inline bool dlpk_filter_orders(const dlpk_filter_node *node)
{
    return !(node->outcomes & DLPK_LESS) != !(node->outcomes & DLPK_GREATER);
}

#endif
