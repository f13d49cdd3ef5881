#include "transform/planner.h"

void dlpk_planner_start(dlpk_planner *planner, const dlpk_image_info *image, dlpk_plan *plan,
                        dlpk_error *error)
{
    *planner = (dlpk_planner){.plan = plan, .error = error};
    plan->value_steps = 0;
    plan->tile_count = plan->pass_count = plan->patch_count = 0;
    dlpk_planner_start_tile(planner, image);
}

void dlpk_planner_start_tile(dlpk_planner *planner, const dlpk_image_info *image)
{
    dlpk_plan *plan = planner->plan;
    int32_t tile = planner->first_trail = plan->tile_count++;
    dlpk_geometry_start(&planner->geometry, image, &plan->tiles[tile]);
    dlpk_trail_start(&plan->trails[tile], planner->geometry.size);
}

/* A warp at the end of a pass need not make the pixels that a crop then throws away. */
static void trim_last_warp(dlpk_plan *plan, dlpk_pass *pass)
{
    if (pass->op_count == 0)
        return;
    dlpk_op *last = &plan->ops[pass->first_op + pass->op_count - 1];
    if (last->kind != DLPK_OP_WARP)
        return;
    dlpk_warp_trim(&last->warp, pass->tile.window);
    pass->tile.window.x = pass->tile.window.y = 0;
}

void dlpk_planner_finish(dlpk_planner *planner)
{
    dlpk_plan *plan = planner->plan;
    dlpk_geometry_finish(&planner->geometry);
    plan->width = planner->geometry.size[DLPK_X];
    plan->height = planner->geometry.size[DLPK_Y];
    for (int32_t i = 0; i < plan->pass_count; i++)
        trim_last_warp(plan, &plan->passes[i]);
}

/* Notes for the labels that a step has mapped the picture into one of `size`. */
static void follow(dlpk_planner *planner, const dlpk_matrix *step, const int32_t size[2])
{
    for (int32_t tile = planner->first_trail; tile < planner->plan->tile_count; tile++)
        dlpk_trail_follow(&planner->plan->trails[tile], step, size);
}

/* The same for a step that takes one coordinate u to `factor` * u + `shift`. */
static void follow_axis(dlpk_planner *planner, int axis, double factor, double shift, int32_t size)
{
    for (int32_t tile = planner->first_trail; tile < planner->plan->tile_count; tile++)
        dlpk_trail_follow_axis(&planner->plan->trails[tile], axis, factor, shift, size);
}

static void feed_if_loose(dlpk_tile *tile, int32_t pass)
{
    if (tile->feeds == DLPK_TO_OUTPUT)
        tile->feeds = pass;
}

/* Starts a pass on a picture of `size`, which no tile feeds yet. */
static void add_pass(dlpk_planner *planner, const int32_t size[2])
{
    dlpk_plan *plan = planner->plan;
    dlpk_pass *pass = &plan->passes[plan->pass_count++];
    pass->width = size[DLPK_X];
    pass->height = size[DLPK_Y];
    pass->first_op = plan->pass_count > 1 ? pass[-1].first_op + pass[-1].op_count : 0;
    pass->op_count = 0;
    dlpk_image_info picture = {pass->width, pass->height, .orientation = 1};
    dlpk_geometry_start(&planner->geometry, &picture, &pass->tile);
    planner->erased = false;
}

static void start_pass(dlpk_planner *planner)
{
    dlpk_geometry_finish(&planner->geometry);
    planner->geometry.tile->feeds = planner->plan->pass_count;
    add_pass(planner, planner->geometry.size);
}

void dlpk_planner_place_tile(dlpk_planner *planner, const int32_t corner[2],
                             const int32_t joint_size[2])
{
    dlpk_plan *plan = planner->plan;
    dlpk_geometry_finish(&planner->geometry);
    planner->geometry.tile->place.x = corner[DLPK_X];
    planner->geometry.tile->place.y = corner[DLPK_Y];
    for (int axis = 0; axis < 2; axis++)
        follow_axis(planner, axis, 1, corner[axis], joint_size[axis]);
    if (plan->tile_count < DLPK_MAX_TILES)
        return;
    for (int32_t i = 0; i < plan->tile_count; i++)
        feed_if_loose(&plan->tiles[i], plan->pass_count);
    for (int32_t i = 0; i < plan->pass_count; i++)
        feed_if_loose(&plan->passes[i].tile, plan->pass_count);
    add_pass(planner, joint_size);
    planner->takes_ops = true;
    planner->first_trail = 0;
}

/* Erased levels are pixels like any other, so they have to be painted before they move. */
static dlpk_geometry *start_moving(dlpk_planner *planner)
{
    if (planner->erased)
        start_pass(planner);
    planner->takes_ops = false;
    return &planner->geometry;
}

