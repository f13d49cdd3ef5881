#include "format/partial.h"

#include "format/scanner.h"

/* ---- Opening --------------------------------------------------------------------------------- */

/* A power cut may leave zeroes, and a kill just before the file is named leaves a pack's magic. */
static bool is_ours(const dlpk_header *header, uint64_t size)
{
    static const char zeroes[DLPK_MAGIC_SIZE];
    size = DLPK_MIN(size, DLPK_MAGIC_SIZE);
    return memcmp(header->magic, DLPK_PARTIAL_MAGIC, size) == 0 ||
           memcmp(header->magic, DLPK_MAGIC, size) == 0 || memcmp(header->magic, zeroes, size) == 0;
}

static dlpk_status judge(const dlpk_atomic_file *output, uint64_t size,
                         const dlpk_format_writer_options *options, bool *goes_on,
                         dlpk_error *error)
{
    const char *name = output->partial;
    dlpk_header header = {0};
    DLPK_TRY(dlpk_file_read_at(&output->file, &header, DLPK_MIN(size, sizeof header), 0, error));
    if (!is_ours(&header, size))
        return dlpk_fail(
            error, DLPK_ERR_EXISTS,
            "%s: the build needs this name, but the file is not dlpack's; move it away", name);
    if (size <= DLPK_MAX(header.size, sizeof header) ||
        memcmp(header.magic, DLPK_PARTIAL_MAGIC, DLPK_MAGIC_SIZE) != 0)
        return DLPK_OK;

    dlpk_stamp found;
    memcpy(&found, &header.checksum, sizeof found);
    bool same_options = found.options == options->stamp.options;
    bool same = same_options && found.source == options->stamp.source;
    *goes_on = same && options->resume;
    if (options->overwrite || same == options->resume)
        return DLPK_OK;
    if (same)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s holds an unfinished run of this build; --resume goes on with it, and "
                         "--force starts anew",
                         name);
    return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: %s; --force starts anew", name,
                     same_options ? "the source has changed since this build began"
                                  : "this build began with other options, or another dlpack");
}

dlpk_status dlpk_partial_open(const char *path, const dlpk_format_writer_options *options,
                              dlpk_atomic_file *out, dlpk_error *error)
{
    uint64_t size;
    bool goes_on = false;
    DLPK_TRY(dlpk_atomic_file_claim(path, options->overwrite, out, &size, error));
    DLPK_TRY(judge(out, size, options, &goes_on, error));
    return goes_on || size == 0 ? DLPK_OK : dlpk_atomic_file_restart(out, error);
}

/* ---- Replaying ------------------------------------------------------------------------------- */

typedef struct replay {
    dlpk_assembly *assembly;
    const dlpk_format_writer_options *options;
    dlpk_scanner scanner;
} replay;

/* Whether all of the chunk whose header was just passed is there, and follows those before it. */
static dlpk_status check_chunk(replay *r, const dlpk_chunk_header *chunk, bool *is_whole,
                               dlpk_error *error)
{
    dlpk_record_reader *reader = &r->scanner.reader;
    uint64_t chain = r->assembly->summary.content_id, start = r->scanner.offset;
    for (uint64_t i = 0; i < chunk->record_count; i++) {
        dlpk_scan_item item;
        DLPK_TRY(dlpk_scanner_next(&r->scanner, &item, error));
        if (item.kind != DLPK_SCAN_RECORD || reader->position >= r->options->listing_count)
            return DLPK_OK;
        dlpk_status status = dlpk_reader_check_all(reader, error);
        if (status != DLPK_OK)
            return status == DLPK_ERR_CORRUPT ? DLPK_OK : status;
        chain = dlpk_chain(chain, reader->frame.checksum);
    }
    *is_whole = chunk->record_count > 0 && chain == chunk->chain &&
                chunk->first_place == r->assembly->summary.samples &&
                chunk->records_size == r->scanner.offset - start;
    return DLPK_OK;
}

static dlpk_status adopt_chunk(replay *r, const dlpk_scan_item *start, uint64_t *kept,
                               dlpk_error *error)
{
    const dlpk_record_reader *reader = &r->scanner.reader;
    r->scanner.offset = start->range.offset + start->range.size;
    DLPK_TRY(dlpk_assembly_note_chunk(r->assembly, error));
    for (uint64_t i = 0; i < start->chunk.record_count; i++) {
        dlpk_scan_item item;
        DLPK_TRY(dlpk_scanner_next(&r->scanner, &item, error));
        if (item.kind != DLPK_SCAN_RECORD || reader->position >= r->options->listing_count)
            return dlpk_fail(error, DLPK_ERR_IO, "%s: it changed while being read; check the disk",
                             r->scanner.storage->name);
        dlpk_locator locator = {item.range.offset, reader->frame.checksum};
        DLPK_TRY(dlpk_assembly_note_record(r->assembly, reader->position, &reader->head, locator,
                                           error));
        kept[reader->position / 64] |= 1ULL << (reader->position % 64);
    }
    r->assembly->written = r->scanner.offset;
    return DLPK_OK;
}

static dlpk_status replay_chunks(replay *r, uint64_t *kept, dlpk_error *error)
{
    const dlpk_storage *storage = r->scanner.storage;
    for (;;) {
        dlpk_scan_item item;
        bool is_whole = false;
        DLPK_TRY(dlpk_scanner_next(&r->scanner, &item, error));
        if (item.kind != DLPK_SCAN_CHUNK)
            return DLPK_OK;
        dlpk_range range = {item.range.offset, item.range.size + item.chunk.records_size};
        dlpk_storage_hold(storage, range, DLPK_HOLD_CHUNK);
        dlpk_status status = check_chunk(r, &item.chunk, &is_whole, error);
        if (status == DLPK_OK && is_whole)
            status = adopt_chunk(r, &item, kept, error);
        dlpk_storage_let_go(storage, range, DLPK_HOLD_CHUNK);
        if (status != DLPK_OK || !is_whole)
            return status;
        DLPK_TRY(dlpk_listener_progress(r->options->listener, r->assembly->summary.samples,
                                        r->options->listing_count, error));
    }
}

dlpk_status dlpk_partial_replay(dlpk_assembly *assembly, const dlpk_format_writer_options *options,
                                uint64_t *kept, dlpk_error *error)
{
    dlpk_storage *storage;
    DLPK_TRY(dlpk_storage_open(assembly->output.partial, &storage, error));
    replay r = {.assembly = assembly, .options = options};
    dlpk_range chunks = {assembly->written, storage->size - assembly->written};
    dlpk_status status = dlpk_scanner_init(&r.scanner, storage, chunks, assembly->head.schema,
                                           assembly->checksum, error);
    if (status == DLPK_OK)
        status = replay_chunks(&r, kept, error);
    dlpk_scanner_free(&r.scanner);
    dlpk_storage_close(storage);
    return status;
}
