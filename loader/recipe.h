/* Everything that says what a loader's batches hold. It never changes while threads read it. */
#ifndef DLPK_LOADER_RECIPE_H
#define DLPK_LOADER_RECIPE_H

#include "loader/backend.h"
#include "loader/order.h"
#include "loader/outputs.h"

typedef struct dlpk_recipe {
    dlpk_provider provider;
    dlpk_order order;
    dlpk_outputs outputs;
    dlpk_pipeline *pipeline;
    dlpk_backend backend;
    dlpk_allocator allocator; /* all zeroes without one */
    dlpk_layout layout;
    dlpk_on_error on_error;
    uint32_t max_rows;
    int32_t width, height; /* of every image delivered, or 0 where that depends on the sample */
    uint32_t threads, prefetch;
} dlpk_recipe;

/* Checks the options and fills in their defaults. It takes the provider over: free `out` even if
 * this fails. */
dlpk_status dlpk_recipe_init(const dlpk_provider *provider, const dlpk_loader_options *given,
                             dlpk_recipe *out, dlpk_error *error);
void dlpk_recipe_free(dlpk_recipe *recipe);

/* The bytes of one image, and the tensor of `rows` such images. */
size_t dlpk_recipe_image_size(const dlpk_recipe *recipe, int32_t width, int32_t height);
dlpk_tensor dlpk_recipe_image_tensor(const dlpk_recipe *recipe, uint32_t rows, int32_t width,
                                     int32_t height);

#endif
