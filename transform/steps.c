#include "transform/steps.h"

#include "transform/filter.h"

#define MAX_SIZE 32768
#define TEXT(number) #number
#define UP_TO(number) "to " TEXT(number)

enum { NONE = 1 << 0, ONE = 1 << 1, TWO = 1 << 2, THREE = 1 << 3, FOUR = 1 << 4 };

/* Where the parameters stand in the table below. */
enum { SIZE };
enum { RESIZE_INTERPOLATION = 1, RESIZE_MAX_SIZE, RESIZE_ANTIALIAS };
enum { CROP_PADDING = 1, CROP_PAD_IF_NEEDED, CROP_FILL, CROP_PADDING_MODE };
enum { ZOOM_SCALE = 1, ZOOM_RATIO, ZOOM_INTERPOLATION, ZOOM_ANTIALIAS };
enum { MEAN, STD };

static int32_t whole(const dlpk_step *step, int parameter)
{
    return (int32_t)step->arguments[parameter].number[0];
}

/* Sizes are written as (height, width). */
static void read_size(const dlpk_step *step, int32_t size[2])
{
    size[DLPK_X] = (int32_t)step->arguments[SIZE].number[1];
    size[DLPK_Y] = (int32_t)step->arguments[SIZE].number[0];
}

/* As Python's round(): halves go to the even neighbour. */
static int64_t round_even(double x)
{
    return llrint(x);
}

static int32_t draw_up_to(dlpk_planner *planner, int64_t most)
{
    return (int32_t)dlpk_random_below(&planner->random, (uint64_t)most + 1);
}

static double draw_between(dlpk_planner *planner, const double range[2])
{
    return range[0] + (range[1] - range[0]) * dlpk_random_unit(&planner->random);
}

/* ---- Resizing -------------------------------------------------------------------------------- */

static dlpk_status note_resize(dlpk_checker *checker)
{
    if (checker->outlook.pixels_padded_after_resize)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "only constant padding can stand between two resizing steps, because "
                         "they are done as one; pad before the first or after the last");
    if (checker->outlook.padded_with_value)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "padding that was filled with floats cannot be resized; move to_float "
                         "and normalize to the end");
    checker->outlook.resized = true;
    return DLPK_OK;
}

static dlpk_status resized_size(const dlpk_step *step, const int32_t from[2], int32_t to[2],
                                dlpk_error *error)
{
    if (step->arguments[SIZE].count == 2) {
        read_size(step, to);
        return DLPK_OK;
    }
    int longer = from[DLPK_X] <= from[DLPK_Y] ? DLPK_Y : DLPK_X;
    int64_t short_side = from[!longer], long_side = from[longer];
    if (step->arguments[SIZE].count == 1) {
        long_side = whole(step, SIZE) * long_side / short_side;
        short_side = whole(step, SIZE);
    }
    int64_t max_size = whole(step, RESIZE_MAX_SIZE);
    if (max_size > 0 && (long_side > max_size || step->arguments[SIZE].count == 0)) {
        short_side = DLPK_MAX(max_size * short_side / long_side, 1);
        long_side = max_size;
    }
    if (long_side > DLPK_MAX_SIDE)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "resizing %dx%d pixels gives a side of more than 2^30; set max_size",
                         from[DLPK_X], from[DLPK_Y]);
    to[!longer] = (int32_t)short_side;
    to[longer] = (int32_t)long_side;
    return DLPK_OK;
}

static dlpk_status check_resize(dlpk_step *step, dlpk_checker *checker)
{
    int count = step->arguments[SIZE].count;
    int32_t max_size = whole(step, RESIZE_MAX_SIZE), *size = checker->outlook.size;
    if (count == 0 && max_size == 0)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it needs a size or a max_size, as in resize(256)");
    if (max_size > 0 && (count == 2 || max_size <= whole(step, SIZE)))
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "max_size needs a single size that is smaller, or size=none");
    if (count == 2 || (size[DLPK_X] > 0 && size[DLPK_Y] > 0))
        DLPK_TRY(resized_size(step, size, size, checker->error));
    else
        size[DLPK_X] = size[DLPK_Y] = 0;
    return note_resize(checker);
}

static dlpk_status plan_resize(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t size[2];
    DLPK_TRY(resized_size(step, planner->geometry.size, size, planner->error));
    dlpk_geometry_resize(&planner->geometry, size, whole(step, RESIZE_INTERPOLATION),
                         whole(step, RESIZE_ANTIALIAS));
    return DLPK_OK;
}

static dlpk_status check_random_resized_crop(dlpk_step *step, dlpk_checker *checker)
{
    for (int i = 0; i < 2; i++)
        step->prepared.log_ratio[i] = log(step->arguments[ZOOM_RATIO].number[i]);
    read_size(step, checker->outlook.size);
    return note_resize(checker);
}

