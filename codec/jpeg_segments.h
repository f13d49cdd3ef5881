/* Walking a JPEG file's marker segments without decoding anything. */
#ifndef DLPK_CODEC_JPEG_SEGMENTS_H
#define DLPK_CODEC_JPEG_SEGMENTS_H

#include "codec/formats.h"

enum {
    DLPK_MARKER_SOS = 0xDA,
    DLPK_MARKER_APP0 = 0xE0,
    DLPK_MARKER_APP1 = 0xE1,
    DLPK_MARKER_APP2 = 0xE2,
    DLPK_MARKER_APP15 = 0xEF,
    DLPK_MARKER_COM = 0xFE,
};

/* Start from {.next = data, .end = data + size}. */
typedef struct dlpk_marker_walk {
    const uint8_t *next, *end;
    uint8_t marker;
    const uint8_t *content; /* what follows the segment's length */
    size_t size;
} dlpk_marker_walk;

/* Moves to the next whole segment, past coded data and stray bytes as libjpeg does. False at the
 * end of the first picture or of the file. */
bool dlpk_marker_next(dlpk_marker_walk *walk);

/* Whether the segment has this marker and its content starts with `name` and a NUL. */
bool dlpk_marker_is(const dlpk_marker_walk *walk, uint8_t marker, const char *name);

#define DLPK_JPEG_CUT_SHORT "the JPEG is cut short" DLPK_FETCH_AGAIN

#endif
