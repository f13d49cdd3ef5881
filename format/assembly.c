#include "format/assembly.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "format/volume.h"

enum { DEFAULT_CHUNK_SIZE = 4 << 20, PAGES_AT_ONCE = 256 };

static uint64_t next_offset(const dlpk_assembly *assembly)
{
    return assembly->written + assembly->pending.size;
}

static dlpk_status write_out(dlpk_assembly *assembly, const void *data, size_t size,
                             dlpk_error *error)
{
    const dlpk_file *file = &assembly->output.file;
    DLPK_TRY(dlpk_file_write_at(file, data, size, assembly->written, error));
    /* The disk starts now instead of at the final sync, which reports any failure. */
    if (size >= DEFAULT_CHUNK_SIZE / 4)
        sync_file_range(file->fd, (off_t)assembly->written, (off_t)size, SYNC_FILE_RANGE_WRITE);
    assembly->written += size;
    return DLPK_OK;
}

static dlpk_status flush(dlpk_assembly *assembly, dlpk_error *error)
{
    DLPK_TRY(write_out(assembly, assembly->pending.data, assembly->pending.size, error));
    assembly->pending.size = 0;
    return DLPK_OK;
}

/* Makes a frame of the pending bytes from `start` on. */
static uint64_t seal_pending(dlpk_assembly *assembly, size_t start, uint32_t tag)
{
    return dlpk_frame_seal(assembly->pending.data + start, assembly->pending.size - start, tag,
                           assembly->written + start);
}

static dlpk_status spool(dlpk_assembly *assembly, dlpk_section_kind kind, size_t column,
                         const void *data, size_t size, dlpk_error *error)
{
    return dlpk_spool_append(assembly->sections, dlpk_section_slot(kind, column), data, size,
                             error);
}

static size_t spare_stream(const dlpk_assembly *assembly)
{
    return dlpk_section_slot_count(assembly->head.schema->field_count);
}

static dlpk_status write_header(dlpk_assembly *assembly, const dlpk_format_writer_options *options,
                                dlpk_error *error)
{
    dlpk_buffer *bytes = &assembly->pending;
    assembly->header = (dlpk_header){.version = DLPK_FORMAT_VERSION,
                                     .part_interleaved = options->part.interleaved,
                                     .part_set = options->part.set,
                                     .part_number = options->part.number,
                                     .part_count = options->part.count};
    DLPK_TRY(dlpk_header_encode(&assembly->header, assembly->head.schema, bytes, error));
    DLPK_TRY(dlpk_spool_append(assembly->sections, spare_stream(assembly), bytes->data, bytes->size,
                               error));
    assembly->summary.content_id = assembly->header.checksum;
    if (options->resumable) {
        memcpy(bytes->data, DLPK_PARTIAL_MAGIC, DLPK_MAGIC_SIZE);
        memcpy(bytes->data + DLPK_MAGIC_SIZE, &options->stamp, sizeof options->stamp);
    }
    return flush(assembly, error);
}

dlpk_status dlpk_assembly_start(dlpk_assembly *assembly, const dlpk_schema *schema,
                                const dlpk_format_writer_options *options, dlpk_error *error)
{
    assembly->checksum = dlpk_checksum_for(options->cpu);
    assembly->chunk_target = options->chunk_size ? options->chunk_size : DEFAULT_CHUNK_SIZE;
    DLPK_TRY(dlpk_head_init(&assembly->head, schema, error));
    DLPK_TRY(dlpk_spool_create(assembly->output.file.name, spare_stream(assembly) + 1,
                               &assembly->sections, error));
    for (size_t column = 0; column <= schema->field_count; column++) {
        const uint64_t start = 0;
        if (dlpk_column_cell_size(schema, column) == DLPK_CELL_VARIES)
            DLPK_TRY(spool(assembly, DLPK_SECTION_ENDS, column, &start, sizeof start, error));
    }
    return write_header(assembly, options, error);
}

void dlpk_assembly_free(dlpk_assembly *assembly)
{
    dlpk_atomic_file_close(&assembly->output);
    dlpk_spool_destroy(assembly->sections);
    dlpk_head_free(&assembly->head);
    dlpk_buffer_free(&assembly->pending);
    dlpk_places_free(&assembly->places);
}

/* ---- Chunks ---------------------------------------------------------------------------------- */