/* Tries ten times for a crop of random area and shape that fits. */
static bool draw_crop_size(const dlpk_step *step, dlpk_planner *planner, int32_t size[2])
{
    const int32_t *from = planner->geometry.size;
    for (int attempt = 0; attempt < 10; attempt++) {
        double share = draw_between(planner, step->arguments[ZOOM_SCALE].number);
        double area = (double)from[DLPK_X] * from[DLPK_Y] * share;
        double ratio = exp(draw_between(planner, step->prepared.log_ratio));
        int64_t width = round_even(sqrt(area * ratio)), height = round_even(sqrt(area / ratio));
        if (width > 0 && width <= from[DLPK_X] && height > 0 && height <= from[DLPK_Y]) {
            size[DLPK_X] = (int32_t)width;
            size[DLPK_Y] = (int32_t)height;
            return true;
        }
    }
    return false;
}

static void largest_crop_size(const double ratio[2], const int32_t from[2], int32_t size[2])
{
    int32_t width = from[DLPK_X], height = from[DLPK_Y];
    if ((double)width / height < ratio[0])
        height = (int32_t)round_even(width / ratio[0]);
    else if ((double)width / height > ratio[1])
        width = (int32_t)round_even(height * ratio[1]);
    size[DLPK_X] = DLPK_MAX(width, 1);
    size[DLPK_Y] = DLPK_MAX(height, 1);
}

static dlpk_status plan_random_resized_crop(const dlpk_step *step, dlpk_planner *planner)
{
    const int32_t *from = planner->geometry.size;
    int32_t corner[2], size[2];
    bool drawn = draw_crop_size(step, planner, size);
    if (!drawn)
        largest_crop_size(step->arguments[ZOOM_RATIO].number, from, size);
    for (int axis = 0; axis < 2; axis++) {
        int32_t room = from[axis] - size[axis];
        corner[axis] = drawn ? draw_up_to(planner, room) : room / 2;
    }
    dlpk_geometry_crop(&planner->geometry, corner, size, NULL);
    read_size(step, size);
    dlpk_geometry_resize(&planner->geometry, size, whole(step, ZOOM_INTERPOLATION),
                         whole(step, ZOOM_ANTIALIAS));
    return DLPK_OK;
}

/* ---- Cropping and padding -------------------------------------------------------------------- */

/* After to_float a fill is a float itself. Zero still is a level, until normalize moves it. */
static bool fills_with_value(const dlpk_layer *padding, bool floats, bool normalized)
{
    bool zero = padding->fill[0] == 0 && padding->fill[1] == 0 && padding->fill[2] == 0;
    return padding->mode == DLPK_PAD_CONSTANT && (normalized || (floats && !zero));
}

static dlpk_status note_padding(const dlpk_step *step, dlpk_checker *checker)
{
    dlpk_outlook *outlook = &checker->outlook;
    const dlpk_layer *padding = &step->prepared.padding;
    if (++outlook->paddings > DLPK_MAX_LAYERS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "at most %d steps in a row may add padding", DLPK_MAX_LAYERS);
    outlook->pixels_padded_after_resize |= outlook->resized && padding->mode != DLPK_PAD_CONSTANT;
    outlook->padded_with_value |= fills_with_value(padding, outlook->floats, outlook->normalized);
    return DLPK_OK;
}

static dlpk_status prepare_fill(dlpk_step *step, const dlpk_argument *fill, dlpk_checker *checker)
{
    float *out = step->prepared.padding.fill;
    bool levels = true;
    for (int channel = 0; channel < 3; channel++) {
        double value = fill->number[channel];
        levels &= value >= 0 && value <= 255 && value == floor(value);
        out[channel] = (float)value;
    }
    if (!levels && !checker->outlook.surely_floats)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "before to_float, fill must be whole numbers from 0 to 255");
    if (checker->channels == 1 && fill->count == 3) {
        if (checker->outlook.floats)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "the output has one channel, so give one number as fill");
        out[0] = dlpk_luma((uint8_t)out[0], (uint8_t)out[1], (uint8_t)out[2]);
    }
    return DLPK_OK;
}

static void crop_padded(const dlpk_step *step, dlpk_planner *planner, const int32_t corner[2],
                        const int32_t size[2])
{
    dlpk_layer padding = step->prepared.padding;
    padding.fill_is_value = fills_with_value(&padding, planner->floats, planner->value_steps != 0);
    dlpk_geometry_crop(&planner->geometry, corner, size, &padding);
}

