/* All that follows from a loader's pipelines, and so is replaced together with them. */
#ifndef DLPK_LOADER_RENDITIONS_H
#define DLPK_LOADER_RENDITIONS_H

#include "loader/outputs.h"
#include "transform/pipeline.h"

#define DLPK_MAX_VIEWS 32

/* How one view of the samples is made. */
typedef struct dlpk_rendition {
    dlpk_pipeline *pipeline;
    dlpk_labels labels;
    int32_t width, height; /* of every image, or 0 where that depends on the sample */
} dlpk_rendition;

typedef struct dlpk_renditions {
    dlpk_rendition items[DLPK_MAX_VIEWS];
    uint32_t count;
    /* The tensors of a batch. What depends on the pipeline comes once for each, in a row. */
    dlpk_output *outputs;
    size_t output_count;
    bool needs_survey, has_mosaic, filters_boxes; /* of any of them */
} dlpk_renditions;

typedef struct dlpk_pipeline_texts {
    const char *const *text;
    size_t count;
    bool as_views; /* they were given as a list, so tensors say which they belong to */
} dlpk_pipeline_texts;

/* `provider` and `chosen` must outlive the result. */
dlpk_status dlpk_renditions_create(const dlpk_provider *provider, const dlpk_outputs *chosen,
                                   dlpk_pixel_format format, dlpk_pipeline_texts texts,
                                   dlpk_renditions **out, dlpk_error *error);
void dlpk_renditions_destroy(dlpk_renditions *renditions);

#endif
