#include "pack/sources/text/name_map.h"

#include <search.h>
#include <string.h>

typedef struct pair {
    const char *name;
    void *value;
} pair;

static int compare_pairs(const void *left, const void *right)
{
    return strcmp(((const pair *)left)->name, ((const pair *)right)->name);
}

void *dlpk_name_map_get(const dlpk_name_map *map, const char *name)
{
    pair **found = tfind(&(pair){.name = name}, &map->root, compare_pairs);
    return found ? (*found)->value : NULL;
}

dlpk_status dlpk_name_map_put(dlpk_name_map *map, const char *name, void *value, dlpk_error *error)
{
    size_t size = strlen(name) + 1;
    pair *added = dlpk_arena_take(&map->arena, sizeof *added + size, error);
    if (!added)
        return DLPK_ERR_MEMORY;
    added->name = memcpy(added + 1, name, size);
    pair **found = tsearch(added, &map->root, compare_pairs);
    if (!found)
        return dlpk_fail_memory(error);
    (*found)->value = value;
    return DLPK_OK;
}

static void leave_to_arena(void *item)
{
    (void)item;
}

void dlpk_name_map_free(dlpk_name_map *map)
{
    tdestroy(map->root, leave_to_arena);
    dlpk_arena_free(&map->arena);
    map->root = NULL;
}
