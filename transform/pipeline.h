/* From a pipeline's text to each sample's plan. docs/pipelines.md describes the language.
 * A pipeline never changes once it is made, so any number of threads may share it. */
#ifndef DLPK_TRANSFORM_PIPELINE_H
#define DLPK_TRANSFORM_PIPELINE_H

#include "transform/labels/classes.h"
#include "transform/target.h"

typedef struct dlpk_pipeline dlpk_pipeline;

/* NULL or blank `text` gives the upright image. In `format`, DLPK_DTYPE_AUTO becomes uint8, or
 * float32 if the pipeline ends in floats, and 0 channels become 3. Mistakes in the text, and a
 * format that is wrong or does not suit the text, fail with DLPK_ERR_ARGUMENT. */
dlpk_status dlpk_pipeline_create(const char *text, dlpk_pixel_format format, dlpk_pipeline **out,
                                 dlpk_error *error);
void dlpk_pipeline_destroy(dlpk_pipeline *pipeline);

/* The format with its defaults filled in. */
dlpk_pixel_format dlpk_pipeline_format(const dlpk_pipeline *pipeline);

/* Whether every plan has the same size. Only then are `width` and `height` set. */
bool dlpk_pipeline_fixed_size(const dlpk_pipeline *pipeline, int32_t *width, int32_t *height);

/* Whether it has mixup or cutmix, and whether it has those or another step on labels. */
bool dlpk_pipeline_mixes(const dlpk_pipeline *pipeline);
bool dlpk_pipeline_changes_labels(const dlpk_pipeline *pipeline);

/* What it does to the labels of a dataset. Free `out` even if this fails. */
dlpk_status dlpk_pipeline_labels(const dlpk_pipeline *pipeline, const dlpk_classes *classes,
                                 dlpk_labels *out, dlpk_error *error);

/* Kinds of labels that some steps would leave wrong. */
typedef enum dlpk_label_kind {
    DLPK_LABEL_OF_IMAGE,       /* any other field that describes the whole image, as a class does */
    DLPK_LABEL_OBJECTS,        /* boxes, keypoints, instance masks and the rest of their group */
    DLPK_LABEL_LONE_KEYPOINTS, /* keypoints in a dataset that does not state its flip pairs */
    DLPK_LABEL_MASK,
} dlpk_label_kind;

/* For each field that is to be delivered. Fails with DLPK_ERR_ARGUMENT if it cannot follow. */
dlpk_status dlpk_pipeline_check_field(const dlpk_pipeline *pipeline, dlpk_label_kind kind,
                                      const char *name, dlpk_error *error);

/* How many images a sample is made of: 4 where mosaic applies, else 1. The first is its own. */
int32_t dlpk_pipeline_tile_count(const dlpk_pipeline *pipeline, uint64_t key);
bool dlpk_pipeline_has_mosaic(const dlpk_pipeline *pipeline);

/* A pure function of its arguments. `key` stands for (seed, epoch, position, view).
 * Fails with DLPK_ERR_ARGUMENT if the image is too small for a crop, and with DLPK_ERR_LIMIT if
 * it would grow too large. The caller puts the sample's name in front of the message. */
dlpk_status dlpk_pipeline_plan(const dlpk_pipeline *pipeline, uint64_t key,
                               const dlpk_image_info *image, dlpk_plan *out, dlpk_error *error);

/* The same with an image for each of dlpk_pipeline_tile_count. A mosaic needs this one. */
dlpk_status dlpk_pipeline_plan_tiles(const dlpk_pipeline *pipeline, uint64_t key,
                                     const dlpk_image_info *images, dlpk_plan *out,
                                     dlpk_error *error);

/* The same for a batch of images of this size. `key` is that of its first sample. */
void dlpk_pipeline_plan_batch(const dlpk_pipeline *pipeline, uint64_t key, int32_t width,
                              int32_t height, dlpk_batch_plan *out);

/* `data` as a dense target of the plan's size and the pipeline's format. It is valid for as long
 * as the pipeline. The caller may widen its strides. */
dlpk_target dlpk_pipeline_target(const dlpk_pipeline *pipeline, const dlpk_plan *plan, void *data);

#endif
