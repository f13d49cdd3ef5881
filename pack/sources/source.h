/* Whatever samples can be packed from. Opening a source lists it; its samples can then be read in
 * any order and on any number of threads. */
#ifndef DLPK_PACK_SOURCES_SOURCE_H
#define DLPK_PACK_SOURCES_SOURCE_H

#include "base/listener.h"
#include "base/memory.h"

/* A sample as its source has it. Start from all zeroes; each read reuses the memory. */
typedef struct dlpk_source_sample {
    const char *key;
    dlpk_value *values; /* one for each of the source's fields */
    dlpk_buffer bytes;  /* where the source keeps what the values point to */
    bool labels_only;   /* set by the caller: the source need not read any image */
} dlpk_source_sample;

/* Each kind of source starts its own struct with this one. */
typedef struct dlpk_source dlpk_source;
struct dlpk_source {
    const char *layout; /* what was found, as in "class folders" */
    uint64_t sample_count;
    const dlpk_field_spec *fields; /* images in folders have "image", then "label" if any */
    size_t field_count;
    const char *const *classes;
    const int64_t *class_ids; /* may be NULL */
    size_t class_count;
    uint64_t hidden_count, other_count; /* files that were passed over */

    /* Sets the key and the values, which start as zeroes. See dlpk_source_read. */
    dlpk_status (*read)(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                        dlpk_error *error);
    /* Writes where the user finds the sample, such as "train.tar: cat/1.jpg". */
    void (*locate)(const dlpk_source *source, uint64_t number, char *out, size_t capacity);
    void (*destroy)(dlpk_source *source);
};

/* Zero is the default of every member but the paths. All of it must outlive the source. */
typedef struct dlpk_source_options {
    const char *const *paths;
    size_t path_count;
    const char *kind;           /* "folder"; NULL detects it */
    const char *const *classes; /* in order; NULL takes them from the source */
    const int64_t *class_ids;   /* may be NULL */
    size_t class_count;
    const char *scratch_beside; /* compressed archives are spooled into this path's folder */
    bool skip_bad;              /* leave misplaced files to fail when read, rather than at once */
} dlpk_source_options;

/* `listener` may be NULL. A source without samples is an error. */
dlpk_status dlpk_source_open(const dlpk_source_options *options, const dlpk_listener *listener,
                             dlpk_source **out, dlpk_error *error);
void dlpk_source_close(dlpk_source *source);

/* Reads a sample without decoding it. DLPK_ERR_CONTENT and DLPK_ERR_LIMIT concern this sample
 * only, and their message gives the cause alone: `locate` names the file. */
dlpk_status dlpk_source_read(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                             dlpk_error *error);
void dlpk_source_sample_free(dlpk_source_sample *sample);

#endif
