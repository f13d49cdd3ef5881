#include "codec/jpeg_segments.h"

#include <string.h>

#include "codec/exif.h"

enum { MARKER_TEM = 0x01, MARKER_RST0 = 0xD0, MARKER_SOI = 0xD8, MARKER_EOI = 0xD9 };

/* FF 00 is a byte of coded data and FF FF is padding; the other markers here have no length. */
static bool starts_segment(uint8_t marker)
{
    return marker > MARKER_TEM && marker != 0xFF && (marker < MARKER_RST0 || marker > MARKER_SOI);
}

bool dlpk_marker_next(dlpk_marker_walk *walk)
{
    const uint8_t *at = walk->next;
    do {
        at = walk->end - at >= 2 ? memchr(at, 0xFF, walk->end - at - 1) : NULL;
        if (!at)
            return false;
        at++;
    } while (!starts_segment(*at));

    walk->marker = *at++;
    if (walk->marker == MARKER_EOI || walk->end - at < 2)
        return false;
    size_t length = DLPK_MAX(dlpk_big_endian16(at), 2);
    if (length > (size_t)(walk->end - at))
        return false;
    walk->content = at + 2;
    walk->size = length - 2;
    walk->next = at + length;
    return true;
}

bool dlpk_marker_is(const dlpk_marker_walk *walk, uint8_t marker, const char *name)
{
    size_t size = strlen(name) + 1;
    return walk->marker == marker && walk->size >= size && memcmp(walk->content, name, size) == 0;
}

/* C0 to CF start a frame, but for three that hold tables (T.81, table B.1). F7 is JPEG-LS's. */
static bool starts_frame(uint8_t marker)
{
    return (marker >> 4 == 0xC && marker != 0xC4 && marker != 0xC8 && marker != 0xCC) ||
           marker == 0xF7;
}

#define CONVERT_IT "; convert the file to an 8-bit JPEG or to PNG"

/* The kinds are refused here, and not left to the library, so that a pack made with a newer
 * libjpeg-turbo loads with an older one. */
static dlpk_status read_frame(const dlpk_marker_walk *frame, dlpk_image_info *info,
                              dlpk_error *error)
{
    if ((frame->marker & 3) == 3)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "lossless JPEG is not supported" CONVERT_IT);
    if (frame->marker & 4)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "hierarchical JPEG is not supported" CONVERT_IT);
    if (frame->size < 6 || dlpk_big_endian16(frame->content + 3) == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the JPEG's header is damaged" DLPK_FETCH_AGAIN);

    int bits = frame->content[0], components = frame->content[5];
    info->height = dlpk_big_endian16(frame->content + 1);
    info->width = dlpk_big_endian16(frame->content + 3);
    info->channels = components == 1 ? 1 : 3;
    if (bits != 8)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%d-bit JPEG is not supported" CONVERT_IT, bits);
    if (components != 1 && components != 3 && components != 4)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "JPEG with %d colour components is not supported" CONVERT_IT, components);
    if (info->height == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "JPEG that gives its height only after its data (DNL) is not "
                         "supported" CONVERT_IT);
    return DLPK_OK;
}

dlpk_status dlpk_libjpeg_probe(const uint8_t *data, size_t size, dlpk_image_info *info,
                               dlpk_error *error)
{
    bool has_frame = false, has_exif = false;
    dlpk_marker_walk walk = {.next = data, .end = data + size};
    while (dlpk_marker_next(&walk)) {
        if (walk.marker == DLPK_MARKER_SOS && has_frame)
            return DLPK_OK;
        if (walk.marker == DLPK_MARKER_SOS)
            break;
        if (!has_frame && starts_frame(walk.marker)) {
            DLPK_TRY(read_frame(&walk, info, error));
            has_frame = true;
        } else if (!has_exif && dlpk_marker_is(&walk, DLPK_MARKER_APP1, "Exif")) {
            info->orientation = dlpk_exif_orientation(walk.content, walk.size);
            has_exif = true;
        }
    }
    if (walk.marker == MARKER_EOI || (walk.marker == DLPK_MARKER_SOS && !has_frame))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the JPEG's header is damaged" DLPK_FETCH_AGAIN);
    return dlpk_fail(error, DLPK_ERR_CONTENT, DLPK_JPEG_CUT_SHORT);
}
