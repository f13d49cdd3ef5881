/* A record's head, taken apart: its key, its cells and where its blobs lie. */
#ifndef DLPK_FORMAT_HEAD_H
#define DLPK_FORMAT_HEAD_H

#include "format/layout.h"
#include "format/schema.h"

typedef struct dlpk_cell {
    const uint8_t *data;
    size_t size;
    bool is_null;
} dlpk_cell;

static inline bool dlpk_cell_equal(const dlpk_cell *a, const dlpk_cell *b)
{
    return a->is_null == b->is_null && a->size == b->size && memcmp(a->data, b->data, a->size) == 0;
}

typedef struct dlpk_blob {
    uint64_t offset, stored_size; /* within the record's body */
    uint64_t size;                /* once decompressed */
    const uint8_t *checksums;     /* one for each block */
    bool compressed;
} dlpk_blob;

/* An entry for each column. A plain blob is blobs[DLPK_BLOB_DATA]. A null has none. */
typedef struct dlpk_head_entry {
    dlpk_cell cell;
    dlpk_blob blobs[DLPK_IMAGE_BLOBS];
} dlpk_head_entry;

typedef struct dlpk_head {
    const dlpk_schema *schema;
    dlpk_head_entry *columns;
    uint64_t body_size;
} dlpk_head;

dlpk_status dlpk_head_init(dlpk_head *head, const dlpk_schema *schema, dlpk_error *error);
void dlpk_head_free(dlpk_head *head);

/* Takes a head from its key on, and keeps pointers into it. False if it is malformed. */
bool dlpk_head_parse(dlpk_head *head, dlpk_bytes_in in);

/* Adds the record's images to `totals`. */
void dlpk_head_count_images(const dlpk_head *head, dlpk_totals *totals);

/* The size of every cell in a column, or DLPK_CELL_VARIES. */
static inline uint64_t dlpk_column_cell_size(const dlpk_schema *schema, size_t column)
{
    return column == DLPK_KEY_COLUMN ? DLPK_CELL_VARIES : schema->layouts[column - 1].cell_size;
}

/* Whether a cell's nullness and size suit its column, and a key is free of NULs. */
bool dlpk_cell_suits(const dlpk_schema *schema, size_t column, const dlpk_cell *cell);

#endif
