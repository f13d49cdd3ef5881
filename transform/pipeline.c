#include "transform/pipeline.h"

#include "base/memory.h"
#include "transform/parse.h"

struct dlpk_pipeline {
    dlpk_steps steps;
    dlpk_pixel_format format;
    int32_t size[2];     /* 0 where it depends on the sample */
    dlpk_values *values; /* indexed by a plan's `value_steps`; NULL for uint8 */
};

/* ---- Checking -------------------------------------------------------------------------------- */

/* Keeps what holds whichever of two ways a sample takes. */
static void merge_outlook(dlpk_outlook *outlook, const dlpk_outlook *other)
{
    for (int axis = 0; axis < 2; axis++)
        if (outlook->size[axis] != other->size[axis])
            outlook->size[axis] = 0;
    outlook->paddings = DLPK_MAX(outlook->paddings, other->paddings);
    outlook->surely_floats &= other->surely_floats;
    outlook->floats |= other->floats;
    outlook->normalized |= other->normalized;
    outlook->resized |= other->resized;
    outlook->pixels_padded_after_resize |= other->pixels_padded_after_resize;
    outlook->padded_with_value |= other->padded_with_value;
}

static dlpk_status check_chain(const dlpk_lexer *lexer, dlpk_step *step, dlpk_checker *checker);

static dlpk_status check_options(const dlpk_lexer *lexer, dlpk_step *first, dlpk_checker *checker)
{
    dlpk_outlook before = checker->outlook;
    for (dlpk_step *option = first; option; option = option->next_option) {
        dlpk_outlook earlier_options = checker->outlook;
        checker->outlook = before;
        DLPK_TRY(check_chain(lexer, option, checker));
        if (option != first)
            merge_outlook(&checker->outlook, &earlier_options);
    }
    return DLPK_OK;
}

static dlpk_status check_chain(const dlpk_lexer *lexer, dlpk_step *step, dlpk_checker *checker)
{
    for (; step; step = step->next) {
        dlpk_outlook before = checker->outlook;
        DLPK_TRY(check_options(lexer, step->first_option, checker));
        dlpk_status status = step->kind->check ? step->kind->check(step, checker) : DLPK_OK;
        if (status != DLPK_OK) {
            dlpk_error_prepend(lexer->error, "%s: ", step->kind->name);
            dlpk_lexer_locate(lexer, &step->name);
            return status;
        }
        if (step->probability < 1)
            merge_outlook(&checker->outlook, &before);
    }
    return DLPK_OK;
}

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

    dlpk_lexer lexer;
    dlpk_checker checker = {.channels = format->channels, .error = error};
    DLPK_TRY(dlpk_lexer_start(&lexer, "pipeline", text, error));
    DLPK_TRY(dlpk_parse_steps(&lexer, &pipeline->steps));
    if (pipeline->steps.count > 0)
        DLPK_TRY(check_chain(&lexer, pipeline->steps.step, &checker));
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
    if (pipeline)
        free(pipeline->values);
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

/* ---- Planning -------------------------------------------------------------------------------- */

static dlpk_status plan_chain(const dlpk_pipeline *pipeline, const dlpk_step *step, uint64_t key,
                              dlpk_planner *planner)
{
    for (; step; step = step->next) {
        /* With a stream of its own, a step draws the same whatever the others do. */
        planner->random.state = dlpk_derive(key, (uint64_t)(step - pipeline->steps.step));
        if (dlpk_random_unit(&planner->random) >= step->probability)
            continue;
        if (step->kind->plan) {
            DLPK_TRY(step->kind->plan(step, planner));
            continue;
        }
        const dlpk_step *option = step->first_option;
        for (uint64_t i = dlpk_random_below(&planner->random, step->option_count); i > 0; i--)
            option = option->next_option;
        DLPK_TRY(plan_chain(pipeline, option, key, planner));
    }
    return DLPK_OK;
}

dlpk_status dlpk_pipeline_plan(const dlpk_pipeline *pipeline, uint64_t key,
                               const dlpk_image_info *image, dlpk_plan *out, dlpk_error *error)
{
    if (DLPK_MIN(image->width, image->height) < 1 ||
        DLPK_MAX(image->width, image->height) > DLPK_MAX_SIDE)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the image is %dx%d pixels, but each side must be from 1 to 2^30",
                         image->width, image->height);
    dlpk_planner planner = {.error = error};
    dlpk_geometry_start(&planner.geometry, image, &out->tiles[0]);
    if (pipeline->steps.count > 0)
        DLPK_TRY(plan_chain(pipeline, pipeline->steps.step, key, &planner));
    const int32_t *size = planner.geometry.size;
    if ((int64_t)size[DLPK_X] * size[DLPK_Y] > DLPK_MAX_OUTPUT_PIXELS)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the pipeline makes it %dx%d pixels, more than 2^30; crop it, or give "
                         "resize a max_size",
                         size[DLPK_X], size[DLPK_Y]);
    dlpk_geometry_finish(&planner.geometry, out);
    out->value_steps = planner.value_steps;
    return DLPK_OK;
}

dlpk_target dlpk_pipeline_target(const dlpk_pipeline *pipeline, const dlpk_plan *plan, void *data)
{
    dlpk_target target = dlpk_dense_target(data, plan->width, plan->height, pipeline->format);
    if (pipeline->values)
        target.values = &pipeline->values[plan->value_steps];
    return target;
}