static dlpk_status check_center_crop(dlpk_step *step, dlpk_checker *checker)
{
    int32_t *size = checker->outlook.size, from[2] = {size[DLPK_X], size[DLPK_Y]};
    read_size(step, size);
    bool fits = size[DLPK_X] <= from[DLPK_X] && size[DLPK_Y] <= from[DLPK_Y];
    return fits ? DLPK_OK : note_padding(step, checker);
}

static dlpk_status plan_center_crop(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t corner[2], size[2];
    read_size(step, size);
    for (int axis = 0; axis < 2; axis++) {
        int32_t room = planner->geometry.size[axis] - size[axis];
        corner[axis] = room < 0 ? room / 2 : (int32_t)round_even(room / 2.0);
    }
    crop_padded(step, planner, corner, size);
    return DLPK_OK;
}

/* Padding is written as all sides, as (x, y) or as (left, top, right, bottom). */
static int32_t padding_at(const dlpk_step *step, int axis, bool end)
{
    const dlpk_argument *padding = &step->arguments[CROP_PADDING];
    return (int32_t)padding->number[axis + (end && padding->count == 4 ? 2 : 0)];
}

/* By how much the padded picture is larger than the crop. */
static dlpk_status room_for_crop(const dlpk_step *step, const int32_t from[2], int32_t room[2],
                                 dlpk_error *error)
{
    int32_t size[2];
    read_size(step, size);
    for (int axis = 0; axis < 2; axis++) {
        int32_t padding = padding_at(step, axis, false) + padding_at(step, axis, true);
        room[axis] = from[axis] + padding - size[axis];
        if (room[axis] < 0 && !whole(step, CROP_PAD_IF_NEEDED))
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "a picture of %dx%d pixels is too small for a random_crop of %dx%d; "
                             "resize it first, or set pad_if_needed=true",
                             from[DLPK_X], from[DLPK_Y], size[DLPK_X], size[DLPK_Y]);
    }
    return DLPK_OK;
}

static dlpk_status check_random_crop(dlpk_step *step, dlpk_checker *checker)
{
    int32_t *size = checker->outlook.size, room[2];
    if (size[DLPK_X] > 0 && size[DLPK_Y] > 0)
        DLPK_TRY(room_for_crop(step, size, room, checker->error));
    read_size(step, size);
    step->prepared.padding.mode = (uint8_t)whole(step, CROP_PADDING_MODE);
    DLPK_TRY(prepare_fill(step, &step->arguments[CROP_FILL], checker));
    bool pads = whole(step, CROP_PAD_IF_NEEDED);
    for (int side = 0; side < 4; side++)
        pads |= step->arguments[CROP_PADDING].number[side] > 0;
    return pads ? note_padding(step, checker) : DLPK_OK;
}

static dlpk_status plan_random_crop(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t corner[2], size[2], room[2];
    DLPK_TRY(room_for_crop(step, planner->geometry.size, room, planner->error));
    for (int axis = 0; axis < 2; axis++) {
        /* pad_if_needed adds what is missing on both sides. */
        int32_t missing = DLPK_MAX(-room[axis], 0);
        corner[axis] =
            draw_up_to(planner, room[axis] + 2 * missing) - missing - padding_at(step, axis, false);
    }
    read_size(step, size);
    crop_padded(step, planner, corner, size);
    return DLPK_OK;
}

/* ---- Flips ----------------------------------------------------------------------------------- */

static dlpk_status plan_hflip(const dlpk_step *step, dlpk_planner *planner)
{
    (void)step;
    dlpk_geometry_flip(&planner->geometry, DLPK_X);
    return DLPK_OK;
}

static dlpk_status plan_vflip(const dlpk_step *step, dlpk_planner *planner)
{
    (void)step;
    dlpk_geometry_flip(&planner->geometry, DLPK_Y);
    return DLPK_OK;
}

/* ---- Floats ---------------------------------------------------------------------------------- */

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

static dlpk_status check_normalize(dlpk_step *step, dlpk_checker *checker)
{
    if (checker->normalization_count == DLPK_MAX_NORMALIZATIONS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "a pipeline may have at most %d of it",
                         DLPK_MAX_NORMALIZATIONS);
    /* For grey, the defaults are averaged over the channels. */
    dlpk_normalization *by = &step->prepared.normalize.by;
    DLPK_TRY(read_channels(&step->arguments[MEAN], 0.449, checker, by->mean));
    DLPK_TRY(read_channels(&step->arguments[STD], 0.226, checker, by->std));
    step->prepared.normalize.bit = 1U << checker->normalization_count;
    checker->normalizations[checker->normalization_count++] = *by;
    checker->outlook.normalized = true;
    return check_to_float(step, checker);
}

