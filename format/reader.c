#include "format/reader.h"

#include <inttypes.h>
#include <zstd.h>

#include "format/value.h"

/* Without a mapping, a small record is read in one call. Of a large one, the first read should
 * bring the head and the seek index, but few bytes that a crop may not need. */
enum { WHOLE_READ_LIMIT = 32 << 10, FIRST_READ = 8 << 10 };

/* A tiny record costs little but its cache misses, so they are made to overlap. */
enum { WARMED = 1280 };

dlpk_status dlpk_reader_init(dlpk_record_reader *reader, const dlpk_schema *schema,
                             dlpk_checksum_fn *checksum, dlpk_error *error)
{
    reader->checksum = checksum;
    reader->group_rows = dlpk_alloc_zeroed(schema->field_count, sizeof(uint64_t), error);
    return reader->group_rows ? dlpk_head_init(&reader->head, schema, error) : DLPK_ERR_MEMORY;
}

void dlpk_reader_free(dlpk_record_reader *reader)
{
    ZSTD_freeDCtx(reader->zstd);
    dlpk_arena_free(&reader->arena);
    dlpk_span_release(&reader->span);
    dlpk_head_free(&reader->head);
    free(reader->group_rows);
}

void dlpk_reader_reset(dlpk_record_reader *reader)
{
    reader->storage = NULL;
    dlpk_arena_reset(&reader->arena);
    memset(reader->group_rows, 0, reader->head.schema->field_count * sizeof(uint64_t));
}

static dlpk_status fail_record(uint64_t offset, const char *why, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CORRUPT, "the record at byte %" PRIu64 " %s", offset, why);
}

dlpk_status dlpk_reader_open(dlpk_record_reader *reader, const dlpk_storage *storage,
                             dlpk_range extent, dlpk_error *error)
{
    dlpk_frame *frame = &reader->frame;
    dlpk_span *span = &reader->span;
    dlpk_range first = extent;
    reader->storage = NULL;
    if (extent.size < sizeof *frame)
        return fail_record(extent.offset, "is damaged", error);
    if (!storage->map && extent.size > WHOLE_READ_LIMIT)
        first.size = FIRST_READ;
    DLPK_TRY(dlpk_storage_acquire(storage, first, span, error));
    for (size_t at = DLPK_CACHE_LINE; at < DLPK_MIN(first.size, WARMED); at += DLPK_CACHE_LINE)
        __builtin_prefetch(span->data + at);

    memcpy(frame, span->data, sizeof *frame);
    if (dlpk_frame_tag(frame, extent.offset) != DLPK_TAG_RECORD || frame->size < sizeof *frame ||
        frame->size > extent.size)
        return fail_record(extent.offset, "is damaged", error);
    if (frame->size > first.size)
        DLPK_TRY(
            dlpk_storage_acquire(storage, (dlpk_range){first.offset, frame->size}, span, error));
    if (dlpk_frame_checksum(span->data, frame->size, extent.offset) != frame->checksum)
        return fail_record(extent.offset, "fails its checksum", error);

    dlpk_bytes_in in = {span->data + sizeof *frame, frame->size - sizeof *frame, false};
    reader->position = dlpk_take_varint(&in);
    if (!dlpk_head_parse(&reader->head, in) || reader->head.body_size > extent.size - frame->size)
        return fail_record(extent.offset, "is malformed", error);
    reader->storage = storage;
    return DLPK_OK;
}

/* Checks the blocks from `start` to `end` of a blob at `data`, after reading them into `room` if
 * that is not NULL. */
