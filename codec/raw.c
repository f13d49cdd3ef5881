/* Raw pixels: interleaved bytes without a header, which are read where they lie. */
#include "codec/formats.h"

static size_t row_size(const dlpk_image_info *info)
{
    return (size_t)info->width * info->channels;
}

static bool is_whole(const dlpk_image *image)
{
    return image->size == row_size(&image->info) * image->info.height;
}

dlpk_status dlpk_raw_check(const dlpk_image *image, dlpk_buffer *memory, dlpk_error *error)
{
    (void)memory;
    if (is_whole(image))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%zu bytes of raw pixels do not match the recorded %d x %d x %d", image->size,
                     image->info.width, image->info.height, image->info.channels);
}

dlpk_range dlpk_raw_range(const dlpk_image *image, dlpk_rect window)
{
    if (!is_whole(image))
        return (dlpk_range){0, image->size};
    size_t stride = row_size(&image->info), channels = image->info.channels;
    return (dlpk_range){window.y * stride + window.x * channels,
                        (window.height - 1) * stride + window.width * channels};
}

dlpk_status dlpk_raw_open(const dlpk_image *image, dlpk_rect window, dlpk_reading *reading,
                          dlpk_error *error)
{
    DLPK_TRY(dlpk_raw_check(image, NULL, error));
    reading->row = image->data + dlpk_raw_range(image, window).offset;
    reading->stride = row_size(&image->info);
    return DLPK_OK;
}

dlpk_status dlpk_raw_encode(const dlpk_bitmap *bitmap, const dlpk_encoding *encoding,
                            dlpk_buffer *out, dlpk_error *error)
{
    (void)encoding;
    size_t size = (size_t)bitmap->width * bitmap->channels * bitmap->height;
    return dlpk_buffer_append(out, bitmap->pixels, size, error);
}
