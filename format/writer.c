#include "format/writer.h"

#include <inttypes.h>

#include "base/atomic_file.h"
#include "base/random.h"
#include "format/partial.h"

/* No listing is this long, and a table with an entry for each position cannot overflow. */
#define MAX_POSITION (1ULL << 48)

/* Progress runs through this many units for the spooled records, and again for the sections. */
enum { PHASE_UNITS = 1000 };

/* What precedes a record's head and body in the spool. */
typedef struct spooled_record {
    uint64_t position, head_size;
} spooled_record;

struct dlpk_format_writer {
    dlpk_format_writer_options options;
    dlpk_assembly assembly;
    dlpk_spool *spool;
    dlpk_buffer spool_ends; /* of each record */
    uint64_t *kept;         /* a bit for each position, if resuming */
    uint64_t kept_count;
    bool closed;
};

typedef struct phase {
    dlpk_progress_fn *progress;
    void *context;
    uint64_t start, total;
} phase;

static dlpk_status check_part(const dlpk_part *part, dlpk_error *error)
{
    if (part->count > DLPK_MAX_PARTS)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "%u parts are past the limit of %u", part->count,
                         DLPK_MAX_PARTS);
    if (part->number >= DLPK_MAX(part->count, 1))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "there is no part %u of %u; they count from 0",
                         part->number, part->count);
    return DLPK_OK;
}

static dlpk_status start(dlpk_format_writer *writer, const char *path, const dlpk_schema *schema,
                         dlpk_error *error)
{
    const dlpk_format_writer_options *options = &writer->options;
    dlpk_assembly *assembly = &writer->assembly;
    DLPK_TRY(options->resumable
                 ? dlpk_partial_open(path, options, &assembly->output, error)
                 : dlpk_atomic_file_create(path, options->overwrite, &assembly->output, error));
    DLPK_TRY(dlpk_assembly_start(assembly, schema, options, error));
    if (options->order == DLPK_WRITE_SPOOLED)
        return dlpk_spool_create(path, 1, &writer->spool, error);
    if (!assembly->output.keep)
        return DLPK_OK;
    writer->kept = dlpk_alloc_zeroed(options->listing_count / 64 + 1, sizeof(uint64_t), error);
    if (!writer->kept)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_partial_replay(assembly, options, writer->kept, error));
    writer->kept_count = assembly->summary.samples;
    return DLPK_OK;
}

dlpk_status dlpk_format_writer_create(const char *path, const dlpk_schema *schema,
                                      const dlpk_format_writer_options *options,
                                      dlpk_format_writer **out, dlpk_error *error)
{
    DLPK_TRY(check_part(&options->part, error));
    dlpk_format_writer *writer = dlpk_alloc_zeroed(1, sizeof *writer, error);
    if (!writer)
        return DLPK_ERR_MEMORY;
    writer->options = *options;
    dlpk_status status = start(writer, path, schema, error);
    if (status == DLPK_OK)
        *out = writer;
    else
        dlpk_format_writer_destroy(writer);
    return status;
}

void dlpk_format_writer_destroy(dlpk_format_writer *writer)
{
    if (!writer)
        return;
    dlpk_assembly_free(&writer->assembly);
    dlpk_spool_destroy(writer->spool);
    dlpk_buffer_free(&writer->spool_ends);
    free(writer->kept);
    free(writer);
}

/* The key must differ from a loader's for the same seed, or its shuffle would be the disk's. */
static uint64_t shuffled(const dlpk_format_writer_options *options, uint64_t count, uint64_t turn)
{
    uint64_t key = dlpk_derive(dlpk_derive(DLPK_TAG_CHUNK, options->seed), options->part.number);
    return dlpk_permute(key, count, turn);
}

uint64_t dlpk_write_position(const dlpk_format_writer_options *options, uint64_t turn)
{
    if (options->order != DLPK_WRITE_LISTED || turn >= options->listing_count)
        return turn;
    return shuffled(options, options->listing_count, turn);
}

uint64_t dlpk_format_writer_position(const dlpk_format_writer *writer, uint64_t turn)
{
    return dlpk_write_position(&writer->options, turn);
}

uint64_t dlpk_format_writer_kept_count(const dlpk_format_writer *writer)
{
    return writer->kept_count;
}

bool dlpk_format_writer_kept(const dlpk_format_writer *writer, uint64_t position)
{
    return writer->kept && (writer->kept[position / 64] >> (position % 64) & 1);
}

bool dlpk_format_writer_has(const dlpk_format_writer *writer, uint64_t position)
{
    return dlpk_places_has(&writer->assembly.places, position);
}