static dlpk_status load_blocks(const dlpk_record_reader *reader, const dlpk_blob *blob,
                               const uint8_t *data, uint8_t *room, uint64_t start, uint64_t end,
                               dlpk_error *error)
{
    uint64_t offset = reader->span.range.offset + reader->frame.size + blob->offset;
    if (room)
        DLPK_TRY(dlpk_storage_read(reader->storage, (dlpk_range){offset + start, end - start},
                                   room + start, error));
    for (uint64_t at = start; at < end; at += DLPK_BLOCK_SIZE) {
        const uint8_t *expected = blob->checksums + at / DLPK_BLOCK_SIZE * DLPK_CHECKSUM_SIZE;
        dlpk_range block = {offset + at, DLPK_MIN(end - at, DLPK_BLOCK_SIZE)};
        int doubts = 0;
        while (reader->checksum(data + at, block.size, blob->offset + at) !=
               dlpk_load_u64(expected)) {
            if (!dlpk_storage_doubt(reader->storage, block, &doubts))
                return dlpk_fail(error, DLPK_ERR_CORRUPT,
                                 "the block at byte %" PRIu64 " fails its checksum", block.offset);
            /* Such a storage has no map, so `data` is the reader's own copy. */
            DLPK_TRY(dlpk_storage_read(reader->storage, block, (uint8_t *)data + at, error));
        }
    }
    return DLPK_OK;
}

static dlpk_status load_ranges(dlpk_record_reader *reader, const dlpk_blob *blob,
                               const dlpk_range *ranges, size_t range_count, const uint8_t **out,
                               dlpk_error *error)
{
    uint64_t within = reader->frame.size + blob->offset;
    uint8_t *room = NULL;
    if (within + blob->stored_size <= reader->span.range.size) {
        *out = reader->span.data + within;
    } else {
        *out = room = dlpk_arena_take(&reader->arena, blob->stored_size, error);
        if (!room)
            return DLPK_ERR_MEMORY;
    }
    /* Neighbouring ranges often share a block, which is then loaded once. */
    uint64_t loaded_start = 0, loaded_end = 0;
    for (const dlpk_range *range = ranges; range < ranges + range_count; range++) {
        if (!dlpk_fits(range->offset, range->size, blob->stored_size))
            return dlpk_fail(error, DLPK_ERR_CORRUPT, "a range lies outside the image");
        uint64_t start = range->offset / DLPK_BLOCK_SIZE * DLPK_BLOCK_SIZE;
        uint64_t end = DLPK_ROUND_UP(range->offset + range->size, DLPK_BLOCK_SIZE);
        end = DLPK_MIN(end, blob->stored_size);
        if (start >= loaded_start && start < loaded_end)
            start = loaded_end;
        if (range->size == 0 || start >= end)
            continue;
        DLPK_TRY(load_blocks(reader, blob, *out, room, start, end, error));
        loaded_start = start;
        loaded_end = end;
    }
    return DLPK_OK;
}

static dlpk_status decompress(dlpk_record_reader *reader, const dlpk_blob *blob,
                              const uint8_t **data, dlpk_error *error)
{
    /* A block of zstd takes four bytes at least, so a forged size cannot ask for more than this. */
    if (blob->size > blob->stored_size / 4 * ZSTD_BLOCKSIZE_MAX ||
        ZSTD_getFrameContentSize(*data, blob->stored_size) != blob->size)
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "its compressed size is malformed");
    if (!reader->zstd)
        reader->zstd = ZSTD_createDCtx();
    uint8_t *room = dlpk_arena_take(&reader->arena, blob->size, error);
    if (!reader->zstd || !room)
        return dlpk_fail_memory(error);
    if (ZSTD_decompressDCtx(reader->zstd, room, blob->size, *data, blob->stored_size) != blob->size)
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "it does not decompress");
    *data = room;
    return DLPK_OK;
}

static dlpk_status name_field(const dlpk_record_reader *reader, size_t field, dlpk_status status,
                              dlpk_error *error)
{
    if (status != DLPK_OK)
        dlpk_error_prepend(error, "field '%s': ", reader->head.schema->fields[field].name);
    return status;
}

