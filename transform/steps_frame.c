/* The steps that move pixels without resampling them: cropping, padding, flips and turns. */
#include "transform/planner.h"

/* Where the parameters stand in the table below. A fill is followed by its padding_mode. */
enum { CROP_PADDING = 1, CROP_PAD_IF_NEEDED, CROP_FILL };
enum { PAD_PADDING, PAD_FILL };
enum { TURNS };

/* ---- Cropping and padding -------------------------------------------------------------------- */

static dlpk_status check_center_crop(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    int32_t *size = checker->outlook.size, from[2] = {size[DLPK_X], size[DLPK_Y]};
    dlpk_read_size(step, size);
    bool fits = size[DLPK_X] <= from[DLPK_X] && size[DLPK_Y] <= from[DLPK_Y];
    return fits ? DLPK_OK : dlpk_note_padding(step, checker);
}

static dlpk_status plan_center_crop(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t corner[2], size[2];
    dlpk_read_size(step, size);
    for (int axis = 0; axis < 2; axis++) {
        int32_t room = planner->geometry.size[axis] - size[axis];
        corner[axis] = room < 0 ? room / 2 : (int32_t)dlpk_round_even(room / 2.0);
    }
    dlpk_planner_crop_padded(planner, step, corner, size);
    return DLPK_OK;
}

/* Padding is written as all sides, as (x, y) or as (left, top, right, bottom). */
static int32_t padding_at(const dlpk_argument *padding, int axis, bool end)
{
    return (int32_t)padding->number[axis + (end && padding->count == 4 ? 2 : 0)];
}

static int32_t padding_along(const dlpk_argument *padding, int axis)
{
    return padding_at(padding, axis, false) + padding_at(padding, axis, true);
}

static bool adds_pixels(const dlpk_argument *padding)
{
    return padding_along(padding, DLPK_X) + padding_along(padding, DLPK_Y) > 0;
}

static dlpk_status prepare_padding(dlpk_step *step, int fill_at, bool pads, dlpk_checker *checker)
{
    dlpk_layer *padding = &step->prepared.padding;
    padding->mode = (uint8_t)dlpk_whole(step, fill_at + 1);
    DLPK_TRY(dlpk_check_fill(&step->arguments[fill_at], "fill", checker, padding->fill));
    return pads ? dlpk_note_padding(step, checker) : DLPK_OK;
}

static dlpk_status check_pad(dlpk_step *step, dlpk_checker *checker)
{
    const dlpk_argument *padding = &step->arguments[PAD_PADDING];
    dlpk_note_geometry(checker);
    for (int axis = 0; axis < 2; axis++)
        if (checker->outlook.size[axis] > 0)
            checker->outlook.size[axis] += padding_along(padding, axis);
    return prepare_padding(step, PAD_FILL, adds_pixels(padding), checker);
}

static dlpk_status plan_pad(const dlpk_step *step, dlpk_planner *planner)
{
    const dlpk_argument *padding = &step->arguments[PAD_PADDING];
    int32_t corner[2], size[2];
    for (int axis = 0; axis < 2; axis++) {
        corner[axis] = -padding_at(padding, axis, false);
        size[axis] = planner->geometry.size[axis] + padding_along(padding, axis);
        if (size[axis] > DLPK_MAX_SIDE)
            return dlpk_fail(planner->error, DLPK_ERR_LIMIT,
                             "padding gives it a side of more than 2^30 pixels; resize it first");
    }
    dlpk_planner_crop_padded(planner, step, corner, size);
    return DLPK_OK;
}

