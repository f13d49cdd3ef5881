/* Checked allocation. Each function returns NULL, with `error` filled, when memory runs out or a
 * size overflows. All of it is freed with free(). */
#ifndef DLPK_BASE_MEMORY_H
#define DLPK_BASE_MEMORY_H

#include <stdlib.h>

#include "base/error.h"

void *dlpk_alloc(size_t count, size_t size, dlpk_error *error);
void *dlpk_alloc_zeroed(size_t count, size_t size, dlpk_error *error);
void *dlpk_alloc_aligned(size_t alignment, size_t size, dlpk_error *error);
char *dlpk_strdup(const char *text, dlpk_error *error);
char *dlpk_format(dlpk_error *error, const char *format, ...) DLPK_PRINTF(2, 3);

/* Bytes that grow, also used for arrays of structs. Start from all zeroes. */
typedef struct dlpk_buffer {
    uint8_t *data;
    size_t size, capacity;
} dlpk_buffer;

/* Makes room for `capacity` bytes in all and keeps the content. `data` is then never NULL. */
dlpk_status dlpk_buffer_reserve(dlpk_buffer *buffer, size_t capacity, dlpk_error *error);
/* Adds `size` bytes, copied from `data` or, if that is NULL, zeroes. */
dlpk_status dlpk_buffer_append(dlpk_buffer *buffer, const void *data, size_t size,
                               dlpk_error *error);
/* Makes it `size` bytes of working memory, aligned to 64. Growing clears the content to zeroes,
 * so a kernel that reads past its input never meets memory that was not initialised. */
dlpk_status dlpk_buffer_scratch(dlpk_buffer *buffer, size_t size, dlpk_error *error);
void dlpk_buffer_free(dlpk_buffer *buffer);

#endif
