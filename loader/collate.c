#include "loader/collate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int64_t dlpk_integer_at(const void *data, dlpk_dtype dtype, size_t at)
{
    switch (dtype) {
    case DLPK_INT8:
        return ((const int8_t *)data)[at];
    case DLPK_INT16:
        return ((const int16_t *)data)[at];
    case DLPK_UINT16:
        return ((const uint16_t *)data)[at];
    case DLPK_INT32:
        return ((const int32_t *)data)[at];
    case DLPK_UINT32:
        return ((const uint32_t *)data)[at];
    case DLPK_INT64:
    case DLPK_UINT64:
        return ((const int64_t *)data)[at];
    default:
        return ((const uint8_t *)data)[at];
    }
}

static bool is_class_number(const dlpk_output *output)
{
    return output->kind == DLPK_OUTPUT_OBJECT_CLASS ||
           (output->kind == DLPK_OUTPUT_CLASS && !output->labels->one_hot);
}

void dlpk_collate_null(const dlpk_output *output, void *row)
{
    enum { FLOAT16_NAN = 0x7E00, BFLOAT16_NAN = 0x7FC0 };
    memset(row, is_class_number(output) ? 0xFF : 0, output->row_size);
    if (output->like.meaning != DLPK_MEANING_NUMBERS)
        return;
    dlpk_dtype dtype = output->like.dtype;
    for (int64_t i = 0; i < output->like.strides[0]; i++) {
        if (dtype == DLPK_FLOAT64)
            ((double *)row)[i] = NAN;
        else if (dtype == DLPK_FLOAT32)
            ((float *)row)[i] = NAN;
        else if (dtype == DLPK_FLOAT16 || dtype == DLPK_BFLOAT16)
            ((uint16_t *)row)[i] = dtype == DLPK_FLOAT16 ? FLOAT16_NAN : BFLOAT16_NAN;
    }
}

static dlpk_status fill_hot_row(const dlpk_output *output, const dlpk_field *field,
                                const dlpk_value *value, float *row, dlpk_error *error)
{
    const dlpk_labels *labels = output->labels;
    memset(row, 0, output->row_size);
    for (size_t i = 0, count = value->size / dlpk_dtype_size(field->dtype); i < count; i++) {
        int64_t number = dlpk_integer_at(value->data, field->dtype, i);
        if (output->kind == DLPK_OUTPUT_MULTI_HOT && (uint64_t)number >= labels->classes.count)
            return dlpk_fail(error, DLPK_ERR_CORRUPT,
                             "'%s' holds %" PRId64 ", which is no class; pack the dataset again",
                             field->name, number);
        DLPK_TRY(dlpk_labels_column(labels, number, &number, error));
        row[number] = 1;
    }
    return DLPK_OK;
}

dlpk_status dlpk_collate_value(const dlpk_output *output, const dlpk_field *field,
                               const dlpk_value *value, void *row, dlpk_error *error)
{
    if (value->is_null) {
        dlpk_collate_null(output, row);
        return DLPK_OK;
    }
    if (output->kind == DLPK_OUTPUT_MULTI_HOT)
        return fill_hot_row(output, field, value, row, error);
    bool is_class = output->kind == DLPK_OUTPUT_CLASS;
    if (value->size != (is_class ? dlpk_dtype_size(field->dtype) : output->row_size))
        return dlpk_fail(error, DLPK_ERR_CORRUPT,
                         "'%s' has a value of the wrong size; pack the dataset again", field->name);
    if (is_class_number(output))
        return dlpk_labels_map(output->labels, dlpk_integer_at(value->data, field->dtype, 0), row,
                               error);
    if (is_class)
        return fill_hot_row(output, field, value, row, error);
    if (value->size > 0)
        memcpy(row, value->data, value->size);
    return DLPK_OK;
}

dlpk_status dlpk_text_cell_set(dlpk_text_cell *cell, const dlpk_value *value, bool is_list,
                               dlpk_error *error)
{
    cell->bytes.size = cell->ends.size = 0;
    uint64_t size = value->is_null ? 0 : value->size;
    DLPK_TRY(dlpk_buffer_append(&cell->bytes, value->data, size, error));
    if (!is_list)
        return dlpk_buffer_append(&cell->ends, &size, sizeof size, error);
    if (value->is_null || value->length == 0)
        return DLPK_OK;
    return dlpk_buffer_append(&cell->ends, value->offsets[0] + 1, value->length * sizeof size,
                              error);
}

dlpk_status dlpk_text_cell_add(dlpk_text_cell *cell, const dlpk_value *list, size_t entry,
                               dlpk_error *error)
{
    uint64_t first = list->is_null ? 0 : list->offsets[0][entry];
    uint64_t size = list->is_null ? 0 : list->offsets[0][entry + 1] - first;
    const uint8_t *text = size > 0 ? (const uint8_t *)list->data + first : NULL;
    DLPK_TRY(dlpk_buffer_append(&cell->bytes, text, size, error));
    uint64_t end = cell->bytes.size;
    return dlpk_buffer_append(&cell->ends, &end, sizeof end, error);
}

void dlpk_text_cell_free(dlpk_text_cell *cell)
{
    dlpk_buffer_free(&cell->bytes);
    dlpk_buffer_free(&cell->ends);
}

dlpk_status dlpk_collate_text(const dlpk_output *output, const dlpk_text_cell *cells, uint32_t rows,
                              bool is_list, dlpk_tensor **out, dlpk_error *error)
{
    size_t size = 0, entries = 0;
    for (uint32_t row = 0; row < rows; row++) {
        size += cells[row].bytes.size;
        entries += cells[row].ends.size / sizeof(uint64_t);
    }
    /* Both offset arrays follow the bytes in the tensor's own block, and so live as long. */
    size_t padded = DLPK_ROUND_UP(size, sizeof(uint64_t));
    size_t total = padded + (entries + 1 + rows + 1) * sizeof(uint64_t);
    DLPK_TRY(dlpk_pool_take(output->pool, &output->like, total, NULL, out, error));
    dlpk_tensor *tensor = *out;
    uint8_t *bytes = tensor->data;
    uint64_t *offsets = (uint64_t *)(bytes + padded), *row_offsets = offsets + entries + 1;

    size_t at = 0, entry = 0;
    offsets[0] = row_offsets[0] = 0;
    for (uint32_t row = 0; row < rows; row++) {
        const uint64_t *ends = (const uint64_t *)cells[row].ends.data;
        for (size_t i = 0; i < cells[row].ends.size / sizeof *ends; i++)
            offsets[++entry] = at + ends[i];
        row_offsets[row + 1] = entry;
        if (cells[row].bytes.size > 0)
            memcpy(bytes + at, cells[row].bytes.data, cells[row].bytes.size);
        at += cells[row].bytes.size;
    }
    tensor->shape[0] = (int64_t)size;
    tensor->offsets = offsets;
    tensor->entry_count = entries;
    tensor->row_offsets = is_list ? row_offsets : NULL;
    return DLPK_OK;
}
