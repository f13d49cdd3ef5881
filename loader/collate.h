/* Puts one sample's values, other than its pixels, into its row of a batch. */
#ifndef DLPK_LOADER_COLLATE_H
#define DLPK_LOADER_COLLATE_H

#include "loader/outputs.h"

/* Element `at` of an array of any integer dtype. */
int64_t dlpk_integer_at(const void *data, dlpk_dtype dtype, size_t at);

/* What stands for a null: -1 for a class, NaN for plain floats, and else zeroes. */
void dlpk_collate_null(const dlpk_output *output, void *row);

/* Writes a class, a row for some classes, or plain numbers. Fails with DLPK_ERR_CORRUPT if the
 * value does not suit the output, and with DLPK_ERR_ARGUMENT if it does not suit the pipeline. */
dlpk_status dlpk_collate_value(const dlpk_output *output, const dlpk_field *field,
                               const dlpk_value *value, void *row, dlpk_error *error);

/* A row's text waits here until all rows are in and the tensor's size is known. Start from all
 * zeroes; setting it again reuses its memory. */
typedef struct dlpk_text_cell {
    dlpk_buffer bytes;
    dlpk_buffer ends; /* a uint64_t for each entry */
} dlpk_text_cell;

dlpk_status dlpk_text_cell_set(dlpk_text_cell *cell, const dlpk_value *value, bool is_list,
                               dlpk_error *error);
/* Adds one entry of a list of texts, or an empty one if the list is null. */
dlpk_status dlpk_text_cell_add(dlpk_text_cell *cell, const dlpk_value *list, size_t entry,
                               dlpk_error *error);
void dlpk_text_cell_free(dlpk_text_cell *cell);

/* Joins the cells of all rows into one tensor. */
dlpk_status dlpk_collate_text(const dlpk_output *output, const dlpk_text_cell *cells, uint32_t rows,
                              bool is_list, dlpk_tensor **out, dlpk_error *error);

#endif
