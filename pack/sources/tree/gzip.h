/* Decompresses gzip with zlib, since libarchive 3.6 ignores its checksums and would hand over the
 * bytes of a damaged download as if they were sound. */
#ifndef DLPK_PACK_SOURCES_TREE_GZIP_H
#define DLPK_PACK_SOURCES_TREE_GZIP_H

#include "pack/sources/tree/store.h"

#define DLPK_GZIP_MAGIC "\x1F\x8B"

typedef struct dlpk_gzip dlpk_gzip;

dlpk_status dlpk_gzip_open(const dlpk_stores *stores, dlpk_extent extent, dlpk_gzip **out,
                           dlpk_error *error);
void dlpk_gzip_close(dlpk_gzip *gzip);

/* Fills `out`, or as much of it as is left. Damage gives DLPK_ERR_CONTENT with the cause alone. */
dlpk_status dlpk_gzip_read(dlpk_gzip *gzip, uint8_t *out, uint32_t capacity, size_t *size,
                           dlpk_error *error);

#endif
