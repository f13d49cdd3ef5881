/* A file is a header, a descriptor for each field, a row of cells for each sample, pages of data,
 * and a table of where each piece of data lies. It has no magic number and no checksum, so every
 * pointer is held against that table. */
#ifndef DLPK_PACK_SOURCES_BETON_LAYOUT_H
#define DLPK_PACK_SOURCES_BETON_LAYOUT_H

#include "base/npy.h"
#include "pack/sources/source.h"

enum { VERSION = 2, NAME_SIZE = 16, ARGUMENTS_SIZE = 1024, ARRAY_DIMS = 32 };
enum { FLOAT, INT, IMAGE, BYTES, NDARRAY, JSON, TENSOR, TYPE_COUNT };
enum { IMAGE_JPEG, IMAGE_RAW };

typedef struct header {
    uint16_t version, field_count;
    uint32_t page_size;
    uint64_t sample_count, table_at;
} header;

typedef struct descriptor {
    uint8_t type;
    char name[NAME_SIZE];
    uint8_t arguments[ARGUMENTS_SIZE];
} descriptor;

typedef struct allocation {
    uint64_t sample, pointer, size;
} allocation;

typedef struct __attribute__((packed)) image_cell {
    uint8_t mode;
    uint16_t width, height;
    uint64_t pointer;
} image_cell;

typedef struct column {
    uint8_t type;
    size_t offset;      /* of its cell in a row */
    dlpk_npy array;     /* its `dtype` is 0 for one that is kept as bytes */
    uint64_t item_size; /* of an array with a `dtype` */
} column;

typedef struct beton {
    const char *name;
    dlpk_extent extent;
    header head;
    uint64_t first_sample; /* among those of all files */
    descriptor *descriptors;
    allocation *allocations; /* by sample, then by pointer */
    size_t allocation_count;
} beton;

typedef struct beton_source {
    dlpk_source base;
    dlpk_tree *tree;
    beton *files;
    size_t file_count;
    column *columns;
    dlpk_field_spec *specs;
    size_t row_size;
    dlpk_metadata metadata;
} beton_source;

static inline uint64_t rows_at(const beton *file)
{
    return sizeof(header) + file->head.field_count * sizeof(descriptor);
}

/* Empty pieces share their pointer with the next, and so come after it. */
static inline int compare_allocations(const void *left, const void *right)
{
    const allocation *a = left, *b = right;
    if (a->sample != b->sample)
        return a->sample < b->sample ? -1 : 1;
    if (a->pointer != b->pointer)
        return a->pointer < b->pointer ? -1 : 1;
    return (a->size == 0) - (b->size == 0);
}

/* The source's `read` and `locate`. */
dlpk_status dlpk_beton_read(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                            dlpk_error *error);
void dlpk_beton_locate(const dlpk_source *base, uint64_t number, char *out, size_t capacity);

#endif
