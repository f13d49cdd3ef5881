/* The one thing that EXIF data is needed for: the orientation. */
#ifndef DLPK_CODEC_EXIF_H
#define DLPK_CODEC_EXIF_H

#include <stddef.h>
#include <stdint.h>

/* Stands before the TIFF structure in a JPEG. Some writers put it into PNG and WebP files too. */
#define DLPK_EXIF_PREFIX "Exif\0"
#define DLPK_EXIF_PREFIX_SIZE 6

/* From 1 to 8. Data that is damaged, or has no valid orientation, gives 1. */
uint8_t dlpk_exif_orientation(const uint8_t *data, size_t size);

/* Makes a TIFF structure, without the prefix, that holds the orientation alone. */
#define DLPK_EXIF_SIZE 26
void dlpk_exif_write(uint8_t out[DLPK_EXIF_SIZE], uint8_t orientation);

#endif
