/* Text files as people save them. */
#ifndef DLPK_PACK_SOURCES_TEXT_TEXT_FILE_H
#define DLPK_PACK_SOURCES_TEXT_TEXT_FILE_H

#include "base/memory.h"

/* Rewrites a file's content as UTF-8 that ends with NUL, without a byte order mark and with "\n"
 * for every kind of line end. Reads UTF-8, UTF-16, UTF-32 and, failing those, Windows-1252. */
dlpk_status dlpk_text_file_decode(const char *name, dlpk_buffer *content, dlpk_error *error);

/* The same for a file that declares its encoding, by any name that iconv knows. */
dlpk_status dlpk_text_file_decode_as(const char *name, const char *encoding, dlpk_buffer *content,
                                     dlpk_error *error);

/* Cuts spaces, tabs, no-break spaces and zero-width ones off both ends, in place. */
char *dlpk_text_trim(char *text);

#endif
