/* Which tensors a loader delivers: its `fields` option, checked against the dataset. */
#ifndef DLPK_LOADER_OUTPUTS_H
#define DLPK_LOADER_OUTPUTS_H

#include "loader/pool.h"
#include "loader/provider.h"
#include "transform/labels/classes.h"

#define DLPK_NO_FIELD SIZE_MAX

typedef enum dlpk_output_kind {
    /* From a field. */
    DLPK_OUTPUT_IMAGE,
    DLPK_OUTPUT_CLASS,
    DLPK_OUTPUT_MULTI_HOT,
    DLPK_OUTPUT_NUMBERS,
    DLPK_OUTPUT_TEXT,    /* text, bytes, or a list of either */
    DLPK_OUTPUT_PRESENT, /* "has_NAME": whether the field is not null */
    /* From the sample. */
    DLPK_OUTPUT_KEY,
    DLPK_OUTPUT_INDEX,
    DLPK_OUTPUT_VALID,
    /* From the plan. */
    DLPK_OUTPUT_MATRIX,
    DLPK_OUTPUT_ORIGINAL_SIZE,
    DLPK_OUTPUT_IMAGE_SIZE,
} dlpk_output_kind;

typedef struct dlpk_output {
    char *name;
    size_t number; /* its place among the chosen ones */
    dlpk_output_kind kind;
    size_t field;    /* or DLPK_NO_FIELD */
    bool takes_null; /* its "has_NAME" is delivered too, so a filler cannot pass for a value */
    /* The tensor with 0 rows. The sizes of an image and of text are not known yet, and the
     * pipeline has the last word on labels. */
    dlpk_tensor like;
    size_t row_size; /* in bytes; 0 for those two */

    /* Only in the copies that loader/renditions.h makes. */
    dlpk_pool *pool;
    uint32_t view;
    const dlpk_labels *labels; /* for a class or a list of them */
} dlpk_output;

typedef struct dlpk_outputs {
    dlpk_output *items;
    size_t count;
    size_t planned_field;     /* the image that plans are made for, or DLPK_NO_FIELD */
    const dlpk_output *image; /* NULL if no pixels are delivered */
} dlpk_outputs;

/* Takes `fields` and `field_count` from the options. Free `out` even if this fails. */
dlpk_status dlpk_outputs_choose(const dlpk_provider *provider, const dlpk_loader_options *options,
                                dlpk_outputs *out, dlpk_error *error);
void dlpk_outputs_free(dlpk_outputs *outputs);

static inline bool dlpk_output_is_text(const dlpk_output *output)
{
    return output->kind == DLPK_OUTPUT_TEXT || output->kind == DLPK_OUTPUT_KEY;
}

#endif
