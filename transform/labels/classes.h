/* What a pipeline does to labels besides moving them, once the dataset's classes are known. */
#ifndef DLPK_TRANSFORM_LABELS_CLASSES_H
#define DLPK_TRANSFORM_LABELS_CLASSES_H

#include "base/cpu.h"
#include "base/lexer.h"
#include "base/memory.h"
#include "transform/plan.h"

#define DLPK_MAX_LABEL_WIDTH 16777216
/* The class of a mask's pixels that show no part of the image. */
#define DLPK_IGNORED 255

struct dlpk_landmarks;

/* Both arrays may be NULL, and must outlive the labels. */
typedef struct dlpk_classes {
    size_t count; /* 0 if the dataset does not list them */
    const char *const *names;
    const int64_t *ids;
} dlpk_classes;

typedef struct dlpk_box_filter {
    double min_size, min_visible;
    bool crowd;          /* whether crowds stay */
    dlpk_buffer classes; /* those that stay, as sorted int64; empty for all */
} dlpk_box_filter;

typedef enum dlpk_box_layout { DLPK_XYXY, DLPK_XYWH, DLPK_CXCYWH } dlpk_box_layout;

typedef struct dlpk_box_format {
    dlpk_box_layout layout;
    bool normalized;
} dlpk_box_format;

typedef struct dlpk_labels {
    dlpk_classes classes;
    bool one_hot;  /* a class becomes a row of floats, as a list of classes always does */
    int64_t width; /* of such rows; 0 if nothing tells */
    bool remaps;
    dlpk_box_format box_format;
    int32_t filter_count;
    dlpk_box_filter filters[DLPK_MAX_BOX_FILTERS];

    /* The rest is private. */
    dlpk_buffer map; /* sorted pairs; empty without a map */
    bool source_ids, has_default;
    int64_t offset, fallback;
} dlpk_labels;

/* `lexer` is for the text that the steps came from. */
dlpk_status dlpk_labels_read_steps(dlpk_labels *labels, const struct dlpk_landmarks *steps,
                                   dlpk_lexer *lexer);
void dlpk_labels_free(dlpk_labels *labels);

/* The number that a stored class is delivered as, and the same as a place in a row of floats.
 * These fail with DLPK_ERR_ARGUMENT. The caller puts the sample's name in front of the message. */
dlpk_status dlpk_labels_map(const dlpk_labels *labels, int64_t stored, int64_t *out,
                            dlpk_error *error);
dlpk_status dlpk_labels_column(const dlpk_labels *labels, int64_t stored, int64_t *out,
                               dlpk_error *error);

/* The same for a mask, in which DLPK_IGNORED stays unless it is a class or in remap's map. */
dlpk_status dlpk_labels_map_pixel(const dlpk_labels *labels, int64_t stored, int64_t *out,
                                  dlpk_error *error);

bool dlpk_box_filter_lists(const dlpk_box_filter *filter, int64_t stored);

/* Smooths and mixes `count` dense rows of floats. */
void dlpk_labels_mix(dlpk_cpu cpu, const dlpk_labels *labels, const dlpk_batch_plan *plan,
                     float *rows, size_t count);

#endif
