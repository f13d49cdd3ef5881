/* The steps on boxes. They take effect in transform/labels/. */
#include "transform/labels/classes.h"
#include "transform/planner.h"

static dlpk_status check_filter_boxes(dlpk_step *step, dlpk_checker *checker)
{
    dlpk_landmarks *landmarks = &checker->landmarks;
    if (landmarks->box_filter_count == DLPK_MAX_BOX_FILTERS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "a pipeline may have at most %d of it",
                         DLPK_MAX_BOX_FILTERS);
    if (landmarks->remap && step->arguments[DLPK_BOX_CLASSES].start.text)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "its classes are the dataset's own, so move it before remap");
    step->prepared.box_filter = landmarks->box_filter_count;
    landmarks->box_filters[landmarks->box_filter_count++] = step;
    return DLPK_OK;
}

static dlpk_status plan_filter_boxes(const dlpk_step *step, dlpk_planner *planner)
{
    dlpk_planner_filter_boxes(planner, step->prepared.box_filter);
    return DLPK_OK;
}

static dlpk_status check_box_format(dlpk_step *step, dlpk_checker *checker)
{
    if (checker->by_chance || checker->landmarks.box_format)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "a box must mean the same in every sample, so give it once, without p or "
                         "one_of");
    checker->landmarks.box_format = step;
    return DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_choice layouts[] = {
    {"xyxy", DLPK_XYXY}, {"xywh", DLPK_XYWH}, {"cxcywh", DLPK_CXCYWH}, {0}};

static const dlpk_type layout_type = {"xyxy, xywh or cxcywh", .choices = layouts};
static const dlpk_type pixels_type = {"a number from 0 " DLPK_UP_TO(DLPK_MAX_SIZE),
                                      .counts = DLPK_ONE, .max = DLPK_MAX_SIZE};
static const dlpk_type share_type = {"a number from 0 to 1", .counts = DLPK_ONE, .max = 1};
static const dlpk_type classes_type = {"like (\"cat\", \"dog\")", .counts = DLPK_NONE,
                                       .takes_classes = true};

const dlpk_step_kind dlpk_box_steps[] = {
    {"filter_boxes",
     {{"min_size", &pixels_type, "1"},
      {"min_visible", &share_type, "0"},
      {"crowd", &dlpk_truth_type, "true"},
      {"classes", &classes_type, "none"}},
     check_filter_boxes,
     plan_filter_boxes,
     DLPK_ON_SAMPLE},
    {"box_format",
     {{"format", &layout_type, "xyxy"}, {"normalized", &dlpk_truth_type, "false"}},
     check_box_format,
     NULL,
     DLPK_ON_CLASSES},
    {0},
};
