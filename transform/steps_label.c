/* The steps that change labels: mixup, cutmix, one_hot and remap. */
#include "transform/labels/classes.h"
#include "transform/planner.h"

/* Where the parameters stand in the table below. */
enum { ALPHA, MIX_CLASSES };
enum { HOT_CLASSES, SMOOTHING };

static dlpk_status note_one_hot(int32_t class_count, dlpk_checker *checker)
{
    if (class_count > 0 && checker->class_count > 0 && class_count != checker->class_count)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "num_classes is %d, but an earlier step says %d; give it once",
                         class_count, checker->class_count);
    checker->class_count = DLPK_MAX(checker->class_count, class_count);
    checker->one_hot = true;
    return DLPK_OK;
}

static dlpk_status check_one_hot(dlpk_step *step, dlpk_checker *checker)
{
    return note_one_hot(dlpk_whole(step, HOT_CLASSES), checker);
}

/* Smoothing and mixing are both linear, so their order does not matter. */
static dlpk_status plan_one_hot(const dlpk_step *step, dlpk_planner *planner)
{
    planner->batch->smoothing += (1 - planner->batch->smoothing) * dlpk_number(step, SMOOTHING);
    return DLPK_OK;
}

/* ---- Mixing ---------------------------------------------------------------------------------- */

static double draw_above_zero(dlpk_random *random)
{
    return 1 - dlpk_random_unit(random);
}

/* By Box and Muller's method. */
static double draw_normal(dlpk_random *random)
{
    double radius = sqrt(-2 * log(draw_above_zero(random)));
    return radius * cos(2 * M_PI * dlpk_random_unit(random));
}

/* The logarithm of a draw from Gamma(`shape`), which for a small shape is itself too small for a
 * double. The method is Marsaglia and Tsang's (2000), for `shape` + 1 and then scaled down. */
static double draw_log_gamma(dlpk_random *random, double shape)
{
    double d = shape + 1 - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
        double x = draw_normal(random), v = pow(1 + c * x, 3);
        if (v > 0 && log(draw_above_zero(random)) < x * x / 2 + d - d * v + d * log(v))
            return log(d * v) + log(draw_above_zero(random)) / shape;
    }
}

static double draw_beta(dlpk_random *random, double alpha)
{
    double own = draw_log_gamma(random, alpha), other = draw_log_gamma(random, alpha);
    return 1 / (1 + exp(other - own));
}

static dlpk_status check_mixing(dlpk_step *step, dlpk_checker *checker)
{
    checker->outlook.mixes++;
    checker->landmarks.mixing = step;
    return note_one_hot(dlpk_whole(step, MIX_CLASSES), checker);
}

static dlpk_status plan_mixup(const dlpk_step *step, dlpk_planner *planner)
{
    dlpk_batch_plan *batch = planner->batch;
    double share = draw_beta(&planner->random, dlpk_number(step, ALPHA));
    batch->mixes[batch->mix_count++] = (dlpk_mixing){.share = share};
    return DLPK_OK;
}

/* The cut is centred anywhere, and loses what sticks out. */
static void draw_cut(dlpk_planner *planner, double side_share, int32_t size, int32_t *at,
                     int32_t *length)
{
    int32_t centre = dlpk_draw_up_to(planner, size - 1), half = (int32_t)(side_share / 2 * size);
    *at = DLPK_MAX(centre - half, 0);
    *length = DLPK_MIN(centre + half, size) - *at;
}

static dlpk_status plan_cutmix(const dlpk_step *step, dlpk_planner *planner)
{
    dlpk_batch_plan *batch = planner->batch;
    double side_share = sqrt(1 - draw_beta(&planner->random, dlpk_number(step, ALPHA)));
    dlpk_rect cut;
    draw_cut(planner, side_share, batch->width, &cut.x, &cut.width);
    draw_cut(planner, side_share, batch->height, &cut.y, &cut.height);
    double taken = (double)cut.width * cut.height / ((double)batch->width * batch->height);
    batch->mixes[batch->mix_count++] = (dlpk_mixing){1 - taken, true, cut};
    return DLPK_OK;
}

/* ---- remap ----------------------------------------------------------------------------------- */

static dlpk_status check_remap(dlpk_step *step, dlpk_checker *checker)
{
    const dlpk_argument *map = &step->arguments[DLPK_REMAP_MAP];
    dlpk_argument *source_ids = &step->arguments[DLPK_REMAP_SOURCE_IDS];
    if (map->is_choice)
        *source_ids = *map;
    bool has_map = map->start.text != NULL, uses_ids = source_ids->number[0] != 0;
    const char *mistake = NULL;
    if (checker->by_chance)
        mistake = "a label must mean the same in every sample, so it takes no p and no one_of";
    else if (checker->landmarks.remap)
        mistake = "a pipeline may have one of it; an offset can go beside a map or source_ids";
    else if (checker->one_hot)
        mistake = "it works on class numbers, so move it before one_hot, mixup and cutmix";
    else if (has_map && uses_ids)
        mistake = "it takes a map or source_ids, but not both";
    else if (!has_map && step->arguments[DLPK_REMAP_DEFAULT].count > 0)
        mistake = "default is for the classes that a map leaves out, and there is no map";
    else if (!has_map && !uses_ids && !step->arguments[DLPK_REMAP_OFFSET].given)
        mistake = "it needs a map such as {\"cat\": 0, \"dog\": 1}, an offset or source_ids";
    checker->landmarks.remap = step;
    return mistake ? dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "%s", mistake) : DLPK_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

static const dlpk_choice named_maps[] = {{"source_ids", true}, {0}};

static const dlpk_type alpha_type = {"a number from 1e-6 to 1e6; to mix less often, set p",
                                     .counts = DLPK_ONE, .min = 1e-6, .max = 1e6};
static const dlpk_type classes_type = {"a whole number from 1 " DLPK_UP_TO(DLPK_MAX_LABEL_WIDTH),
                                       .counts = DLPK_NONE | DLPK_ONE, .min = 1,
                                       .max = DLPK_MAX_LABEL_WIDTH, .whole = true};
static const dlpk_type smoothing_type = {"a number from 0 to 1", .counts = DLPK_ONE, .max = 1};
static const dlpk_type map_type = {"source_ids, or like {\"cat\": 0, \"dog\": 1}",
                                   .choices = named_maps, .counts = DLPK_NONE, .takes_map = true};
static const dlpk_type integer_type = {"a whole number from -1e9 to 1e9",
                                       .counts = DLPK_NONE | DLPK_ONE, .min = -1e9, .max = 1e9,
                                       .whole = true};

const dlpk_step_kind dlpk_label_steps[] = {
    {"mixup",
     {{"alpha", &alpha_type, "1"}, {"num_classes", &classes_type, "none"}},
     check_mixing,
     plan_mixup,
     DLPK_ON_BATCH},
    {"cutmix",
     {{"alpha", &alpha_type, "1"}, {"num_classes", &classes_type, "none"}},
     check_mixing,
     plan_cutmix,
     DLPK_ON_BATCH},
    {"one_hot",
     {{"num_classes", &classes_type, "none"}, {"smoothing", &smoothing_type, "0"}},
     check_one_hot,
     plan_one_hot,
     DLPK_ON_BATCH},
    {"remap",
     {{"map", &map_type, "none"},
      {"offset", &integer_type, "0"},
      {"source_ids", &dlpk_truth_type, "false"},
      {"default", &integer_type, "none"}},
     check_remap,
     NULL,
     DLPK_ON_CLASSES},
    {0},
};
