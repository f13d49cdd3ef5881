/* What the targets of unpacking share: choosing fields, going through the samples and writing
 * files. A target is one function below and a line in unpack.c. */
#ifndef DLPK_UNPACK_EXPORT_H
#define DLPK_UNPACK_EXPORT_H

#include "format/cursor.h"
#include "unpack/destination.h"
#include "unpack/paths.h"
#include "unpack/unpack.h"

#define DLPK_NO_FIELD SIZE_MAX

typedef struct dlpk_export {
    const dlpk_subset *subset;
    const dlpk_schema *schema;
    const char *pack_name, *title; /* for messages */
    const dlpk_unpack_options *options;
    const dlpk_listener *listener;
    dlpk_unpack_report *report;
    bool *held;   /* for each field, whether the target has a place for it; the rest get a note */
    size_t image; /* the main image's field */

    bool writing; /* or only checking that nothing is in the way */
    dlpk_destination destination;
    dlpk_paths paths;

    /* The current sample. */
    dlpk_cursor *cursor;
    uint64_t position, index; /* in the subset and in the dataset */
    const char *key;

    uint64_t done, renamed, imageless, turned;
    dlpk_buffer encoded;
} dlpk_export;

dlpk_status dlpk_export_folder(dlpk_export *e, dlpk_error *error);
dlpk_status dlpk_export_webdataset(dlpk_export *e, dlpk_error *error);
dlpk_status dlpk_export_coco(dlpk_export *e, dlpk_error *error);
dlpk_status dlpk_export_voc(dlpk_export *e, dlpk_error *error);
dlpk_status dlpk_export_yolo(dlpk_export *e, dlpk_error *error);

/* ---- Fields ---------------------------------------------------------------------------------- */

/* Both mark a field as held and return it, or else DLPK_NO_FIELD. The first prefers `name` but
 * takes any field of that meaning; the second wants that very name and type, null or not. */
size_t dlpk_export_hold(dlpk_export *e, const char *name, dlpk_meaning meaning,
                        uint32_t list_depth);
size_t dlpk_export_hold_named(dlpk_export *e, const char *name, const char *type);

/* The current sample's value. DLPK_NO_FIELD gives a null. */
dlpk_status dlpk_export_value(dlpk_export *e, size_t field, dlpk_value *out, dlpk_error *error);

/* An entry of the pack's metadata, or "". */
const char *dlpk_export_metadata(const dlpk_export *e, const char *key);

/* Fails because the pack has none of the labels that the target is for, such as "boxes". */
dlpk_status dlpk_export_refuse(const dlpk_export *e, const char *labels, dlpk_error *error);

/* ---- Steps ----------------------------------------------------------------------------------- */

typedef dlpk_status dlpk_export_step(dlpk_export *e, void *job, dlpk_error *error);

/* Makes the folder and calls `write_all`: first to check, unless the folder is new, then to write.
 */
dlpk_status dlpk_export_run(dlpk_export *e, dlpk_export_step *write_all, void *job,
                            dlpk_error *error);

/* Makes a sample of the subset the current one. */
dlpk_status dlpk_export_seek(dlpk_export *e, uint64_t position, dlpk_error *error);

/* Visits every sample. Paths are claimed afresh, so each such pass gives the same names. */
dlpk_status dlpk_export_each(dlpk_export *e, dlpk_export_step *visit, void *job, dlpk_error *error);

/* For the one pass that reads whole samples: moves the progress on, and reads ahead. */
void dlpk_export_advance(dlpk_export *e);

/* ---- Output ---------------------------------------------------------------------------------- */

typedef dlpk_status dlpk_export_printer(dlpk_export *e, void *job, FILE *stream, dlpk_error *error);

/* Has `print` fill a file. While checking, it is not called. */
dlpk_status dlpk_export_file(dlpk_export *e, const char *path, dlpk_export_printer *print,
                             void *job, dlpk_error *error);

/* Counts a sample that did not get the name it wanted, and tells of the first. */
void dlpk_export_note_renaming(dlpk_export *e, const char *wanted, const char *given);

/* Notes "`what` (`count` in all)", unless there are none. */
void dlpk_export_note_count(const dlpk_export *e, uint64_t count, const char *what);

#endif
