/* The steps that resize. */
#include "transform/planner.h"

/* Where the parameters stand in the table below. */
enum { SIZE };
enum { RESIZE_INTERPOLATION = 1, RESIZE_MAX_SIZE, RESIZE_ANTIALIAS };
enum { RANDOM_MIN_SIZE, RANDOM_MAX_SIZE, RANDOM_INTERPOLATION, RANDOM_ANTIALIAS };
enum { JITTER_SCALE = 1, JITTER_INTERPOLATION, JITTER_ANTIALIAS };
enum { ZOOM_SCALE = 1, ZOOM_RATIO, ZOOM_INTERPOLATION, ZOOM_ANTIALIAS };

/* Keeps the shape. One of `shorter` and `max_size` may be 0, for none. */
static dlpk_status scaled_size(int64_t shorter, int64_t max_size, const int32_t from[2],
                               int32_t to[2], dlpk_error *error)
{
    int longer = from[DLPK_X] <= from[DLPK_Y] ? DLPK_Y : DLPK_X;
    int64_t short_side = from[!longer], long_side = from[longer];
    if (shorter > 0) {
        long_side = shorter * long_side / short_side;
        short_side = shorter;
    }
    if (max_size > 0 && (long_side > max_size || shorter == 0)) {
        short_side = DLPK_MAX(max_size * short_side / long_side, 1);
        long_side = max_size;
    }
    if (long_side > DLPK_MAX_SIDE)
        return dlpk_fail(
            error, DLPK_ERR_LIMIT,
            "resizing %dx%d pixels gives a side of more than 2^30; use resize with a max_size",
            from[DLPK_X], from[DLPK_Y]);
    to[!longer] = (int32_t)short_side;
    to[longer] = (int32_t)long_side;
    return DLPK_OK;
}

static dlpk_status resized_size(const dlpk_step *step, const int32_t from[2], int32_t to[2],
                                dlpk_error *error)
{
    if (step->arguments[SIZE].count < 2)
        return scaled_size(dlpk_whole(step, SIZE), dlpk_whole(step, RESIZE_MAX_SIZE), from, to,
                           error);
    dlpk_read_size(step, to);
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
    return dlpk_note_resize(checker);
}

static dlpk_status plan_resize(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t size[2];
    DLPK_TRY(resized_size(step, planner->geometry.size, size, planner->error));
    dlpk_planner_resize(planner, size, dlpk_whole(step, RESIZE_INTERPOLATION),
                        dlpk_whole(step, RESIZE_ANTIALIAS));
    return DLPK_OK;
}

/* ---- To a random size ------------------------------------------------------------------------ */

static dlpk_status check_any_size(dlpk_step *step, dlpk_checker *checker)
{
    (void)step;
    dlpk_note_geometry(checker);
    checker->outlook.size[DLPK_X] = checker->outlook.size[DLPK_Y] = 0;
    return dlpk_note_resize(checker);
}

static dlpk_status check_random_resize(dlpk_step *step, dlpk_checker *checker)
{
    if (dlpk_whole(step, RANDOM_MIN_SIZE) >= dlpk_whole(step, RANDOM_MAX_SIZE))
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "max_size itself is never drawn, so it must be above min_size");
    return check_any_size(step, checker);
}

static dlpk_status plan_random_resize(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t least = dlpk_whole(step, RANDOM_MIN_SIZE), size[2];
    int32_t more = dlpk_draw_up_to(planner, dlpk_whole(step, RANDOM_MAX_SIZE) - 1 - least);
    DLPK_TRY(scaled_size(least + more, 0, planner->geometry.size, size, planner->error));
    dlpk_planner_resize(planner, size, dlpk_whole(step, RANDOM_INTERPOLATION),
                        dlpk_whole(step, RANDOM_ANTIALIAS));
    return DLPK_OK;
}

/* torchvision reads this one size as (width, height), and works in float32. */
static dlpk_status plan_scale_jitter(const dlpk_step *step, dlpk_planner *planner)
{
    const int32_t *from = planner->geometry.size;
    const double *target = step->arguments[SIZE].number;
    float fit = (float)DLPK_MIN(target[DLPK_X] / from[DLPK_X], target[DLPK_Y] / from[DLPK_Y]);
    float factor = fit * (float)dlpk_draw_between(planner, step->arguments[JITTER_SCALE].number);
    int32_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = DLPK_MAX((int32_t)((float)from[axis] * factor), 1);
    dlpk_planner_resize(planner, size, dlpk_whole(step, JITTER_INTERPOLATION),
                        dlpk_whole(step, JITTER_ANTIALIAS));
    return DLPK_OK;
}

/* ---- random_resized_crop --------------------------------------------------------------------- */

static dlpk_status check_random_resized_crop(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    for (int i = 0; i < 2; i++)
        step->prepared.log_ratio[i] = log(step->arguments[ZOOM_RATIO].number[i]);
    dlpk_read_size(step, checker->outlook.size);
    return dlpk_note_resize(checker);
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
    dlpk_read_size(step, size);
    dlpk_planner_resize(planner, size, dlpk_whole(step, ZOOM_INTERPOLATION),
                        dlpk_whole(step, ZOOM_ANTIALIAS));
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_type optional_size_type = {DLPK_SIDE_TEXT ", or two as (height, width)",
                                             .counts = DLPK_NONE | DLPK_ONE | DLPK_TWO, .min = 1,
                                             .max = DLPK_MAX_SIZE, .whole = true};
static const dlpk_type target_type = {DLPK_SIDE_TEXT ", or two as (width, height)",
                                      .counts = DLPK_ONE | DLPK_TWO, .min = 1, .max = DLPK_MAX_SIZE,
                                      .whole = true};
static const dlpk_type side_type = {DLPK_SIDE_TEXT, .counts = DLPK_ONE, .min = 1,
                                    .max = DLPK_MAX_SIZE, .whole = true};
static const dlpk_type optional_side_type = {DLPK_SIDE_TEXT, .counts = DLPK_NONE | DLPK_ONE,
                                             .min = 1, .max = DLPK_MAX_SIZE, .whole = true};
static const dlpk_type scale_type = {"(low, high), from 0 to 100", .counts = DLPK_TWO, .max = 100,
                                     .rising = true};

const dlpk_step_kind dlpk_resize_steps[] = {
    {"resize",
     {{"size", &optional_size_type, "none"},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"max_size", &optional_side_type, "none"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_resize,
     plan_resize,
     DLPK_ON_SAMPLE},
    {"random_resize",
     {{"min_size", &side_type, NULL},
      {"max_size", &side_type, NULL},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_random_resize,
     plan_random_resize,
     DLPK_ON_SAMPLE},
    {"scale_jitter",
     {{"target_size", &target_type, NULL},
      {"scale_range", &scale_type, "(0.1, 2)"},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_any_size,
     plan_scale_jitter,
     DLPK_ON_SAMPLE},
    {"random_resized_crop",
     {{"size", &dlpk_size_type, NULL},
      {"scale", &scale_type, "(0.08, 1)"},
      {"ratio", &dlpk_ratio_type, "(3/4, 4/3)"},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_random_resized_crop,
     plan_random_resized_crop,
     DLPK_ON_SAMPLE},
    {0},
};