dlpk_status dlpk_assembly_note_chunk(dlpk_assembly *assembly, dlpk_error *error)
{
    dlpk_chunk_entry entry = {assembly->written, assembly->summary.samples};
    assembly->summary.chunks++;
    return spool(assembly, DLPK_SECTION_CHUNKS, 0, &entry, sizeof entry, error);
}

static dlpk_status open_chunk(dlpk_assembly *assembly, dlpk_error *error)
{
    DLPK_TRY(dlpk_assembly_note_chunk(assembly, error));
    return dlpk_buffer_append(&assembly->pending, NULL, sizeof(dlpk_chunk_header), error);
}

/* `rest` ends the chunk's last record, and is written without being copied. */
static dlpk_status close_chunk(dlpk_assembly *assembly, const uint8_t *rest, size_t rest_size,
                               dlpk_error *error)
{
    if (assembly->chunk_records == 0)
        return DLPK_OK;
    dlpk_chunk_header header = {
        .first_place = assembly->summary.samples - assembly->chunk_records,
        .record_count = assembly->chunk_records,
        .records_size = assembly->pending.size - sizeof header + rest_size,
        .chain = assembly->summary.content_id,
    };
    memcpy(assembly->pending.data, &header, sizeof header);
    dlpk_frame_seal(assembly->pending.data, sizeof header, DLPK_TAG_CHUNK, assembly->written);
    assembly->chunk_records = 0;
    DLPK_TRY(flush(assembly, error));
    DLPK_TRY(write_out(assembly, rest, rest_size, error));
    assembly->output.keep = assembly->output.partial != NULL;
    return DLPK_OK;
}

static dlpk_status note_place(dlpk_assembly *assembly, uint64_t position, dlpk_error *error)
{
    if (dlpk_places_has(&assembly->places, position))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: position %" PRIu64 " was given twice",
                         assembly->output.file.name, position);
    return dlpk_places_put(&assembly->places, position, assembly->summary.samples, error);
}

static dlpk_status add_to_columns(dlpk_assembly *assembly, const dlpk_head *head, dlpk_error *error)
{
    dlpk_head_count_images(head, &assembly->summary.totals);
    for (size_t column = 0; column <= head->schema->field_count; column++) {
        const dlpk_cell *cell = &head->columns[column].cell;
        DLPK_TRY(spool(assembly, DLPK_SECTION_CELLS, column, cell->data, cell->size, error));
        if (dlpk_column_cell_size(head->schema, column) != DLPK_CELL_VARIES)
            continue;
        uint64_t end =
            dlpk_spool_size(assembly->sections, dlpk_section_slot(DLPK_SECTION_CELLS, column)) |
            (cell->is_null ? DLPK_END_IS_NULL : 0);
        DLPK_TRY(spool(assembly, DLPK_SECTION_ENDS, column, &end, sizeof end, error));
    }
    return DLPK_OK;
}

dlpk_status dlpk_assembly_note_record(dlpk_assembly *assembly, uint64_t position,
                                      const dlpk_head *head, dlpk_locator locator,
                                      dlpk_error *error)
{
    DLPK_TRY(note_place(assembly, position, error));
    DLPK_TRY(add_to_columns(assembly, head, error));
    assembly->summary.content_id = dlpk_chain(assembly->summary.content_id, locator.checksum);
    assembly->summary.samples++;
    return spool(assembly, DLPK_SECTION_LOCATORS, 0, &locator, sizeof locator, error);
}

static dlpk_status add_head(dlpk_assembly *assembly, uint64_t position, const dlpk_buffer *head,
                            dlpk_error *error)
{
    size_t start = assembly->pending.size;
    dlpk_bytes_out out = {&assembly->pending, error, DLPK_OK};
    dlpk_put_bytes(&out, NULL, sizeof(dlpk_frame));
    dlpk_put_varint(&out, position);
    dlpk_put_bytes(&out, head->data, head->size);
    DLPK_TRY(out.status);

    dlpk_locator locator = {assembly->written + start,
                            seal_pending(assembly, start, DLPK_TAG_RECORD)};
    assembly->chunk_records++;
    return dlpk_assembly_note_record(assembly, position, &assembly->head, locator, error);
}