static dlpk_status plan_normalize(const dlpk_step *step, dlpk_planner *planner)
{
    dlpk_view *view = &planner->geometry.tile->after;
    for (int32_t i = 0; i < view->layer_count; i++) {
        dlpk_layer *layer = &view->layers[i];
        for (int c = 0; c < 3 && layer->fill_is_value; c++)
            layer->fill[c] = dlpk_normalize(&step->prepared.normalize.by, c, layer->fill[c]);
    }
    planner->value_steps |= step->prepared.normalize.bit;
    return plan_to_float(step, planner);
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_choice truths[] = {{"true", true}, {"false", false}, {0}};
static const dlpk_choice interpolations[] = {
    {"bilinear", DLPK_BILINEAR},     {"bicubic", DLPK_BICUBIC},       {"nearest", DLPK_NEAREST},
    {"nearest_exact", DLPK_NEAREST}, {"nearest-exact", DLPK_NEAREST}, {0},
};
static const dlpk_choice padding_modes[] = {
    {"constant", DLPK_PAD_CONSTANT},
    {"edge", DLPK_PAD_EDGE},
    {"reflect", DLPK_PAD_REFLECT},
    {"symmetric", DLPK_PAD_SYMMETRIC},
    {0},
};

#define SIZE_DESCRIPTION "a whole number from 1 " UP_TO(MAX_SIZE) ", or two as (height, width)"

const dlpk_type dlpk_probability_type = {"a number from 0 to 1", .counts = ONE, .max = 1};
static const dlpk_type truth_type = {"true or false", .choices = truths};
static const dlpk_type interpolation_type = {"bilinear, bicubic or nearest",
                                             .choices = interpolations};
static const dlpk_type padding_mode_type = {"constant, edge, reflect or symmetric",
                                            .choices = padding_modes};
static const dlpk_type size_type = {SIZE_DESCRIPTION, .counts = ONE | TWO, .min = 1,
                                    .max = MAX_SIZE, .whole = true};
static const dlpk_type optional_size_type = {SIZE_DESCRIPTION, .counts = NONE | ONE | TWO, .min = 1,
                                             .max = MAX_SIZE, .whole = true};
static const dlpk_type side_type = {"a whole number from 1 " UP_TO(MAX_SIZE), .counts = NONE | ONE,
                                    .min = 1, .max = MAX_SIZE, .whole = true};
static const dlpk_type padding_type = {"one, two or four whole numbers from 0 " UP_TO(MAX_SIZE),
                                       .counts = NONE | ONE | TWO | FOUR, .max = MAX_SIZE,
                                       .whole = true};
static const dlpk_type scale_type = {"(low, high), from 0 to 100", .counts = TWO, .max = 100,
                                     .rising = true};
static const dlpk_type ratio_type = {"(low, high), from 0.001 to 1000", .counts = TWO, .min = 0.001,
                                     .max = 1000, .rising = true};
static const dlpk_type colour_type = {"one or three numbers from -1e6 to 1e6",
                                      .counts = ONE | THREE, .min = -1e6, .max = 1e6};
static const dlpk_type std_type = {"one or three numbers from 1e-6 to 1e6", .counts = ONE | THREE,
                                   .min = 1e-6, .max = 1e6};

const dlpk_step_kind dlpk_step_kinds[] = {
    {"resize",
     {{"size", &optional_size_type, "none"},
      {"interpolation", &interpolation_type, "bilinear"},
      {"max_size", &side_type, "none"},
      {"antialias", &truth_type, "true"}},
     check_resize,
     plan_resize},
    {"center_crop", {{"size", &size_type, NULL}}, check_center_crop, plan_center_crop},
    {"random_crop",
     {{"size", &size_type, NULL},
      {"padding", &padding_type, "none"},
      {"pad_if_needed", &truth_type, "false"},
      {"fill", &colour_type, "0"},
      {"padding_mode", &padding_mode_type, "constant"}},
     check_random_crop,
     plan_random_crop},
    {"random_resized_crop",
     {{"size", &size_type, NULL},
      {"scale", &scale_type, "(0.08, 1)"},
      {"ratio", &ratio_type, "(3/4, 4/3)"},
      {"interpolation", &interpolation_type, "bilinear"},
      {"antialias", &truth_type, "true"}},
     check_random_resized_crop,
     plan_random_resized_crop},
    {"hflip", {{"p", &dlpk_probability_type, "0.5"}}, NULL, plan_hflip},
    {"vflip", {{"p", &dlpk_probability_type, "0.5"}}, NULL, plan_vflip},
    {"to_float", {{0}}, check_to_float, plan_to_float},
    {"normalize",
     {{"mean", &colour_type, "(0.485, 0.456, 0.406)"}, {"std", &std_type, "(0.229, 0.224, 0.225)"}},
     check_normalize,
     plan_normalize},
    {"one_of", {{0}}, NULL, NULL},
    {0},
};
