/* The second half of writing: records go into a file. A writer belongs to one thread at a time,
 * and its bytes depend only on the schema, the options and the records.
 *
 *     for (turn = 0; turn < count; turn++) {
 *         position = dlpk_format_writer_position(writer, turn);
 *         ... build the record of that entry of the listing, or pass over it ...
 *         dlpk_format_writer_append(writer, position, &record, error);
 *     }
 *     dlpk_format_writer_finish(writer, NULL, NULL, &summary, error);
 *
 * Samples are numbered by rising position, so the numbers close up over entries left out. */
#ifndef DLPK_FORMAT_WRITER_H
#define DLPK_FORMAT_WRITER_H

#include "base/listener.h"
#include "format/record.h"
#include "format/summary.h"

typedef enum dlpk_write_order {
    /* For a stream: records come in the source's order, wait in a scratch file beside the output,
     * and are shuffled by the finishing step. */
    DLPK_WRITE_SPOOLED = 0,
    /* For a listing of `listing_count` entries: the caller brings the records already shuffled,
     * and they go straight to the file. With none left out, the bytes are those of the above. */
    DLPK_WRITE_LISTED = 1,
    DLPK_WRITE_IN_SOURCE_ORDER = 2,
} dlpk_write_order;

/* Checksums of all that decides a build's records. */
typedef struct dlpk_stamp {
    uint32_t options, source;
} dlpk_stamp;

typedef struct dlpk_format_writer_options {
    dlpk_write_order order;
    uint64_t listing_count;
    uint64_t seed;
    uint64_t chunk_size; /* 0 for 4 MiB */
    dlpk_part part;
    dlpk_cpu cpu;
    bool overwrite;

    /* For a listing: the file grows as PATH.partial, and stays after a failure once it has a chunk.
     * With `resume`, one of the same stamp is taken up where it ended, and one of another stamp is
     * refused. Without, it is the other way round. `overwrite` starts anew instead of refusing. */
    bool resumable, resume;
    dlpk_stamp stamp;
    const dlpk_listener *listener; /* told of the samples taken up; may be NULL */
} dlpk_format_writer_options;

typedef struct dlpk_format_writer dlpk_format_writer;

/* The schema must outlive the writer. An existing file gives DLPK_ERR_EXISTS. */
dlpk_status dlpk_format_writer_create(const char *path, const dlpk_schema *schema,
                                      const dlpk_format_writer_options *options,
                                      dlpk_format_writer **out, dlpk_error *error);

/* The position in the source whose record is wanted at `turn`: a shuffle of the listing for
 * DLPK_WRITE_LISTED, else `turn` itself. Any thread may ask at any time. */
uint64_t dlpk_write_position(const dlpk_format_writer_options *options, uint64_t turn);
uint64_t dlpk_format_writer_position(const dlpk_format_writer *writer, uint64_t turn);

/* What a resumed file had already: its number of samples, and whether a position is among them.
 * Any thread may ask at any time. */
uint64_t dlpk_format_writer_kept_count(const dlpk_format_writer *writer);
bool dlpk_format_writer_kept(const dlpk_format_writer *writer, uint64_t position);

/* Whether a record has been written at this position. One that is spooled has not. */
bool dlpk_format_writer_has(const dlpk_format_writer *writer, uint64_t position);

/* The path of the file that a failure now would leave, or NULL. */
const char *dlpk_format_writer_partial(const dlpk_format_writer *writer);

/* Call in the order of the turns. The record is free for reuse afterwards. Any failure is final:
 * later calls give DLPK_ERR_STATE. */
dlpk_status dlpk_format_writer_append(dlpk_format_writer *writer, uint64_t position,
                                      const dlpk_record *record, dlpk_error *error);

/* Writes what was spooled, the columns and the footer, syncs the file and names it. `progress` and
 * `summary` may be NULL. */
dlpk_status dlpk_format_writer_finish(dlpk_format_writer *writer, dlpk_progress_fn *progress,
                                      void *context, dlpk_summary *summary, dlpk_error *error);

/* Without a finish that succeeded, this leaves nothing behind but a resumable file. */
void dlpk_format_writer_destroy(dlpk_format_writer *writer);

#endif
