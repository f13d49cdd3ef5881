/* affine, and the two policies that pick among warps and colour changes. */
#include "transform/planner.h"

/* Where the parameters stand in the table below. */
enum { DEGREES, TRANSLATE, SCALE, SHEAR, AFFINE_INTERPOLATION, AFFINE_FILL, CENTER };
enum { TRIVIAL_BINS, TRIVIAL_INTERPOLATION, TRIVIAL_FILL };
enum { RAND_COUNT, RAND_MAGNITUDE, RAND_BINS, RAND_INTERPOLATION, RAND_FILL };

/* Warps work on levels, so a fill that is written as floats becomes the nearest level. */
static dlpk_status check_warps(dlpk_step *step, int fill_at, int32_t count, dlpk_checker *checker)
{
    float fill[3], white = checker->outlook.floats ? 1 : 255;
    DLPK_TRY(dlpk_note_colour_ops(checker, count));
    DLPK_TRY(dlpk_check_fill(&step->arguments[fill_at], "fill", checker, fill));
    for (int channel = 0; channel < 3; channel++) {
        if (fill[channel] < 0 || fill[channel] > white)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "after to_float, fill must be from 0 to 1");
        step->prepared.fill[channel] = (uint8_t)lrintf(fill[channel] * (255 / white));
    }
    return DLPK_OK;
}

/* A warp that changes nothing, around the picture's centre. */
static dlpk_affine centred(const dlpk_planner *planner)
{
    const int32_t *size = planner->geometry.size;
    return (dlpk_affine){.scale = 1, .centre = {size[DLPK_X] / 2.0, size[DLPK_Y] / 2.0}};
}

/* ---- affine ---------------------------------------------------------------------------------- */

static dlpk_status check_affine(dlpk_step *step, dlpk_checker *checker)
{
    static const int angles[] = {DEGREES, SHEAR};
    for (size_t i = 0; i < DLPK_COUNT(angles); i++) {
        dlpk_argument *range = &step->arguments[angles[i]];
        if (range->count == 1)
            *range = (dlpk_argument){{-range->number[0], range->number[0]}, .count = 2};
        if (range->number[0] > range->number[1] || range->number[2] > range->number[3])
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "%s must be a number from 0 up, or go from low to high",
                             step->kind->parameters[angles[i]].name);
    }
    return check_warps(step, AFFINE_FILL, 1, checker);
}

static dlpk_status plan_affine(const dlpk_step *step, dlpk_planner *planner)
{
    const dlpk_argument *arguments = step->arguments;
    dlpk_affine affine = centred(planner);
    affine.angle = dlpk_draw_between(planner, arguments[DEGREES].number);
    if (arguments[SCALE].count > 0)
        affine.scale = dlpk_draw_between(planner, arguments[SCALE].number);
    for (size_t axis = 0; axis < 2; axis++) {
        double reach = arguments[TRANSLATE].number[axis] * planner->geometry.size[axis];
        affine.translate[axis] = rint(dlpk_draw_between(planner, (double[]){-reach, reach}));
        affine.shear[axis] = dlpk_draw_between(planner, &arguments[SHEAR].number[2 * axis]);
        if (arguments[CENTER].count > 0)
            affine.centre[axis] = arguments[CENTER].number[axis];
    }
    dlpk_planner_warp(planner, &affine, dlpk_whole(step, AFFINE_INTERPOLATION) == DLPK_BILINEAR,
                      step->prepared.fill);
    return DLPK_OK;
}

/* ---- The policies ---------------------------------------------------------------------------- */

typedef enum change {
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    ROTATE,
    BRIGHTNESS,
    SATURATION,
    CONTRAST,
    SHARPNESS,
    POSTERIZE,
    SOLARIZE,
    AUTOCONTRAST,
    EQUALIZE,
    IDENTITY,
} change;

/* How far each change goes in the last of `bins`. */
typedef struct policy {
    double shear, pixels[2], degrees, factor, dropped_bits;
    int32_t bins;
    bool bilinear;
    const uint8_t *fill;
} policy;

/* Step `bin` on the way from 0 to `most`. As in torchvision, it is a float32. */
static double magnitude(const policy *limits, double most, int32_t bin)
{
    return (float)(most * bin / (limits->bins - 1));
}

static void plan_warp(const policy *limits, change picked, int32_t bin, dlpk_planner *planner)
{
    dlpk_affine affine = centred(planner);
    if (picked == ROTATE) {
        affine.angle = magnitude(limits, limits->degrees, bin);
    } else if (picked >= TRANSLATE_X) {
        int axis = picked == TRANSLATE_Y;
        affine.translate[axis] = trunc(magnitude(limits, limits->pixels[axis], bin));
    } else {
        affine = (dlpk_affine){.scale = 1};
        affine.shear[picked == SHEAR_Y] = atan(magnitude(limits, limits->shear, bin)) * 180 / M_PI;
    }
    dlpk_planner_warp(planner, &affine, limits->bilinear, limits->fill);
}

static dlpk_op colour_op(const policy *limits, change picked, int32_t bin)
{
    double factor = 1 + magnitude(limits, limits->factor, bin);
    switch (picked) {
    case BRIGHTNESS:
        return dlpk_op_brightness(factor);
    case SATURATION:
        return dlpk_op_saturation(factor);
    case CONTRAST:
        return dlpk_op_contrast(factor);
    case SHARPNESS:
        return dlpk_op_sharpness(factor);
    case POSTERIZE:
        return dlpk_op_posterize((int)rint(8 - magnitude(limits, limits->dropped_bits, abs(bin))));
    case SOLARIZE:
        return dlpk_op_solarize(255 - magnitude(limits, 255, abs(bin)));
    case AUTOCONTRAST:
        return dlpk_op_autocontrast();
    default:
        return dlpk_op_equalize();
    }
}

