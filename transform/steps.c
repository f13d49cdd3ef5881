/* What the kinds of steps share. */
#include "transform/steps.h"

#include "transform/filter.h"

static const dlpk_choice truths[] = {{"true", true}, {"false", false}, {0}};
static const dlpk_choice interpolations[] = {
    {"bilinear", DLPK_BILINEAR},     {"bicubic", DLPK_BICUBIC},       {"nearest", DLPK_NEAREST},
    {"nearest_exact", DLPK_NEAREST}, {"nearest-exact", DLPK_NEAREST}, {0},
};

const dlpk_type dlpk_probability_type = {"a number from 0 to 1", .counts = DLPK_ONE, .max = 1};
const dlpk_type dlpk_truth_type = {"true or false", .choices = truths};
const dlpk_type dlpk_colour_type = {"one or three numbers from -1e6 to 1e6",
                                    .counts = DLPK_ONE | DLPK_THREE, .min = -1e6, .max = 1e6};
const dlpk_type dlpk_ratio_type = {"(low, high), from 0.001 to 1000", .counts = DLPK_TWO,
                                   .min = 0.001, .max = 1000, .rising = true};
const dlpk_type dlpk_size_type = {DLPK_SIDE_TEXT ", or two as (height, width)",
                                  .counts = DLPK_ONE | DLPK_TWO, .min = 1, .max = DLPK_MAX_SIZE,
                                  .whole = true};
const dlpk_type dlpk_interpolation_type = {"bilinear, bicubic or nearest",
                                           .choices = interpolations};

const dlpk_step_kind *dlpk_step_kind_at(size_t position)
{
    static const dlpk_step_kind choosing[] = {{"one_of", {{0}}, NULL, NULL, DLPK_ON_OPTIONS}, {0}};
    static const dlpk_step_kind *const tables[] = {
        dlpk_resize_steps, dlpk_frame_steps, dlpk_fit_steps, dlpk_colour_steps, dlpk_augment_steps,
        dlpk_float_steps,  dlpk_label_steps, dlpk_box_steps, choosing,
    };
    for (size_t i = 0; i < DLPK_COUNT(tables); i++)
        for (const dlpk_step_kind *kind = tables[i]; kind->name; kind++)
            if (position-- == 0)
                return kind;
    return NULL;
}

static void note_pass(dlpk_outlook *outlook)
{
    outlook->passes++;
    outlook->erased_with_levels = false;
}

void dlpk_note_geometry(dlpk_checker *checker)
{
    if (checker->outlook.erased_with_levels)
        note_pass(&checker->outlook);
    checker->outlook.takes_ops = false;
}

dlpk_status dlpk_note_resize(dlpk_checker *checker)
{
    if (checker->outlook.pixels_padded_after_resize)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "only constant padding can stand between two resizing steps, because "
                         "they are done as one; pad before the first or after the last");
    DLPK_TRY(dlpk_check_levels_only(checker));
    checker->outlook.resized = true;
    return DLPK_OK;
}

dlpk_status dlpk_note_padding(const dlpk_step *step, dlpk_checker *checker)
{
    dlpk_outlook *outlook = &checker->outlook;
    if (++outlook->paddings > DLPK_MAX_LAYERS)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "at most %d steps in a row may add padding", DLPK_MAX_LAYERS);
    bool constant = step->prepared.padding.mode == DLPK_PAD_CONSTANT;
    if (!constant && outlook->erased_with_value)
        return dlpk_fail(
            checker->error, DLPK_ERR_ARGUMENT,
            "its padding cannot repeat what was erased with floats; move erase after it");
    outlook->pixels_padded_after_resize |= outlook->resized && !constant;
    outlook->padded_with_value |= dlpk_pads_with_value(step, outlook->floats, outlook->normalized);
    if (!constant)
        checker->landmarks.repeating_padding = step;
    return DLPK_OK;
}

dlpk_status dlpk_note_ops(dlpk_checker *checker, int32_t count)
{
    dlpk_outlook *outlook = &checker->outlook;
    DLPK_TRY(dlpk_check_levels_only(checker));
    if (!outlook->takes_ops)
        note_pass(outlook);
    outlook->takes_ops = true;
    outlook->ops += count;
    return DLPK_OK;
}

dlpk_status dlpk_note_colour_ops(dlpk_checker *checker, int32_t count)
{
    if (checker->outlook.normalized)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it works on colours, which normalize has shifted; move it before "
                         "normalize");
    return dlpk_note_ops(checker, count);
}

dlpk_status dlpk_check_levels_only(const dlpk_checker *checker)
{
    if (checker->outlook.padded_with_value)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it cannot follow padding that was filled with floats; move to_float and "
                         "normalize to the end");
    if (checker->outlook.erased_with_value)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "it cannot follow erasing with floats; move it before erase");
    return DLPK_OK;
}

dlpk_status dlpk_check_fill(const dlpk_argument *fill, const char *name,
                            const dlpk_checker *checker, float out[3])
{
    bool levels = true;
    for (int channel = 0; channel < 3; channel++) {
        double value = fill->number[channel];
        levels &= value >= 0 && value <= 255 && value == floor(value);
        out[channel] = (float)value;
    }
    if (!levels && !checker->outlook.surely_floats)
        return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                         "before to_float, %s must be whole numbers from 0 to 255", name);
    if (checker->channels == 1 && fill->count == 3) {
        if (checker->outlook.floats)
            return dlpk_fail(checker->error, DLPK_ERR_ARGUMENT,
                             "the output has one channel, so give one number as %s", name);
        out[0] = dlpk_luma((uint8_t)out[0], (uint8_t)out[1], (uint8_t)out[2]);
    }
    return DLPK_OK;
}

bool dlpk_fill_is_value(const float fill[3], bool floats, bool normalized)
{
    bool zero = fill[0] == 0 && fill[1] == 0 && fill[2] == 0;
    return normalized || (floats && !zero);
}

bool dlpk_pads_with_value(const dlpk_step *step, bool floats, bool normalized)
{
    const dlpk_layer *padding = &step->prepared.padding;
    return padding->mode == DLPK_PAD_CONSTANT && !step->pads_with_level &&
           dlpk_fill_is_value(padding->fill, floats, normalized);
}
