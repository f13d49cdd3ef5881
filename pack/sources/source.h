/* Whatever samples can be packed from. Opening a source lists it; its samples can then be read in
 * any order and on any number of threads. kinds.h says how to add a kind of source. */
#ifndef DLPK_PACK_SOURCES_SOURCE_H
#define DLPK_PACK_SOURCES_SOURCE_H

#include "format/arena.h"
#include "format/record.h"
#include "pack/frame.h"
#include "pack/sources/tree/tree.h"

/* A sample as its source has it. Start from all zeroes; each read reuses the memory. */
typedef struct dlpk_source_sample {
    const char *key;
    dlpk_value *values;              /* one for each of the source's fields */
    dlpk_label_frame frame;          /* the caller sets `decides_exif`, and the source the rest */
    const dlpk_stored_image *stored; /* for each field, if the sample comes from a pack */
    /* Where the source keeps what the values point to. The arena is emptied before each read. */
    dlpk_buffer bytes;
    dlpk_arena arena;
    bool labels_only; /* set by the caller: the source need not read any image */
    uint64_t
        max_pixels; /* set by the caller, for what the source decodes itself; 0 is the default */
} dlpk_source_sample;

/* What listing found, for the summary. */
typedef struct dlpk_source_counts {
    uint64_t unlabelled_kept, unlabelled_left_out; /* images without labels */
    uint64_t imageless;                            /* labels without an image */
    uint64_t maskless_kept, maskless_left_out;     /* images without a mask */
    uint64_t spare_masks;                          /* masks without an image */
    uint64_t clipped_boxes;                        /* that rounding had put past an edge */
    uint64_t bad_labels; /* skipped and named in notes, as they belong to no sample */
} dlpk_source_counts;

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
    const dlpk_metadata *metadata;
    size_t metadata_count;
    uint64_t hidden_count, other_count;  /* files that were passed over */
    const dlpk_tree_file *other_example; /* may be NULL */
    dlpk_source_counts counts;

    /* Sets the key, the values and the frame, which start as zeroes. See dlpk_source_read. */
    dlpk_status (*read)(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                        dlpk_error *error);
    /* May be NULL. Says that a sample will be read soon, for a source that is far away. */
    void (*expect)(const dlpk_source *source, uint64_t number);
    /* Writes where the user finds the sample, such as "train.tar: cat/1.jpg". */
    void (*locate)(const dlpk_source *source, uint64_t number, char *out, size_t capacity);
    void (*destroy)(dlpk_source *source);

    /* dlpk_source_open sets these, and dlpk_source_close frees the tree. */
    dlpk_tree *tree;
    uint64_t listing_id;
};

/* What becomes of an image without labels. Labels without an image are left out, or stop. */
typedef enum dlpk_missing {
    DLPK_MISSING_DEFAULT, /* what the source's own tools do */
    DLPK_MISSING_STOP,
    DLPK_MISSING_SKIP,
    DLPK_MISSING_EMPTY,
} dlpk_missing;

/* Zero is the default of every member but the paths. All of it must outlive the source. */
typedef struct dlpk_source_options {
    const char *const *paths;
    size_t path_count;
    const char *kind;          /* a name from kinds.c; NULL detects it */
    const char *const *labels; /* files and folders; the tree marks what they hold */
    size_t label_count;
    const char *const *columns; /* each as ROLE=NAME */
    size_t column_count;
    const char *masks, *split, *flip_pairs;
    dlpk_missing missing;
    dlpk_exif exif;
    const char *const *classes; /* in order; NULL takes them from the source */
    const int64_t *class_ids;   /* may be NULL */
    size_t class_count;
    const char *scratch_beside; /* compressed archives are spooled into this path's folder */
    bool skip_bad; /* leave misplaced files and bad labels to fail when read, not at once */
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
