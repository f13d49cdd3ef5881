/* The grammar of pipelines:
 *
 *     chain    = step { "|" step }
 *     step     = name [ "(" [ argument { "," argument } [ "," ] ] ")" ]
 *     argument = [ name "=" ] value, or a chain inside one_of
 *     value    = word | number [ "/" number ] | numbers in ( ) or [ ] | map | classes
 *     map      = "{" class ":" class { "," class ":" class } [ "," ] "}"
 *     classes  = class | several in ( ) or [ ]
 *     class    = name | string | number
 */
#ifndef DLPK_TRANSFORM_PARSE_H
#define DLPK_TRANSFORM_PARSE_H

#include "transform/steps.h"

/* Steps in the order written, starting from all zeroes. The first, if any, heads the chain. */
typedef struct dlpk_steps {
    dlpk_step step[DLPK_MAX_STEPS];
    size_t count;
} dlpk_steps;

/* Reads the rest of the lexer's text. */
dlpk_status dlpk_parse_steps(dlpk_lexer *lexer, dlpk_steps *out);

/* Reads a map's next entry, with the lexer after the opening brace or an earlier entry. */
dlpk_status dlpk_parse_map_entry(dlpk_lexer *lexer, dlpk_token *from, dlpk_token *to);

/* Reads classes, and shows each to `visit` unless that is NULL. */
typedef dlpk_status dlpk_class_visitor(void *context, const dlpk_token *token);
dlpk_status dlpk_parse_classes(dlpk_lexer *lexer, dlpk_class_visitor *visit, void *context);

#endif
