/* Moves labels along with an image that is turned and then scaled while it is packed. */
#ifndef DLPK_PACK_LABEL_MAP_H
#define DLPK_PACK_LABEL_MAP_H

#include "format/arena.h"

typedef struct dlpk_label_map {
    int32_t from_width, from_height; /* 1 and 1 for normalised coordinates */
    uint8_t turn;                    /* an EXIF orientation */
    int32_t to_width, to_height;
} dlpk_label_map;

bool dlpk_label_map_is_identity(const dlpk_label_map *map);
bool dlpk_label_map_mirrors(const dlpk_label_map *map);

/* These work in place. Keypoints that are all zeroes, which means unlabelled, stay so. */
void dlpk_label_map_points(const dlpk_label_map *map, float *xy, size_t count);
void dlpk_label_map_boxes(const dlpk_label_map *map, float *boxes, size_t count);
void dlpk_label_map_keypoints(const dlpk_label_map *map, float *keypoints, size_t count);

/* These take the nearest pixel centre, and make a checked value point into `arena`. A mask must
 * have the map's size. Runs that do not cover that give DLPK_ERR_CONTENT. */
dlpk_status dlpk_label_map_mask(const dlpk_label_map *map, size_t item_size, dlpk_value *mask,
                                dlpk_arena *arena, dlpk_error *error);
dlpk_status dlpk_label_map_runs(const dlpk_label_map *map, dlpk_value *runs, dlpk_arena *arena,
                                dlpk_error *error);

#endif
