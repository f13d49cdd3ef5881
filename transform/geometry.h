/* Folds geometric steps into a tile. Callers see the picture as the steps so far have left it:
 * upright, with x to the right and y down. */
#ifndef DLPK_TRANSFORM_GEOMETRY_H
#define DLPK_TRANSFORM_GEOMETRY_H

#include "transform/plan.h"

typedef struct dlpk_geometry {
    dlpk_tile *tile;
    int32_t size[2]; /* of the picture */
    /* The rest is private, and along the stored axes. */
    bool resized;
    int32_t origin[2];    /* of the resize's input, in the image or in `before` */
    int32_t direction[2]; /* -1 where the picture was mirrored at the last resize */
} dlpk_geometry;

void dlpk_geometry_start(dlpk_geometry *geometry, const dlpk_image_info *image, dlpk_tile *tile);
void dlpk_geometry_flip(dlpk_geometry *geometry, int axis);
void dlpk_geometry_transpose(dlpk_geometry *geometry);

/* As dlpk_view_crop. `padding` may be NULL for a crop that stays inside the picture. At most
 * DLPK_MAX_LAYERS crops may pad. */
void dlpk_geometry_crop(dlpk_geometry *geometry, const int32_t corner[2], const int32_t size[2],
                        const dlpk_layer *padding);

/* `size` differs from the picture's. Padding that was added since an earlier resize must be
 * constant. */
void dlpk_geometry_resize(dlpk_geometry *geometry, const int32_t size[2],
                          dlpk_interpolation interpolation, bool antialias);

/* Trims every stage to what the picture shows, and sets the tile's window and place. */
void dlpk_geometry_finish(dlpk_geometry *geometry);

#endif
