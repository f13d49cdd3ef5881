/* Telling files apart by their first bytes. */
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "codec/formats.h"

typedef struct signature {
    size_t offset;
    const char *bytes;
    size_t size;
} signature;

#define AT(offset, bytes)                                                                          \
    {                                                                                              \
        offset, bytes, sizeof(bytes) - 1                                                           \
    }

static bool matches(const uint8_t *data, size_t size, signature wanted)
{
    return size >= wanted.offset + wanted.size &&
           memcmp(data + wanted.offset, wanted.bytes, wanted.size) == 0;
}

bool dlpk_image_sniff(const uint8_t *data, size_t size, dlpk_image_format *out)
{
    if (matches(data, size, (signature)AT(0, "\xFF\xD8\xFF")))
        *out = DLPK_IMAGE_JPEG;
    else if (matches(data, size, (signature)AT(0, "\x89PNG\r\n\x1A\n")))
        *out = DLPK_IMAGE_PNG;
    else if (matches(data, size, (signature)AT(0, "RIFF")) &&
             matches(data, size, (signature)AT(8, "WEBP")))
        *out = DLPK_IMAGE_WEBP;
    else
        return false;
    return true;
}

#define UNSUPPORTED(kind) kind " images are not supported; convert the file to JPEG, PNG or WebP"

/* What turns up under an image's name. The first match counts. */
static const struct {
    signature signature;
    const char *message;
} strangers[] = {
    {AT(0, "GIF8"), UNSUPPORTED("GIF")},
    {AT(0, "II*\0"), UNSUPPORTED("TIFF")},
    {AT(0, "MM\0*"), UNSUPPORTED("TIFF")},
    {AT(0, "II+\0"), UNSUPPORTED("TIFF")},
    {AT(0, "MM\0+"), UNSUPPORTED("TIFF")},
    {AT(0, "BM"), UNSUPPORTED("BMP")},
    {AT(4, "ftypavi"), UNSUPPORTED("AVIF")},
    {AT(4, "ftyphe"), UNSUPPORTED("HEIC")},
    {AT(4, "ftypmif1"), UNSUPPORTED("HEIC and AVIF")},
    {AT(4, "ftypmsf1"), UNSUPPORTED("HEIC and AVIF")},
    {AT(0, "\xFF\x0A"), UNSUPPORTED("JPEG XL")},
    {AT(4, "JXL "), UNSUPPORTED("JPEG XL")},
    {AT(4, "jP  "), UNSUPPORTED("JPEG 2000")},
    {AT(0, "\xFF\x4F\xFF\x51"), UNSUPPORTED("JPEG 2000")},
    {AT(0, "8BPS"), UNSUPPORTED("Photoshop")},
    {AT(0, "v/1\x01"), UNSUPPORTED("OpenEXR")},
    {AT(128, "DICM"), UNSUPPORTED("DICOM")},
    {AT(0, "P5\n"), UNSUPPORTED("PGM")},
    {AT(0, "P6\n"), UNSUPPORTED("PPM")},
    {AT(4, "ftyp"), "this is a video, not an image; extract its frames"},
    {AT(0, "%PDF-"), "this is a PDF document, not an image; export its pages as PNG"},
    {AT(0, "PK\x03\x04"), "this is a zip archive, not an image; unpack it"},
    {AT(0, "\x1F\x8B"), "this is gzip data, not an image; decompress it"},
    {AT(0, "\0\x05\x16\x07"), "this is a macOS resource file, not an image; remove it"},
    {AT(0, "\x89PNG"),
     "the PNG's signature is damaged, as by a transfer in text mode" DLPK_FETCH_AGAIN},
    {AT(0, "version https://git-lfs"),
     "this is a Git LFS pointer, not the image itself; fetch it with 'git lfs pull'"},
    {AT(0, "/annex/objects/"),
     "this is a git-annex pointer, not the image itself; fetch it with 'git annex get'"},
    {AT(0, "\0\0\0\0\0\0\0\0"),
     "the file starts with zeroes, as after an interrupted copy" DLPK_FETCH_AGAIN},
};

static bool mentions(const uint8_t *text, size_t size, const char *word)
{
    size_t length = strlen(word);
    for (size_t at = 0; at + length <= size; at++)
        if (strncasecmp((const char *)text + at, word, length) == 0)
            return true;
    return false;
}

/* Crawlers often save a server's error page under the image's name. */
static const char *describe_markup(const uint8_t *data, size_t size)
{
    size = DLPK_MIN(size, 1024);
    size_t at = matches(data, size, (signature)AT(0, "\xEF\xBB\xBF")) ? 3 : 0;
    while (at < size && isspace(data[at]))
        at++;
    if (at == size || data[at] != '<')
        return NULL;
    if (mentions(data, size, "<html") || mentions(data, size, "<!doctype html"))
        return "this is an HTML page, not an image; its download probably failed";
    if (mentions(data, size, "<svg"))
        return UNSUPPORTED("SVG");
    return "this is XML or HTML text, not an image; its download probably failed";
}

static const char *describe(const uint8_t *data, size_t size)
{
    if (size == 0)
        return "the file is empty" DLPK_FETCH_AGAIN;
    for (size_t i = 0; i < DLPK_COUNT(strangers); i++)
        if (matches(data, size, strangers[i].signature))
            return strangers[i].message;
    const char *markup = describe_markup(data, size);
    return markup ? markup
                  : "the content is no JPEG, PNG or WebP image; convert or remove the file";
}

dlpk_status dlpk_image_refuse(const uint8_t *data, size_t size, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT, "%s", describe(data, size));
}
