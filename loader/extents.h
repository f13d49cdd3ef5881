/* Tensors whose shape depends on the rows: on their images' sizes, or on their objects. */
#ifndef DLPK_LOADER_EXTENTS_H
#define DLPK_LOADER_EXTENTS_H

#include "loader/recipe.h"

/* One view of one sample, as its pipeline leaves it. */
typedef struct dlpk_extent {
    int32_t width, height, objects;
} dlpk_extent;

/* One view of a batch. */
typedef struct dlpk_extents {
    dlpk_extent *rows;
    uint32_t row_count;
    dlpk_extent largest; /* in each respect; set by dlpk_extents_measure */
} dlpk_extents;

/* A row's part of a tensor. It is dense, and what the sample does not fill of it is padding. */
typedef struct dlpk_room {
    uint8_t *data;
    dlpk_extent extent;
} dlpk_room;

void dlpk_extents_measure(dlpk_extents *extents);

/* A tensor of `rows` rooms of one extent. `allocator` may be NULL. */
dlpk_status dlpk_take_stacked(const dlpk_recipe *recipe, const dlpk_output *output, uint32_t rows,
                              dlpk_extent extent, const dlpk_allocator *allocator,
                              dlpk_tensor **out, dlpk_error *error);

/* A tensor that holds the measured rows in the way that the loader collates. */
dlpk_status dlpk_extents_take(const dlpk_extents *extents, const dlpk_recipe *recipe,
                              const dlpk_output *output, dlpk_tensor **out, dlpk_error *error);
dlpk_room dlpk_extents_room(const dlpk_extents *extents, const dlpk_tensor *tensor, uint32_t row);

#endif
