/* Finds things by their names. */
#ifndef DLPK_PACK_SOURCES_TEXT_NAME_MAP_H
#define DLPK_PACK_SOURCES_TEXT_NAME_MAP_H

#include "format/arena.h"

/* Start from all zeroes. */
typedef struct dlpk_name_map {
    void *root;
    dlpk_arena arena;
} dlpk_name_map;

/* NULL if the name has no value. */
void *dlpk_name_map_get(const dlpk_name_map *map, const char *name);

/* Copies the name, and replaces any value that it had. */
dlpk_status dlpk_name_map_put(dlpk_name_map *map, const char *name, void *value, dlpk_error *error);

/* Leaves the map empty. The values are the caller's. */
void dlpk_name_map_free(dlpk_name_map *map);

#endif
