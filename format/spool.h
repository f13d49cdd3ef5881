/* Any number of growing byte streams, held in bounded memory and one scratch file. */
#ifndef DLPK_FORMAT_SPOOL_H
#define DLPK_FORMAT_SPOOL_H

#include "base/file.h"

typedef struct dlpk_spool dlpk_spool;

dlpk_status dlpk_spool_create(const char *beside, size_t stream_count, dlpk_spool **out,
                              dlpk_error *error);
void dlpk_spool_destroy(dlpk_spool *spool);

dlpk_status dlpk_spool_append(dlpk_spool *spool, size_t stream, const void *data, size_t size,
                              dlpk_error *error);
uint64_t dlpk_spool_size(const dlpk_spool *spool, size_t stream);

/* The bytes must have been appended. */
dlpk_status dlpk_spool_read(const dlpk_spool *spool, size_t stream, uint64_t offset, void *out,
                            size_t size, dlpk_error *error);

#endif
