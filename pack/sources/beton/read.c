/* Reads one sample of an FFCV file. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/bytes.h"
#include "pack/sources/beton/layout.h"

static const beton *file_of(const beton_source *source, uint64_t number)
{
    const beton *file = &source->files[source->file_count - 1];
    while (file->first_sample > number)
        file--;
    return file;
}

typedef struct reading {
    const beton_source *source;
    const beton *file;
    uint64_t number; /* in the file */
    dlpk_source_sample *sample;
} reading;

static dlpk_status fail_damaged(dlpk_error *error, const char *cause)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT, "%s, so the file is damaged", cause);
}

/* Reads the piece at `pointer`, which must have `size` bytes unless that is 0. */
static dlpk_status read_piece(const reading *r, uint64_t pointer, uint64_t size, dlpk_value *out,
                              dlpk_error *error)
{
    const beton *file = r->file;
    const allocation wanted = {r->number, pointer, 1};
    const allocation *piece = bsearch(&wanted, file->allocations, file->allocation_count,
                                      sizeof wanted, compare_allocations);
    if (!piece || (size && size != piece->size))
        return fail_damaged(error, "its place or size is not in the table of allocations");
    if (piece->size > file->head.page_size || pointer > file->head.table_at ||
        piece->size > file->head.table_at - pointer)
        return fail_damaged(error, "it lies outside the pages");
    uint8_t *data = dlpk_arena_take(&r->sample->arena, piece->size, error);
    if (!data)
        return DLPK_ERR_MEMORY;
    out->data = data;
    out->size = piece->size;
    return dlpk_extent_read(r->source->tree->stores, &file->extent, pointer, data, out->size,
                            error);
}

static dlpk_status read_image(const reading *r, const uint8_t *cell, dlpk_value *out,
                              dlpk_error *error)
{
    image_cell image;
    memcpy(&image, cell, sizeof image);
    if (image.mode > IMAGE_RAW || image.width == 0 || image.height == 0)
        return fail_damaged(error, "its mode or size is impossible");
    if (image.mode == IMAGE_JPEG)
        return read_piece(r, image.pointer, 0, out, error);
    *out = (dlpk_value){.shape = {image.height, image.width, 3}, .ndim = 3};
    return read_piece(r, image.pointer, (uint64_t)image.width * image.height * 3, out, error);
}

static dlpk_status read_bytes(const reading *r, const uint8_t *cell, bool is_json, dlpk_value *out,
                              dlpk_error *error)
{
    uint64_t size = dlpk_load_u64(cell + sizeof(uint64_t));
    if (size == 0)
        return DLPK_OK;
    DLPK_TRY(read_piece(r, dlpk_load_u64(cell), size, out, error));
    if (is_json)
        out->size = strnlen(out->data, out->size);
    return DLPK_OK;
}

static dlpk_status read_array(const reading *r, const column *c, const uint8_t *cell,
                              dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(read_piece(r, dlpk_load_u64(cell), c->item_size, out, error));
    if (!c->array.dtype || !c->array.big_endian)
        return DLPK_OK;
    uint8_t *swapped = dlpk_arena_take(&r->sample->arena, out->size, error);
    if (!swapped)
        return DLPK_ERR_MEMORY;
    dlpk_npy_copy(&c->array, out->data, out->size, swapped);
    out->data = swapped;
    return DLPK_OK;
}

static dlpk_status read_cell(const reading *r, const column *c, const uint8_t *cell,
                             dlpk_value *out, dlpk_error *error)
{
    switch (c->type) {
    case FLOAT:
    case INT:
        *out = (dlpk_value){.data = cell, .size = sizeof(uint64_t)};
        return DLPK_OK;
    case IMAGE:
        return r->sample->labels_only ? DLPK_OK : read_image(r, cell, out, error);
    case BYTES:
    case JSON:
        return read_bytes(r, cell, c->type == JSON, out, error);
    default:
        return read_array(r, c, cell, out, error);
    }
}

dlpk_status dlpk_beton_read(const dlpk_source *base, uint64_t number, dlpk_source_sample *sample,
                            dlpk_error *error)
{
    enum { KEY_SIZE = 24 };
    const beton_source *source = (const beton_source *)base;
    const beton *file = file_of(source, number);
    const reading r = {source, file, number - file->first_sample, sample};
    uint8_t *row = dlpk_arena_take(&sample->arena, source->row_size, error);
    char *key = dlpk_arena_take(&sample->arena, KEY_SIZE, error);
    if (!row || !key)
        return DLPK_ERR_MEMORY;
    snprintf(key, KEY_SIZE, "%" PRIu64, number);
    sample->key = key;
    DLPK_TRY(dlpk_extent_read(source->tree->stores, &file->extent,
                              rows_at(file) + r.number * source->row_size, row, source->row_size,
                              error));
    for (size_t i = 0; i < base->field_count; i++) {
        const column *c = &source->columns[i];
        dlpk_status status = read_cell(&r, c, row + c->offset, &sample->values[i], error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "field '%s': ", base->fields[i].name);
            return status;
        }
    }
    return DLPK_OK;
}

void dlpk_beton_locate(const dlpk_source *base, uint64_t number, char *out, size_t capacity)
{
    const beton *file = file_of((const beton_source *)base, number);
    snprintf(out, capacity, "%s: sample %" PRIu64, file->name, number - file->first_sample);
}
