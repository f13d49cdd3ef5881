/* Scans a file's chunks, and holds what it finds against the columns and the footer. */
#include <inttypes.h>

#include "base/crew.h"
#include "format/verifier.h"

/* Whether an entry of a section can be read and equals `expected`, which has up to 16 bytes. */
static bool entry_equals(dlpk_file_check *check, dlpk_section_kind kind, size_t column,
                         uint64_t entry, const void *expected, size_t size)
{
    uint8_t stored[16];
    return dlpk_section_read(check->volume, &check->all->pages, dlpk_section_slot(kind, column),
                             entry, 1, size, stored, dlpk_verify_aside(check)) == DLPK_OK &&
           memcmp(stored, expected, size) == 0;
}

/* Closes the last chunk, and finds the next one, or the end, in the table of chunks. */
static void check_boundary(dlpk_file_check *check, uint64_t offset)
{
    const dlpk_chunk_header *last = &check->chunk.chunk;
    const dlpk_summary *seen = &check->seen;
    uint64_t records_start = check->chunk.range.offset + check->chunk.range.size;
    dlpk_verify_expect(
        check,
        seen->chunks == 0 ||
            (last->record_count > 0 && last->record_count == seen->samples - last->first_place &&
             last->records_size == offset - records_start && last->chain == seen->content_id),
        "a chunk's header");
    dlpk_chunk_entry entry = {offset, seen->samples};
    dlpk_verify_expect(
        check, entry_equals(check, DLPK_SECTION_CHUNKS, 0, seen->chunks, &entry, sizeof entry),
        "its table of chunks");
}

static void check_chunk(dlpk_file_check *check, const dlpk_scan_item *item)
{
    check_boundary(check, item->range.offset);
    dlpk_verify_expect(check, item->chunk.first_place == check->seen.samples, "a chunk's header");
    check->chunk = *item;
    check->seen.chunks++;
    check->seen.samples = item->chunk.first_place;
    check->lost = check->seen.samples >= check->volume->summary.samples;
    dlpk_range records = {item->range.offset + item->range.size, item->chunk.records_size};
    dlpk_storage_prefetch(check->volume->storage, &records, 1);
}

/* Names the samples that should have started before `end`, and says whether there were any. */
static bool report_missing(dlpk_file_check *check, uint64_t end)
{
    uint64_t first = check->seen.samples, checksum;
    while (!check->lost && check->seen.samples < check->volume->summary.samples) {
        dlpk_range extent;
        check->lost = dlpk_locator_read(check->volume, &check->all->pages, check->seen.samples,
                                        &extent, &checksum, dlpk_verify_aside(check)) != DLPK_OK;
        if (check->lost || extent.offset >= end)
            break;
        dlpk_error_set(&check->cause, DLPK_ERR_CORRUPT, "the record at byte %" PRIu64 " is damaged",
                       extent.offset);
        dlpk_arena_reset(&check->all->arena);
        dlpk_verify_report_sample(check, false);
        check->seen.samples++;
    }
    return check->seen.samples != first;
}

static dlpk_status compare_with_columns(dlpk_file_check *check, uint64_t offset, dlpk_error *error)
{
    const dlpk_record_reader *reader = &check->scanner.reader;
    const dlpk_volume *volume = check->volume;
    dlpk_page_cache *pages = &check->all->pages;
    uint64_t place = check->seen.samples, number;
    dlpk_locator locator = {offset, reader->frame.checksum};
    if (!entry_equals(check, DLPK_SECTION_LOCATORS, 0, place, &locator, sizeof locator))
        return dlpk_fail(error, DLPK_ERR_CORRUPT,
                         "the record at byte %" PRIu64 " comes from another pack", offset);
    DLPK_TRY(dlpk_map_read(volume, pages, DLPK_SECTION_NUMBERS, place, &number, error));
    bool agrees = entry_equals(check, DLPK_SECTION_PLACES, 0, number, &place, sizeof place);
    if (agrees)
        check->positions[number] = reader->position;
    for (size_t column = 0; agrees && column <= volume->schema->field_count; column++) {
        dlpk_cell cell;
        DLPK_TRY(dlpk_cell_read(volume, pages, column, place, &check->all->arena, &cell, error));
        agrees = dlpk_cell_equal(&cell, &reader->head.columns[column].cell);
    }
    return agrees ? DLPK_OK
                  : dlpk_fail(error, DLPK_ERR_CORRUPT, "its record and its columns disagree");
}

static dlpk_status check_record(dlpk_file_check *check, const dlpk_scan_item *item,
                                dlpk_error *error)
{
    dlpk_record_reader *reader = &check->scanner.reader;
    if (check->damaged)
        report_missing(check, item->range.offset);
    dlpk_verify_expect(check, check->seen.chunks > 0, "a chunk's header");
    dlpk_arena_reset(&check->all->arena);
    dlpk_status status = DLPK_OK;
    if (!check->bad_pages && !check->lost)
        status = compare_with_columns(check, item->range.offset, &check->cause);
    if (status == DLPK_OK)
        status = dlpk_reader_check_all(reader, &check->cause);
    DLPK_TRY(dlpk_verify_pass_on(check, status, error));
    if (status != DLPK_OK)
        dlpk_verify_report_sample(check, true);

    dlpk_head_count_images(&reader->head, &check->seen.totals);
    check->seen.content_id = dlpk_chain(check->seen.content_id, reader->frame.checksum);
    check->seen.samples++;
    return DLPK_OK;
}

