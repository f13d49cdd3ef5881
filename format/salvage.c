#include "format/salvage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "format/columns.h"
#include "format/scanner.h"

/* No listing is this long, so neither a stride nor a sum of such positions can overflow. */
#define MAX_POSITION (1ULL << 40)

enum { KEY_SHOWN = 1000 };

typedef struct file_salvage {
    dlpk_salvage *all;
    const dlpk_wreck *wreck;
    const char *name;
    dlpk_scanner scanner;
    dlpk_record record;
    dlpk_page_cache pages;
    dlpk_arena arena;
    dlpk_error cause;
    uint64_t counted; /* samples that were kept or are known to be lost */

    /* With a footer: the next locator, and whether the one before it could not be read. */
    uint64_t place;
    bool is_blind;

    /* Without: what the last chunk header announced, and what has followed it. */
    uint64_t chunk_end, chunk_end_place, chunk_chain, chain;
    bool chain_holds, has_open_gap, is_done;
} file_salvage;

void dlpk_salvage_tell(const dlpk_salvage *salvage, const char *file, const char *format, ...)
{
    dlpk_error line;
    char text[sizeof line.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dlpk_error_set(&line, DLPK_ERR_CORRUPT, "%s: %s", file, text);
    if (salvage->options->on_loss)
        salvage->options->on_loss(salvage->options->listener->context, line.message);
}

static void lose(file_salvage *f, const dlpk_cell *key, const char *cause)
{
    dlpk_salvage_tell(f->all, f->name, "lost %.*s: %s", (int)DLPK_MIN(key->size, KEY_SHOWN),
                      (const char *)key->data, cause);
    f->all->report->lost++;
    f->counted++;
}

/* Takes it that the file had `count` samples up to here. */
static void count_up_to(file_salvage *f, uint64_t count)
{
    if (count <= f->counted)
        return;
    uint64_t nameless = count - f->counted;
    dlpk_salvage_tell(f->all, f->name, "lost %" PRIu64 " %s", nameless,
                      nameless == 1 ? "sample, and its key" : "samples, and their keys");
    f->all->report->lost += nameless;
    f->counted = count;
}

/* Turns damage into success, and hands on any other failure. */
static dlpk_status pass_on(const file_salvage *f, dlpk_status status, dlpk_error *error)
{
    if (status == DLPK_OK || status == DLPK_ERR_CORRUPT)
        return DLPK_OK;
    *error = f->cause;
    return status;
}

/* ---- With a footer --------------------------------------------------------------------------- */

/* Names the samples whose records should have started before `offset`, and says whether the columns
 * allow for a record with this checksum there. */
static dlpk_status walk_locators(file_salvage *f, uint64_t offset, uint64_t checksum, bool *belongs,
                                 dlpk_error *error)
{
    const dlpk_volume *volume = &f->wreck->volume;
    for (; f->place < volume->summary.samples; f->place++) {
        dlpk_range extent;
        uint64_t stated;
        dlpk_status status =
            dlpk_locator_read(volume, &f->pages, f->place, &extent, &stated, &f->cause);
        DLPK_TRY(pass_on(f, status, error));
        if (status == DLPK_OK && extent.offset > offset)
            break;
        f->is_blind = status != DLPK_OK;
        if (f->is_blind)
            continue;
        if (extent.offset == offset && stated == checksum) {
            f->place++;
            *belongs = true;
            return DLPK_OK;
        }
        dlpk_cell key;
        dlpk_arena_reset(&f->arena);
        status = dlpk_cell_read(volume, &f->pages, DLPK_KEY_COLUMN, f->place, &f->arena, &key,
                                &f->cause);
        DLPK_TRY(pass_on(f, status, error));
        if (status == DLPK_OK)
            lose(f, &key, "its record is damaged");
    }
    *belongs = f->is_blind;
    return DLPK_OK;
}

/* ---- Without a footer ------------------------------------------------------------------------ */

static void end_chunk(file_salvage *f, uint64_t offset)
{
    if (f->chain_holds && offset == f->chunk_end && f->chain != f->chunk_chain)
        dlpk_listener_note(f->all->options->listener,
                           "%s: the chunk that ends at byte %" PRIu64
                           " does not follow from what lies before it, so the file may mix two "
                           "packs; check the labels",
                           f->name, offset);
    count_up_to(f, f->chunk_end_place);
    f->chain = f->chunk_chain;
    f->chain_holds = offset == f->chunk_end;
    f->chunk_end = 0;
}

static void start_chunk(file_salvage *f, const dlpk_scan_item *item)
{
    count_up_to(f, item->chunk.first_place);
    f->chunk_end = item->range.offset + item->range.size + item->chunk.records_size;
    f->chunk_end_place = item->chunk.first_place + item->chunk.record_count;
    f->chunk_chain = item->chunk.chain;
    f->has_open_gap = false;
}

/* The record through which a file was cut may still have its head. */
static dlpk_status name_torn_record(file_salvage *f, dlpk_range gap, dlpk_error *error)
{
    const dlpk_storage *storage = f->wreck->volume.storage;
    dlpk_span *span = &f->scanner.frame;
    dlpk_frame frame;
    if (gap.size < sizeof frame)
        return DLPK_OK;
    DLPK_TRY(dlpk_storage_read(storage, (dlpk_range){gap.offset, sizeof frame}, &frame, error));
    if (dlpk_frame_tag(&frame, gap.offset) != DLPK_TAG_RECORD || frame.size < sizeof frame ||
        frame.size > gap.size)
        return DLPK_OK;
    DLPK_TRY(dlpk_storage_acquire(storage, (dlpk_range){gap.offset, frame.size}, span, error));
    dlpk_bytes_in in = {span->data + sizeof frame, frame.size - sizeof frame, false};
    dlpk_take_varint(&in);
    dlpk_cell key = {.size = dlpk_take_varint(&in)};
    key.data = dlpk_take_bytes(&in, key.size);
    if (!in.failed && dlpk_frame_checksum(span->data, frame.size, gap.offset) == frame.checksum)
        lose(f, &key, "its record is cut short, or has other fields");
    return DLPK_OK;
}

static dlpk_status follow_chunks(file_salvage *f, const dlpk_scan_item *item, dlpk_error *error)
{
    dlpk_range range = item->range;
    if (f->chunk_end && (range.offset >= f->chunk_end || item->kind == DLPK_SCAN_END))
        end_chunk(f, range.offset);
    f->is_done |= item->kind == DLPK_SCAN_DONE;
    if (item->kind == DLPK_SCAN_CHUNK)
        start_chunk(f, item);
    if (item->kind == DLPK_SCAN_RECORD)
        f->chain = dlpk_chain(f->chain, f->scanner.reader.frame.checksum);
    if (item->kind != DLPK_SCAN_GAP)
        return DLPK_OK;
    f->chain_holds = false;
    f->has_open_gap |=
        range.offset + range.size > f->chunk_end && range.size > sizeof(dlpk_chunk_header);
    return name_torn_record(f, range, error);
}

/* ---- Records --------------------------------------------------------------------------------- */

/* Two records can share a position where a file mixes two packs. */
static dlpk_status check_position(file_salvage *f, uint64_t position)
{
    if (f->scanner.reader.position >= MAX_POSITION || position >= MAX_POSITION)
        return dlpk_fail(&f->cause, DLPK_ERR_CORRUPT, "its record is malformed");
    if (dlpk_format_writer_has(f->all->writer, position))
        return dlpk_fail(&f->cause, DLPK_ERR_CORRUPT,
                         "an earlier record stands for the same sample");
    return DLPK_OK;
}

static dlpk_status take_record(file_salvage *f, uint64_t offset, dlpk_error *error)
{
    dlpk_salvage *all = f->all;
    dlpk_record_reader *reader = &f->scanner.reader;
    bool belongs = true;
    if (f->wreck->has_footer)
        DLPK_TRY(walk_locators(f, offset, reader->frame.checksum, &belongs, error));
    if (!belongs)
        return DLPK_OK;
    uint64_t position = all->first + reader->position * all->stride;
    dlpk_status status = check_position(f, position);
    if (status == DLPK_OK)
        status = dlpk_reader_check_all(reader, &f->cause);
    if (status == DLPK_OK)
        status = dlpk_reader_copy(reader, &f->record, &f->cause);
    DLPK_TRY(pass_on(f, status, error));
    if (status != DLPK_OK) {
        lose(f, &reader->head.columns[DLPK_KEY_COLUMN].cell, f->cause.message);
        return DLPK_OK;
    }
    all->end = DLPK_MAX(all->end, position + 1);
    all->report->kept++;
    f->counted++;
    return dlpk_format_writer_append(all->writer, position, &f->record, error);
}

static dlpk_status account_for_rest(file_salvage *f, dlpk_error *error)
{
    if (f->wreck->has_footer) {
        DLPK_TRY(walk_locators(f, UINT64_MAX, 0, &(bool){false}, error));
        count_up_to(f, f->wreck->volume.summary.samples);
    } else if (!f->is_done || f->has_open_gap) {
        f->all->report->may_lack_more = true;
        dlpk_salvage_tell(f->all, f->name,
                          "its end is missing or damaged, so any samples that lay there are lost, "
                          "and nothing tells how many");
    }
    return DLPK_OK;
}

static dlpk_status scan(file_salvage *f, dlpk_error *error)
{
    dlpk_salvage *all = f->all;
    for (;;) {
        dlpk_scan_item item;
        DLPK_TRY(dlpk_scanner_next(&f->scanner, &item, error));
        if (!f->wreck->has_footer)
            DLPK_TRY(follow_chunks(f, &item, error));
        if (item.kind == DLPK_SCAN_END)
            return account_for_rest(f, error);
        if (item.kind == DLPK_SCAN_RECORD)
            DLPK_TRY(take_record(f, item.range.offset, error));
        if (item.kind == DLPK_SCAN_CHUNK) {
            dlpk_range records = {item.range.offset + item.range.size, item.chunk.records_size};
            dlpk_storage_prefetch(f->scanner.storage, &records, 1);
        }
        DLPK_TRY(dlpk_listener_progress(all->options->listener, all->done + item.range.offset,
                                        all->total, error));
    }
}

dlpk_status dlpk_salvage_file(dlpk_salvage *salvage, const dlpk_wreck *wreck, dlpk_error *error)
{
    const dlpk_volume *volume = &wreck->volume;
    bool knows_header = wreck->origin != DLPK_HEADER_BORROWED || wreck->has_footer;
    file_salvage f = {.all = salvage,
                      .wreck = wreck,
                      .name = volume->storage->name,
                      .chain = volume->header.checksum,
                      .chain_holds = knows_header};
    uint64_t start = knows_header ? volume->header.size : 0;
    uint64_t end = wreck->has_footer ? volume->sections_offset : volume->storage->size;
    dlpk_status status =
        dlpk_scanner_init(&f.scanner, volume->storage, (dlpk_range){start, end - start},
                          volume->schema, volume->checksum, error);
    if (status == DLPK_OK)
        status = scan(&f, error);
    salvage->done += volume->storage->size;
    dlpk_scanner_free(&f.scanner);
    dlpk_record_free(&f.record);
    dlpk_page_cache_free(&f.pages);
    dlpk_arena_free(&f.arena);
    return status;
}
