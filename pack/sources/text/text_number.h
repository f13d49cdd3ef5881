/* Numbers in label files. Each function takes the whole of `text` or fails. */
#ifndef DLPK_PACK_SOURCES_TEXT_TEXT_NUMBER_H
#define DLPK_PACK_SOURCES_TEXT_TEXT_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

/* A finite decimal number, such as "-.5" or "5e-7". */
bool dlpk_text_to_number(const char *text, double *out);

/* The same with a decimal comma in place of the point. */
bool dlpk_text_to_number_with_comma(const char *text, double *out);

/* A whole number, which NumPy and pandas may have written as "3.0" or "3.000e+00". */
bool dlpk_text_to_integer(const char *text, int64_t *out);

/* "true" or "false", in any case. */
bool dlpk_text_to_bool(const char *text, bool *out);

#endif
