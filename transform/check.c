#include "transform/check.h"

/* Keeps what holds whichever of two ways a sample takes. */
static void merge_outlook(dlpk_outlook *outlook, const dlpk_outlook *other)
{
    for (int axis = 0; axis < 2; axis++)
        if (outlook->size[axis] != other->size[axis])
            outlook->size[axis] = 0;
    /* Ops are free if neither way would then have more passes than the longer one has now. */
    int32_t ahead =
        DLPK_MAX(outlook->passes + !outlook->takes_ops, other->passes + !other->takes_ops);
    outlook->passes = DLPK_MAX(outlook->passes, other->passes);
    outlook->takes_ops = ahead == outlook->passes;
    outlook->paddings = DLPK_MAX(outlook->paddings, other->paddings);
    outlook->ops = DLPK_MAX(outlook->ops, other->ops);
    outlook->patches = DLPK_MAX(outlook->patches, other->patches);
    outlook->mixes = DLPK_MAX(outlook->mixes, other->mixes);
    outlook->surely_floats &= other->surely_floats;
    outlook->floats |= other->floats;
    outlook->normalized |= other->normalized;
    outlook->resized |= other->resized;
    outlook->pixels_padded_after_resize |= other->pixels_padded_after_resize;
    outlook->padded_with_value |= other->padded_with_value;
    outlook->erased_with_value |= other->erased_with_value;
    outlook->erased_with_levels |= other->erased_with_levels;
}

static dlpk_status check_room(const dlpk_checker *checker)
{
    const dlpk_outlook *outlook = &checker->outlook;
    const struct {
        int32_t count, most;
        const char *what;
    } limits[] = {
        {outlook->passes, DLPK_MAX_PASSES,
         "runs of colour steps and warps with flips, crops or erase between them; put them "
         "next to each other"},
        {outlook->ops, DLPK_MAX_OPS, "colour changes and warps"},
        {outlook->patches, DLPK_MAX_PATCHES, "erased rectangles"},
        {outlook->mixes, DLPK_MAX_MIXES, "rounds of mixing"},
    };
    for (size_t i = 0; i < DLPK_COUNT(limits); i++)
        if (limits[i].count > limits[i].most)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT, "an image may get at most %d %s",
                             limits[i].most, limits[i].what);
    return DLPK_OK;
}

/* Samples are finished before they are mixed. */
static dlpk_status check_place(const dlpk_step *step, const dlpk_checker *checker)
{
    dlpk_scope scope = step->kind->scope;
    bool commutes = scope == DLPK_ON_VALUES && !checker->by_chance;
    if (checker->outlook.mixes > 0 && scope <= DLPK_ON_VALUES && !commutes)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it works on single samples, so move it before mixup and cutmix");
    return DLPK_OK;
}

/* The options themselves have been checked. */
static dlpk_status choose_scope(dlpk_step *step, dlpk_error *error)
{
    const dlpk_step *first = step->first_option;
    step->per_batch = first ? first->per_batch : step->kind->scope == DLPK_ON_BATCH;
    for (const dlpk_step *option = first; option; option = option->next_option)
        for (const dlpk_step *part = option; part; part = part->next)
            if (part->per_batch != step->per_batch)
                return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                                 "mixup, cutmix and one_hot are chosen for a whole batch, and "
                                 "other steps for each sample; give each kind its own one_of");
    return DLPK_OK;
}

static dlpk_status check_options(const dlpk_lexer *lexer, dlpk_step *first, dlpk_checker *checker)
{
    dlpk_outlook before = checker->outlook;
    for (dlpk_step *option = first; option; option = option->next_option) {
        dlpk_outlook earlier_options = checker->outlook;
        checker->outlook = before;
        checker->by_chance = true;
        DLPK_TRY(dlpk_check_steps(lexer, option, checker));
        if (option != first)
            merge_outlook(&checker->outlook, &earlier_options);
    }
    return DLPK_OK;
}

static dlpk_status check_step(dlpk_step *step, dlpk_checker *checker)
{
    DLPK_TRY(choose_scope(step, checker->error));
    DLPK_TRY(check_place(step, checker));
    if (step->kind->check)
        DLPK_TRY(step->kind->check(step, checker));
    return check_room(checker);
}

dlpk_status dlpk_check_steps(const dlpk_lexer *lexer, dlpk_step *first, dlpk_checker *checker)
{
    bool is_option = checker->by_chance;
    for (dlpk_step *step = first; step; step = step->next) {
        dlpk_outlook before = checker->outlook;
        DLPK_TRY(check_options(lexer, step->first_option, checker));
        checker->is_option = is_option;
        checker->by_chance = is_option || step->probability < 1;
        dlpk_status status = check_step(step, checker);
        if (status != DLPK_OK) {
            dlpk_error_prepend(lexer->error, "%s: ", step->kind->name);
            dlpk_lexer_locate(lexer, &step->name);
            return status;
        }
        if (step->probability < 1)
            merge_outlook(&checker->outlook, &before);
    }
    return DLPK_OK;
}
