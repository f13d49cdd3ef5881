#include "transform/pipeline.h"

#include "base/memory.h"
#include "transform/check.h"
#include "transform/parse.h"
#include "transform/planner.h"

struct dlpk_pipeline {
    char *text; /* which the steps' tokens point into */
    dlpk_steps steps;
    dlpk_landmarks landmarks;
    bool one_hot;
    int32_t class_count;
    dlpk_pixel_format format;
    int32_t size[2];     /* 0 where it depends on the sample */
    dlpk_values *values; /* indexed by a plan's `value_steps`; NULL for uint8 */
};

/* ---- Checking -------------------------------------------------------------------------------- */

static dlpk_status choose_dtype(dlpk_dtype *dtype, bool floats, dlpk_error *error)
{
    if (*dtype == DLPK_DTYPE_AUTO)
        *dtype = floats ? DLPK_FLOAT32 : DLPK_UINT8;
    if (*dtype == DLPK_UINT8 && floats)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the pipeline ends in floats, which uint8 cannot hold; choose a float "
                         "dtype, or leave out to_float and normalize");
    if (*dtype != DLPK_UINT8 && *dtype != DLPK_FLOAT32 && *dtype != DLPK_FLOAT16 &&
        *dtype != DLPK_BFLOAT16)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the dtype of images must be uint8, float32, float16 or bfloat16");
    return DLPK_OK;
}

static dlpk_status make_values(dlpk_pipeline *pipeline, const dlpk_checker *checker)
{
    size_t subsets = (size_t)1 << checker->normalization_count;
    pipeline->values = dlpk_alloc(subsets, sizeof(dlpk_values), checker->error);
    if (!pipeline->values)
        return DLPK_ERR_MEMORY;
    for (size_t subset = 0; subset < subsets; subset++) {
        dlpk_normalization applied[DLPK_MAX_NORMALIZATIONS];
        size_t count = 0;
        for (size_t i = 0; i < checker->normalization_count; i++)
            if (subset >> i & 1)
                applied[count++] = checker->normalizations[i];
        dlpk_values_init(&pipeline->values[subset], pipeline->format.dtype, applied, count);
    }
    return DLPK_OK;
}

static dlpk_status compile(dlpk_pipeline *pipeline, const char *text, dlpk_error *error)
{
    dlpk_pixel_format *format = &pipeline->format;
    if (format->channels == 0)
        format->channels = 3;
    if (format->channels != 1 && format->channels != 3)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "channels must be 1 or 3");

    pipeline->text = dlpk_strdup(text, error);
    if (!pipeline->text)
        return DLPK_ERR_MEMORY;
    dlpk_lexer lexer;
    dlpk_checker checker = {.channels = format->channels, .error = error};
    DLPK_TRY(dlpk_lexer_start(&lexer, "pipeline", pipeline->text, error));
    DLPK_TRY(dlpk_parse_steps(&lexer, &pipeline->steps));
    if (pipeline->steps.count > 0)
        DLPK_TRY(dlpk_check_steps(&lexer, pipeline->steps.step, &checker));
    pipeline->landmarks = checker.landmarks;
    pipeline->one_hot = checker.one_hot;
    pipeline->class_count = checker.class_count;
    for (int axis = 0; axis < 2; axis++)
        pipeline->size[axis] = checker.outlook.size[axis];
    if ((int64_t)pipeline->size[DLPK_X] * pipeline->size[DLPK_Y] > DLPK_MAX_OUTPUT_PIXELS)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the pipeline gives more than 2^30 pixels an image; use smaller sizes");
    DLPK_TRY(choose_dtype(&format->dtype, checker.outlook.floats, error));
    return format->dtype == DLPK_UINT8 ? DLPK_OK : make_values(pipeline, &checker);
}

dlpk_status dlpk_pipeline_create(const char *text, dlpk_pixel_format format, dlpk_pipeline **out,
                                 dlpk_error *error)
{
    dlpk_pipeline *pipeline = dlpk_alloc_zeroed(1, sizeof *pipeline, error);
    if (!pipeline)
        return DLPK_ERR_MEMORY;
    pipeline->format = format;
    dlpk_status status = compile(pipeline, text ? text : "", error);
    if (status == DLPK_OK)
        *out = pipeline;
    else
        dlpk_pipeline_destroy(pipeline);
    return status;
}

void dlpk_pipeline_destroy(dlpk_pipeline *pipeline)
{
    if (!pipeline)
        return;
    free(pipeline->values);
    free(pipeline->text);
    free(pipeline);
}

