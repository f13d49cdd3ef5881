/* TIFF, GIF and BMP. Only the command reads them, and it stores their pixels in another format. */
#ifndef DLPK_PACK_SOURCES_IMAGES_FOREIGN_H
#define DLPK_PACK_SOURCES_IMAGES_FOREIGN_H

#include "pack/image.h"

extern const dlpk_foreign_codec dlpk_foreign_images;

/* dlpk_image_probe for every format that the command reads. */
dlpk_status dlpk_any_image_probe(const uint8_t *data, size_t size, uint64_t max_pixels,
                                 dlpk_image_info *out, dlpk_error *error);

/* For the decoders: a file on its way to pixels, which are not wanted if `pixels` is NULL. */
typedef struct dlpk_foreign_job {
    const uint8_t *data;
    size_t size;
    uint64_t max_pixels;
    dlpk_image_info *info;
    dlpk_buffer *pixels;
    dlpk_error *error;
} dlpk_foreign_job;

/* Checks the size and sets `info`. Makes room for the pixels, if they are wanted. */
dlpk_status dlpk_foreign_begin(const dlpk_foreign_job *job, int64_t width, int64_t height,
                               int channels);

bool dlpk_is_tiff(const uint8_t *data, size_t size);
bool dlpk_is_gif(const uint8_t *data, size_t size);
bool dlpk_is_bmp(const uint8_t *data, size_t size);
dlpk_status dlpk_tiff_decode(const dlpk_foreign_job *job);
dlpk_status dlpk_gif_decode(const dlpk_foreign_job *job);
dlpk_status dlpk_bmp_decode(const dlpk_foreign_job *job);

#endif
