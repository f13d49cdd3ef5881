#include "loader/renditions.h"

#include <string.h>

static bool has_field(const dlpk_provider *provider, dlpk_meaning meaning)
{
    for (size_t i = 0; i < provider->field_count; i++)
        if (provider->fields[i].meaning == meaning)
            return true;
    return false;
}

static bool is_label(const dlpk_output *output)
{
    return output->kind == DLPK_OUTPUT_CLASS || output->kind == DLPK_OUTPUT_MULTI_HOT;
}

static bool images_need_survey(const dlpk_outputs *chosen, const dlpk_rendition *rendition)
{
    return chosen->collate == DLPK_COLLATE_LIST ||
           (chosen->collate == DLPK_COLLATE_PAD && !rendition->width);
}

static dlpk_status check_fit(const dlpk_provider *provider, const dlpk_outputs *chosen,
                             const char *text, const dlpk_rendition *made, dlpk_error *error)
{
    bool blank = !text || text[strspn(text, " \t\r\n")] == '\0';
    if (!blank && !has_field(provider, DLPK_MEANING_IMAGE))
        return dlpk_fail(
            error, DLPK_ERR_ARGUMENT,
            "the dataset has no image for the pipeline to work on; leave the pipeline out");
    bool has_classes = has_field(provider, DLPK_MEANING_CLASS);
    bool has_numbers_to_remap =
        chosen->objects.classes != DLPK_NO_FIELD || has_field(provider, DLPK_MEANING_MASK);
    if (dlpk_pipeline_changes_labels(made->pipeline) && !has_classes &&
        (made->labels.one_hot || !has_numbers_to_remap))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the dataset has no field of classes for mixup, cutmix, one_hot or remap "
                         "to work on; leave them out");
    if (!dlpk_pipeline_mixes(made->pipeline))
        return DLPK_OK;
    if (chosen->image_count == 0 && !made->width)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "mixing needs to know the images' size; add the image to the fields");
    if (images_need_survey(chosen, made))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "mixup and cutmix need stacked images of one size; leave out collate, and "
                         "fix the size in the pipeline");
    return DLPK_OK;
}

/* Refuses a label that the pipeline would leave wrong. */
static dlpk_status check_follows(const dlpk_outputs *chosen, const dlpk_output *output,
                                 const dlpk_pipeline *pipeline, dlpk_error *error)
{
    dlpk_label_kind kind = DLPK_LABEL_OBJECTS;
    if (output->kind == DLPK_OUTPUT_MASK)
        kind = DLPK_LABEL_MASK;
    else if (output->kind == DLPK_OUTPUT_KEYPOINTS &&
             !(chosen->twins && output->field == chosen->objects.keypoints))
        kind = DLPK_LABEL_LONE_KEYPOINTS;
    else if (is_label(output))
        kind = DLPK_LABEL_OF_IMAGE;
    else if (!dlpk_output_follows_plan(output))
        return DLPK_OK;
    return dlpk_pipeline_check_field(pipeline, kind, output->name, error);
}

static dlpk_status make_rendition(const dlpk_provider *provider, const dlpk_outputs *chosen,
                                  dlpk_pixel_format format, const char *text, dlpk_rendition *out,
                                  dlpk_error *error)
{
    DLPK_TRY(dlpk_pipeline_create(text, format, &out->pipeline, error));
    dlpk_pipeline_fixed_size(out->pipeline, &out->width, &out->height);
    dlpk_classes classes = {provider->class_count, provider->class_names, provider->class_ids};
    DLPK_TRY(dlpk_pipeline_labels(out->pipeline, &classes, &out->labels, error));
    DLPK_TRY(check_fit(provider, chosen, text, out, error));
    for (size_t i = 0; i < chosen->count; i++)
        DLPK_TRY(check_follows(chosen, &chosen->items[i], out->pipeline, error));
    return DLPK_OK;
}

static dlpk_status shape_label(dlpk_output *output, const dlpk_labels *labels, dlpk_error *error)
{
    output->labels = labels;
    if (output->kind == DLPK_OUTPUT_CLASS && !labels->one_hot)
        return DLPK_OK;
    if (labels->width == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "'%s' becomes a row with a column for each class, but nothing tells how "
                         "many there are; set num_classes, as in one_hot(num_classes=1000)",
                         output->name);
    if (labels->width > DLPK_MAX_LABEL_WIDTH)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "after remap, '%s' would need more than 2^24 columns; map its classes to "
                         "smaller numbers",
                         output->name);
    dlpk_tensor *like = &output->like;
    like->dtype = DLPK_FLOAT32;
    like->ndim = 2;
    like->shape[1] = like->strides[0] = labels->width;
    like->strides[1] = 1;
    output->row_size = (size_t)labels->width * sizeof(float);
    return DLPK_OK;
}

