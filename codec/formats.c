/* The table of formats, and the calls that only check their arguments and pick from it. */
#include "codec/formats.h"

#include <inttypes.h>

/* The longest sides are those of the libraries. */
static const dlpk_codec codecs[] = {
    [DLPK_IMAGE_RAW] = {"raw", "raw", ".raw", INT32_MAX, dlpk_raw_check, dlpk_raw_open,
                        dlpk_raw_encode, NULL, NULL},
    [DLPK_IMAGE_JPEG] = {"jpeg", "JPEG", ".jpg", 65500, dlpk_libjpeg_check, dlpk_libjpeg_open,
                         dlpk_libjpeg_encode, dlpk_libjpeg_probe, dlpk_libjpeg_whole},
    [DLPK_IMAGE_PNG] = {"png", "PNG", ".png", 1000000, dlpk_png_check, dlpk_png_open,
                        dlpk_png_encode, dlpk_png_probe, dlpk_png_whole},
    [DLPK_IMAGE_WEBP] = {"webp", "WebP", ".webp", 16383, dlpk_webp_check, dlpk_webp_open,
                         dlpk_webp_encode, dlpk_webp_probe, dlpk_webp_whole},
};

const dlpk_codec *dlpk_codec_find(unsigned format)
{
    return format < DLPK_COUNT(codecs) ? &codecs[format] : NULL;
}

const char *dlpk_image_format_name(dlpk_image_format format)
{
    const dlpk_codec *codec = dlpk_codec_find(format);
    return codec ? codec->name : "unknown";
}

const char *dlpk_image_format_extension(dlpk_image_format format)
{
    const dlpk_codec *codec = dlpk_codec_find(format);
    return codec ? codec->extension : ".bin";
}

dlpk_status dlpk_image_check_size(int64_t width, int64_t height, uint64_t max_pixels,
                                  int32_t max_side, const char *title, dlpk_error *error)
{
    if ((uint64_t)width * (uint64_t)height > max_pixels)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%" PRId64 " x %" PRId64 " pixels are more than the limit of %" PRIu64
                         "; raise it with --max-pixels if the image is real",
                         width, height, max_pixels);
    if (DLPK_MAX(width, height) > max_side)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%" PRId64 " x %" PRId64
                         " pixels are more than the limit of %d a side for %s; "
                         "shrink the image or cut it into tiles",
                         width, height, max_side, title);
    return DLPK_OK;
}

dlpk_status dlpk_image_probe(const uint8_t *data, size_t size, uint64_t max_pixels,
                             dlpk_image_info *out, dlpk_error *error)
{
    dlpk_image_format format;
    if (!dlpk_image_sniff(data, size, &format))
        return dlpk_image_refuse(data, size, error);
    const dlpk_codec *codec = &codecs[format];
    dlpk_image_info info = {.format = format, .orientation = 1};
    DLPK_TRY(codec->probe(data, size, &info, error));

    DLPK_TRY(dlpk_image_check_size(info.width, info.height, max_pixels, codec->max_side,
                                   codec->title, error));
    *out = info;
    return DLPK_OK;
}

dlpk_status dlpk_image_expect(const dlpk_image *image, int64_t width, int64_t height, int channels,
                              dlpk_error *error)
{
    const dlpk_image_info *info = &image->info;
    if (width == info->width && height == info->height && channels == info->channels)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "the image is %" PRId64 " x %" PRId64 " x %d, which does not match the "
                     "recorded %d x %d x %d",
                     width, height, channels, info->width, info->height, info->channels);
}

static dlpk_status check_encoding(const dlpk_encoding *encoding, dlpk_error *error)
{
    bool lossy = encoding->format == DLPK_IMAGE_JPEG ||
                 (encoding->format == DLPK_IMAGE_WEBP && !encoding->lossless);
    if (lossy && (encoding->quality < 1 || encoding->quality > 100))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the quality must be from 1 to 100, not %d",
                         encoding->quality);
    if (encoding->orientation > 8)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the orientation must be from 1 to 8, not %d",
                         encoding->orientation);
    return DLPK_OK;
}

dlpk_status dlpk_image_encode(const uint8_t *pixels, int32_t width, int32_t height,
                              int32_t channels, const dlpk_encoding *encoding, dlpk_buffer *out,
                              dlpk_error *error)
{
    out->size = 0;
    const dlpk_codec *codec = dlpk_codec_find(encoding->format);
    if (!codec)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%d is no image format", encoding->format);
    DLPK_TRY(check_encoding(encoding, error));
    if (width < 1 || height < 1 || (channels != 1 && channels != 3))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "cannot encode %d x %d pixels of %d channels; an image has at least one "
                         "pixel, and 1 or 3 channels",
                         width, height, channels);
    if (DLPK_MAX(width, height) > codec->max_side)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%s holds at most %d pixels a side, not %d x %d; use --max-side or "
                         "another encoding",
                         codec->title, codec->max_side, width, height);

    dlpk_status status =
        codec->encode(&(dlpk_bitmap){pixels, width, height, channels}, encoding, out, error);
    if (status != DLPK_OK)
        out->size = 0;
    return status;
}