dlpk_pixel_format dlpk_pipeline_format(const dlpk_pipeline *pipeline)
{
    return pipeline->format;
}

bool dlpk_pipeline_fixed_size(const dlpk_pipeline *pipeline, int32_t *width, int32_t *height)
{
    if (pipeline->size[DLPK_X] == 0 || pipeline->size[DLPK_Y] == 0)
        return false;
    *width = pipeline->size[DLPK_X];
    *height = pipeline->size[DLPK_Y];
    return true;
}

bool dlpk_pipeline_mixes(const dlpk_pipeline *pipeline)
{
    return pipeline->landmarks.mixing != NULL;
}

bool dlpk_pipeline_changes_labels(const dlpk_pipeline *pipeline)
{
    return pipeline->one_hot || pipeline->landmarks.remap;
}

static dlpk_lexer lexer_for(const dlpk_pipeline *pipeline, dlpk_error *error)
{
    return (dlpk_lexer){.language = "pipeline", .text = pipeline->text, .error = error};
}

dlpk_status dlpk_pipeline_labels(const dlpk_pipeline *pipeline, const dlpk_classes *classes,
                                 dlpk_labels *out, dlpk_error *error)
{
    *out = (dlpk_labels){
        .classes = *classes, .one_hot = pipeline->one_hot, .width = (int64_t)classes->count};
    dlpk_lexer lexer = lexer_for(pipeline, error);
    DLPK_TRY(dlpk_labels_read_steps(out, &pipeline->landmarks, &lexer));
    if (pipeline->class_count > 0)
        out->width = pipeline->class_count;
    return DLPK_OK;
}

dlpk_status dlpk_pipeline_check_field(const dlpk_pipeline *pipeline, dlpk_label_kind kind,
                                      const char *name, dlpk_error *error)
{
    const dlpk_landmarks *steps = &pipeline->landmarks;
    bool is_local = kind != DLPK_LABEL_OF_IMAGE, is_object = is_local && kind != DLPK_LABEL_MASK;
    const struct {
        const dlpk_step *step;
        const char *cause, *remedy;
    } clashes[] = {
        {is_local ? steps->mixing : NULL, "it mixes images", "use mosaic instead"},
        {is_local ? NULL : steps->mosaic, "it joins four images", "leave out mosaic"},
        {is_object ? steps->repeating_padding : NULL,
         "its padding repeats objects without their labels", "use padding_mode=constant"},
        {kind == DLPK_LABEL_LONE_KEYPOINTS ? steps->mirror : NULL,
         "the dataset does not say which keypoints are left and right",
         "pack it with flip pairs, which may be empty"},
    };
    dlpk_lexer lexer = lexer_for(pipeline, error);
    for (size_t i = 0; i < DLPK_COUNT(clashes); i++)
        if (clashes[i].step)
            return dlpk_lexer_fail(&lexer, &clashes[i].step->name,
                                   "%s: %s, so '%s' would be wrong; %s, or leave that field out",
                                   clashes[i].step->kind->name, clashes[i].cause, name,
                                   clashes[i].remedy);
    return DLPK_OK;
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* With a stream of its own, a step draws the same whatever the others do. */
static bool applies(const dlpk_pipeline *pipeline, const dlpk_step *step, uint64_t key,
                    dlpk_random *stream)
{
    stream->state = dlpk_derive(key, (uint64_t)(step - pipeline->steps.step));
    return dlpk_random_unit(stream) < step->probability;
}

/* The key for a partner's steps. The steps' own streams come before it. */
static uint64_t tile_key(uint64_t key, int32_t tile)
{
    return tile == 0 ? key : dlpk_derive(key, DLPK_MAX_STEPS + (uint64_t)tile);
}

bool dlpk_pipeline_has_mosaic(const dlpk_pipeline *pipeline)
{
    return pipeline->landmarks.mosaic != NULL;
}

int32_t dlpk_pipeline_tile_count(const dlpk_pipeline *pipeline, uint64_t key)
{
    const dlpk_step *mosaic = pipeline->landmarks.mosaic;
    return mosaic && applies(pipeline, mosaic, key, &(dlpk_random){0}) ? DLPK_MAX_TILES : 1;
}

/* Plans from `step` up to `end`, which is NULL for the whole chain. */
static dlpk_status plan_chain(const dlpk_pipeline *pipeline, const dlpk_step *step,
                              const dlpk_step *end, uint64_t key, dlpk_planner *planner)
{
    for (; step != end; step = step->next) {
        if (step->per_batch != (planner->batch != NULL) || step->kind->scope == DLPK_ON_CLASSES ||
            !applies(pipeline, step, key, &planner->random))
            continue;
        if (step->kind->plan) {
            DLPK_TRY(step->kind->plan(step, planner));
            continue;
        }
        const dlpk_step *option = step->first_option;
        for (uint64_t i = dlpk_random_below(&planner->random, step->option_count); i > 0; i--)
            option = option->next_option;
        DLPK_TRY(plan_chain(pipeline, option, NULL, key, planner));
    }
    return DLPK_OK;
}

static dlpk_status check_area(int32_t width, int32_t height, dlpk_error *error)
{
    if ((int64_t)width * height <= DLPK_MAX_OUTPUT_PIXELS)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_LIMIT,
                     "the pipeline makes it %dx%d pixels, more than 2^30; crop it, or give "
                     "resize a max_size",
                     width, height);
}