static void check_gap(dlpk_file_check *check, dlpk_range gap)
{
    if (!report_missing(check, gap.offset + gap.size) || check->lost)
        dlpk_verify_report_bytes(check, "are damaged", gap.offset, gap.offset + gap.size);
}

/* Whether each column with ends uses all of its cells' bytes. */
static bool ends_are_tight(dlpk_file_check *check)
{
    const dlpk_volume *volume = check->volume;
    for (size_t column = 0; column <= volume->schema->field_count; column++) {
        uint64_t samples = volume->summary.samples, zero = 0;
        uint64_t end = volume->sections[dlpk_section_slot(DLPK_SECTION_CELLS, column)].entry.size;
        uint64_t null_end = end | DLPK_END_IS_NULL;
        if (dlpk_column_cell_size(volume->schema, column) != DLPK_CELL_VARIES)
            continue;
        if (!entry_equals(check, DLPK_SECTION_ENDS, column, 0, &zero, 8) ||
            (!entry_equals(check, DLPK_SECTION_ENDS, column, samples, &end, 8) &&
             !entry_equals(check, DLPK_SECTION_ENDS, column, samples, &null_end, 8)))
            return false;
    }
    return true;
}

static void check_sums(dlpk_file_check *check)
{
    const dlpk_summary *seen = &check->seen, *stated = &check->volume->summary;
    dlpk_locator last = {check->chunks_end, 0};
    report_missing(check, UINT64_MAX);
    dlpk_verify_expect(check,
                       check->chunks_end && check->scanner.end == check->volume->sections_offset &&
                           seen->samples == stated->samples && seen->chunks == stated->chunks &&
                           seen->content_id == stated->content_id &&
                           memcmp(&seen->totals, &stated->totals, sizeof seen->totals) == 0,
                       "its footer");
    check_boundary(check, check->chunks_end);
    dlpk_verify_expect(
        check,
        entry_equals(check, DLPK_SECTION_LOCATORS, 0, seen->samples, &last, sizeof last) &&
            ends_are_tight(check),
        "the end of a column");
    for (uint64_t number = 1; number < stated->samples && !check->damaged; number++)
        dlpk_verify_expect(check, check->positions[number - 1] < check->positions[number],
                           "its numbering");
}

static dlpk_status scan_chunks(dlpk_file_check *check, dlpk_error *error)
{
    while (dlpk_verify_aside(check)) {
        dlpk_scan_item item;
        DLPK_TRY(dlpk_verify_pass_on(
            check, dlpk_scanner_next(&check->scanner, &item, &check->cause), error));
        switch (item.kind) {
        case DLPK_SCAN_CHUNK:
            report_missing(check, item.range.offset);
            check_chunk(check, &item);
            break;
        case DLPK_SCAN_RECORD:
            DLPK_TRY(check_record(check, &item, error));
            break;
        case DLPK_SCAN_GAP:
            check_gap(check, item.range);
            break;
        case DLPK_SCAN_DONE:
            check->chunks_end = item.range.offset;
            break;
        case DLPK_SCAN_END:
            check_sums(check);
            return DLPK_OK;
        }
        DLPK_TRY(dlpk_verify_advance(check, item.range.size, error));
    }
    return DLPK_OK;
}

/* ---- Many chunks at once --------------------------------------------------------------------- */

/* Threads check all chunks but the last, each from where the table and the chunk before it say that
 * the scan would stand. They report nothing: at the first doubt, the file is scanned from its
 * front. */
typedef struct advance_party {
    dlpk_file_check *scan;
    dlpk_crew crew;
    _Atomic uint64_t next;
    dlpk_totals totals; /* under the crew's lock */
} advance_party;

static dlpk_status read_chunk_entry(dlpk_file_check *check, uint64_t chunk, dlpk_chunk_entry *out,
                                    dlpk_error *error)
{
    DLPK_TRY(dlpk_section_read(check->volume, &check->all->pages,
                               dlpk_section_slot(DLPK_SECTION_CHUNKS, 0), chunk, 1, sizeof *out,
                               out, error));
    bool fits = out->offset < check->volume->sections_offset &&
                out->first_place < check->volume->summary.samples;
    return fits ? DLPK_OK : dlpk_fail(error, DLPK_ERR_CORRUPT, "its table of chunks is malformed");
}

