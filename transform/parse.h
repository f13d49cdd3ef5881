/* The grammar of pipelines:
 *
 *     chain    = step { "|" step }
 *     step     = name [ "(" [ argument { "," argument } [ "," ] ] ")" ]
 *     argument = [ name "=" ] value, or a chain inside one_of
 *     value    = word | number [ "/" number ] | numbers in ( ) or [ ] | map
 *     map      = "{" class ":" class { "," class ":" class } [ "," ] "}"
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

#endif
