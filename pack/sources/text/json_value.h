/* A field's value from JSON's nested arrays, as `dlpack ls --json` prints it. */
#ifndef DLPK_PACK_SOURCES_TEXT_JSON_VALUE_H
#define DLPK_PACK_SOURCES_TEXT_JSON_VALUE_H

#include "format/arena.h"

/* For lists of text, or of numbers of a fixed shape that are no 16-bit floats. `out` points into
 * the arena. A mistake gives DLPK_ERR_CONTENT with the cause alone. */
dlpk_status dlpk_json_value_read(const char *text, size_t size, const dlpk_field *field,
                                 dlpk_arena *arena, dlpk_value *out, dlpk_error *error);

#endif
