/* A field's value as JSON: numbers and nested arrays, text as strings and bytes as Base64. */
#ifndef DLPK_CLI_VALUE_H
#define DLPK_CLI_VALUE_H

#include <stdio.h>

#include "dlpk.h"

/* `value` is as a cursor gives it. */
void dlpk_print_json_value(FILE *stream, const dlpk_field *field, const dlpk_value *value);

#endif
