#include "pack/sources/images/foreign.h"

#include "base/shortage.h"
#include "codec/codec.h"

enum { MAX_SIDE = 1000000 }; /* that of PNG, which they are stored as */

static bool is_foreign(const uint8_t *data, size_t size)
{
    return dlpk_is_tiff(data, size) || dlpk_is_gif(data, size) || dlpk_is_bmp(data, size);
}

static dlpk_status decode(const uint8_t *data, size_t size, uint64_t max_pixels,
                          dlpk_image_info *info, dlpk_buffer *pixels, dlpk_error *error)
{
    const dlpk_foreign_job job = {data, size, max_pixels, info, pixels, error};
    dlpk_status status = DLPK_OK;
    dlpk_shortage shortage = {0};
    while (dlpk_shortage_try(&shortage))
        status = dlpk_is_tiff(data, size)  ? dlpk_tiff_decode(&job)
                 : dlpk_is_gif(data, size) ? dlpk_gif_decode(&job)
                                           : dlpk_bmp_decode(&job);
    return dlpk_shortage_judge(&shortage, status, error);
}

const dlpk_foreign_codec dlpk_foreign_images = {is_foreign, decode};

dlpk_status dlpk_any_image_probe(const uint8_t *data, size_t size, uint64_t max_pixels,
                                 dlpk_image_info *out, dlpk_error *error)
{
    return is_foreign(data, size) ? decode(data, size, max_pixels, out, NULL, error)
                                  : dlpk_image_probe(data, size, max_pixels, out, error);
}

dlpk_status dlpk_foreign_begin(const dlpk_foreign_job *job, int64_t width, int64_t height,
                               int channels)
{
    if (width < 1 || height < 1)
        return dlpk_fail(job->error, DLPK_ERR_CONTENT, "the image has no pixels");
    DLPK_TRY(dlpk_image_check_size(width, height, job->max_pixels, MAX_SIDE, "PNG", job->error));
    *job->info =
        (dlpk_image_info){(int32_t)width, (int32_t)height, DLPK_IMAGE_RAW, (uint8_t)channels, 1};
    if (!job->pixels)
        return DLPK_OK;
    size_t size = (size_t)(width * height * channels);
    DLPK_TRY(dlpk_buffer_reserve(job->pixels, size, job->error));
    job->pixels->size = size;
    return DLPK_OK;
}
