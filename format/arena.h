/* Memory for what is read of one sample. It is handed out in pieces that never move, and given
 * back all at once; after the first few samples that needs no allocation. */
#ifndef DLPK_FORMAT_ARENA_H
#define DLPK_FORMAT_ARENA_H

#include "base/memory.h"

/* Start from all zeroes. */
typedef struct dlpk_arena {
    struct dlpk_arena_block *newest;
    size_t used; /* of the newest block */
} dlpk_arena;

/* Aligned to 16. NULL, with `error` filled, when memory runs out. */
void *dlpk_arena_take(dlpk_arena *arena, size_t size, dlpk_error *error);
void *dlpk_arena_copy(dlpk_arena *arena, const void *data, size_t size, dlpk_error *error);
void dlpk_arena_reset(dlpk_arena *arena);
void dlpk_arena_free(dlpk_arena *arena);

#endif
