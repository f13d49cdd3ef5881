/* Writing JSON. The command never sets a locale, so numbers always have a decimal point. */
#ifndef DLPK_UNPACK_JSON_H
#define DLPK_UNPACK_JSON_H

#include <stdio.h>

#include "base/memory.h"

/* A JSON string with its quotes. A byte NN that is no UTF-8 becomes \udcNN, which Python's
 * os.fsencode turns back into that byte. */
void dlpk_print_json_string(FILE *stream, const char *text, size_t size);

/* The fewest digits that read back as the same double, or as the same float if `single`. JSON
 * has no NaN or infinity, so those become null. */
void dlpk_print_json_number(FILE *stream, double number, bool single);

/* A value as a cursor gives it: numbers and nested arrays, text as strings and bytes as Base64. */
void dlpk_print_json_value(FILE *stream, const dlpk_field *field, const dlpk_value *value);

/* For printing to the end of a buffer. The first gives NULL without memory; the second takes that,
 * and tells of any failure. */
FILE *dlpk_buffer_stream(dlpk_buffer *buffer);
dlpk_status dlpk_buffer_stream_close(FILE *stream, dlpk_error *error);

#endif
