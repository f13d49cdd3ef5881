/* What the parts of dlpk_verify share: their state, progress and reports of damage. */
#ifndef DLPK_FORMAT_VERIFIER_H
#define DLPK_FORMAT_VERIFIER_H

#include "format/columns.h"
#include "format/scanner.h"
#include "format/verify.h"

typedef struct dlpk_verifier {
    dlpk_dataset *dataset;
    dlpk_verify_options options;
    uint64_t done, reported_at, damaged_samples, other_damage;
    dlpk_error first_damage;
    dlpk_page_cache pages;
    dlpk_arena arena;
} dlpk_verifier;

typedef struct dlpk_file_check {
    dlpk_verifier *all;
    size_t file;
    const dlpk_volume *volume;
    dlpk_scanner scanner;
    bool damaged;   /* sums and counts cannot agree any more, so they are not compared */
    bool bad_pages; /* a column that cannot be read has been reported already */
    bool lost;      /* `seen.samples` is not the next record's place until a chunk tells it */
    dlpk_summary seen;
    dlpk_scan_item chunk;
    uint64_t *positions; /* by number */
    uint64_t chunks_end;
    dlpk_error cause;
    dlpk_error aside; /* see dlpk_verify_aside */
} dlpk_file_check;

/* Where a look-up that only answers yes or no leaves its failure. After one that is not damage,
 * this gives NULL, nothing more is reported, and the check ends with that failure. */
dlpk_error *dlpk_verify_aside(dlpk_file_check *check);

dlpk_status dlpk_verify_advance(dlpk_file_check *check, uint64_t bytes, dlpk_error *error);

/* These two report damage: to a range, and to the next sample with the message in `cause`. */
void dlpk_verify_report_bytes(dlpk_file_check *check, const char *what, uint64_t start,
                              uint64_t end);
void dlpk_verify_report_sample(dlpk_file_check *check, bool record_is_open);

/* Reports a contradiction among sound checksums, which only a faulty writer makes. */
void dlpk_verify_expect(dlpk_file_check *check, bool agrees, const char *what);

/* Hands on a failure that is not damage, such as a read error. */
dlpk_status dlpk_verify_pass_on(const dlpk_file_check *check, dlpk_status status,
                                dlpk_error *error);

/* In verify_chunks.c. */
dlpk_status dlpk_verify_chunks(dlpk_file_check *check, dlpk_error *error);

#endif
