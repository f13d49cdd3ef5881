/* A source's metadata, and what it says about keypoints. */
#ifndef DLPK_PACK_SOURCES_METADATA_H
#define DLPK_PACK_SOURCES_METADATA_H

#include "pack/sources/source.h"

/* Adds to a buffer of dlpk_metadata, or replaces the key's value. Copies neither text. */
dlpk_status dlpk_metadata_set(dlpk_buffer *metadata, const char *key, const char *value,
                              dlpk_error *error);

/* Sets the source's "flip_pairs" from `wanted`, which is like "1-2,3-4" or "none". If that is NULL
 * and the source has none, they follow from names such as "left_eye" and "right_eye". The new
 * metadata belongs to `tree`. */
dlpk_status dlpk_metadata_settle_flip_pairs(dlpk_source *source, const char *wanted,
                                            dlpk_tree *tree, const dlpk_listener *listener,
                                            dlpk_error *error);

#endif
