/* Values to bytes and back, and the rules that they obey both ways. Messages give the cause alone.
 */
#ifndef DLPK_FORMAT_VALUE_H
#define DLPK_FORMAT_VALUE_H

#include "format/arena.h"
#include "format/head.h"
#include "format/record.h"

/* Checks a value that is not null and no image, and fills in its `length`, `shape` and `ndim`.
 * `group_rows` has an entry for each field and is all zeroes at the start of a sample. It is how
 * the fields of a group are held to one length. */
dlpk_status dlpk_value_check(const dlpk_schema *schema, size_t field, dlpk_value *value,
                             uint64_t *group_rows, dlpk_error *error);

/* Copies all that a sound value points to into the arena, and makes it point there. */
dlpk_status dlpk_value_keep(const dlpk_field *field, dlpk_value *value, dlpk_arena *arena,
                            dlpk_error *error);

/* A checked value is stored as this prefix, often empty, and then its items. */
void dlpk_value_put_prefix(const dlpk_field *field, const dlpk_value *value, dlpk_bytes_out *out);

/* Makes `out` point into `data`, which is aligned to 8. False if the prefix does not fit in it.
 * The value has yet to be checked. */
bool dlpk_value_decode(const dlpk_field *field, const uint8_t *data, size_t size, dlpk_value *out);

/* Checks an image that is not null, and makes its cell. */
dlpk_status dlpk_image_cell_make(const dlpk_stored_image *image, dlpk_image_cell *out,
                                 dlpk_error *error);

/* Fills `info` and `is_source`, and clears the rest. False if the cell is impossible. */
bool dlpk_image_cell_decode(const dlpk_image_cell *cell, dlpk_stored_image *out);

/* The same for a cell of an image column, which may be null. */
dlpk_status dlpk_image_cell_read(const dlpk_cell *cell, dlpk_stored_image *out, dlpk_error *error);

#endif
