/* PNG through libpng. */
#include <string.h>

#include "codec/exif.h"
#include "codec/formats.h"
#include "codec/png_library.h"

#define CUT_SHORT "the PNG is cut short" DLPK_FETCH_AGAIN

/* A chunk is its length, its type, its content and a checksum. IHDR comes first. */
enum { SIGNATURE_SIZE = 8, CHUNK_TYPE = 4, CHUNK_CONTENT = 8, CHUNK_OVERHEAD = 12, IHDR_SIZE = 13 };

/* Looked for here because libpng would have to decode the pixels to reach a chunk behind them. */
static uint8_t find_orientation(const uint8_t *data, size_t size)
{
    for (size_t at = SIGNATURE_SIZE; size - at >= CHUNK_OVERHEAD;) {
        size_t length = dlpk_big_endian32(data + at);
        if (length > size - at - CHUNK_OVERHEAD || memcmp(data + at + CHUNK_TYPE, "IEND", 4) == 0)
            break;
        if (memcmp(data + at + CHUNK_TYPE, "eXIf", 4) == 0)
            return dlpk_exif_orientation(data + at + CHUNK_CONTENT, length);
        at += length + CHUNK_OVERHEAD;
    }
    return 1;
}

dlpk_status dlpk_png_probe(const uint8_t *data, size_t size, dlpk_image_info *info,
                           dlpk_error *error)
{
    if (size < SIGNATURE_SIZE + CHUNK_OVERHEAD + IHDR_SIZE)
        return dlpk_fail(error, DLPK_ERR_CONTENT, CUT_SHORT);
    const uint8_t *type = data + SIGNATURE_SIZE + CHUNK_TYPE;
    if (memcmp(type, "CgBI", 4) == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "Apple's CgBI variant of PNG is not supported; save it as a standard PNG");
    const uint8_t *header = data + SIGNATURE_SIZE + CHUNK_CONTENT;
    uint32_t width = dlpk_big_endian32(header), height = dlpk_big_endian32(header + 4);
    if (memcmp(type, "IHDR", 4) != 0 || width < 1 || width > INT32_MAX || height < 1 ||
        height > INT32_MAX)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the PNG's header is damaged" DLPK_FETCH_AGAIN);
    info->width = width;
    info->height = height;
    info->channels = header[9] & PNG_COLOR_MASK_COLOR ? 3 : 1;
    info->orientation = find_orientation(data, size);
    return DLPK_OK;
}

/* One file being read or written. */
typedef struct png_stream {
    png_structp png;
    png_infop header;
    dlpk_error *error;
    dlpk_status status; /* set before libpng jumps */
    const uint8_t *next, *end;
    dlpk_buffer *out;
    int passes;
} png_stream;

/* Every function that calls libpng runs below this, which returns the status if libpng fails. */
#define CATCH(stream, error_out)                                                                   \
    do {                                                                                           \
        (stream)->error = (error_out);                                                             \
        if (setjmp(png_jmpbuf((stream)->png)) != 0)                                                \
            return (stream)->status;                                                               \
    } while (0)

static _Noreturn void give_up(png_stream *stream, dlpk_status status)
{
    stream->status = status;
    png_longjmp(stream->png, 1);
}

static void on_error(png_structp png, const char *cause)
{
    png_stream *stream = png_get_error_ptr(png);
    /* When writing, the arguments are known to be good. */
    if (stream->out || strcasestr(cause, "memory"))
        give_up(stream, dlpk_fail_memory(stream->error));
    give_up(stream, dlpk_fail(stream->error, DLPK_ERR_CONTENT,
                              "the PNG is damaged (%s)" DLPK_FETCH_AGAIN, cause));
}

/* The handlers are set afterwards, as on_error cannot serve before `stream->png` is known. */
static dlpk_status adopt(png_stream *stream, png_structp png, dlpk_error *error)
{
    stream->png = png;
    stream->header = png_create_info_struct(png);
    if (!stream->header)
        return dlpk_fail_memory(error);
    png_set_error_fn(png, stream, on_error, dlpk_png_on_warning);
    return DLPK_OK;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void read_bytes(png_structp png, uint8_t *out, size_t size)
{
    png_stream *stream = png_get_io_ptr(png);
    if (size > (size_t)(stream->end - stream->next))
        give_up(stream, dlpk_fail(stream->error, DLPK_ERR_CONTENT, CUT_SHORT));
    memcpy(out, stream->next, size);
    stream->next += size;
}

/* Reads up to the pixels, and asks for them as 8-bit grey or RGB. */
static dlpk_status begin_reading(png_stream *stream, const dlpk_image *image, bool grey_as_rgb,
                                 dlpk_error *error)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, dlpk_png_on_warning);
    DLPK_TRY(adopt(stream, png, error));
    stream->next = image->data;
    stream->end = image->data + image->size;
    CATCH(stream, error);
    png_set_read_fn(png, stream, read_bytes);
    dlpk_png_prepare_reading(png);
    png_read_info(png, stream->header);
    DLPK_TRY(dlpk_image_expect(
        image, png_get_image_width(png, stream->header), png_get_image_height(png, stream->header),
        png_get_color_type(png, stream->header) & PNG_COLOR_MASK_COLOR ? 3 : 1, error));

    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    if (grey_as_rgb)
        png_set_gray_to_rgb(png);
    stream->passes = png_set_interlace_handling(png);
    png_read_update_info(png, stream->header);
    return DLPK_OK;
}

