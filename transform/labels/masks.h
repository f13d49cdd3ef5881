/* Draws semantic and instance masks at the size of a plan's output. */
#ifndef DLPK_TRANSFORM_LABELS_MASKS_H
#define DLPK_TRANSFORM_LABELS_MASKS_H

#include "transform/labels/objects.h"

/* Working memory for one mask at a time, on one thread. Start from all zeroes. */
typedef struct dlpk_mask_tools {
    dlpk_buffer spans, offsets, crossings;
} dlpk_mask_tools;

void dlpk_mask_tools_free(dlpk_mask_tools *tools);

/* `masks` has the stored mask of each tile, of uint8, uint16 or int32; one that is null counts as
 * padding. Writes all of the plan's pixels, in rows `stride` elements apart: the class at the
 * nearest centre after remap, or DLPK_IGNORED where the picture has padding or a warp's fill.
 * Fails with DLPK_ERR_CONTENT if a mask's size is not its image's, or as dlpk_labels_map. */
dlpk_status dlpk_mask_move(dlpk_mask_tools *tools, const dlpk_labels *labels, const dlpk_plan *plan,
                           const dlpk_value *masks, dlpk_dtype dtype, int64_t *out, size_t stride,
                           dlpk_error *error);

/* One sample's stored shapes. Each is NULL or null if it has none, and else has every row. */
typedef struct dlpk_shapes {
    const dlpk_value *polygons, *run_lengths;
} dlpk_shapes;

/* One plane for each survivor, at least as large as the plan. Strides are in bytes. */
typedef struct dlpk_mask_planes {
    uint8_t *data;
    size_t row_stride, plane_stride;
    /* NULL, or receives for each plane a rectangle outside which nothing was written. */
    dlpk_rect *touched;
} dlpk_mask_planes;

/* Sets the pixels of each survivor to 1 in planes that the caller has cleared. Fails with
 * DLPK_ERR_CONTENT if run lengths do not cover the image exactly. */
dlpk_status dlpk_instances_draw(dlpk_mask_tools *tools, const dlpk_plan *plan, int32_t tile,
                                const dlpk_shapes *shapes, const dlpk_survivor *survivors,
                                size_t count, const dlpk_mask_planes *out, dlpk_error *error);

#endif
