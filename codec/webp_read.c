/* Decoding WebP through libwebp. An animation stands for its first frame on a black canvas. */
#include <string.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "base/shortage.h"
#include "codec/exif.h"
#include "codec/formats.h"

#define DAMAGED "the WebP is damaged" DLPK_FETCH_AGAIN

/* What the container says. */
typedef struct webp_file {
    dlpk_image_info info;
    dlpk_rect frame; /* on the canvas, at even coordinates */
    WebPData coded;
} webp_file;

static uint8_t find_orientation(const WebPDemuxer *demuxer)
{
    WebPChunkIterator exif;
    if (!WebPDemuxGetChunk(demuxer, "EXIF", 1, &exif))
        return 1;
    uint8_t orientation = dlpk_exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
    return orientation;
}

static dlpk_status demux(const uint8_t *data, size_t size, webp_file *out, dlpk_error *error)
{
    WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
    WebPDemuxer *demuxer = WebPDemuxPartial(&(WebPData){data, size}, &state);
    WebPIterator frame;
    bool found = demuxer && state == WEBP_DEMUX_DONE && WebPDemuxGetFrame(demuxer, 1, &frame);
    if (found) {
        out->info = (dlpk_image_info){
            .width = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH),
            .height = WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT),
            .format = DLPK_IMAGE_WEBP,
            .channels = 3,
            .orientation = find_orientation(demuxer),
        };
        out->frame = (dlpk_rect){frame.x_offset, frame.y_offset, frame.width, frame.height};
        out->coded = frame.fragment;
        WebPDemuxReleaseIterator(&frame);
    }
    WebPDemuxDelete(demuxer);
    if (found)
        return DLPK_OK;
    if (state == WEBP_DEMUX_PARSING_HEADER || state == WEBP_DEMUX_PARSED_HEADER)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the WebP is cut short" DLPK_FETCH_AGAIN);
    return dlpk_fail(error, DLPK_ERR_CONTENT, DAMAGED);
}

static dlpk_status parse(const uint8_t *data, size_t size, webp_file *out, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    dlpk_shortage shortage = {0};
    while (dlpk_shortage_try(&shortage))
        status = demux(data, size, out, error);
    return dlpk_shortage_judge(&shortage, status, error);
}

dlpk_status dlpk_webp_probe(const uint8_t *data, size_t size, dlpk_image_info *info,
                            dlpk_error *error)
{
    webp_file file;
    DLPK_TRY(parse(data, size, &file, error));
    *info = file.info;
    return DLPK_OK;
}

static dlpk_status parse_image(const dlpk_image *image, webp_file *out, dlpk_error *error)
{
    DLPK_TRY(parse(image->data, image->size, out, error));
    return dlpk_image_expect(image, out->info.width, out->info.height, 3, error);
}

static dlpk_rect overlap(dlpk_rect a, dlpk_rect b)
{
    int32_t x = DLPK_MAX(a.x, b.x), y = DLPK_MAX(a.y, b.y);
    return (dlpk_rect){x, y, DLPK_MIN(a.x + a.width, b.x + b.width) - x,
                       DLPK_MIN(a.y + a.height, b.y + b.height) - y};
}

/* Fills `rgb` with an `area` of the canvas that starts at even coordinates. */
static dlpk_status decode_area(const webp_file *file, dlpk_rect area, uint8_t *rgb,
                               dlpk_error *error)
{
    size_t stride = (size_t)area.width * 3, size = stride * area.height;
    dlpk_rect part = overlap(area, file->frame);
    if (part.width != area.width || part.height != area.height)
        memset(rgb, 0, size);
    if (part.width <= 0 || part.height <= 0)
        return DLPK_OK;

    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return dlpk_fail(error, DLPK_ERR_STATE, "this libwebp does not fit; build dlpack again");
    config.options.use_cropping = 1;
    config.options.crop_left = part.x - file->frame.x;
    config.options.crop_top = part.y - file->frame.y;
    config.options.crop_width = part.width;
    config.options.crop_height = part.height;
    size_t offset = (part.y - area.y) * stride + (size_t)(part.x - area.x) * 3;
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){rgb + offset, stride, size - offset};

    VP8StatusCode result = VP8_STATUS_OK;
    dlpk_shortage shortage = {0};
    while (dlpk_shortage_try(&shortage))
        result = WebPDecode(file->coded.bytes, file->coded.size, &config);
    if (result == VP8_STATUS_OUT_OF_MEMORY || shortage.is_seen)
        return dlpk_fail_memory(error);
    return result == VP8_STATUS_OK ? DLPK_OK : dlpk_fail(error, DLPK_ERR_CONTENT, DAMAGED);
}

static dlpk_status decode_into(const webp_file *file, dlpk_rect area, dlpk_buffer *memory,
                               dlpk_error *error)
{
    DLPK_TRY(dlpk_buffer_reserve(memory, (size_t)area.width * area.height * 3, error));
    return decode_area(file, area, memory->data, error);
}

/* libwebp takes a crop's edges for the picture's when it upsamples chroma, so the window gets a
 * margin of one chroma sample. */
static dlpk_rect with_margin(dlpk_rect window, const dlpk_image_info *info)
{
    int32_t x = DLPK_MAX(window.x - 2, 0) & ~1, y = DLPK_MAX(window.y - 2, 0) & ~1;
    return (dlpk_rect){x, y, DLPK_MIN(window.x + window.width + 2, info->width) - x,
                       DLPK_MIN(window.y + window.height + 2, info->height) - y};
}

dlpk_status dlpk_webp_open(const dlpk_image *image, dlpk_rect window, dlpk_reading *reading,
                           dlpk_error *error)
{
    webp_file file;
    DLPK_TRY(parse_image(image, &file, error));
    dlpk_rect area = with_margin(window, &file.info);
    DLPK_TRY(decode_into(&file, area, reading->memory, error));
    reading->stride = (size_t)area.width * 3;
    reading->row = reading->memory->data + (window.y - area.y) * reading->stride +
                   (size_t)(window.x - area.x) * 3;
    return DLPK_OK;
}

dlpk_status dlpk_webp_check(const dlpk_image *image, dlpk_buffer *memory, dlpk_error *error)
{
    webp_file file;
    DLPK_TRY(parse_image(image, &file, error));
    /* The frame's first column is enough: its last row comes after all the coded data. */
    dlpk_rect column = {file.frame.x, file.frame.y, 1, file.frame.height};
    return decode_into(&file, column, memory, error);
}

dlpk_status dlpk_webp_whole(const dlpk_image *image, uint8_t *rgb, dlpk_error *error)
{
    webp_file file;
    DLPK_TRY(parse_image(image, &file, error));
    return decode_area(&file, (dlpk_rect){0, 0, file.info.width, file.info.height}, rgb, error);
}
