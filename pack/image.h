/* Gets one image ready for storing: checked, shrunk and encoded as asked, and indexed. */
#ifndef DLPK_PACK_IMAGE_H
#define DLPK_PACK_IMAGE_H

#include "format/record.h"

/* Working memory for one image at a time, on one thread. */
typedef struct dlpk_image_packer dlpk_image_packer;

/* What was done to the picture. */
typedef struct dlpk_image_changes {
    bool shrunk, turned;
} dlpk_image_changes;

/* Reads files of formats that a pack cannot hold. */
typedef struct dlpk_foreign_codec {
    bool (*recognises)(const uint8_t *data, size_t size);
    /* Gives raw pixels as they are stored, or only `info` if `pixels` is NULL. */
    dlpk_status (*decode)(const uint8_t *data, size_t size, uint64_t max_pixels,
                          dlpk_image_info *info, dlpk_buffer *pixels, dlpk_error *error);
} dlpk_foreign_codec;

/* `foreign` may be NULL. */
dlpk_status dlpk_image_packer_create(const dlpk_writer_options *options,
                                     const dlpk_foreign_codec *foreign, dlpk_cpu cpu,
                                     dlpk_image_packer **out, dlpk_error *error);
void dlpk_image_packer_destroy(dlpk_image_packer *packer);

/* Reads no more than the headers, and gives the file's own orientation. */
dlpk_status dlpk_image_measure(const dlpk_image_packer *packer, const dlpk_value *value,
                               dlpk_image_info *out, dlpk_error *error);

/* `out` points into `value` and the packer, until the next call. Messages give the cause alone. */
dlpk_status dlpk_image_pack(dlpk_image_packer *packer, const dlpk_value *value, dlpk_exif exif,
                            dlpk_stored_image *out, dlpk_image_changes *changes, dlpk_error *error);

#endif
