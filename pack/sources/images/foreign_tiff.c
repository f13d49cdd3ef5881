/* A TIFF's first page, through libtiff's conversion to 8-bit RGB. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tiffio.h>

#include "pack/sources/images/foreign.h"

enum { MESSAGE_SIZE = 1024 }; /* what libtiff writes into */

typedef struct input {
    const dlpk_foreign_job *job;
    uint64_t position;
} input;

/* libtiff before 4.5 reports only through handlers for the whole process. */
static _Thread_local char complaint[MESSAGE_SIZE];
static _Thread_local bool has_lost_tag;

bool dlpk_is_tiff(const uint8_t *data, size_t size)
{
    static const char starts[][4] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
    for (size_t i = 0; size >= 4 && i < DLPK_COUNT(starts); i++)
        if (memcmp(data, starts[i], 4) == 0)
            return true;
    return false;
}

DLPK_PRINTF(2, 0) static void note_error(const char *module, const char *format, va_list arguments)
{
    (void)module;
    if (!complaint[0])
        vsnprintf(complaint, sizeof complaint, format, arguments);
}

/* These decoders only warn when they make pixels up. */
static bool tells_of_wrong_pixels(const char *module, const char *text)
{
    static const char *const decoders[] = {"Fax", "JPEGLib", "LibJpeg", "PackBits", "JBIG"};
    for (size_t i = 0; module && i < DLPK_COUNT(decoders); i++)
        if (strncmp(module, decoders[i], strlen(decoders[i])) == 0)
            return true;
    return strstr(text, "Improper JPEG") != NULL;
}

/* libtiff goes on without a tag that it cannot read. Without its palette, a picture turns grey. */
static bool tells_of_lost_tag(const char *text)
{
    static const char *const needed[] = {"ColorMap", "Photometric", "Predictor", "FillOrder"};
    for (size_t i = 0; i < DLPK_COUNT(needed); i++)
        if (strstr(text, needed[i]) && strcasestr(text, "ignor"))
            return true;
    return false;
}

DLPK_PRINTF(2, 0)
static void note_warning(const char *module, const char *format, va_list arguments)
{
    char text[MESSAGE_SIZE];
    vsnprintf(text, sizeof text, format, arguments);
    has_lost_tag |= tells_of_lost_tag(text);
    if (!complaint[0] && (has_lost_tag || tells_of_wrong_pixels(module, text)))
        memcpy(complaint, text, sizeof text);
}

static void set_handlers(void)
{
    TIFFSetErrorHandler(note_error);
    TIFFSetWarningHandler(note_warning);
}

static tmsize_t read_bytes(thandle_t handle, void *out, tmsize_t wanted)
{
    input *in = handle;
    if (in->position >= in->job->size)
        return 0;
    size_t size = DLPK_MIN((size_t)wanted, in->job->size - in->position);
    memcpy(out, in->job->data + in->position, size);
    in->position += size;
    return (tmsize_t)size;
}

static tmsize_t write_nothing(thandle_t handle, void *bytes, tmsize_t size)
{
    (void)handle, (void)bytes, (void)size;
    return -1;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    input *in = handle;
    in->position = offset + (whence == SEEK_CUR   ? in->position
                             : whence == SEEK_END ? in->job->size
                                                  : 0);
    return in->position;
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

static toff_t size_of(thandle_t handle)
{
    return ((const input *)handle)->job->size;
}

/* Without a mapping, libtiff 4.5 refuses most sizes of uncompressed tiles. */
static int map(thandle_t handle, void **start, toff_t *size)
{
    *start = (void *)((const input *)handle)->job->data;
    *size = size_of(handle);
    return 1;
}

static void unmap_nothing(thandle_t handle, void *start, toff_t size)
{
    (void)handle, (void)start, (void)size;
}

static dlpk_status fail_damaged(dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT, "the TIFF is damaged or cut short (%s)", complaint);
}

static dlpk_status fail_kind(const char *cause, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "this kind of TIFF is not supported (%s); convert it to 8-bit grey or RGB",
                     cause);
}

/* libtiff would make some picture of these, though not the one that is meant. */
static dlpk_status check_kind(TIFF *tiff, const dlpk_foreign_job *job)
{
    uint16_t format, samples, photometric = PHOTOMETRIC_RGB;
    uint32_t subfile = 0;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &photometric);
    TIFFGetField(tiff, TIFFTAG_SUBFILETYPE, &subfile);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)
        return fail_kind("its samples are signed or floating-point", job->error);
    if (photometric <= PHOTOMETRIC_MINISBLACK && samples > 2)
        return fail_kind("it has several bands", job->error);
    if (subfile & FILETYPE_REDUCEDIMAGE)
        return fail_kind("it starts with a thumbnail, as camera raw files do", job->error);
    return DLPK_OK;
}

/* libtiff multiplies colours by their alpha, unless it thinks that this has been done. Returns
 * whether it really has. */
static bool leave_alpha_unapplied(TIFF *tiff)
{
    uint16_t count = 0, *kinds;
    if (!TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) || count != 1)
        return false;
    bool applied = kinds[0] == EXTRASAMPLE_ASSOCALPHA;
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){EXTRASAMPLE_ASSOCALPHA});
    return applied;
}

