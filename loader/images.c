#include "loader/images.h"

#include <string.h>

static const dlpk_allocator *allocator_of(const dlpk_recipe *recipe)
{
    return recipe->allocator.allocate ? &recipe->allocator : NULL;
}

static size_t row_size(const dlpk_images *images)
{
    return dlpk_image_size(dlpk_pipeline_format(images->rendition->pipeline), images->width,
                           images->height);
}

static dlpk_status make_tensor(const dlpk_images *images, const dlpk_allocator *allocator,
                               dlpk_tensor **out, dlpk_error *error)
{
    dlpk_pixel_format format = dlpk_pipeline_format(images->rendition->pipeline);
    int64_t n = images->rows, c = format.channels, h = images->height, w = images->width;
    const struct {
        int64_t shape[4], strides[4];
    } layouts[] = {
        [DLPK_LAYOUT_NCHW] = {{n, c, h, w}, {c * h * w, h * w, w, 1}},
        [DLPK_LAYOUT_NHWC] = {{n, h, w, c}, {c * h * w, w * c, c, 1}},
        [DLPK_LAYOUT_CHANNELS_LAST] = {{n, c, h, w}, {c * h * w, 1, w * c, c}},
    };
    const dlpk_output *output = &images->recipe->renditions->outputs[images->rendition->image_at];
    dlpk_tensor like = output->like;
    like.dtype = format.dtype;
    like.ndim = 4;
    for (int i = 0; i < 4; i++) {
        like.shape[i] = layouts[images->recipe->layout].shape[i];
        like.strides[i] = layouts[images->recipe->layout].strides[i];
    }
    return dlpk_pool_take(output->pool, &like, images->rows * row_size(images), allocator, out,
                          error);
}

dlpk_status dlpk_images_open(dlpk_images *images, const dlpk_recipe *recipe, uint32_t view,
                             uint32_t rows, dlpk_error *error)
{
    images->recipe = recipe;
    images->rendition = &recipe->renditions->items[view];
    images->rows = rows;
    images->width = images->rendition->width;
    images->height = images->rendition->height;
    images->uneven = false;
    if (!recipe->outputs.image || !images->width)
        return DLPK_OK;
    dlpk_tensor *tensor;
    DLPK_TRY(make_tensor(images, allocator_of(recipe), &tensor, error));
    images->tensor = tensor;
    return DLPK_OK;
}

void dlpk_images_begin(dlpk_images *images)
{
    /* A stand-in need not have the size of the image that it replaces. */
    if (images->rendition->width)
        return;
    dlpk_tensor_release(dlpk_images_take(images));
    images->width = images->height = 0;
    images->uneven = false;
}

/* The caller's allocator may not be called on this thread, so the memory is our own. */
static dlpk_tensor *set_size(dlpk_images *images, int32_t width, int32_t height)
{
    pthread_mutex_lock(&images->sizing);
    dlpk_tensor *tensor = images->tensor;
    if (!images->width) {
        images->width = width;
        images->height = height;
        if (make_tensor(images, NULL, &tensor, NULL) == DLPK_OK)
            images->tensor = tensor;
    }
    pthread_mutex_unlock(&images->sizing);
    return tensor;
}

void *dlpk_images_row(dlpk_images *images, uint32_t row, int32_t width, int32_t height)
{
    dlpk_tensor *tensor = images->tensor;
    if (!tensor)
        tensor = set_size(images, width, height);
    if (width != images->width || height != images->height) {
        images->uneven = true;
        return NULL;
    }
    return tensor ? (uint8_t *)tensor->data + row * row_size(images) : NULL;
}

dlpk_status dlpk_images_settle(dlpk_images *images, dlpk_error *error)
{
    const dlpk_allocator *allocator = allocator_of(images->recipe);
    dlpk_tensor *ours = images->tensor, *theirs;
    if (!allocator || dlpk_tensor_is_foreign(ours))
        return DLPK_OK;
    DLPK_TRY(make_tensor(images, allocator, &theirs, error));
    memcpy(theirs->data, ours->data, images->rows * row_size(images));
    dlpk_tensor_release(ours);
    images->tensor = theirs;
    return DLPK_OK;
}

dlpk_tensor *dlpk_images_take(dlpk_images *images)
{
    return atomic_exchange(&images->tensor, NULL);
}
