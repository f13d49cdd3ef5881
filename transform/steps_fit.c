/* The steps that fit whole images into a frame, as YOLO trainers do: letterbox and mosaic. */
#include "transform/planner.h"

/* Where the parameters stand in the table below. */
enum { FILL = 1, INTERPOLATION, ANTIALIAS, MOSAIC_CENTER };

static dlpk_status check_letterbox(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_note_geometry(checker);
    dlpk_read_size(step, checker->outlook.size);
    /* The usual grey is meant as a level even after to_float. */
    step->pads_with_level = !step->arguments[FILL].given;
    DLPK_TRY(dlpk_check_fill(&step->arguments[FILL], "fill", checker, step->prepared.padding.fill));
    DLPK_TRY(dlpk_note_resize(checker));
    return dlpk_note_padding(step, checker);
}

/* Makes the picture as large as fits into the step's size, which it sets `frame` to. */
static void fit(const dlpk_step *step, dlpk_planner *planner, int32_t frame[2])
{
    const int32_t *from = planner->geometry.size;
    dlpk_read_size(step, frame);
    double factor =
        DLPK_MIN((double)frame[DLPK_X] / from[DLPK_X], (double)frame[DLPK_Y] / from[DLPK_Y]);
    int32_t size[2];
    for (int axis = 0; axis < 2; axis++)
        size[axis] = (int32_t)DLPK_MAX(dlpk_round_even(from[axis] * factor), 1);
    dlpk_planner_resize(planner, size, dlpk_whole(step, INTERPOLATION),
                        dlpk_whole(step, ANTIALIAS));
}

static dlpk_status plan_letterbox(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t frame[2], corner[2];
    fit(step, planner, frame);
    for (int axis = 0; axis < 2; axis++)
        corner[axis] = -((frame[axis] - planner->geometry.size[axis]) / 2);
    dlpk_planner_crop_padded(planner, step, corner, frame);
    return DLPK_OK;
}

static dlpk_status check_mosaic(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_outlook *outlook = &checker->outlook;
    const char *mistake = NULL;
    if (checker->landmarks.mosaic)
        mistake = "a pipeline may have one of it";
    else if (checker->is_option)
        mistake = "it cannot stand inside one_of; to use it less often, set p";
    else if (outlook->floats)
        mistake = "it joins 8-bit pictures, so move to_float and normalize after it";
    if (mistake)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "%s", mistake);
    checker->landmarks.mosaic = step;
    DLPK_TRY(check_letterbox(step, checker));

    /* The steps after it start afresh, in a pass on the joint picture. */
    for (int axis = 0; axis < 2; axis++)
        outlook->size[axis] *= 2;
    outlook->paddings = 0;
    outlook->resized = false;
    return dlpk_note_ops(checker, 0);
}

/* Places the last tile. Each has a corner at the centre, and is cut or padded to its quarter. */
static dlpk_status plan_mosaic(const dlpk_step *step, dlpk_planner *planner)
{
    int32_t tile = planner->plan->tile_count - 1;
    int32_t frame[2], joint[2], corner[2], quarter[2], place[2];
    fit(step, planner, frame);
    for (int axis = 0; axis < 2; axis++) {
        joint[axis] = 2 * frame[axis];
        double drawn =
            frame[axis] * dlpk_draw_between(planner, step->arguments[MOSAIC_CENTER].number);
        int32_t centre = DLPK_CLAMP((int32_t)drawn, 1, joint[axis] - 1);
        bool after_centre = tile >> axis & 1;
        place[axis] = after_centre ? centre : 0;
        quarter[axis] = after_centre ? joint[axis] - centre : centre;
        corner[axis] = after_centre ? 0 : planner->geometry.size[axis] - centre;
    }
    dlpk_planner_crop_padded(planner, step, corner, quarter);
    dlpk_planner_place_tile(planner, place, joint);
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_type center_type = {"(low, high), as shares of the size from 0 to 2",
                                      .counts = DLPK_TWO, .max = 2, .rising = true};

const dlpk_step_kind dlpk_fit_steps[] = {
    {"letterbox",
     {{"size", &dlpk_size_type, NULL},
      {"fill", &dlpk_colour_type, "114"},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"}},
     check_letterbox,
     plan_letterbox,
     DLPK_ON_SAMPLE},
    {"mosaic",
     {{"size", &dlpk_size_type, NULL},
      {"fill", &dlpk_colour_type, "114"},
      {"interpolation", &dlpk_interpolation_type, "bilinear"},
      {"antialias", &dlpk_truth_type, "true"},
      {"center", &center_type, "(0.5, 1.5)"}},
     check_mosaic,
     plan_mosaic,
     DLPK_ON_SAMPLE},
    {0},
};
