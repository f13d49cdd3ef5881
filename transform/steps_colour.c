/* The steps that change pixels where they are. */
#include "transform/planner.h"

#include <string.h>

/* Where the parameters stand in the table below. */
enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, JITTER_COUNT };
enum { AMOUNT };
enum { BLUR_SIZE, BLUR_SIGMA };
enum { ERASE_SCALE = 1, ERASE_RATIO, ERASE_VALUE };

static dlpk_status check_one_op(dlpk_step *step, dlpk_checker *checker)
{
    (void)step;
    return dlpk_note_colour_ops(checker, 1);
}

/* ---- color_jitter ---------------------------------------------------------------------------- */

/* What leaves the picture as it is. */
static double neutral(int property)
{
    return property == HUE ? 0 : 1;
}

static bool varies(const dlpk_step *step, int property)
{
    const double *range = step->prepared.jitter[property];
    return range[0] != neutral(property) || range[1] != neutral(property);
}

static dlpk_status check_color_jitter(dlpk_step *step, dlpk_checker *checker)
{
    int32_t count = 0;
    for (int property = 0; property < JITTER_COUNT; property++) {
        const dlpk_argument *given = &step->arguments[property];
        double *range = step->prepared.jitter[property], reach = given->number[0];
        if (given->count == 2) {
            memcpy(range, given->number, 2 * sizeof *range);
        } else if (reach < 0) {
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "hue must be from 0 to 0.5, or (low, high)");
        } else {
            range[0] = property == HUE ? -reach : DLPK_MAX(1 - reach, 0);
            range[1] = neutral(property) + reach;
        }
        count += varies(step, property);
    }
    return dlpk_note_colour_ops(checker, count);
}

static dlpk_status plan_color_jitter(const dlpk_step *step, dlpk_planner *planner)
{
    static dlpk_op (*const make_op[JITTER_COUNT])(double) = {dlpk_op_brightness, dlpk_op_contrast,
                                                             dlpk_op_saturation, dlpk_op_hue};
    int left[JITTER_COUNT] = {BRIGHTNESS, CONTRAST, SATURATION, HUE};
    for (int last = JITTER_COUNT - 1; last >= 0; last--) {
        int pick = dlpk_draw_up_to(planner, last), property = left[pick];
        left[pick] = left[last];
        double amount = dlpk_draw_between(planner, step->prepared.jitter[property]);
        if (varies(step, property))
            dlpk_planner_add_op(planner, make_op[property](amount));
    }
    return DLPK_OK;
}

/* ---- Single ops ------------------------------------------------------------------------------ */

#define PLAN_ONE_OP(function, op)                                                                  \
    static dlpk_status function(const dlpk_step *step, dlpk_planner *planner)                      \
    {                                                                                              \
        (void)step;                                                                                \
        dlpk_planner_add_op(planner, op);                                                          \
        return DLPK_OK;                                                                            \
    }

PLAN_ONE_OP(plan_grayscale, dlpk_op_grayscale())
PLAN_ONE_OP(plan_invert, dlpk_op_invert())
PLAN_ONE_OP(plan_autocontrast, dlpk_op_autocontrast())
PLAN_ONE_OP(plan_equalize, dlpk_op_equalize())
PLAN_ONE_OP(plan_posterize, dlpk_op_posterize(dlpk_whole(step, AMOUNT)))
PLAN_ONE_OP(plan_sharpness, dlpk_op_sharpness(dlpk_number(step, AMOUNT)))
PLAN_ONE_OP(plan_solarize, dlpk_op_solarize(step->prepared.threshold))

static dlpk_status check_solarize(dlpk_step *step, dlpk_checker *checker)
{
    double threshold = dlpk_number(step, AMOUNT);
    bool is_float = checker->outlook.floats && step->arguments[AMOUNT].given;
    DLPK_TRY(dlpk_note_colour_ops(checker, 1));
    if (is_float && threshold > 1)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "after to_float, threshold must be from 0 to 1");
    if (!checker->outlook.surely_floats && threshold > 0 && threshold < 1)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "before to_float, threshold is a level from 0 to 255; write %.0f",
                         ceil(threshold * 255));
    step->prepared.threshold = is_float ? threshold * 255 : threshold;
    return DLPK_OK;
}

