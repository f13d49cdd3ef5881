/* The spelling of field types, which docs/fields.md describes. */
#ifndef DLPK_FORMAT_TYPE_H
#define DLPK_FORMAT_TYPE_H

#include "base/memory.h"

/* Fills the meaning, dtype, list depth, shape and nullability of `out`, and clears the rest. */
dlpk_status dlpk_type_parse(const char *text, dlpk_field *out, dlpk_error *error);

/* The usual spelling of such a field, for the caller to free. */
char *dlpk_type_spell(const dlpk_field *field, dlpk_error *error);

/* Whether the shape of an item differs between samples. */
bool dlpk_type_shape_varies(const dlpk_field *field);

/* Bytes in an item of this shape, or UINT64_MAX if a size is negative or past the limit. */
uint64_t dlpk_item_size(dlpk_dtype dtype, const int64_t *shape, uint32_t ndim);

/* Whether it is boxes, keypoints, polygons or run lengths. */
bool dlpk_type_lists_objects(const dlpk_field *field);

#endif
