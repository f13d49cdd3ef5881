/* Turns a sample into a record, for the public writer and the threaded build alike. */
#ifndef DLPK_PACK_PREPARE_H
#define DLPK_PACK_PREPARE_H

#include "pack/frame.h"
#include "pack/image.h"
#include "pack/labels.h"

/* Checks the options, and makes the schema that they describe. */
dlpk_status dlpk_prepare_schema(const dlpk_writer_options *options, dlpk_schema **out,
                                dlpk_error *error);

/* Working memory for one sample at a time, on one thread. The schema must outlive it. */
typedef struct dlpk_preparer dlpk_preparer;

dlpk_status dlpk_preparer_create(const dlpk_schema *schema, const dlpk_writer_options *options,
                                 const dlpk_foreign_codec *foreign, dlpk_cpu cpu,
                                 dlpk_preparer **out, dlpk_error *error);
void dlpk_preparer_destroy(dlpk_preparer *preparer);

typedef struct dlpk_pack_counts {
    uint64_t samples;
    uint64_t images, bytes; /* the bytes as they came */
    uint64_t fast_path;
    uint64_t slow_jpegs; /* JPEGs without a seek index */
    uint64_t shrunk, turned;
    uint64_t exif_overruled, exif_unproven; /* samples; see dlpk_frame_verdict */
    uint64_t labels_turned;
    dlpk_label_counts labels;
    uint64_t filtered; /* samples that a filter left out */
} dlpk_pack_counts;

void dlpk_pack_counts_add(dlpk_pack_counts *sum, const dlpk_pack_counts *more);

/* Takes one value for each field, and adds to `counts` if it succeeds. Labels follow the sample's
 * first image. `stored` is NULL, or has for each field the image as another pack held it. The
 * caller puts the sample's name in front of a message. */
dlpk_status dlpk_prepare(dlpk_preparer *preparer, const char *key, const dlpk_value *values,
                         const dlpk_label_frame *frame, const dlpk_stored_image *stored,
                         dlpk_record *out, dlpk_pack_counts *counts, dlpk_error *error);

#endif
