#include "format/head.h"

#include "format/value.h"

dlpk_status dlpk_head_init(dlpk_head *head, const dlpk_schema *schema, dlpk_error *error)
{
    head->schema = schema;
    head->columns = dlpk_alloc_zeroed(1 + schema->field_count, sizeof *head->columns, error);
    return head->columns ? DLPK_OK : DLPK_ERR_MEMORY;
}

void dlpk_head_free(dlpk_head *head)
{
    free(head->columns);
    head->columns = NULL;
}

bool dlpk_cell_suits(const dlpk_schema *schema, size_t column, const dlpk_cell *cell)
{
    if (column == DLPK_KEY_COLUMN)
        return !cell->is_null && cell->size <= DLPK_MAX_KEY_SIZE &&
               !memchr(cell->data, 0, cell->size);
    if (cell->is_null)
        return schema->fields[column - 1].nullable && cell->size == 0;
    const dlpk_field_layout *layout = &schema->layouts[column - 1];
    if (layout->placement == DLPK_PLACED_IN_CELL)
        return layout->cell_size == DLPK_CELL_VARIES || cell->size == layout->cell_size;
    return cell->size == (layout->placement == DLPK_PLACED_AS_IMAGE ? sizeof(dlpk_image_cell) : 0);
}

/* `room` is what is left of the limit on a sample's size. */
static bool take_blob(dlpk_head *head, dlpk_bytes_in *in, uint64_t *room, dlpk_blob *blob)
{
    blob->offset = head->body_size;
    blob->stored_size = dlpk_take_varint(in);
    uint64_t unpacked_size = blob->stored_size ? dlpk_take_varint(in) : 0;
    blob->compressed = unpacked_size != 0;
    blob->size = blob->compressed ? unpacked_size : blob->stored_size;
    if (blob->size > *room || blob->stored_size > blob->size)
        return false;
    *room -= blob->size;
    head->body_size += blob->stored_size;
    blob->checksums =
        dlpk_take_bytes(in, DLPK_DIV_UP(blob->stored_size, DLPK_BLOCK_SIZE) * DLPK_CHECKSUM_SIZE);
    return !in->failed;
}

static bool image_is_sound(const dlpk_head_entry *entry)
{
    const dlpk_blob *blobs = entry->blobs;
    dlpk_image_cell cell;
    dlpk_stored_image image;
    memcpy(&cell, entry->cell.data, sizeof cell);
    if (!dlpk_image_cell_decode(&cell, &image) ||
        !(cell.flags & DLPK_IMAGE_HAS_INDEX) != !blobs[DLPK_BLOB_INDEX].size ||
        !(cell.flags & DLPK_IMAGE_HAS_ORIGINAL) != !blobs[DLPK_BLOB_ORIGINAL].size)
        return false;
    uint64_t size = blobs[DLPK_BLOB_DATA].size;
    if (cell.format == DLPK_IMAGE_RAW)
        return size == (uint64_t)cell.width * (uint64_t)cell.height * cell.channels;
    return size > 0;
}

static bool take_field(dlpk_head *head, size_t field, dlpk_bytes_in *in, uint64_t *room)
{
    dlpk_head_entry *entry = &head->columns[1 + field];
    uint64_t size = dlpk_take_varint(in);
    entry->cell.is_null = size == 0;
    entry->cell.size = size ? size - 1 : 0;
    entry->cell.data = dlpk_take_bytes(in, entry->cell.size);
    if (!entry->cell.data || in->failed || !dlpk_cell_suits(head->schema, 1 + field, &entry->cell))
        return false;

    dlpk_placement placement = head->schema->layouts[field].placement;
    if (entry->cell.is_null || placement == DLPK_PLACED_IN_CELL)
        return true;
    if (placement == DLPK_PLACED_IN_BLOB)
        return take_blob(head, in, room, &entry->blobs[DLPK_BLOB_DATA]);
    for (int i = 0; i < DLPK_IMAGE_BLOBS; i++) {
        if (!take_blob(head, in, room, &entry->blobs[i]))
            return false;
    }
    return image_is_sound(entry);
}

bool dlpk_head_parse(dlpk_head *head, dlpk_bytes_in in)
{
    dlpk_cell *key = &head->columns[DLPK_KEY_COLUMN].cell;
    key->size = dlpk_take_varint(&in);
    key->data = dlpk_take_bytes(&in, key->size);
    if (in.failed || !dlpk_cell_suits(head->schema, DLPK_KEY_COLUMN, key))
        return false;
    uint64_t room = DLPK_MAX_SAMPLE_SIZE;
    head->body_size = 0;
    for (size_t i = 0; i < head->schema->field_count; i++) {
        if (!take_field(head, i, &in, &room))
            return false;
    }
    return true;
}

void dlpk_head_count_images(const dlpk_head *head, dlpk_totals *totals)
{
    for (size_t i = 0; i < head->schema->field_count; i++) {
        const dlpk_head_entry *entry = &head->columns[1 + i];
        if (head->schema->layouts[i].placement != DLPK_PLACED_AS_IMAGE || entry->cell.is_null)
            continue;
        dlpk_image_cell cell;
        memcpy(&cell, entry->cell.data, sizeof cell);
        totals->images[cell.format]++;
        totals->image_bytes += entry->blobs[DLPK_BLOB_DATA].stored_size;
        totals->index_bytes += entry->blobs[DLPK_BLOB_INDEX].stored_size;
        totals->indexed_images += (cell.flags & DLPK_IMAGE_HAS_INDEX) != 0;
        totals->source_images +=
            (cell.flags & (DLPK_IMAGE_IS_SOURCE | DLPK_IMAGE_HAS_ORIGINAL)) != 0;
    }
}
