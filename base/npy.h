/* The header of NumPy's .npy files, and its names for element types. Messages give the cause alone.
 */
#ifndef DLPK_BASE_NPY_H
#define DLPK_BASE_NPY_H

#include "base/memory.h"

/* A list of items has one dimension more than an item. */
#define DLPK_NPY_MAX_DIMS (DLPK_MAX_DIMS + 1)

typedef struct dlpk_npy {
    dlpk_dtype dtype; /* DLPK_DTYPE_AUTO for a sound array that a field cannot hold */
    bool big_endian, column_major;
    uint32_t ndim;
    int64_t shape[DLPK_NPY_MAX_DIMS];
    size_t header_size;
} dlpk_npy;

/* Sets `dtype` and `big_endian` from the start of a text such as "<f4". */
void dlpk_npy_read_type(const char *text, dlpk_npy *out);

/* `data` need only hold the header's first so many bytes. */
#define DLPK_NPY_PEEK_SIZE 512
dlpk_status dlpk_npy_read_header(const uint8_t *data, size_t size, dlpk_npy *out,
                                 dlpk_error *error);

/* Copies the elements, `size` bytes of them, into C order and this machine's byte order. */
void dlpk_npy_copy(const dlpk_npy *array, const uint8_t *elements, size_t size, uint8_t *out);

/* For an array in C order. NumPy has no bfloat16, so its bits are declared as uint16. */
dlpk_status dlpk_npy_append_header(const dlpk_npy *array, dlpk_buffer *out, dlpk_error *error);

#endif
