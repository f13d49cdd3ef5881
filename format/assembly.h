/* Lays out a pack's bytes from front to back. format/writer.c decides which record comes next. */
#ifndef DLPK_FORMAT_ASSEMBLY_H
#define DLPK_FORMAT_ASSEMBLY_H

#include "base/atomic_file.h"
#include "format/head.h"
#include "format/places.h"
#include "format/spool.h"
#include "format/writer.h"

typedef struct dlpk_assembly {
    dlpk_atomic_file output;
    dlpk_checksum_fn *checksum;
    uint64_t chunk_target;
    dlpk_buffer pending; /* the bytes after `written`: the open chunk, header first */
    uint64_t written;
    uint64_t chunk_records;
    dlpk_header header;
    dlpk_summary summary; /* so far; its content id is the chain */
    dlpk_head head;
    dlpk_spool *sections; /* a stream for each slot, and one for the spare header */
    dlpk_places places;
} dlpk_assembly;

/* Start from all zeroes and an open `output`, and free it even after a failure. */
dlpk_status dlpk_assembly_start(dlpk_assembly *assembly, const dlpk_schema *schema,
                                const dlpk_format_writer_options *options, dlpk_error *error);
void dlpk_assembly_free(dlpk_assembly *assembly);

/* Puts a record at the next place. */
dlpk_status dlpk_assembly_add(dlpk_assembly *assembly, uint64_t position, const dlpk_record *record,
                              dlpk_error *error);

/* These two write no chunk. They enter into the sections a chunk that starts at `written`, and a
 * record at the next place. */
dlpk_status dlpk_assembly_note_chunk(dlpk_assembly *assembly, dlpk_error *error);
dlpk_status dlpk_assembly_note_record(dlpk_assembly *assembly, uint64_t position,
                                      const dlpk_head *head, dlpk_locator locator,
                                      dlpk_error *error);

/* Writes the sections and the footer, and commits the file. Progress counts bytes of sections. */
dlpk_status dlpk_assembly_finish(dlpk_assembly *assembly, dlpk_progress_fn *progress, void *context,
                                 dlpk_error *error);

/* Calls `progress`, and turns its refusal into DLPK_ERR_CANCELLED. */
dlpk_status dlpk_assembly_report(const dlpk_assembly *assembly, dlpk_progress_fn *progress,
                                 void *context, uint64_t done, uint64_t total, dlpk_error *error);

#endif