/* Any change, in either direction. */
static void plan_change(const policy *limits, int32_t bin, dlpk_planner *planner)
{
    change picked = (change)dlpk_draw_up_to(planner, IDENTITY);
    if (dlpk_draw_up_to(planner, 1))
        bin = -bin;
    if (picked <= ROTATE)
        plan_warp(limits, picked, bin, planner);
    else if (picked != IDENTITY)
        dlpk_planner_add_op(planner, colour_op(limits, picked, bin));
}

static dlpk_status check_trivial_augment(dlpk_step *step, dlpk_checker *checker)
{
    return check_warps(step, TRIVIAL_FILL, 1, checker);
}

static dlpk_status plan_trivial_augment(const dlpk_step *step, dlpk_planner *planner)
{
    const policy wide = {
        .shear = 0.99,
        .pixels = {32, 32},
        .degrees = 135,
        .factor = 0.99,
        .dropped_bits = 6,
        .bins = dlpk_whole(step, TRIVIAL_BINS),
        .bilinear = dlpk_whole(step, TRIVIAL_INTERPOLATION) == DLPK_BILINEAR,
        .fill = step->prepared.fill,
    };
    plan_change(&wide, dlpk_draw_up_to(planner, wide.bins - 1), planner);
    return DLPK_OK;
}

static dlpk_status check_rand_augment(dlpk_step *step, dlpk_checker *checker)
{
    if (dlpk_whole(step, RAND_MAGNITUDE) >= dlpk_whole(step, RAND_BINS))
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "magnitude must be below num_magnitude_bins, which is %d",
                         dlpk_whole(step, RAND_BINS));
    return check_warps(step, RAND_FILL, dlpk_whole(step, RAND_COUNT), checker);
}

static dlpk_status plan_rand_augment(const dlpk_step *step, dlpk_planner *planner)
{
    const int32_t *size = planner->geometry.size;
    const policy usual = {
        .shear = 0.3,
        .pixels = {150.0 / 331 * size[DLPK_X], 150.0 / 331 * size[DLPK_Y]},
        .degrees = 30,
        .factor = 0.9,
        .dropped_bits = 4,
        .bins = dlpk_whole(step, RAND_BINS),
        .bilinear = dlpk_whole(step, RAND_INTERPOLATION) == DLPK_BILINEAR,
        .fill = step->prepared.fill,
    };
    for (int32_t i = 0; i < dlpk_whole(step, RAND_COUNT); i++)
        plan_change(&usual, dlpk_whole(step, RAND_MAGNITUDE), planner);
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_choice interpolations[] = {
    {"nearest", DLPK_NEAREST}, {"bilinear", DLPK_BILINEAR}, {0}};

static const dlpk_type interpolation_type = {"nearest or bilinear", .choices = interpolations};
static const dlpk_type degrees_type = {"a number or (low, high), from -360 to 360",
                                       .counts = DLPK_ONE | DLPK_TWO, .min = -360, .max = 360};
static const dlpk_type translate_type = {"(x, y), as shares of the size from 0 to 1",
                                         .counts = DLPK_NONE | DLPK_TWO, .max = 1};
static const dlpk_type scale_type = {"(low, high), from 0.001 to 1000",
                                     .counts = DLPK_NONE | DLPK_TWO, .min = 0.001, .max = 1000,
                                     .rising = true};
static const dlpk_type shear_type = {"one, two or four numbers from -180 to 180",
                                     .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO | DLPK_FOUR,
                                     .min = -180, .max = 180};
static const dlpk_type point_type = {"(x, y), from -1e6 to 1e6", .counts = DLPK_NONE | DLPK_TWO,
                                     .min = -1e6, .max = 1e6};
static const dlpk_type fill_type = {"one or three numbers from 0 to 255",
                                    .counts = DLPK_NONE | DLPK_ONE | DLPK_THREE, .max = 255};
static const dlpk_type count_type = {"a whole number from 0 to 1000", .counts = DLPK_ONE,
                                     .max = 1000, .whole = true};
static const dlpk_type bins_type = {"a whole number from 2 to 1000", .counts = DLPK_ONE, .min = 2,
                                    .max = 1000, .whole = true};

const dlpk_step_kind dlpk_augment_steps[] = {
    {"affine",
     {{"degrees", &degrees_type, "0"},
      {"translate", &translate_type, "none"},
      {"scale", &scale_type, "none"},
      {"shear", &shear_type, "none"},
      {"interpolation", &interpolation_type, "nearest"},
      {"fill", &fill_type, "0"},
      {"center", &point_type, "none"}},
     check_affine,
     plan_affine,
     DLPK_ON_SAMPLE},
    {"trivial_augment",
     {{"num_magnitude_bins", &bins_type, "31"},
      {"interpolation", &interpolation_type, "nearest"},
      {"fill", &fill_type, "0"}},
     check_trivial_augment,
     plan_trivial_augment,
     DLPK_ON_SAMPLE},
    {"rand_augment",
     {{"num_ops", &count_type, "2"},
      {"magnitude", &count_type, "9"},
      {"num_magnitude_bins", &bins_type, "31"},
      {"interpolation", &interpolation_type, "nearest"},
      {"fill", &fill_type, "0"}},
     check_rand_augment,
     plan_rand_augment,
     DLPK_ON_SAMPLE},
    {0},
};
