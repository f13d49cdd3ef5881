#include "transform/retouch.h"

#include "transform/patch.h"

static dlpk_target picture_as_target(const dlpk_planes *picture)
{
    return (dlpk_target){picture->plane[0], picture->stride, picture->stride * picture->height,
                         .format = {DLPK_UINT8, picture->channels, false}, .is_scratch = true};
}

/* Makes room for what pass `number` takes. After the last pass that is the output. */
static dlpk_status make_input(dlpk_retoucher *retoucher, const dlpk_plan *plan, int32_t number,
                              const dlpk_target *output, dlpk_target *out, dlpk_error *error)
{
    if (number == plan->pass_count) {
        *out = *output;
        return DLPK_OK;
    }
    const dlpk_pass *pass = &plan->passes[number];
    DLPK_TRY(dlpk_planes_make(&retoucher->memory[number % 2], pass->width, pass->height,
                              output->format.channels, &retoucher->picture, error));
    *out = picture_as_target(&retoucher->picture);
    return DLPK_OK;
}

static void paint_patches(const dlpk_plan *plan, int32_t pass, const dlpk_target *target)
{
    for (int32_t i = 0; i < plan->patch_count; i++)
        if (plan->patches[i].pass == pass)
            dlpk_patch_paint(&plan->patches[i], target);
}

dlpk_status dlpk_retouch_begin(dlpk_retoucher *retoucher, const dlpk_plan *plan,
                               const dlpk_target *output, dlpk_target *for_tiles, dlpk_error *error)
{
    return make_input(retoucher, plan, 0, output, for_tiles, error);
}

dlpk_status dlpk_retouch_finish(dlpk_retoucher *retoucher, dlpk_renderer *renderer,
                                const dlpk_plan *plan, const dlpk_target *output, dlpk_error *error)
{
    for (int32_t number = 0; number < plan->pass_count; number++) {
        const dlpk_pass *pass = &plan->passes[number];
        dlpk_planes picture = retoucher->picture;
        dlpk_target taken = picture_as_target(&picture), next;
        paint_patches(plan, number, &taken);
        DLPK_TRY(dlpk_ops_apply(retoucher->cpu, plan->ops + pass->first_op, (size_t)pass->op_count,
                                &picture, &retoucher->scratch, error));
        DLPK_TRY(make_input(retoucher, plan, number + 1, output, &next, error));
        DLPK_TRY(dlpk_render_planes(renderer, &pass->tile, &picture, 0, 0, &next, error));
    }
    paint_patches(plan, plan->pass_count, output);
    return DLPK_OK;
}

void dlpk_retoucher_free(dlpk_retoucher *retoucher)
{
    dlpk_buffer_free(&retoucher->memory[0]);
    dlpk_buffer_free(&retoucher->memory[1]);
    dlpk_buffer_free(&retoucher->scratch);
}