/* What this takes on trust is proved by the check of the chunk before. */
static dlpk_status stand_before(dlpk_file_check *check, uint64_t chunk, dlpk_error *error)
{
    const dlpk_volume *volume = check->volume;
    dlpk_chunk_entry entry = {volume->header.size, 0}, before;
    dlpk_chunk_header last = {.chain = volume->header.checksum};
    if (chunk > 0) {
        DLPK_TRY(read_chunk_entry(check, chunk, &entry, error));
        DLPK_TRY(read_chunk_entry(check, chunk - 1, &before, error));
        DLPK_TRY(dlpk_storage_read(volume->storage, (dlpk_range){before.offset, sizeof last}, &last,
                                   error));
        check->chunk = (dlpk_scan_item){DLPK_SCAN_CHUNK, {before.offset, last.frame.size}, last};
    }
    check->seen.chunks = chunk;
    check->seen.samples = entry.first_place;
    check->seen.content_id = last.chain;
    check->scanner.offset = entry.offset;
    return DLPK_OK;
}

static dlpk_status check_one_chunk(dlpk_file_check *check, uint64_t chunk, dlpk_crew *crew,
                                   dlpk_error *error)
{
    dlpk_chunk_entry next;
    DLPK_TRY(stand_before(check, chunk, error));
    DLPK_TRY(read_chunk_entry(check, chunk + 1, &next, error));
    for (bool is_first = true; check->scanner.offset < next.offset; is_first = false) {
        dlpk_scan_item item;
        DLPK_TRY(dlpk_scanner_next(&check->scanner, &item, error));
        if (item.kind != (is_first ? DLPK_SCAN_CHUNK : DLPK_SCAN_RECORD))
            return dlpk_fail(error, DLPK_ERR_CORRUPT, "a frame is damaged");
        if (is_first)
            check_chunk(check, &item);
        else
            DLPK_TRY(check_record(check, &item, error));
        crew->done += item.range.size;
    }
    check_boundary(check, check->scanner.offset);
    bool is_sound = !check->damaged && !check->lost && check->seen.chunks == chunk + 1;
    return is_sound ? DLPK_OK : dlpk_fail(error, DLPK_ERR_CORRUPT, "a chunk is damaged");
}

static dlpk_status start_scan(dlpk_file_check *check, dlpk_error *error)
{
    const dlpk_volume *volume = check->volume;
    dlpk_range chunks = {volume->header.size, volume->sections_offset - volume->header.size};
    check->seen.content_id = volume->header.checksum;
    return dlpk_scanner_init(&check->scanner, volume->storage, chunks, volume->schema,
                             volume->checksum, error);
}

static dlpk_status check_claimed_chunks(void *context, dlpk_error *error)
{
    advance_party *party = context;
    const dlpk_file_check *scan = party->scan;
    dlpk_verifier silent = {.dataset = scan->all->dataset};
    dlpk_file_check check = {
        .all = &silent, .file = scan->file, .volume = scan->volume, .positions = scan->positions};
    dlpk_status status = start_scan(&check, error);
    for (uint64_t chunk; status == DLPK_OK && !party->crew.stopped &&
                         (chunk = party->next++) + 1 < scan->volume->summary.chunks;)
        status = check_one_chunk(&check, chunk, &party->crew, error);
    pthread_mutex_lock(&party->crew.lock);
    dlpk_totals_add(&party->totals, &check.seen.totals);
    pthread_mutex_unlock(&party->crew.lock);
    dlpk_scanner_free(&check.scanner);
    dlpk_page_cache_free(&silent.pages);
    dlpk_arena_free(&silent.arena);
    return status;
}

static bool follow_party(void *context, uint64_t done, uint64_t total)
{
    (void)total;
    advance_party *party = context;
    const dlpk_verifier *all = party->scan->all;
    return !all->options.progress ||
           all->options.progress(all->options.context, all->done + done,
                                 dlpk_dataset_summary(all->dataset)->bytes);
}

/* Moves the scan on to the last chunk, if all before it are sound. A remote file is left to the
 * scanner, which keeps the network busy by itself. */
static dlpk_status check_ahead(dlpk_file_check *check, dlpk_error *error)
{
    const dlpk_volume *volume = check->volume;
    uint32_t threads = check->all->options.threads;
    if (threads < 2 || volume->summary.chunks < 3 || volume->storage->remote || check->damaged)
        return DLPK_OK;
    advance_party party = {.scan = check};
    dlpk_crew_init(&party.crew, threads, volume->summary.chunks - 1);
    dlpk_listener listener = {.context = &party, .progress = follow_party};
    dlpk_status status =
        dlpk_crew_run(&party.crew, check_claimed_chunks, &party, &listener, &check->cause);
    if (status != DLPK_OK)
        return dlpk_verify_pass_on(check, status, error);
    check->seen.totals = party.totals;
    DLPK_TRY(stand_before(check, volume->summary.chunks - 1, error));
    return dlpk_verify_advance(check, party.crew.done, error);
}

dlpk_status dlpk_verify_chunks(dlpk_file_check *check, dlpk_error *error)
{
    check->positions = dlpk_alloc_zeroed(check->volume->summary.samples, sizeof(uint64_t), error);
    dlpk_status status = check->positions ? start_scan(check, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = check_ahead(check, error);
    if (status == DLPK_OK)
        status = scan_chunks(check, error);
    if (status == DLPK_OK && !dlpk_verify_aside(check)) {
        check->cause = check->aside;
        status = dlpk_verify_pass_on(check, check->cause.status, error);
    }
    dlpk_scanner_free(&check->scanner);
    free(check->positions);
    return status;
}
