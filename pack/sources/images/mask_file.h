/* PNG files of class numbers. Values are kept as they are: a palette gives its indices, and 1, 2, 4
 * and 16 bits are not scaled. */
#ifndef DLPK_PACK_SOURCES_IMAGES_MASK_FILE_H
#define DLPK_PACK_SOURCES_IMAGES_MASK_FILE_H

#include "pack/sources/source.h"

/* Sets `*wide` if the file has 16 bits. A bad file is left to fail when it is read. */
dlpk_status dlpk_mask_probe(const dlpk_tree *tree, const dlpk_tree_file *file, bool *wide,
                            dlpk_error *error);

/* The field "mask", for files of which any is `wide`. */
dlpk_field_spec dlpk_mask_field(bool wide, bool nullable);

/* Gives that field's value, in the sample's arena: null if `file` is NULL, and without pixels if
 * the sample is read for its labels only. Messages name the file. */
dlpk_status dlpk_mask_read(const dlpk_tree *tree, const dlpk_tree_file *file, bool wide,
                           dlpk_exif exif, dlpk_source_sample *sample, dlpk_value *out,
                           dlpk_error *error);

#endif
