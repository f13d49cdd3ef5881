/* A sample's images as files. Many readers of labels ignore EXIF, so where labels have a place in
 * the picture, its file has the upright pixels and no orientation. */
#ifndef DLPK_UNPACK_PICTURE_H
#define DLPK_UNPACK_PICTURE_H

#include "unpack/export.h"

/* The extension for a stored image: the key's own if that fits, as ".JPEG" does. */
const char *dlpk_picture_extension(const char *key, const dlpk_image_info *info);

/* The current sample's image as it is stored, or as PNG if that is raw. With `upright` it is
 * encoded anew where it has an orientation. `out` is valid until the next call. */
dlpk_status dlpk_picture_file(dlpk_export *e, size_t field, bool upright, dlpk_value *out,
                              dlpk_error *error);

/* The main image, in the one flat folder that COCO, VOC and YOLO keep them in. */
typedef struct dlpk_picture {
    char stem[NAME_MAX + 1]; /* which no other has; UTF-8 without control characters */
    char name[NAME_MAX + 8]; /* with the extension */
    int32_t width, height, channels;
} dlpk_picture;

/* A target's job starts with one of these. Start from all zeroes. */
typedef struct dlpk_gallery {
    dlpk_picture picture; /* the current sample's */
    size_t shared_size;   /* of the folders that all keys start with, which names leave out */
    bool is_measured;
    dlpk_export_step *visit;
} dlpk_gallery;

/* As dlpk_export_each, for the samples that have a main image. `visit` gets `gallery` as its job.
 */
dlpk_status dlpk_gallery_each(dlpk_export *e, dlpk_gallery *gallery, dlpk_export_step *visit,
                              dlpk_error *error);

/* Writes the current picture into `folder`. Each is written once. */
dlpk_status dlpk_gallery_write_image(dlpk_export *e, dlpk_gallery *gallery, const char *folder,
                                     dlpk_error *error);

/* As dlpk_export_file, for the file in `folder` with the current picture's stem. */
dlpk_status dlpk_gallery_write_labels(dlpk_export *e, dlpk_gallery *gallery, const char *folder,
                                      const char *extension, dlpk_export_printer *print,
                                      dlpk_error *error);

#endif