dlpk_status dlpk_assembly_add(dlpk_assembly *assembly, uint64_t position, const dlpk_record *record,
                              dlpk_error *error)
{
    const dlpk_buffer *body = &record->body;
    dlpk_bytes_in in = {record->head.data, record->head.size, false};
    if (!dlpk_head_parse(&assembly->head, in) || assembly->head.body_size != body->size)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: the record was not built for its fields",
                         assembly->output.file.name);
    if (assembly->pending.size + record->head.size + body->size > assembly->chunk_target)
        DLPK_TRY(close_chunk(assembly, NULL, 0, error));
    if (assembly->chunk_records == 0)
        DLPK_TRY(open_chunk(assembly, error));
    DLPK_TRY(add_head(assembly, position, &record->head, error));
    if (body->size >= assembly->chunk_target)
        return close_chunk(assembly, body->data, body->size, error);
    return dlpk_buffer_append(&assembly->pending, body->data, body->size, error);
}

static dlpk_status end_chunks(dlpk_assembly *assembly, dlpk_error *error)
{
    DLPK_TRY(close_chunk(assembly, NULL, 0, error));
    uint64_t end = assembly->written;
    dlpk_locator locator = {end, 0};
    dlpk_chunk_entry entry = {end, assembly->summary.samples};
    DLPK_TRY(spool(assembly, DLPK_SECTION_LOCATORS, 0, &locator, sizeof locator, error));
    DLPK_TRY(spool(assembly, DLPK_SECTION_CHUNKS, 0, &entry, sizeof entry, error));

    size_t size = DLPK_ROUND_UP(end + sizeof(dlpk_frame), 8) - end;
    DLPK_TRY(dlpk_buffer_append(&assembly->pending, NULL, size, error));
    seal_pending(assembly, 0, DLPK_TAG_DONE);
    return DLPK_OK;
}

/* ---- Sections and footer --------------------------------------------------------------------- */

static dlpk_status number_samples(dlpk_assembly *assembly, dlpk_error *error)
{
    uint64_t *numbers = dlpk_alloc(assembly->summary.samples, sizeof *numbers, error);
    dlpk_status status = numbers ? DLPK_OK : DLPK_ERR_MEMORY;
    uint64_t number = 0;
    for (size_t page = 0; page < dlpk_places_pages(&assembly->places) && status == DLPK_OK;
         page++) {
        const uint64_t *places;
        size_t count = dlpk_places_close_up(&assembly->places, page, &places);
        for (size_t i = 0; i < count; i++)
            numbers[places[i]] = number++;
        if (count > 0)
            status = spool(assembly, DLPK_SECTION_PLACES, 0, places, count * 8, error);
    }
    if (status == DLPK_OK)
        status = spool(assembly, DLPK_SECTION_NUMBERS, 0, numbers, number * 8, error);
    free(numbers);
    return status;
}

static dlpk_status put_pages(dlpk_assembly *assembly, const uint8_t *data, size_t size,
                             dlpk_error *error)
{
    dlpk_buffer *pending = &assembly->pending;
    dlpk_bytes_out out = {pending, error, DLPK_OK};
    for (size_t at = 0; at < size; at += DLPK_PAGE_SIZE) {
        size_t used = DLPK_MIN(size - at, DLPK_PAGE_SIZE), padded = DLPK_ROUND_UP(used, 8);
        uint64_t seed = dlpk_page_seed(assembly->summary.content_id, next_offset(assembly));
        dlpk_put_bytes(&out, data + at, used);
        dlpk_put_bytes(&out, NULL, padded - used);
        DLPK_TRY(out.status);
        dlpk_put_u64(&out,
                     assembly->checksum(pending->data + pending->size - padded, padded, seed));
    }
    DLPK_TRY(out.status);
    return pending->size >= DEFAULT_CHUNK_SIZE ? flush(assembly, error) : DLPK_OK;
}

dlpk_status dlpk_assembly_report(const dlpk_assembly *assembly, dlpk_progress_fn *progress,
                                 void *context, uint64_t done, uint64_t total, dlpk_error *error)
{
    if (progress(context, done, total))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CANCELLED,
                     assembly->output.partial ? "%s: interrupted"
                                              : "%s: stopped, and nothing was written",
                     assembly->output.file.name);
}

