#include "pack/image.h"

#include <inttypes.h>
#include <string.h>

#include "codec/codec.h"
#include "transform/render.h"

enum { DEFAULT_QUALITY = 90 };

struct dlpk_image_packer {
    dlpk_encode encode;
    dlpk_exif exif; /* for the image at hand */
    uint32_t quality, max_side, min_side;
    uint64_t max_pixels;
    dlpk_decoder *decoder;
    dlpk_renderer *renderer;
    const dlpk_foreign_codec *foreign;
    dlpk_buffer foreign_pixels, pixels, file, index;
};

dlpk_status dlpk_image_packer_create(const dlpk_writer_options *options,
                                     const dlpk_foreign_codec *foreign, dlpk_cpu cpu,
                                     dlpk_image_packer **out, dlpk_error *error)
{
    dlpk_image_packer *packer = dlpk_alloc(1, sizeof *packer, error);
    if (!packer)
        return DLPK_ERR_MEMORY;
    *packer = (dlpk_image_packer){
        .encode = options->encode,
        .foreign = foreign,
        .quality = options->quality ? options->quality : DEFAULT_QUALITY,
        .max_side = options->max_side,
        .min_side = options->min_side,
        .max_pixels = options->max_pixels ? options->max_pixels : DLPK_DEFAULT_MAX_PIXELS,
    };
    dlpk_status status = dlpk_decoder_create(cpu, &packer->decoder, error);
    if (status == DLPK_OK)
        status = dlpk_renderer_create(cpu, &packer->renderer, error);
    if (status == DLPK_OK)
        *out = packer;
    else
        dlpk_image_packer_destroy(packer);
    return status;
}

void dlpk_image_packer_destroy(dlpk_image_packer *packer)
{
    if (!packer)
        return;
    dlpk_decoder_destroy(packer->decoder);
    dlpk_renderer_destroy(packer->renderer);
    dlpk_buffer_free(&packer->foreign_pixels);
    dlpk_buffer_free(&packer->pixels);
    dlpk_buffer_free(&packer->file);
    dlpk_buffer_free(&packer->index);
    free(packer);
}

static dlpk_status describe_pixels(const dlpk_value *value, uint64_t max_pixels,
                                   dlpk_image_info *out, dlpk_error *error)
{
    int64_t height = value->shape[0], width = value->shape[1];
    int64_t channels = value->ndim == 3 ? value->shape[2] : 1;
    if (value->ndim < 2 || value->ndim > 3 || height < 1 || width < 1 ||
        (channels != 1 && channels != 3))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "pixels must have the shape HxW or HxWx3, and no side of 0");
    if (height > DLPK_MAX_SIDE || width > DLPK_MAX_SIDE || (uint64_t)(height * width) > max_pixels)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%" PRId64 "x%" PRId64 " is past the limit of %" PRIu64
                         " pixels; raise max_pixels",
                         width, height, max_pixels);
    if ((uint64_t)(height * width * channels) != value->size)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "uint8 pixels of this shape take %" PRId64 " bytes, not %zu",
                         height * width * channels, value->size);
    *out = (dlpk_image_info){.width = (int32_t)width,
                             .height = (int32_t)height,
                             .format = DLPK_IMAGE_RAW,
                             .channels = (uint8_t)channels,
                             .orientation = 1};
    return DLPK_OK;
}

/* Makes `image` stand for a file, once that has proved to decode. */
static dlpk_status take_file(dlpk_image_packer *packer, const uint8_t *data, size_t size,
                             dlpk_image *image, dlpk_error *error)
{
    *image = (dlpk_image){.data = data, .size = size};
    DLPK_TRY(dlpk_image_probe(data, size, packer->max_pixels, &image->info, error));
    DLPK_TRY(dlpk_decoder_check(packer->decoder, image, &packer->index, error));
    if (packer->index.size > 0) {
        image->index = packer->index.data;
        image->index_size = packer->index.size;
    }
    if (packer->exif == DLPK_EXIF_IGNORE)
        image->info.orientation = 1;
    return DLPK_OK;
}

static bool is_foreign(const dlpk_image_packer *packer, const dlpk_image *image)
{
    return image->data && image->data == packer->foreign_pixels.data;
}

