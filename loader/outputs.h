/* Which tensors a loader delivers: its `fields` option, checked against the dataset. */
#ifndef DLPK_LOADER_OUTPUTS_H
#define DLPK_LOADER_OUTPUTS_H

#include "loader/object_fields.h"
#include "loader/pool.h"
#include "transform/labels/classes.h"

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
    DLPK_OUTPUT_ORIGINAL_SIZE,
    DLPK_OUTPUT_MATRIX,
    DLPK_OUTPUT_IMAGE_SIZE,
    /* Labels that follow the plan. */
    DLPK_OUTPUT_MASK,
    DLPK_OUTPUT_OBJECT_COUNT,
    /* Those with an entry for each object. */
    DLPK_OUTPUT_INSTANCE_MASKS,
    DLPK_OUTPUT_BOXES,
    DLPK_OUTPUT_KEYPOINTS,
    DLPK_OUTPUT_AREA,
    DLPK_OUTPUT_OBJECT_CLASS,
    DLPK_OUTPUT_OBJECT_NUMBERS,
    DLPK_OUTPUT_OBJECT_TEXT,
} dlpk_output_kind;

typedef struct dlpk_output {
    char *name;
    size_t number; /* its place among the chosen ones */
    dlpk_output_kind kind;
    size_t field;    /* or DLPK_NO_FIELD */
    bool takes_null; /* its "has_NAME" is delivered too, so a filler cannot pass for a value */
    /* The tensor with 0 rows, where a row of an objects' field is one object's. The sizes of
     * images, masks and text are not known yet, and the pipeline has the last word on classes. */
    dlpk_tensor like;
    size_t row_size;     /* in bytes; means nothing for those three */
    size_t image_number; /* an image's place among the chosen images */

    /* Only in the copies that loader/renditions.h makes. */
    dlpk_pool *pool;
    uint32_t view;
    bool needs_survey;         /* its shape follows from all of a batch's rows */
    const dlpk_labels *labels; /* for a class or a list of them */
} dlpk_output;

typedef struct dlpk_outputs {
    dlpk_output *items;
    size_t count, image_count;
    dlpk_collate collate;
    size_t main_image;    /* the one that labels lie on, or DLPK_NO_FIELD */
    size_t planned_field; /* the image that plans are made for, or DLPK_NO_FIELD */
    dlpk_object_fields objects;
    bool has_objects, has_pixels; /* some output is of objects; is an image or a mask */
    uint32_t *twins; /* what a mirror makes of each keypoint; NULL if that is not known or needed */
} dlpk_outputs;

/* Takes the fields and `collate` from the options. Free `out` even if this fails. */
dlpk_status dlpk_outputs_choose(const dlpk_provider *provider, const dlpk_loader_options *options,
                                dlpk_outputs *out, dlpk_error *error);
void dlpk_outputs_free(dlpk_outputs *outputs);

/* These two look only at the provider's fields and its count of classes. */
bool dlpk_batches_can_hold(const dlpk_provider *provider, const char *name);
/* "has_NAME" for the field `of`, behind as many '_' as make it no field's own name. Free it. */
char *dlpk_presence_name(const dlpk_provider *provider, const char *of, dlpk_error *error);

static inline bool dlpk_output_is_text(const dlpk_output *output)
{
    return output->kind == DLPK_OUTPUT_TEXT || output->kind == DLPK_OUTPUT_KEY ||
           output->kind == DLPK_OUTPUT_OBJECT_TEXT;
}

static inline bool dlpk_output_has_pixels(const dlpk_output *output)
{
    return output->like.meaning == DLPK_MEANING_IMAGE || output->like.meaning == DLPK_MEANING_MASK;
}

/* Whether it is a label that moves with the picture. */
static inline bool dlpk_output_follows_plan(const dlpk_output *output)
{
    return output->kind >= DLPK_OUTPUT_MASK;
}

#endif