/* ---- blur ------------------------------------------------------------------------------------ */

/* Beyond three sigmas the weights add up to less than one level. */
static int32_t size_for_sigma(double sigma)
{
    return 2 * (int32_t)ceil(3 * sigma) + 1;
}

/* Blurring is linear, so it gives the same before and after normalize. */
static dlpk_status check_blur(dlpk_step *step, dlpk_checker *checker)
{
    const dlpk_argument *size = &step->arguments[BLUR_SIZE];
    for (int i = 0; i < size->count; i++)
        if ((int32_t)size->number[i] % 2 == 0)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "kernel_size must be odd");
    double widest = step->arguments[BLUR_SIGMA].number[1];
    if (size->count == 0 && size_for_sigma(widest) > DLPK_MAX_BLUR_SIZE)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "this sigma reaches further than the largest kernel; lower it, or set "
                         "kernel_size=%d",
                         DLPK_MAX_BLUR_SIZE);
    return dlpk_note_ops(checker, 1);
}

static dlpk_status plan_blur(const dlpk_step *step, dlpk_planner *planner)
{
    const dlpk_argument *given = &step->arguments[BLUR_SIZE];
    double sigma = dlpk_draw_between(planner, step->arguments[BLUR_SIGMA].number);
    int32_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = given->count > 0 ? (int32_t)given->number[axis] : size_for_sigma(sigma);
    dlpk_planner_add_op(planner, dlpk_op_blur(size, (double[]){sigma, sigma}));
    return DLPK_OK;
}

/* ---- erase ----------------------------------------------------------------------------------- */

static bool erases_with_value(const dlpk_step *step, bool floats, bool normalized)
{
    if (step->arguments[ERASE_VALUE].is_choice || step->prepared.erase.among_values)
        return floats;
    return dlpk_fill_is_value(step->prepared.erase.fill, floats, normalized);
}

static dlpk_status check_erase(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_outlook *outlook = &checker->outlook;
    for (int i = 0; i < 2; i++)
        step->prepared.erase.log_ratio[i] = log(step->arguments[ERASE_RATIO].number[i]);
    DLPK_TRY(dlpk_check_fill(&step->arguments[ERASE_VALUE], "value", checker,
                             step->prepared.erase.fill));
    step->prepared.erase.among_values = outlook->erased_with_value || outlook->padded_with_value;
    outlook->erased_with_value |= erases_with_value(step, outlook->floats, outlook->normalized);
    outlook->erased_with_levels |= !erases_with_value(step, outlook->surely_floats, false);
    outlook->takes_ops = false;
    outlook->patches++;
    return DLPK_OK;
}

/* Tries ten times for a rectangle of random area and shape that is smaller than the picture. */
static bool draw_rectangle(const dlpk_step *step, dlpk_planner *planner, dlpk_rect *out)
{
    int32_t width = planner->geometry.size[DLPK_X], height = planner->geometry.size[DLPK_Y];
    for (int attempt = 0; attempt < 10; attempt++) {
        double share = dlpk_draw_between(planner, step->arguments[ERASE_SCALE].number);
        double area = (double)width * height * share;
        double ratio = exp(dlpk_draw_between(planner, step->prepared.erase.log_ratio));
        int64_t across = dlpk_round_even(sqrt(area / ratio));
        int64_t down = dlpk_round_even(sqrt(area * ratio));
        if (across < width && down < height) {
            *out = (dlpk_rect){.width = (int32_t)across, .height = (int32_t)down};
            out->x = dlpk_draw_up_to(planner, width - across);
            out->y = dlpk_draw_up_to(planner, height - down);
            return true;
        }
    }
    return false;
}

