/* Moves boxes and keypoints along a tile's trail.
 *
 *     dlpk_objects_move(&labels, &plan, tile, &objects, survivors, &count, error);
 *     for each survivor: its `box`; from its `row` of every other field of the group, the class
 *         through dlpk_labels_map, the area times `area_factor`, the keypoints through
 *         dlpk_keypoints_move, and the rest as it is; and see transform/labels/masks.h
 *
 * A mosaic's objects are those of its first tile, then those of the second, and so on. */
#ifndef DLPK_TRANSFORM_LABELS_OBJECTS_H
#define DLPK_TRANSFORM_LABELS_OBJECTS_H

#include "transform/labels/classes.h"

/* One sample's objects as they are stored. An array is NULL if the sample has no such field. */
typedef struct dlpk_objects {
    size_t count;
    const float *boxes; /* without them every object survives */
    const int64_t *classes;
    const uint8_t *crowd;
} dlpk_objects;

typedef struct dlpk_survivor {
    uint32_t row;
    float box[4];      /* in the pipeline's box_format; zeroes without boxes */
    float area_factor; /* the growth of all areas, times the share of its box that is left */
} dlpk_survivor;

/* Writes the objects that are left, in their order, to `out`, which has room for all. Fails with
 * DLPK_ERR_ARGUMENT if filter_boxes needs boxes or classes and there are none. */
dlpk_status dlpk_objects_move(const dlpk_labels *labels, const dlpk_plan *plan, int32_t tile,
                              const dlpk_objects *objects, dlpk_survivor *out, size_t *count,
                              dlpk_error *error);

/* Moves a further box of an object, which no filter judges. Gives zeroes if nothing is left. */
void dlpk_box_move(const dlpk_labels *labels, const dlpk_plan *plan, int32_t tile,
                   const float stored[4], float out[4]);

/* Moves one object's `count` times x, y and visibility. `twins` comes from base/flip_pairs.h;
 * with NULL, none change places. */
void dlpk_keypoints_move(const dlpk_trail *trail, const uint32_t *twins, size_t count,
                         const float *stored, float *out);

#endif
