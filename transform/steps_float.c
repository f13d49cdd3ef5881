/* The steps that turn levels into floats. */
#include "transform/planner.h"

enum { MEAN, STD };

static dlpk_status check_to_float(dlpk_step *step, dlpk_checker *checker)
{
    (void)step;
    checker->outlook.floats = checker->outlook.surely_floats = true;
    return DLPK_OK;
}

static dlpk_status plan_to_float(const dlpk_step *step, dlpk_planner *planner)
{
    (void)step;
    planner->floats = true;
    return DLPK_OK;
}

static dlpk_status read_channels(const dlpk_argument *argument, double grey_default,
                                 const dlpk_checker *checker, float out[3])
{
    const double *number = argument->number;
    bool grey = checker->channels == 1;
    if (grey && argument->given && (number[0] != number[1] || number[0] != number[2]))
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "the output has one channel, so give one mean and one std");
    for (int channel = 0; channel < 3; channel++)
        out[channel] = (float)(grey && !argument->given ? grey_default : number[channel]);
    return DLPK_OK;
}

/* Other libraries normalize levels from 0 to 255. Their numbers would flatten every picture. */
static dlpk_status check_unit_scale(const dlpk_normalization *by, const dlpk_checker *checker)
{
    const float far_above_one = 10;
    for (int channel = 0; channel < 3; channel++)
        if (by->mean[channel] > far_above_one || by->std[channel] > far_above_one)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "mean and std are on the scale 0 to 1; divide both by 255");
    return DLPK_OK;
}

static dlpk_status check_normalize(dlpk_step *step, dlpk_checker *checker)
{
    if (checker->normalization_count == DLPK_MAX_NORMALIZATIONS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "a pipeline may have at most %d of it",
                         DLPK_MAX_NORMALIZATIONS);
    /* For grey, the defaults are averaged over the channels. */
    dlpk_normalization *by = &step->prepared.normalize.by;
    DLPK_TRY(read_channels(&step->arguments[MEAN], 0.449, checker, by->mean));
    DLPK_TRY(read_channels(&step->arguments[STD], 0.226, checker, by->std));
    if (!checker->outlook.normalized)
        DLPK_TRY(check_unit_scale(by, checker));
    step->prepared.normalize.bit = 1U << checker->normalization_count;
    checker->normalizations[checker->normalization_count++] = *by;
    checker->outlook.normalized = true;
    return check_to_float(step, checker);
}

static dlpk_status plan_normalize(const dlpk_step *step, dlpk_planner *planner)
{
    const dlpk_normalization *by = &step->prepared.normalize.by;
    dlpk_view *view = &planner->geometry.tile->after;
    for (int32_t i = 0; i < view->layer_count; i++) {
        dlpk_layer *layer = &view->layers[i];
        for (int c = 0; c < 3 && layer->fill_is_value; c++)
            layer->fill[c] = dlpk_normalize(by, c, layer->fill[c]);
    }
    for (int32_t i = 0; i < planner->plan->patch_count; i++) {
        dlpk_patch *patch = &planner->plan->patches[i];
        for (int c = 0; c < 3 && patch->is_value; c++) {
            patch->fill[c] = dlpk_normalize(by, c, patch->fill[c]);
            patch->spread[c] /= by->std[c];
        }
    }
    planner->plan->value_steps |= step->prepared.normalize.bit;
    return plan_to_float(step, planner);
}

static const dlpk_type std_type = {"one or three numbers from 1e-6 to 1e6",
                                   .counts = DLPK_ONE | DLPK_THREE, .min = 1e-6, .max = 1e6};

const dlpk_step_kind dlpk_float_steps[] = {
    {"to_float", {{0}}, check_to_float, plan_to_float, DLPK_ON_VALUES},
    {"normalize",
     {{"mean", &dlpk_colour_type, "(0.485, 0.456, 0.406)"},
      {"std", &std_type, "(0.229, 0.224, 0.225)"}},
     check_normalize,
     plan_normalize,
     DLPK_ON_VALUES},
    {0},
};
