/* The steps that move pixels: resizing, cropping, padding and flips. */
#include "transform/planner.h"

#define MAX_SIZE 32768

/* Where the parameters stand in the table below. */
enum { SIZE };
enum { RESIZE_INTERPOLATION = 1, RESIZE_MAX_SIZE, RESIZE_ANTIALIAS };
enum { CROP_PADDING = 1, CROP_PAD_IF_NEEDED, CROP_FILL, CROP_PADDING_MODE };
enum { ZOOM_SCALE = 1, ZOOM_RATIO, ZOOM_INTERPOLATION, ZOOM_ANTIALIAS };

/* Sizes are written as (height, width). */
static void read_size(const dlpk_step *step, int32_t size[2])
{
    size[DLPK_X] = (int32_t)step->arguments[SIZE].number[1];
    size[DLPK_Y] = (int32_t)step->arguments[SIZE].number[0];
}

/* ---- Resizing -------------------------------------------------------------------------------- */

static dlpk_status note_resize(dlpk_checker *checker)
{
    if (checker->outlook.pixels_padded_after_resize)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "only constant padding can stand between two resizing steps, because "
                         "they are done as one; pad before the first or after the last");
    DLPK_TRY(dlpk_check_levels_only(checker));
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
        long_side = dlpk_whole(step, SIZE) * long_side / short_side;
        short_side = dlpk_whole(step, SIZE);
    }
    int64_t max_size = dlpk_whole(step, RESIZE_MAX_SIZE);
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
    dlpk_note_geometry(checker);
    int count = step->arguments[SIZE].count;
    int32_t max_size = dlpk_whole(step, RESIZE_MAX_SIZE), *size = checker->outlook.size;
    if (count == 0 && max_size == 0)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it needs a size or a max_size, as in resize(256)");
    if (max_size > 0 && (count == 2 || max_size <= dlpk_whole(step, SIZE)))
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
    dlpk_planner_resize(planner, size, dlpk_whole(step, RESIZE_INTERPOLATION),
                        dlpk_whole(step, RESIZE_ANTIALIAS));
    return DLPK_OK;
}

static dlpk_status check_random_resized_crop(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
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
        double share = dlpk_draw_between(planner, step->arguments[ZOOM_SCALE].number);
        double area = (double)from[DLPK_X] * from[DLPK_Y] * share;
        double ratio = exp(dlpk_draw_between(planner, step->prepared.log_ratio));
        int64_t width = dlpk_round_even(sqrt(area * ratio)),
                height = dlpk_round_even(sqrt(area / ratio));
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
        height = (int32_t)dlpk_round_even(width / ratio[0]);
    else if ((double)width / height > ratio[1])
        width = (int32_t)dlpk_round_even(height * ratio[1]);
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
        corner[axis] = drawn ? dlpk_draw_up_to(planner, room) : room / 2;
    }
    dlpk_planner_crop(planner, corner, size, NULL);
    read_size(step, size);
    dlpk_planner_resize(planner, size, dlpk_whole(step, ZOOM_INTERPOLATION),
                        dlpk_whole(step, ZOOM_ANTIALIAS));
    return DLPK_OK;
}

/* ---- Cropping and padding -------------------------------------------------------------------- */

static dlpk_status note_padding(const dlpk_step *step, dlpk_checker *checker)
{
    dlpk_outlook *outlook = &checker->outlook;
    const dlpk_layer *padding = &step->prepared.padding;
    if (++outlook->paddings > DLPK_MAX_LAYERS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "at most %d steps in a row may add padding", DLPK_MAX_LAYERS);
    bool constant = padding->mode == DLPK_PAD_CONSTANT;
    if (!constant && outlook->erased_with_value)
        return dlpk_fail(
            checker->error, DLPK_ERR_ARGUMENT,
            "its padding cannot repeat what was erased with floats; move erase after it");
    outlook->pixels_padded_after_resize |= outlook->resized && !constant;
    outlook->padded_with_value |=
        constant && dlpk_fill_is_value(padding->fill, outlook->floats, outlook->normalized);
    return DLPK_OK;
}

static void crop_padded(const dlpk_step *step, dlpk_planner *planner, const int32_t corner[2],
                        const int32_t size[2])
{
    dlpk_layer padding = step->prepared.padding;
    padding.fill_is_value =
        padding.mode == DLPK_PAD_CONSTANT &&
        dlpk_fill_is_value(padding.fill, planner->floats, planner->plan->value_steps != 0);
    dlpk_planner_crop(planner, corner, size, &padding);
}

