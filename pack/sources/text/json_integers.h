/* json-c replaces an integer beyond 64 bits by the nearest that fits, and says nothing. */
#ifndef DLPK_PACK_SOURCES_TEXT_JSON_INTEGERS_H
#define DLPK_PACK_SOURCES_TEXT_JSON_INTEGERS_H

#include "base/memory.h"

/* If the JSON has such integers, fills the empty `out` with a copy in which they are strings. */
dlpk_status dlpk_json_quote_wide_integers(const char *text, size_t size, dlpk_buffer *out,
                                          dlpk_error *error);

#endif
