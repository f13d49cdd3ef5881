/* Which picture a sample's labels were drawn on: the upright one, or the pixels as they are stored,
 * for which EXIF gives a turn. docs/cli.md has the rules. */
#ifndef DLPK_PACK_FRAME_H
#define DLPK_PACK_FRAME_H

#include "base/image.h"
#include "format/schema.h"

/* What a source knows about it. All zeroes: nothing. */
typedef struct dlpk_label_frame {
    int32_t width, height; /* that the labels state for the image; 0 if they state none */
    bool from_mask;        /* that size is a mask's */
    bool normalised;       /* boxes, keypoints and polygons run from 0 to 1 across the image */
    bool ignores_exif;     /* this sample's images are never turned, whatever the options say */
    bool decides_exif;     /* they are not turned if the stated size is that of the stored pixels */
} dlpk_label_frame;

typedef struct dlpk_frame_verdict {
    dlpk_exif exif;        /* for the sample's images */
    int32_t width, height; /* of the picture that the labels lie on */
    uint8_t label_turn;    /* the orientation to apply to the labels; 1 leaves them as they are */
    bool overruled;        /* the stated size kept the images from being turned */
    bool unproven; /* the image has a turn, and no size shows whether the labels follow it */
} dlpk_frame_verdict;

/* Where the labels state no size, a mask among `values` does. */
dlpk_label_frame dlpk_frame_complete(dlpk_label_frame frame, const dlpk_schema *schema,
                                     const dlpk_value *values);

/* `image` has the file's own orientation. A stated size that fits neither way gives
 * DLPK_ERR_CONTENT, with the cause alone, and sets only `exif`. */
dlpk_status dlpk_frame_judge(const dlpk_label_frame *frame, const dlpk_image_info *image,
                             dlpk_exif exif, dlpk_frame_verdict *out, dlpk_error *error);

#endif