/* By how much the padded picture is larger than the crop. */
static dlpk_status room_for_crop(const dlpk_step *step, const int32_t from[2], int32_t room[2],
                                 dlpk_error *error)
{
    int32_t size[2];
    dlpk_read_size(step, size);
    for (int axis = 0; axis < 2; axis++) {
        room[axis] = from[axis] + padding_along(&step->arguments[CROP_PADDING], axis) - size[axis];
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
    dlpk_read_size(step, size);
    bool pads = dlpk_whole(step, CROP_PAD_IF_NEEDED) || adds_pixels(&step->arguments[CROP_PADDING]);
    return prepare_padding(step, CROP_FILL, pads, checker);
}

static dlpk_status plan_random_crop(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t corner[2], size[2], room[2];
    DLPK_TRY(room_for_crop(step, planner->geometry.size, room, planner->error));
    for (int axis = 0; axis < 2; axis++) {
        /* pad_if_needed adds what is missing on both sides. */
        int32_t missing = DLPK_MAX(-room[axis], 0);
        corner[axis] = dlpk_draw_up_to(planner, room[axis] + 2 * missing) - missing -
                       padding_at(&step->arguments[CROP_PADDING], axis, false);
    }
    dlpk_read_size(step, size);
    dlpk_planner_crop_padded(planner, step, corner, size);
    return DLPK_OK;
}

/* ---- Flips and turns ------------------------------------------------------------------------- */

static dlpk_status check_flip(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    if (step->probability > 0)
        checker->landmarks.mirror = step;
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

static dlpk_status check_rotate90(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    int32_t *size = checker->outlook.size, width = size[DLPK_X], height = size[DLPK_Y];
    if (step->arguments[TURNS].count == 0 && width != height) {
        size[DLPK_X] = size[DLPK_Y] = 0;
    } else if (dlpk_whole(step, TURNS) % 2 != 0) {
        size[DLPK_X] = height;
        size[DLPK_Y] = width;
    }
    return DLPK_OK;
}

/* Counter-clockwise, as torch.rot90. */
static dlpk_status plan_rotate90(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t turns = step->arguments[TURNS].count > 0 ? (dlpk_whole(step, TURNS) + 4) % 4
                                                     : dlpk_draw_up_to(planner, 3);
    if (turns % 2 == 1)
        dlpk_planner_transpose(planner);
    if (turns == 1 || turns == 2)
        dlpk_planner_flip(planner, DLPK_Y);
    if (turns >= 2)
        dlpk_planner_flip(planner, DLPK_X);
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_choice padding_modes[] = {
    {"constant", DLPK_PAD_CONSTANT},
    {"edge", DLPK_PAD_EDGE},
    {"reflect", DLPK_PAD_REFLECT},
    {"symmetric", DLPK_PAD_SYMMETRIC},
    {0},
};

static const dlpk_type padding_mode_type = {"constant, edge, reflect or symmetric",
                                            .choices = padding_modes};
static const dlpk_type padding_type = {
    "one, two or four whole numbers from 0 " DLPK_UP_TO(DLPK_MAX_SIZE),
    .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO | DLPK_FOUR, .max = DLPK_MAX_SIZE, .whole = true};
static const dlpk_type turns_type = {"a whole number from -4 to 4", .counts = DLPK_NONE | DLPK_ONE,
                                     .min = -4, .max = 4, .whole = true};

const dlpk_step_kind dlpk_frame_steps[] = {
    {"center_crop",
     {{"size", &dlpk_size_type, NULL}},
     check_center_crop,
     plan_center_crop,
     DLPK_ON_SAMPLE},
    {"random_crop",
     {{"size", &dlpk_size_type, NULL},
      {"padding", &padding_type, "none"},
      {"pad_if_needed", &dlpk_truth_type, "false"},
      {"fill", &dlpk_colour_type, "0"},
      {"padding_mode", &padding_mode_type, "constant"}},
     check_random_crop,
     plan_random_crop,
     DLPK_ON_SAMPLE},
    {"pad",
     {{"padding", &padding_type, NULL},
      {"fill", &dlpk_colour_type, "0"},
      {"padding_mode", &padding_mode_type, "constant"}},
     check_pad,
     plan_pad,
     DLPK_ON_SAMPLE},
    {"hflip", {{"p", &dlpk_probability_type, "0.5"}}, check_flip, plan_hflip, DLPK_ON_SAMPLE},
    {"vflip", {{"p", &dlpk_probability_type, "0.5"}}, check_flip, plan_vflip, DLPK_ON_SAMPLE},
    {"rotate90", {{"k", &turns_type, "none"}}, check_rotate90, plan_rotate90, DLPK_ON_SAMPLE},
    {0},
};
