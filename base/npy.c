/* A file is the magic, a version, the size of a text, the text and the elements. The text is a
 * Python dict such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }. */
#include "base/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, SIZE_AT = 8, ALIGNMENT = 64 };

static const char *const codes[] = {
    [DLPK_BOOL] = "b1",    [DLPK_UINT8] = "u1",   [DLPK_INT8] = "i1",     [DLPK_UINT16] = "u2",
    [DLPK_INT16] = "i2",   [DLPK_UINT32] = "u4",  [DLPK_INT32] = "i4",    [DLPK_UINT64] = "u8",
    [DLPK_INT64] = "i8",   [DLPK_FLOAT16] = "f2", [DLPK_BFLOAT16] = "u2", [DLPK_FLOAT32] = "f4",
    [DLPK_FLOAT64] = "f8",
};

void dlpk_npy_read_type(const char *text, dlpk_npy *out)
{
    out->dtype = DLPK_DTYPE_AUTO;
    out->big_endian = *text == '>';
    if (!*text || !strchr("<>|=", *text))
        return;
    /* Downwards, so that uint16 has the last word on its code. */
    for (dlpk_dtype dtype = DLPK_FLOAT64; dtype >= DLPK_BOOL; dtype--)
        if (strncmp(text + 1, codes[dtype], 2) == 0 && strspn(text + 2, "0123456789") == 1)
            out->dtype = dtype;
}

static const char *find_entry(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : NULL;
}

static bool read_shape(const char *at, dlpk_npy *out)
{
    if (!at || *at != '(')
        return false;
    for (at++; *at >= '0' && *at <= '9'; at += strspn(at, "L, ")) {
        char *end;
        int64_t size = strtoll(at, &end, 10);
        at = end;
        if (out->ndim < DLPK_NPY_MAX_DIMS)
            out->shape[out->ndim++] = size;
        else
            out->dtype = DLPK_DTYPE_AUTO;
    }
    return *at == ')';
}

dlpk_status dlpk_npy_read_header(const uint8_t *data, size_t size, dlpk_npy *out, dlpk_error *error)
{
    *out = (dlpk_npy){0};
    if (size < SIZE_AT + sizeof(uint32_t) || memcmp(data, MAGIC, MAGIC_SIZE) != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it is no NumPy array");
    size_t text_at = SIZE_AT + (data[MAGIC_SIZE] == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    size_t text_size = 0;
    memcpy(&text_size, data + SIZE_AT, text_at - SIZE_AT);
    out->header_size = text_at + text_size;
    if (size < DLPK_MIN(out->header_size, DLPK_NPY_PEEK_SIZE))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "its NumPy array is cut short");

    char text[DLPK_NPY_PEEK_SIZE] = "";
    memcpy(text, data + text_at, DLPK_MIN(DLPK_MIN(size, sizeof text), out->header_size) - text_at);
    const char *type = find_entry(text, "descr"), *order = find_entry(text, "fortran_order");
    if (type)
        dlpk_npy_read_type(type, out);
    if (type && out->dtype == DLPK_DTYPE_AUTO)
        return DLPK_OK;
    if (!type || !order || !read_shape(find_entry(text, "shape"), out))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the header of its NumPy array is damaged");
    out->column_major = *order == 'T';
    return DLPK_OK;
}

static size_t row_major_place(const dlpk_npy *array, size_t column_major_place)
{
    size_t place = 0;
    for (uint32_t i = 0; i < array->ndim; i++) {
        size_t length = (size_t)array->shape[i];
        place = place * length + column_major_place % length;
        column_major_place /= length;
    }
    return place;
}

void dlpk_npy_copy(const dlpk_npy *array, const uint8_t *elements, size_t size, uint8_t *out)
{
    if (!array->big_endian && !array->column_major) {
        memcpy(out, elements, size);
        return;
    }
    size_t width = dlpk_dtype_size(array->dtype);
    for (size_t i = 0; i * width < size; i++) {
        uint8_t *to = out + width * (array->column_major ? row_major_place(array, i) : i);
        for (size_t byte = 0; byte < width; byte++)
            to[array->big_endian ? width - 1 - byte : byte] = elements[i * width + byte];
    }
}

dlpk_status dlpk_npy_append_header(const dlpk_npy *array, dlpk_buffer *out, dlpk_error *error)
{
    char header[DLPK_NPY_PEEK_SIZE] = MAGIC "\1";
    size_t text_at = SIZE_AT + sizeof(uint16_t), size = text_at;
    size += (size_t)sprintf(header + size, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                            dlpk_dtype_size(array->dtype) > 1 ? '<' : '|', codes[array->dtype]);
    for (uint32_t i = 0; i < array->ndim; i++)
        size += (size_t)sprintf(header + size, "%" PRId64 ",", array->shape[i]);
    size_t total = DLPK_ROUND_UP(size + strlen(")}\n"), ALIGNMENT);
    sprintf(header + size, "%-*s\n", (int)(total - size - 1), ")}");
    uint16_t text_size = (uint16_t)(total - text_at);
    memcpy(header + SIZE_AT, &text_size, sizeof text_size);
    return dlpk_buffer_append(out, header, total, error);
}
