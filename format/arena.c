#include "format/arena.h"

#include <string.h>

/* Anything larger is let go, so that one huge sample does not hold memory for the whole run. */
enum { SMALLEST_BLOCK = 1024, LARGEST_KEPT = 12 << 20, ALIGNMENT = 16 };

typedef struct dlpk_arena_block {
    struct dlpk_arena_block *older;
    size_t size;
    _Alignas(ALIGNMENT) uint8_t data[];
} block;

void *dlpk_arena_take(dlpk_arena *arena, size_t size, dlpk_error *error)
{
    size = DLPK_ROUND_UP(DLPK_MIN(size, (size_t)PTRDIFF_MAX), ALIGNMENT);
    block *newest = arena->newest;
    if (!newest || size > newest->size - arena->used) {
        size_t spare = newest ? DLPK_MIN(newest->size, LARGEST_KEPT / 8) : SMALLEST_BLOCK;
        newest = dlpk_alloc(1, sizeof *newest + size + spare, error);
        if (!newest)
            return NULL;
        newest->older = arena->newest;
        newest->size = size + spare;
        *arena = (dlpk_arena){newest, 0};
    }
    arena->used += size;
    return newest->data + arena->used - size;
}

void *dlpk_arena_copy(dlpk_arena *arena, const void *data, size_t size, dlpk_error *error)
{
    void *copy = dlpk_arena_take(arena, size, error);
    return copy && size > 0 ? memcpy(copy, data, size) : copy;
}

static void free_blocks(block *next)
{
    while (next) {
        block *older = next->older;
        free(next);
        next = older;
    }
}

void dlpk_arena_reset(dlpk_arena *arena)
{
    if (!arena->newest || arena->newest->size > LARGEST_KEPT) {
        dlpk_arena_free(arena);
        return;
    }
    free_blocks(arena->newest->older);
    arena->newest->older = NULL;
    arena->used = 0;
}

void dlpk_arena_free(dlpk_arena *arena)
{
    free_blocks(arena->newest);
    *arena = (dlpk_arena){0};
}