dlpk_status dlpk_reader_blob(dlpk_record_reader *reader, size_t field, int which,
                             const dlpk_range *ranges, size_t range_count, const uint8_t **out,
                             dlpk_error *error)
{
    const dlpk_head_entry *entry = &reader->head.columns[1 + field];
    const dlpk_blob *blob = &entry->blobs[which];
    *out = NULL;
    if (entry->cell.is_null || blob->size == 0)
        return DLPK_OK;
    const dlpk_range whole = {0, blob->stored_size};
    if (!ranges || blob->compressed) {
        ranges = &whole;
        range_count = 1;
    }
    dlpk_status status = load_ranges(reader, blob, ranges, range_count, out, error);
    if (status == DLPK_OK && blob->compressed)
        status = decompress(reader, blob, out, error);
    return name_field(reader, field, status, error);
}

static dlpk_status decode_value(dlpk_record_reader *reader, size_t field, const uint8_t *data,
                                size_t size, dlpk_value *out, dlpk_error *error)
{
    const dlpk_schema *schema = reader->head.schema;
    if (!data || (uintptr_t)data % 8 != 0) {
        uint8_t *aligned = dlpk_arena_take(&reader->arena, size, error);
        if (!aligned)
            return DLPK_ERR_MEMORY;
        data = data ? memcpy(aligned, data, size) : aligned;
    }
    if (!dlpk_value_decode(&schema->fields[field], data, size, out) ||
        dlpk_value_check(schema, field, out, reader->group_rows, NULL) != DLPK_OK)
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "its value is malformed");
    return DLPK_OK;
}

dlpk_status dlpk_reader_value(dlpk_record_reader *reader, size_t field, const dlpk_cell *cell,
                              dlpk_value *out, dlpk_error *error)
{
    if (cell->is_null) {
        *out = (dlpk_value){.is_null = true};
        return DLPK_OK;
    }
    const uint8_t *data = cell->data;
    size_t size = cell->size;
    if (reader->head.schema->layouts[field].placement == DLPK_PLACED_IN_BLOB) {
        DLPK_TRY(dlpk_reader_blob(reader, field, DLPK_BLOB_DATA, NULL, 0, &data, error));
        size = reader->head.columns[1 + field].blobs[DLPK_BLOB_DATA].size;
    }
    return name_field(reader, field, decode_value(reader, field, data, size, out, error), error);
}

dlpk_status dlpk_reader_check_all(dlpk_record_reader *reader, dlpk_error *error)
{
    const dlpk_schema *schema = reader->head.schema;
    for (size_t i = 0; i < schema->field_count; i++) {
        dlpk_value value;
        const uint8_t *data;
        if (schema->layouts[i].placement != DLPK_PLACED_AS_IMAGE) {
            DLPK_TRY(
                dlpk_reader_value(reader, i, &reader->head.columns[1 + i].cell, &value, error));
            continue;
        }
        for (int which = 0; which < DLPK_IMAGE_BLOBS; which++)
            DLPK_TRY(dlpk_reader_blob(reader, i, which, NULL, 0, &data, error));
    }
    return DLPK_OK;
}

dlpk_status dlpk_reader_copy(dlpk_record_reader *reader, dlpk_record *out, dlpk_error *error)
{
    const dlpk_schema *schema = reader->head.schema;
    dlpk_bytes_in in = {reader->span.data + sizeof(dlpk_frame),
                        reader->frame.size - sizeof(dlpk_frame), false};
    dlpk_take_varint(&in);
    out->head.size = out->body.size = 0;
    DLPK_TRY(dlpk_buffer_append(&out->head, in.at, in.left, error));
    DLPK_TRY(dlpk_buffer_reserve(&out->body, reader->head.body_size, error));
    for (size_t field = 0; field < schema->field_count; field++) {
        const dlpk_head_entry *entry = &reader->head.columns[1 + field];
        for (int which = 0; which < DLPK_IMAGE_BLOBS && !entry->cell.is_null; which++) {
            const dlpk_blob *blob = &entry->blobs[which];
            uint8_t *room = out->body.data + blob->offset;
            if (blob->stored_size > 0)
                DLPK_TRY(name_field(
                    reader, field,
                    load_blocks(reader, blob, room, room, 0, blob->stored_size, error), error));
        }
    }
    out->body.size = reader->head.body_size;
    return DLPK_OK;
}
