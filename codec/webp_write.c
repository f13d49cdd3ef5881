/* Encoding WebP through libwebp. */
#include <webp/encode.h>
#include <webp/mux.h>

#include "base/shortage.h"
#include "codec/exif.h"
#include "codec/formats.h"

/* libwebp may crash when told of a failure, so that is only noted. */
static int append_bytes(const uint8_t *data, size_t size, const WebPPicture *picture)
{
    if (dlpk_buffer_append(picture->custom_ptr, data, size, NULL) != DLPK_OK)
        *(bool *)picture->user_data = true;
    return 1;
}

/* WebP has no grey, so grey goes into all three channels. */
static bool import_pixels(WebPPicture *picture, const dlpk_bitmap *bitmap)
{
    picture->width = bitmap->width;
    picture->height = bitmap->height;
    if (bitmap->channels == 3)
        return WebPPictureImportRGB(picture, bitmap->pixels, bitmap->width * 3);
    picture->use_argb = 1;
    if (!WebPPictureAlloc(picture))
        return false;
    const uint8_t *grey = bitmap->pixels;
    for (size_t y = 0; y < (size_t)bitmap->height; y++)
        for (size_t x = 0; x < (size_t)bitmap->width; x++)
            picture->argb[y * picture->argb_stride + x] = 0xFF000000U | *grey++ * 0x010101U;
    return true;
}

static dlpk_status explain(WebPEncodingError cause, dlpk_error *error)
{
    if (cause == VP8_ENC_ERROR_PARTITION0_OVERFLOW || cause == VP8_ENC_ERROR_PARTITION_OVERFLOW ||
        cause == VP8_ENC_ERROR_FILE_TOO_BIG)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the image has more detail than one WebP holds; use --max-side, a lower "
                         "--quality or another encoding");
    /* The arguments are known to be good. */
    return dlpk_fail_memory(error);
}

static dlpk_status add_orientation(dlpk_buffer *file, uint8_t orientation, dlpk_error *error)
{
    uint8_t exif[DLPK_EXIF_SIZE];
    dlpk_exif_write(exif, orientation);
    WebPData joined = {0};
    WebPMux *mux = WebPMuxCreate(&(WebPData){file->data, file->size}, 0);
    bool done = mux &&
                WebPMuxSetChunk(mux, "EXIF", &(WebPData){exif, sizeof exif}, 0) == WEBP_MUX_OK &&
                WebPMuxAssemble(mux, &joined) == WEBP_MUX_OK;
    WebPMuxDelete(mux);
    file->size = 0;
    dlpk_status status =
        done ? dlpk_buffer_append(file, joined.bytes, joined.size, error) : dlpk_fail_memory(error);
    WebPDataClear(&joined);
    return status;
}

static dlpk_status encode(const dlpk_bitmap *bitmap, const dlpk_encoding *encoding,
                          dlpk_buffer *out, dlpk_error *error)
{
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigInit(&config) || !WebPPictureInit(&picture))
        return dlpk_fail(error, DLPK_ERR_STATE, "this libwebp does not fit; build dlpack again");
    config.lossless = picture.use_argb = encoding->lossless;
    if (!encoding->lossless)
        config.quality = encoding->quality;
    bool lacks_bytes = false;
    picture.user_data = &lacks_bytes;
    picture.writer = append_bytes;
    picture.custom_ptr = out;
    out->size = 0;

    bool done = import_pixels(&picture, bitmap) && WebPEncode(&config, &picture);
    WebPEncodingError cause = picture.error_code;
    WebPPictureFree(&picture);
    if (!done || lacks_bytes)
        return explain(cause, error);
    return encoding->orientation > 1 ? add_orientation(out, encoding->orientation, error) : DLPK_OK;
}

/* Short of memory, the lossless encoder can report success for a broken file. */
dlpk_status dlpk_webp_encode(const dlpk_bitmap *bitmap, const dlpk_encoding *encoding,
                             dlpk_buffer *out, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    dlpk_shortage shortage = {0};
    while (dlpk_shortage_try(&shortage))
        status = encode(bitmap, encoding, out, error);
    return dlpk_shortage_judge(&shortage, status, error);
}
