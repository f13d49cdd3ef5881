/* From an image in a pack to what the decoder takes. Messages name the file and the sample. */
#ifndef DLPK_LOADER_STORED_H
#define DLPK_LOADER_STORED_H

#include "codec/codec.h"
#include "format/cursor.h"

/* A null image fails with DLPK_ERR_CONTENT. */
dlpk_status dlpk_stored_info(dlpk_cursor *cursor, size_t field, dlpk_image_info *out,
                             dlpk_error *error);

/* Reads and verifies only the bytes that decoding `window` needs. */
dlpk_status dlpk_stored_read(dlpk_cursor *cursor, size_t field, dlpk_rect window,
                             bool use_seek_index, dlpk_image *out, dlpk_error *error);

#endif