static dlpk_status take_foreign(dlpk_image_packer *packer, const dlpk_value *file,
                                dlpk_image *image, dlpk_error *error)
{
    dlpk_image_info info;
    DLPK_TRY(packer->foreign->decode(file->data, file->size, packer->max_pixels, &info,
                                     &packer->foreign_pixels, error));
    if (packer->exif == DLPK_EXIF_IGNORE)
        info.orientation = 1;
    *image = (dlpk_image){info, packer->foreign_pixels.data, packer->foreign_pixels.size, NULL, 0};
    return DLPK_OK;
}

static dlpk_status check_data(const dlpk_value *value, dlpk_error *error)
{
    if (!value->data && value->size > 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the image has a size but no data");
    return DLPK_OK;
}

static bool is_foreign_file(const dlpk_image_packer *packer, const dlpk_value *value)
{
    return value->ndim == 0 && packer->foreign &&
           packer->foreign->recognises(value->data, value->size);
}

dlpk_status dlpk_image_measure(const dlpk_image_packer *packer, const dlpk_value *value,
                               dlpk_image_info *out, dlpk_error *error)
{
    DLPK_TRY(check_data(value, error));
    if (is_foreign_file(packer, value))
        return packer->foreign->decode(value->data, value->size, packer->max_pixels, out, NULL,
                                       error);
    if (value->ndim == 0)
        return dlpk_image_probe(value->data, value->size, packer->max_pixels, out, error);
    return describe_pixels(value, packer->max_pixels, out, error);
}

static dlpk_status take_value(dlpk_image_packer *packer, const dlpk_value *value, dlpk_image *image,
                              dlpk_error *error)
{
    DLPK_TRY(check_data(value, error));
    if (is_foreign_file(packer, value))
        return take_foreign(packer, value, image, error);
    if (value->ndim == 0)
        return take_file(packer, value->data, value->size, image, error);
    *image = (dlpk_image){.data = value->data, .size = value->size};
    return describe_pixels(value, packer->max_pixels, &image->info, error);
}

/* The upright size that the image is stored at, which is never larger than it came. */
static dlpk_rect choose_size(const dlpk_image_packer *packer, const dlpk_image_info *info)
{
    int64_t width = dlpk_upright_width(info), height = dlpk_upright_height(info);
    int64_t longer = DLPK_MAX(width, height), shorter = DLPK_MIN(width, height);
    int64_t to = 1, from = 1;
    if (packer->max_side && packer->max_side < longer) {
        to = packer->max_side;
        from = longer;
    }
    if (packer->min_side && packer->min_side * from < shorter * to) {
        to = packer->min_side;
        from = shorter;
    }
    return (dlpk_rect){.width = (int32_t)DLPK_MAX((width * to + from / 2) / from, 1),
                       .height = (int32_t)DLPK_MAX((height * to + from / 2) / from, 1)};
}

/* A WebP file is a list of chunks after 12 bytes, each with a name, a size and even length. */
static bool is_lossy_webp(const dlpk_image *image)
{
    for (size_t at = 12; at + 8 <= image->size;) {
        if (memcmp(image->data + at, "VP8 ", 4) == 0)
            return true;
        uint32_t size;
        memcpy(&size, image->data + at + 4, sizeof size);
        at += 8 + (size_t)size + size % 2;
    }
    return false;
}

static dlpk_encoding choose_encoding(const dlpk_image_packer *packer, const dlpk_image *image)
{
    dlpk_encoding encoding = {.quality = (int)packer->quality, .orientation = 1};
    switch (packer->encode) {
    case DLPK_ENCODE_JPEG:
        encoding.format = DLPK_IMAGE_JPEG;
        break;
    case DLPK_ENCODE_WEBP:
    case DLPK_ENCODE_WEBP_LOSSLESS:
        encoding.format = DLPK_IMAGE_WEBP;
        encoding.lossless = packer->encode == DLPK_ENCODE_WEBP_LOSSLESS;
        break;
    case DLPK_ENCODE_RAW:
        encoding.format = DLPK_IMAGE_RAW;
        break;
    default:
        encoding.format = is_foreign(packer, image) ? DLPK_IMAGE_PNG : image->info.format;
        encoding.lossless = encoding.format == DLPK_IMAGE_WEBP && !is_lossy_webp(image);
    }
    return encoding;
}

/* Replaces `image` by its pixels under `plan`. */
static dlpk_status render(dlpk_image_packer *packer, const dlpk_plan *plan, dlpk_image *image,
                          dlpk_error *error)
{
    dlpk_pixel_format format = {DLPK_UINT8, image->info.channels, .interleaved = true};
    size_t size = (size_t)plan->width * plan->height * format.channels;
    DLPK_TRY(dlpk_buffer_reserve(&packer->pixels, size, error));
    dlpk_target target = dlpk_dense_target(packer->pixels.data, plan->width, plan->height, format);
    dlpk_row_source rows;
    DLPK_TRY(dlpk_decoder_start(packer->decoder, image, plan->tiles[0].window, &rows, error));
    DLPK_TRY(dlpk_render(packer->renderer, &plan->tiles[0], &rows, &target, error));
    *image = (dlpk_image){
        .info = {plan->width, plan->height, DLPK_IMAGE_RAW, image->info.channels, .orientation = 1},
        .data = packer->pixels.data,
        .size = size,
    };
    return DLPK_OK;
}

/* New pixels are stored upright, so the file needs no EXIF. */
static dlpk_status encode_anew(dlpk_image_packer *packer, dlpk_rect size, bool shrunk,
                               dlpk_image *image, dlpk_error *error)
{
    dlpk_encoding encoding = choose_encoding(packer, image);
    dlpk_plan plan;
    if (shrunk)
        dlpk_plan_resized(&image->info, size.width, size.height, DLPK_BICUBIC, &plan);
    else
        dlpk_plan_upright(&image->info, &plan);
    if (shrunk || image->info.format != DLPK_IMAGE_RAW || image->info.orientation > 1)
        DLPK_TRY(render(packer, &plan, image, error));
    if (encoding.format == DLPK_IMAGE_RAW)
        return DLPK_OK;
    DLPK_TRY(dlpk_image_encode(image->data, size.width, size.height, image->info.channels,
                               &encoding, &packer->file, error));
    return take_file(packer, packer->file.data, packer->file.size, image, error);
}

/* A file that would not reach the fast path even so, such as a CMYK one, stays as it came. */
static dlpk_status try_baseline(dlpk_image_packer *packer, dlpk_image *image, dlpk_error *error)
{
    dlpk_image rewritten = {0};
    dlpk_status status = dlpk_jpeg_to_baseline(image->data, image->size, &packer->file, error);
    if (status == DLPK_OK)
        status = take_file(packer, packer->file.data, packer->file.size, &rewritten, error);
    if (status == DLPK_OK && rewritten.index)
        *image = rewritten;
    return status == DLPK_ERR_CONTENT ? DLPK_OK : status;
}

dlpk_status dlpk_image_pack(dlpk_image_packer *packer, const dlpk_value *value, dlpk_exif exif,
                            dlpk_stored_image *out, dlpk_image_changes *changes, dlpk_error *error)
{
    packer->exif = exif;
    dlpk_image image;
    DLPK_TRY(take_value(packer, value, &image, error));
    dlpk_rect size = choose_size(packer, &image.info);
    changes->turned = image.info.orientation > 1;
    changes->shrunk = size.width != dlpk_upright_width(&image.info) ||
                      size.height != dlpk_upright_height(&image.info);

    bool keeps_pixels =
        packer->encode == DLPK_ENCODE_KEEP || packer->encode == DLPK_ENCODE_BASELINE;
    bool keeps_original = keeps_pixels && !changes->shrunk && is_foreign(packer, &image);
    if (changes->shrunk || !keeps_pixels || keeps_original)
        DLPK_TRY(encode_anew(packer, size, changes->shrunk, &image, error));
    else if (packer->encode == DLPK_ENCODE_BASELINE && image.info.format == DLPK_IMAGE_JPEG &&
             !image.index)
        DLPK_TRY(try_baseline(packer, &image, error));

    *out = (dlpk_stored_image){
        .info = image.info,
        .data = image.data,
        .size = image.size,
        .index = image.index,
        .index_size = image.index_size,
        .original = keeps_original ? value->data : NULL,
        .original_size = keeps_original ? value->size : 0,
        .is_source = value->ndim == 0 && image.data == value->data,
    };
    return DLPK_OK;
}