/* Each tile draws its own steps, but mosaic draws the same centre for all. */
static dlpk_status plan_mosaic(const dlpk_pipeline *pipeline, uint64_t key,
                               const dlpk_image_info *images, dlpk_planner *planner)
{
    const dlpk_step *mosaic = pipeline->landmarks.mosaic;
    for (int32_t tile = 0; tile < DLPK_MAX_TILES; tile++) {
        if (tile > 0)
            dlpk_planner_start_tile(planner, &images[tile]);
        DLPK_TRY(plan_chain(pipeline, pipeline->steps.step, mosaic, tile_key(key, tile), planner));
        DLPK_TRY(plan_chain(pipeline, mosaic, mosaic->next, key, planner));
    }
    return plan_chain(pipeline, mosaic->next, NULL, key, planner);
}

static dlpk_status check_sides(const dlpk_image_info *image, dlpk_error *error)
{
    if (DLPK_MIN(image->width, image->height) >= 1 &&
        DLPK_MAX(image->width, image->height) <= DLPK_MAX_SIDE)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_LIMIT,
                     "the image is %dx%d pixels, but each side must be from 1 to 2^30",
                     image->width, image->height);
}

dlpk_status dlpk_pipeline_plan_tiles(const dlpk_pipeline *pipeline, uint64_t key,
                                     const dlpk_image_info *images, dlpk_plan *out,
                                     dlpk_error *error)
{
    int32_t tile_count = dlpk_pipeline_tile_count(pipeline, key);
    for (int32_t tile = 0; tile < tile_count; tile++)
        DLPK_TRY(check_sides(&images[tile], error));
    dlpk_planner planner;
    dlpk_planner_start(&planner, images, out, error);
    if (tile_count > 1)
        DLPK_TRY(plan_mosaic(pipeline, key, images, &planner));
    else if (pipeline->steps.count > 0)
        DLPK_TRY(plan_chain(pipeline, pipeline->steps.step, NULL, key, &planner));
    dlpk_planner_finish(&planner);
    for (int32_t i = 0; i < out->pass_count; i++)
        DLPK_TRY(check_area(out->passes[i].width, out->passes[i].height, error));
    return check_area(out->width, out->height, error);
}

dlpk_status dlpk_pipeline_plan(const dlpk_pipeline *pipeline, uint64_t key,
                               const dlpk_image_info *image, dlpk_plan *out, dlpk_error *error)
{
    if (dlpk_pipeline_has_mosaic(pipeline))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "mosaic needs four images, and has only one");
    return dlpk_pipeline_plan_tiles(pipeline, key, image, out, error);
}

void dlpk_pipeline_plan_batch(const dlpk_pipeline *pipeline, uint64_t key, int32_t width,
                              int32_t height, dlpk_batch_plan *out)
{
    *out = (dlpk_batch_plan){.width = width, .height = height};
    /* No step on a batch can fail. */
    if (pipeline->one_hot)
        (void)plan_chain(pipeline, pipeline->steps.step, NULL, key, &(dlpk_planner){.batch = out});
}

dlpk_target dlpk_pipeline_target(const dlpk_pipeline *pipeline, const dlpk_plan *plan, void *data)
{
    dlpk_target target = dlpk_dense_target(data, plan->width, plan->height, pipeline->format);
    if (pipeline->values)
        target.values = &pipeline->values[plan->value_steps];
    return target;
}