static void drop_alpha(uint8_t *pixels, size_t count, size_t channels, bool applied)
{
    for (size_t i = 0; i < count; i++) {
        int alpha = pixels[4 * i + 3];
        for (size_t c = 0; c < channels; c++) {
            int level = pixels[4 * i + c];
            pixels[i * channels + c] =
                (uint8_t)(applied && alpha ? DLPK_MIN(level * 255 / alpha, 255) : level);
        }
    }
}

typedef struct conversion {
    TIFFRGBAImage image; /* first, so that the library's pointer leads to the whole */
    tileContigRoutine put;
    uint16_t rows_at_once; /* more than one where they share their chroma */
} conversion;

/* Several of libtiff's routines lose their place after the first row of a tile that juts out of
 * the picture, so they get one row at a time. */
static void put_tile(TIFFRGBAImage *image, uint32_t *to, uint32_t x, uint32_t y, uint32_t width,
                     uint32_t height, int32_t from_gap, int32_t to_gap, unsigned char *from)
{
    const conversion *c = (const conversion *)image;
    ptrdiff_t from_step = TIFFVTileSize(image->tif, c->rows_at_once);
    for (uint32_t row = 0; row < height; row += c->rows_at_once, from += from_step)
        c->put(image, to + (ptrdiff_t)row * ((ptrdiff_t)width + to_gap), x, y + row, width,
               DLPK_MIN(c->rows_at_once, height - row), from_gap, to_gap, from);
}

static void mend_tiles(conversion *c)
{
    if (!TIFFIsTiled(c->image.tif) || !c->image.isContig)
        return;
    uint16_t across;
    c->rows_at_once = 1;
    if (c->image.photometric == PHOTOMETRIC_YCBCR)
        TIFFGetFieldDefaulted(c->image.tif, TIFFTAG_YCBCRSUBSAMPLING, &across, &c->rows_at_once);
    c->put = c->image.put.contig;
    c->image.put.contig = put_tile;
}

static void invert(uint8_t *levels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        levels[i] = 255 - levels[i];
}

/* libtiff holds a whole tile or strip, whose size need have nothing to do with the picture's. */
static dlpk_status check_pieces(const TIFFRGBAImage *image, dlpk_error *error)
{
    enum { SPARE_BYTES = 128 << 20, BYTES_A_PIXEL = 32 };
    uint64_t size =
        TIFFIsTiled(image->tif) ? TIFFTileSize64(image->tif) : TIFFStripSize64(image->tif);
    if (size <= SPARE_BYTES + (uint64_t)image->width * image->height * BYTES_A_PIXEL)
        return DLPK_OK;
    return dlpk_fail(
        error, DLPK_ERR_LIMIT,
        "the TIFF's tiles or strips are far larger than its picture; convert it to PNG");
}

static dlpk_status read_pixels(TIFFRGBAImage *image, bool alpha_applied,
                               const dlpk_foreign_job *job)
{
    int channels = image->photometric <= PHOTOMETRIC_MINISBLACK ? 1 : 3;
    DLPK_TRY(dlpk_foreign_begin(job, image->width, image->height, channels));
    if (image->orientation >= 1 && image->orientation <= 8)
        job->info->orientation = (uint8_t)image->orientation;
    if (!job->pixels)
        return DLPK_OK;

    DLPK_TRY(check_pieces(image, job->error));
    size_t count = (size_t)image->width * image->height;
    DLPK_TRY(dlpk_buffer_reserve(job->pixels, 4 * count, job->error));
    uint8_t *pixels = job->pixels->data;
    image->req_orientation = image->orientation; /* which leaves the rows as they are stored */
    complaint[0] = '\0';
    if (!TIFFRGBAImageGet(image, (uint32_t *)pixels, image->width, image->height) || complaint[0])
        return fail_damaged(job->error);
    drop_alpha(pixels, count, (size_t)channels, alpha_applied);
    /* libtiff takes grey in planes for RGB. */
    if (image->photometric == PHOTOMETRIC_MINISWHITE && !image->isContig)
        invert(pixels, count);
    return DLPK_OK;
}

static dlpk_status read_page(TIFF *tiff, const dlpk_foreign_job *job)
{
    char cause[MESSAGE_SIZE];
    conversion c;
    if (has_lost_tag)
        return fail_damaged(job->error);
    DLPK_TRY(check_kind(tiff, job));
    bool alpha_applied = leave_alpha_unapplied(tiff);
    if (!TIFFRGBAImageOK(tiff, cause) || !TIFFRGBAImageBegin(&c.image, tiff, 1, cause))
        return fail_kind(cause, job->error);
    mend_tiles(&c);
    dlpk_status status = read_pixels(&c.image, alpha_applied, job);
    TIFFRGBAImageEnd(&c.image);
    return status;
}

dlpk_status dlpk_tiff_decode(const dlpk_foreign_job *job)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_handlers);
    complaint[0] = '\0';
    has_lost_tag = false;
    input in = {job, 0};
    TIFF *tiff = TIFFClientOpen("TIFF", "r", &in, read_bytes, write_nothing, seek, close_nothing,
                                size_of, map, unmap_nothing);
    if (!tiff)
        return fail_damaged(job->error);
    dlpk_status status = read_page(tiff, job);
    TIFFClose(tiff);
    return status;
}