static void end_reading(png_stream *stream)
{
    png_destroy_read_struct(&stream->png, &stream->header, NULL);
}

/* Goes through `total` rows in each pass, and keeps `count` of them from `first` on. */
static void read_passes(const png_stream *stream, uint8_t *out, size_t total, size_t first,
                        size_t count)
{
    size_t stride = png_get_rowbytes(stream->png, stream->header);
    for (int pass = 0; pass < stream->passes; pass++) {
        for (size_t y = 0; y < total; y++) {
            bool wanted = y >= first && y < first + count;
            png_read_row(stream->png, wanted ? out + (y - first) * stride : NULL, NULL);
        }
    }
}

static dlpk_status read_rows(png_stream *stream, uint8_t *out, size_t total, size_t first,
                             size_t count, dlpk_error *error)
{
    CATCH(stream, error);
    read_passes(stream, out, total, first, count);
    return DLPK_OK;
}

static dlpk_status next_row(dlpk_reading *reading, dlpk_error *error)
{
    return read_rows(reading->stream, reading->memory->data, 1, 0, 1, error);
}

static void close_stream(void *stream)
{
    end_reading(stream);
    free(stream);
}

dlpk_status dlpk_png_open(const dlpk_image *image, dlpk_rect window, dlpk_reading *reading,
                          dlpk_error *error)
{
    png_stream *stream = dlpk_alloc_zeroed(1, sizeof *stream, error);
    if (!stream)
        return DLPK_ERR_MEMORY;
    reading->stream = stream;
    reading->close = close_stream;
    DLPK_TRY(begin_reading(stream, image, false, error));

    /* An interlaced row is complete only after the last pass, so the window's rows are held. */
    bool interlaced = stream->passes > 1;
    size_t stride = png_get_rowbytes(stream->png, stream->header);
    DLPK_TRY(
        dlpk_buffer_reserve(reading->memory, stride * (interlaced ? window.height : 1), error));
    uint8_t *rows = reading->memory->data;
    reading->row = rows + (size_t)window.x * image->info.channels;
    if (interlaced) {
        reading->stride = stride;
        return read_rows(stream, rows, image->info.height, window.y, window.height, error);
    }
    reading->refill = next_row;
    return read_rows(stream, NULL, window.y, 0, 0, error);
}

/* Reads every row, and keeps them as RGB unless `rgb` is NULL. With the last row libpng has
 * verified the checksums of the pixel data, so what follows that may be missing. */
dlpk_status dlpk_png_whole(const dlpk_image *image, uint8_t *rgb, dlpk_error *error)
{
    png_stream stream = {0};
    size_t height = image->info.height;
    dlpk_status status = begin_reading(&stream, image, rgb != NULL, error);
    if (status == DLPK_OK)
        status = read_rows(&stream, rgb, height, 0, rgb ? height : 0, error);
    end_reading(&stream);
    return status;
}

dlpk_status dlpk_png_check(const dlpk_image *image, dlpk_buffer *memory, dlpk_error *error)
{
    (void)memory;
    return dlpk_png_whole(image, NULL, error);
}

/* ---- Writing --------------------------------------------------------------------------------- */

static void write_bytes(png_structp png, uint8_t *data, size_t size)
{
    png_stream *stream = png_get_io_ptr(png);
    dlpk_status status = dlpk_buffer_append(stream->out, data, size, stream->error);
    if (status != DLPK_OK)
        give_up(stream, status);
}

static void flush_nothing(png_structp png)
{
    (void)png;
}

static void write_chunks(png_stream *stream, const dlpk_bitmap *bitmap, uint8_t orientation)
{
    png_set_write_fn(stream->png, stream, write_bytes, flush_nothing);
    png_set_IHDR(stream->png, stream->header, bitmap->width, bitmap->height, 8,
                 bitmap->channels == 1 ? PNG_COLOR_TYPE_GRAY : PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(stream->png, stream->header);
    if (orientation > 1) {
        uint8_t exif[DLPK_EXIF_SIZE];
        dlpk_exif_write(exif, orientation);
        png_write_chunk(stream->png, (const uint8_t *)"eXIf", exif, sizeof exif);
    }
    for (size_t y = 0; y < (size_t)bitmap->height; y++)
        png_write_row(stream->png, bitmap->pixels + y * bitmap->width * bitmap->channels);
    png_write_end(stream->png, NULL);
}

static dlpk_status write_file(png_stream *stream, const dlpk_bitmap *bitmap, uint8_t orientation,
                              dlpk_error *error)
{
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, dlpk_png_on_warning);
    DLPK_TRY(adopt(stream, png, error));
    CATCH(stream, error);
    write_chunks(stream, bitmap, orientation);
    return DLPK_OK;
}

dlpk_status dlpk_png_encode(const dlpk_bitmap *bitmap, const dlpk_encoding *encoding,
                            dlpk_buffer *out, dlpk_error *error)
{
    png_stream stream = {.out = out};
    dlpk_status status = write_file(&stream, bitmap, encoding->orientation, error);
    png_destroy_write_struct(&stream.png, &stream.header);
    return status;
}