static dlpk_status check_center_crop(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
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
        corner[axis] = room < 0 ? room / 2 : (int32_t)dlpk_round_even(room / 2.0);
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
        if (room[axis] < 0 && !dlpk_whole(step, CROP_PAD_IF_NEEDED))
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "a picture of %dx%d pixels is too small for a random_crop of %dx%d; "
                             "resize it first, or set pad_if_needed=true",
                             from[DLPK_X], from[DLPK_Y], size[DLPK_X], size[DLPK_Y]);
    }
    return DLPK_OK;
}

static dlpk_status check_random_crop(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    int32_t *size = checker->outlook.size, room[2];
    if (size[DLPK_X] > 0 && size[DLPK_Y] > 0)
        DLPK_TRY(room_for_crop(step, size, room, checker->error));
    read_size(step, size);
    step->prepared.padding.mode = (uint8_t)dlpk_whole(step, CROP_PADDING_MODE);
    DLPK_TRY(
        dlpk_check_fill(&step->arguments[CROP_FILL], "fill", checker, step->prepared.padding.fill));
    bool pads = dlpk_whole(step, CROP_PAD_IF_NEEDED);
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
        corner[axis] = dlpk_draw_up_to(planner, room[axis] + 2 * missing) - missing -
                       padding_at(step, axis, false);
    }
    read_size(step, size);
    crop_padded(step, planner, corner, size);
    return DLPK_OK;
}

/* ---- Flips ----------------------------------------------------------------------------------- */

static dlpk_status check_flip(dlpk_step *step, dlpk_checker *checker)
{
    (void)step;
    dlpk_note_geometry(checker);
    return DLPK_OK;
}

static dlpk_status plan_hflip(const dlpk_step *step, dlpk_planner *planner)
{
    (void)step;
    dlpk_planner_flip(planner, DLPK_X);
    return DLPK_OK;
}

static dlpk_status plan_vflip(const dlpk_step *step, dlpk_planner *planner)
{
    (void)step;
    dlpk_planner_flip(planner, DLPK_Y);
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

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

#define SIZE_DESCRIPTION "a whole number from 1 " DLPK_UP_TO(MAX_SIZE) ", or two as (height, width)"

static const dlpk_type interpolation_type = {"bilinear, bicubic or nearest",
                                             .choices = interpolations};
static const dlpk_type padding_mode_type = {"constant, edge, reflect or symmetric",
                                            .choices = padding_modes};
static const dlpk_type size_type = {SIZE_DESCRIPTION, .counts = DLPK_ONE | DLPK_TWO, .min = 1,
                                    .max = MAX_SIZE, .whole = true};
static const dlpk_type optional_size_type = {SIZE_DESCRIPTION,
                                             .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO, .min = 1,
                                             .max = MAX_SIZE, .whole = true};
static const dlpk_type side_type = {"a whole number from 1 " DLPK_UP_TO(MAX_SIZE),
                                    .counts = DLPK_NONE | DLPK_ONE, .min = 1, .max = MAX_SIZE,
                                    .whole = true};
static const dlpk_type padding_type = {
    "one, two or four whole numbers from 0 " DLPK_UP_TO(MAX_SIZE),
    .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO | DLPK_FOUR, .max = MAX_SIZE, .whole = true};
static const dlpk_type scale_type = {"(low, high), from 0 to 100", .counts = DLPK_TWO, .max = 100,
                                     .rising = true};

const dlpk_step_kind dlpk_frame_steps[] = {
    {"resize",
     {{"size", &optional_size_type, "none"},
      {"interpolation", &interpolation_type, "bilinear"},
      {"max_size", &side_type, "none"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_resize,
     plan_resize,
     DLPK_ON_SAMPLE},
    {"center_crop",
     {{"size", &size_type, NULL}},
     check_center_crop,
     plan_center_crop,
     DLPK_ON_SAMPLE},
    {"random_crop",
     {{"size", &size_type, NULL},
      {"padding", &padding_type, "none"},
      {"pad_if_needed", &dlpk_truth_type, "false"},
      {"fill", &dlpk_colour_type, "0"},
      {"padding_mode", &padding_mode_type, "constant"}},
     check_random_crop,
     plan_random_crop,
     DLPK_ON_SAMPLE},
    {"random_resized_crop",
     {{"size", &size_type, NULL},
      {"scale", &scale_type, "(0.08, 1)"},
      {"ratio", &dlpk_ratio_type, "(3/4, 4/3)"},
      {"interpolation", &interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_random_resized_crop,
     plan_random_resized_crop,
     DLPK_ON_SAMPLE},
    {"hflip", {{"p", &dlpk_probability_type, "0.5"}}, check_flip, plan_hflip, DLPK_ON_SAMPLE},
    {"vflip", {{"p", &dlpk_probability_type, "0.5"}}, check_flip, plan_vflip, DLPK_ON_SAMPLE},
    {0},
};
