#include "loader/images.h"

#include "loader/extents.h"

static const dlpk_rendition *rendition_of(const dlpk_images *images)
{
    return &images->recipe->renditions->items[images->output->view];
}

static dlpk_status make_tensor(dlpk_images *images, const dlpk_allocator *allocator,
                               dlpk_error *error)
{
    dlpk_tensor *tensor;
    DLPK_TRY(dlpk_take_stacked(images->recipe, images->output, images->rows,
                               (dlpk_extent){.width = images->width, .height = images->height},
                               allocator, &tensor, error));
    images->tensor = tensor;
    return DLPK_OK;
}

dlpk_status dlpk_images_open(dlpk_images *images, const dlpk_recipe *recipe,
                             const dlpk_output *output, uint32_t rows, dlpk_error *error)
{
    images->recipe = recipe;
    images->output = output;
    images->rows = rows;
    images->width = rendition_of(images)->width;
    images->height = rendition_of(images)->height;
    return images->width ? make_tensor(images, dlpk_recipe_allocator(recipe), error) : DLPK_OK;
}

void dlpk_images_begin(dlpk_images *images)
{
    /* A stand-in need not have the size of the image that it replaces. */
    if (rendition_of(images)->width)
        return;
    dlpk_tensor_release(dlpk_images_take(images));
    images->width = images->height = 0;
}

/* The caller's allocator may not be called on this thread, so the memory is our own. */
static dlpk_tensor *set_size(dlpk_images *images, int32_t width, int32_t height)
{
    pthread_mutex_lock(&images->sizing);
    if (!images->width) {
        images->width = width;
        images->height = height;
        (void)make_tensor(images, NULL, NULL);
    }
    pthread_mutex_unlock(&images->sizing);
    return images->tensor;
}

void *dlpk_images_row(dlpk_images *images, uint32_t row, int32_t width, int32_t height)
{
    dlpk_tensor *tensor = images->tensor;
    if (!tensor)
        tensor = set_size(images, width, height);
    if (!tensor || width != images->width || height != images->height)
        return NULL;
    return (uint8_t *)tensor->data + row * tensor->strides[0] * dlpk_dtype_size(tensor->dtype);
}

dlpk_tensor *dlpk_images_take(dlpk_images *images)
{
    return atomic_exchange(&images->tensor, NULL);
}