static bool depends_on_pipeline(const dlpk_renditions *renditions, const dlpk_output *output)
{
    for (uint32_t view = 0; is_label(output) && view < renditions->count; view++)
        if (dlpk_pipeline_changes_labels(renditions->items[view].pipeline))
            return true;
    return output->kind == DLPK_OUTPUT_IMAGE || output->kind >= DLPK_OUTPUT_MATRIX;
}

static bool needs_survey(const dlpk_outputs *chosen, const dlpk_output *output,
                         const dlpk_rendition *rendition)
{
    if (output->kind == DLPK_OUTPUT_IMAGE)
        return images_need_survey(chosen, rendition);
    return dlpk_output_follows_plan(output) && output->kind != DLPK_OUTPUT_OBJECT_COUNT &&
           !dlpk_output_is_text(output);
}

static dlpk_status add_output(dlpk_renditions *renditions, const dlpk_outputs *chosen, size_t at,
                              bool as_views, dlpk_error *error)
{
    bool for_each = depends_on_pipeline(renditions, &chosen->items[at]);
    for (uint32_t view = 0; view < (for_each ? renditions->count : 1); view++) {
        const dlpk_rendition *rendition = &renditions->items[view];
        dlpk_output *output = &renditions->outputs[renditions->output_count++];
        *output = chosen->items[at];
        output->view = view;
        output->like.view = for_each && as_views ? (int32_t)view : -1;
        output->needs_survey = needs_survey(chosen, output, rendition);
        renditions->needs_survey |= output->needs_survey;
        if (output->kind == DLPK_OUTPUT_IMAGE)
            output->like.dtype = dlpk_pipeline_format(rendition->pipeline).dtype;
        if (is_label(output))
            DLPK_TRY(shape_label(output, &rendition->labels, error));
        bool is_elastic = output->needs_survey && dlpk_output_has_pixels(output);
        DLPK_TRY(dlpk_pool_create(output->name, is_elastic, &output->pool, error));
    }
    return DLPK_OK;
}

static dlpk_status fill(dlpk_renditions *renditions, const dlpk_provider *provider,
                        const dlpk_outputs *chosen, dlpk_pixel_format format,
                        dlpk_pipeline_texts texts, dlpk_error *error)
{
    for (size_t view = 0; view < texts.count; view++) {
        dlpk_rendition *made = &renditions->items[renditions->count++];
        dlpk_status status =
            make_rendition(provider, chosen, format, texts.text[view], made, error);
        if (status != DLPK_OK && texts.as_views)
            dlpk_error_prepend(error, "view %zu: ", view);
        DLPK_TRY(status);
        renditions->has_mosaic |= dlpk_pipeline_has_mosaic(made->pipeline);
        renditions->filters_boxes |= made->labels.filter_count > 0;
    }
    renditions->outputs = dlpk_alloc(chosen->count * texts.count, sizeof(dlpk_output), error);
    if (!renditions->outputs)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < chosen->count; i++)
        DLPK_TRY(add_output(renditions, chosen, i, texts.as_views, error));
    return DLPK_OK;
}

dlpk_status dlpk_renditions_create(const dlpk_provider *provider, const dlpk_outputs *chosen,
                                   dlpk_pixel_format format, dlpk_pipeline_texts texts,
                                   dlpk_renditions **out, dlpk_error *error)
{
    if (!texts.text || texts.count == 0 || texts.count > DLPK_MAX_VIEWS)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the list of pipelines has %zu entries, but must have from 1 to %d",
                         texts.text ? texts.count : 0, DLPK_MAX_VIEWS);
    dlpk_renditions *renditions = dlpk_alloc_zeroed(1, sizeof *renditions, error);
    if (!renditions)
        return DLPK_ERR_MEMORY;
    dlpk_status status = fill(renditions, provider, chosen, format, texts, error);
    if (status == DLPK_OK)
        *out = renditions;
    else
        dlpk_renditions_destroy(renditions);
    return status;
}

void dlpk_renditions_destroy(dlpk_renditions *renditions)
{
    if (!renditions)
        return;
    for (size_t i = 0; i < renditions->output_count; i++)
        dlpk_pool_close(renditions->outputs[i].pool);
    for (uint32_t view = 0; view < renditions->count; view++) {
        dlpk_labels_free(&renditions->items[view].labels);
        dlpk_pipeline_destroy(renditions->items[view].pipeline);
    }
    free(renditions->outputs);
    free(renditions);
}
