#include "transform/planner.h"

#include <string.h>

void dlpk_planner_start(dlpk_planner *planner, const dlpk_image_info *image, dlpk_plan *plan,
                        dlpk_error *error)
{
    *planner = (dlpk_planner){.plan = plan, .error = error};
    plan->value_steps = 0;
    plan->tile_count = 1;
    plan->pass_count = plan->patch_count = 0;
    dlpk_geometry_start(&planner->geometry, image, &plan->tiles[0]);
}

void dlpk_planner_finish(dlpk_planner *planner)
{
    dlpk_plan *plan = planner->plan;
    const dlpk_tile *last = planner->geometry.tile;
    dlpk_geometry_finish(&planner->geometry);
    plan->width = last->place.width;
    plan->height = last->place.height;
    if (plan->pass_count > 0)
        memcpy(plan->tiles[0].matrix, last->matrix, sizeof last->matrix);
}

/* Ends the last tile. Its matrix goes on in the new one. */
static void start_pass(dlpk_planner *planner)
{
    dlpk_plan *plan = planner->plan;
    const dlpk_tile *last = planner->geometry.tile;
    dlpk_geometry_finish(&planner->geometry);
    dlpk_pass *pass = &plan->passes[plan->pass_count++];
    pass->width = last->place.width;
    pass->height = last->place.height;
    pass->first_op = plan->pass_count > 1 ? pass[-1].first_op + pass[-1].op_count : 0;
    pass->op_count = 0;
    dlpk_image_info picture = {pass->width, pass->height, .orientation = 1};
    dlpk_geometry_start(&planner->geometry, &picture, &pass->tile);
    memcpy(pass->tile.matrix, last->matrix, sizeof last->matrix);
    planner->erased = false;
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
    move_patches(planner->plan, axis, true, 0, planner->geometry.size[axis]);
}

void dlpk_planner_crop(dlpk_planner *planner, const int32_t corner[2], const int32_t size[2],
                       const dlpk_layer *padding)
{
    dlpk_geometry_crop(start_moving(planner), corner, size, padding);
    for (int axis = 0; axis < 2; axis++)
        move_patches(planner->plan, axis, false, corner[axis], size[axis]);
}

void dlpk_planner_resize(dlpk_planner *planner, const int32_t size[2],
                         dlpk_interpolation interpolation, bool antialias)
{
    dlpk_geometry_resize(start_moving(planner), size, interpolation, antialias);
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
    double(*matrix)[3] = planner->geometry.tile->matrix;
    for (int column = 0; column < 3; column++) {
        double x = matrix[DLPK_X][column], y = matrix[DLPK_Y][column];
        for (int axis = 0; axis < 2; axis++) {
            const double *by = warp.at[axis];
            matrix[axis][column] = by[0] * x + by[1] * y + (column == 2 ? by[2] : 0);
        }
    }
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