/* Erased floats exist only in the output, so their rectangles move instead. */
static void move_patches(dlpk_plan *plan, int axis, bool mirror, int32_t corner, int32_t size)
{
    for (dlpk_patch *patch = plan->patches; patch < plan->patches + plan->patch_count; patch++) {
        if (!patch->is_value)
            continue;
        int32_t *at = axis == DLPK_X ? &patch->rect.x : &patch->rect.y;
        int32_t *length = axis == DLPK_X ? &patch->rect.width : &patch->rect.height;
        int32_t from = mirror ? size - *at - *length : *at - corner;
        *at = DLPK_CLAMP(from, 0, size);
        *length = DLPK_CLAMP(from + *length, 0, size) - *at;
        patch->pass = plan->pass_count;
    }
}

void dlpk_planner_flip(dlpk_planner *planner, int axis)
{
    dlpk_geometry_flip(start_moving(planner), axis);
    int32_t size = planner->geometry.size[axis];
    move_patches(planner->plan, axis, true, 0, size);
    follow_axis(planner, axis, -1, size, size);
}

void dlpk_planner_transpose(dlpk_planner *planner)
{
    dlpk_plan *plan = planner->plan;
    dlpk_geometry_transpose(start_moving(planner));
    for (dlpk_patch *patch = plan->patches; patch < plan->patches + plan->patch_count; patch++) {
        if (!patch->is_value)
            continue;
        dlpk_rect rect = patch->rect;
        patch->rect = (dlpk_rect){rect.y, rect.x, rect.height, rect.width};
        patch->pass = plan->pass_count;
    }
    follow(planner, &(dlpk_matrix){{{0, 1, 0}, {1, 0, 0}}}, planner->geometry.size);
}

void dlpk_planner_crop(dlpk_planner *planner, const int32_t corner[2], const int32_t size[2],
                       const dlpk_layer *padding)
{
    dlpk_geometry_crop(start_moving(planner), corner, size, padding);
    for (int axis = 0; axis < 2; axis++) {
        move_patches(planner->plan, axis, false, corner[axis], size[axis]);
        follow_axis(planner, axis, 1, -corner[axis], size[axis]);
    }
}

void dlpk_planner_crop_padded(dlpk_planner *planner, const dlpk_step *step, const int32_t corner[2],
                              const int32_t size[2])
{
    dlpk_layer padding = step->prepared.padding;
    padding.fill_is_value =
        dlpk_pads_with_value(step, planner->floats, planner->plan->value_steps != 0);
    dlpk_planner_crop(planner, corner, size, &padding);
}

void dlpk_planner_resize(dlpk_planner *planner, const int32_t size[2],
                         dlpk_interpolation interpolation, bool antialias)
{
    dlpk_geometry *geometry = start_moving(planner);
    if (size[DLPK_X] == geometry->size[DLPK_X] && size[DLPK_Y] == geometry->size[DLPK_Y])
        return;
    for (int axis = 0; axis < 2; axis++)
        follow_axis(planner, axis, (double)size[axis] / geometry->size[axis], 0, size[axis]);
    dlpk_geometry_resize(geometry, size, interpolation, antialias);
    for (int32_t tile = planner->first_trail; tile < planner->plan->tile_count; tile++)
        dlpk_trail_resample(&planner->plan->trails[tile]);
}

void dlpk_planner_filter_boxes(dlpk_planner *planner, int32_t filter)
{
    for (int32_t tile = planner->first_trail; tile < planner->plan->tile_count; tile++)
        dlpk_trail_filter(&planner->plan->trails[tile], filter);
}

void dlpk_planner_add_op(dlpk_planner *planner, dlpk_op op)
{
    if (!planner->takes_ops)
        start_pass(planner);
    planner->takes_ops = true;
    dlpk_pass *pass = &planner->plan->passes[planner->plan->pass_count - 1];
    planner->plan->ops[pass->first_op + pass->op_count++] = op;
}

void dlpk_planner_warp(dlpk_planner *planner, const dlpk_affine *affine, bool bilinear,
                       const uint8_t fill[3])
{
    dlpk_matrix warp = dlpk_affine_matrix(affine);
    dlpk_planner_add_op(planner, dlpk_op_warp(&warp, planner->geometry.size, bilinear, fill));
    follow(planner, &warp, planner->geometry.size);
}

void dlpk_planner_erase(dlpk_planner *planner, dlpk_patch patch)
{
    dlpk_plan *plan = planner->plan;
    patch.pass = plan->pass_count;
    plan->patches[plan->patch_count++] = patch;
    planner->takes_ops = false;
    planner->erased |= !patch.is_value;
}

void dlpk_plan_resized(const dlpk_image_info *image, int32_t width, int32_t height,
                       dlpk_interpolation interpolation, dlpk_plan *out)
{
    dlpk_planner planner;
    dlpk_planner_start(&planner, image, out, NULL);
    dlpk_planner_resize(&planner, (int32_t[]){width, height}, interpolation, true);
    dlpk_planner_finish(&planner);
}

void dlpk_plan_upright(const dlpk_image_info *image, dlpk_plan *out)
{
    dlpk_plan_resized(image, dlpk_upright_width(image), dlpk_upright_height(image), DLPK_NEAREST,
                      out);
}