const char *dlpk_format_writer_partial(const dlpk_format_writer *writer)
{
    const dlpk_atomic_file *output = &writer->assembly.output;
    return output->keep && output->hidden ? output->partial : NULL;
}

static dlpk_status check_open(const dlpk_format_writer *writer, dlpk_error *error)
{
    if (!writer->closed)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_STATE, "%s: the writer has finished or failed; make a new one",
                     writer->assembly.output.file.name);
}

static dlpk_status spool_record(dlpk_format_writer *writer, uint64_t position,
                                const dlpk_record *record, dlpk_error *error)
{
    spooled_record prefix = {position, record->head.size};
    DLPK_TRY(dlpk_spool_append(writer->spool, 0, &prefix, sizeof prefix, error));
    DLPK_TRY(dlpk_spool_append(writer->spool, 0, record->head.data, record->head.size, error));
    DLPK_TRY(dlpk_spool_append(writer->spool, 0, record->body.data, record->body.size, error));
    uint64_t end = dlpk_spool_size(writer->spool, 0);
    return dlpk_buffer_append(&writer->spool_ends, &end, sizeof end, error);
}

dlpk_status dlpk_format_writer_append(dlpk_format_writer *writer, uint64_t position,
                                      const dlpk_record *record, dlpk_error *error)
{
    DLPK_TRY(check_open(writer, error));
    dlpk_status status;
    if (position >= MAX_POSITION)
        status = dlpk_fail(error, DLPK_ERR_LIMIT, "position %" PRIu64 " is too large", position);
    else if (writer->spool)
        status = spool_record(writer, position, record, error);
    else
        status = dlpk_assembly_add(&writer->assembly, position, record, error);
    writer->closed = status != DLPK_OK;
    return status;
}

static bool report_phase(void *context, uint64_t done, uint64_t total)
{
    const phase *now = context;
    uint64_t units = (uint64_t)((double)done / (double)total * PHASE_UNITS);
    return !now->progress || now->progress(now->context, now->start + units, now->total);
}

static dlpk_status unspool_record(dlpk_format_writer *writer, uint64_t number, dlpk_buffer *bytes,
                                  dlpk_error *error)
{
    const uint64_t *ends = (const uint64_t *)writer->spool_ends.data;
    uint64_t start = number ? ends[number - 1] : 0, size = ends[number] - start;
    DLPK_TRY(dlpk_buffer_reserve(bytes, size, error));
    DLPK_TRY(dlpk_spool_read(writer->spool, 0, start, bytes->data, size, error));

    spooled_record prefix;
    memcpy(&prefix, bytes->data, sizeof prefix);
    uint8_t *head = bytes->data + sizeof prefix;
    size -= sizeof prefix;
    if (prefix.head_size > size || prefix.position >= MAX_POSITION)
        return dlpk_fail(error, DLPK_ERR_IO, "%s: its scratch file was damaged; check the disk",
                         writer->assembly.output.file.name);
    dlpk_record record = {.head = {head, prefix.head_size, 0},
                          .body = {head + prefix.head_size, size - prefix.head_size, 0}};
    return dlpk_assembly_add(&writer->assembly, prefix.position, &record, error);
}

static dlpk_status unspool(dlpk_format_writer *writer, phase *now, dlpk_error *error)
{
    uint64_t count = writer->spool_ends.size / sizeof(uint64_t), reported_at = 0;
    dlpk_buffer bytes = {0};
    dlpk_status status = DLPK_OK;
    for (uint64_t turn = 0; turn < count && status == DLPK_OK; turn++) {
        status = unspool_record(writer, shuffled(&writer->options, count, turn), &bytes, error);
        if (status == DLPK_OK && writer->assembly.written != reported_at)
            status = dlpk_assembly_report(&writer->assembly, report_phase, now, turn, count, error);
        reported_at = writer->assembly.written;
    }
    dlpk_buffer_free(&bytes);
    dlpk_spool_destroy(writer->spool);
    writer->spool = NULL;
    return status;
}

dlpk_status dlpk_format_writer_finish(dlpk_format_writer *writer, dlpk_progress_fn *progress,
                                      void *context, dlpk_summary *summary, dlpk_error *error)
{
    DLPK_TRY(check_open(writer, error));
    writer->closed = true;
    phase now = {progress, context, 0, writer->spool ? 2 * PHASE_UNITS : PHASE_UNITS};
    if (writer->spool)
        DLPK_TRY(unspool(writer, &now, error));
    now.start = now.total - PHASE_UNITS;
    DLPK_TRY(dlpk_assembly_finish(&writer->assembly, report_phase, &now, error));
    if (summary)
        *summary = writer->assembly.summary;
    return DLPK_OK;
}
