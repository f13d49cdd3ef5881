/* The pixels of one view of a batch in the making. */
#ifndef DLPK_LOADER_IMAGES_H
#define DLPK_LOADER_IMAGES_H

#include "loader/recipe.h"

/* Start from all zeroes, with `sizing` initialised. */
typedef struct dlpk_images {
    const dlpk_recipe *recipe;
    const dlpk_rendition *rendition;
    uint32_t rows;
    /* Where the size depends on the sample, the first row to be read sets it. */
    _Atomic(dlpk_tensor *) tensor;
    int32_t width, height;
    atomic_bool uneven; /* some row has another size */
    pthread_mutex_t sizing;
} dlpk_images;

/* Takes the memory, if images are delivered and their size is known beforehand. */
dlpk_status dlpk_images_open(dlpk_images *images, const dlpk_recipe *recipe, uint32_t view,
                             uint32_t rows, dlpk_error *error);

/* Starts a round. */
void dlpk_images_begin(dlpk_images *images);

/* Where a row of this size is rendered. NULL if the batch cannot hold it: then it is `uneven`, or
 * else has no `tensor` for lack of memory. May be called on any thread. */
void *dlpk_images_row(dlpk_images *images, uint32_t row, int32_t width, int32_t height);

/* Makes sure that the memory is the allocator's, if there is one. */
dlpk_status dlpk_images_settle(dlpk_images *images, dlpk_error *error);

/* Hands the tensor over; NULL if there is none. */
dlpk_tensor *dlpk_images_take(dlpk_images *images);

#endif