static dlpk_status write_sections(dlpk_assembly *assembly, dlpk_progress_fn *progress,
                                  void *context, dlpk_error *error)
{
    const size_t batch_size = PAGES_AT_ONCE * DLPK_PAGE_SIZE;
    size_t slots = spare_stream(assembly) + 1;
    uint64_t done = 0, total = 0;
    for (size_t slot = 0; slot < slots; slot++)
        total += dlpk_spool_size(assembly->sections, slot);

    uint8_t *batch = dlpk_alloc(batch_size, 1, error);
    dlpk_status status = batch ? DLPK_OK : DLPK_ERR_MEMORY;
    for (size_t slot = 0; slot < slots; slot++) {
        uint64_t size = dlpk_spool_size(assembly->sections, slot);
        for (uint64_t at = 0; at < size && status == DLPK_OK; at += batch_size) {
            size_t step = DLPK_MIN(size - at, batch_size);
            done += step;
            status = dlpk_spool_read(assembly->sections, slot, at, batch, step, error);
            if (status == DLPK_OK)
                status = put_pages(assembly, batch, step, error);
            if (status == DLPK_OK)
                status = dlpk_assembly_report(assembly, progress, context, done, total, error);
        }
    }
    free(batch);
    return status;
}

static void put_entry(dlpk_assembly *assembly, dlpk_section_kind kind, size_t column,
                      dlpk_bytes_out *out)
{
    uint64_t size = dlpk_spool_size(assembly->sections, dlpk_section_slot(kind, column));
    dlpk_section_entry entry = {kind, (uint32_t)column, size};
    dlpk_put_bytes(out, &entry, sizeof entry);
}

static dlpk_status write_footer(dlpk_assembly *assembly, uint64_t sections_offset,
                                dlpk_error *error)
{
    size_t field_count = assembly->head.schema->field_count, start = assembly->pending.size;
    dlpk_trailer trailer = {.footer_offset = next_offset(assembly)};
    memcpy(trailer.magic, DLPK_END_MAGIC, sizeof trailer.magic);
    dlpk_footer footer = {.header_checksum = assembly->header.checksum,
                          .content_id = assembly->summary.content_id,
                          .sample_count = assembly->summary.samples,
                          .chunk_count = assembly->summary.chunks,
                          .sections_offset = sections_offset,
                          .section_count = spare_stream(assembly) + 1,
                          .totals = assembly->summary.totals};

    dlpk_bytes_out out = {&assembly->pending, error, DLPK_OK};
    dlpk_put_bytes(&out, &footer, sizeof footer);
    for (dlpk_section_kind kind = DLPK_SECTION_LOCATORS; kind < DLPK_SECTION_ENDS; kind++)
        put_entry(assembly, kind, 0, &out);
    for (size_t column = 0; column <= field_count; column++) {
        put_entry(assembly, DLPK_SECTION_ENDS, column, &out);
        put_entry(assembly, DLPK_SECTION_CELLS, column, &out);
    }
    dlpk_section_entry spare = {DLPK_SECTION_SPARE_HEADER, 0, assembly->header.size};
    dlpk_put_bytes(&out, &spare, sizeof spare);
    DLPK_TRY(out.status);
    seal_pending(assembly, start, DLPK_TAG_FOOTER);
    DLPK_TRY(dlpk_buffer_append(&assembly->pending, &trailer, sizeof trailer, error));
    return flush(assembly, error);
}

/* The stamp goes last, so that a kill during the long sync leaves a file to resume. */
static dlpk_status remove_stamp(const dlpk_assembly *assembly, dlpk_error *error)
{
    const dlpk_file *file = &assembly->output.file;
    if (TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)assembly->written)) != 0)
        return dlpk_fail_errno(error, "%s: cannot write it", file->name);
    DLPK_TRY(dlpk_file_sync(file, error));
    return dlpk_file_write_at(file, &assembly->header, offsetof(dlpk_header, size), 0, error);
}

dlpk_status dlpk_assembly_finish(dlpk_assembly *assembly, dlpk_progress_fn *progress, void *context,
                                 dlpk_error *error)
{
    DLPK_TRY(end_chunks(assembly, error));
    DLPK_TRY(number_samples(assembly, error));
    uint64_t sections_offset = next_offset(assembly);
    DLPK_TRY(write_sections(assembly, progress, context, error));
    DLPK_TRY(write_footer(assembly, sections_offset, error));
    assembly->summary.bytes = assembly->written;
    if (assembly->output.partial)
        DLPK_TRY(remove_stamp(assembly, error));
    return dlpk_atomic_file_commit(&assembly->output, error);
}