static dlpk_status plan_erase(const dlpk_step *step, dlpk_planner *planner)
{
    dlpk_patch patch = {
        .is_value = erases_with_value(step, planner->floats, planner->plan->value_steps != 0),
        .is_noise = step->arguments[ERASE_VALUE].is_choice,
        .spread = {1, 1, 1},
        .key = dlpk_random_bits(&planner->random),
    };
    memcpy(patch.fill, step->prepared.erase.fill, sizeof patch.fill);
    if (draw_rectangle(step, planner, &patch.rect))
        dlpk_planner_erase(planner, patch);
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

#define MAX_FACTOR 100
_Static_assert(MAX_FACTOR + 1 <= DLPK_MAX_FACTOR, "a jitter reaches up to 1 + its argument");

static const dlpk_choice noise[] = {{"random", 0}, {0}};

static const dlpk_type jitter_type = {"a number or (low, high), from 0 " DLPK_UP_TO(MAX_FACTOR),
                                      .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO, .max = MAX_FACTOR,
                                      .rising = true};
static const dlpk_type hue_type = {"a number up to 0.5, or (low, high) from -0.5 to 0.5",
                                   .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO, .min = -0.5,
                                   .max = 0.5, .rising = true};
static const dlpk_type factor_type = {"a number from 0 " DLPK_UP_TO(MAX_FACTOR), .counts = DLPK_ONE,
                                      .max = MAX_FACTOR};
static const dlpk_type level_type = {"a number from 0 to 255", .counts = DLPK_ONE, .max = 255};
static const dlpk_type bits_type = {"a whole number from 0 to 8", .counts = DLPK_ONE, .max = 8,
                                    .whole = true};
static const dlpk_type kernel_type = {
    "an odd number from 1 " DLPK_UP_TO(DLPK_MAX_BLUR_SIZE) ", or two as (width, height)",
    .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO, .min = 1, .max = DLPK_MAX_BLUR_SIZE, .whole = true};
static const dlpk_type sigma_type = {"a number or (low, high), from 0.001 to 1000",
                                     .counts = DLPK_ONE | DLPK_TWO, .min = 0.001, .max = 1000,
                                     .rising = true};
static const dlpk_type area_type = {"(low, high), from 0 to 1", .counts = DLPK_TWO, .max = 1,
                                    .rising = true};
static const dlpk_type value_type = {"random, or one or three numbers from -1e6 to 1e6",
                                     .choices = noise, .counts = DLPK_ONE | DLPK_THREE, .min = -1e6,
                                     .max = 1e6};

const dlpk_step_kind dlpk_colour_steps[] = {
    {"color_jitter",
     {{"brightness", &jitter_type, "0"},
      {"contrast", &jitter_type, "0"},
      {"saturation", &jitter_type, "0"},
      {"hue", &hue_type, "0"}},
     check_color_jitter,
     plan_color_jitter,
     DLPK_ON_SAMPLE},
    {"grayscale",
     {{"p", &dlpk_probability_type, "1"}},
     check_one_op,
     plan_grayscale,
     DLPK_ON_SAMPLE},
    {"solarize",
     {{"threshold", &level_type, "128"}, {"p", &dlpk_probability_type, "1"}},
     check_solarize,
     plan_solarize,
     DLPK_ON_SAMPLE},
    {"posterize",
     {{"bits", &bits_type, "4"}, {"p", &dlpk_probability_type, "1"}},
     check_one_op,
     plan_posterize,
     DLPK_ON_SAMPLE},
    {"invert", {{"p", &dlpk_probability_type, "1"}}, check_one_op, plan_invert, DLPK_ON_SAMPLE},
    {"autocontrast",
     {{"p", &dlpk_probability_type, "1"}},
     check_one_op,
     plan_autocontrast,
     DLPK_ON_SAMPLE},
    {"equalize", {{"p", &dlpk_probability_type, "1"}}, check_one_op, plan_equalize, DLPK_ON_SAMPLE},
    {"sharpness",
     {{"sharpness_factor", &factor_type, NULL}, {"p", &dlpk_probability_type, "1"}},
     check_one_op,
     plan_sharpness,
     DLPK_ON_SAMPLE},
    {"blur",
     {{"kernel_size", &kernel_type, "none"}, {"sigma", &sigma_type, "(0.1, 2)"}},
     check_blur,
     plan_blur,
     DLPK_ON_SAMPLE},
    {"erase",
     {{"p", &dlpk_probability_type, "0.5"},
      {"scale", &area_type, "(0.02, 0.33)"},
      {"ratio", &dlpk_ratio_type, "(0.3, 3.3)"},
      {"value", &value_type, "0"}},
     check_erase,
     plan_erase,
     DLPK_ON_SAMPLE},
    {0},
};
