#include "transform/geometry.h"

#include <string.h>

#include "transform/filter.h"
#include "transform/view.h"

/* Keeps rounding errors from widening a range by a whole pixel. */
#define TOLERANCE 1e-6

static void to_stored(const dlpk_geometry *geometry, const int32_t upright[2], int32_t stored[2])
{
    bool transposed = geometry->tile->transposed;
    stored[DLPK_X] = upright[transposed];
    stored[DLPK_Y] = upright[!transposed];
}

void dlpk_geometry_start(dlpk_geometry *geometry, const dlpk_image_info *image, dlpk_tile *tile)
{
    *geometry = (dlpk_geometry){
        .tile = tile,
        .size = {dlpk_upright_width(image), dlpk_upright_height(image)},
    };
    memset(tile, 0, sizeof *tile);
    tile->feeds = DLPK_TO_OUTPUT;
    tile->resize.axis[DLPK_X] = (dlpk_resize_axis){0, 1, image->width, image->width};
    tile->resize.axis[DLPK_Y] = (dlpk_resize_axis){0, 1, image->height, image->height};
    dlpk_view_reset(&tile->after, (int32_t[]){image->width, image->height});

    int orientation = image->orientation;
    tile->transposed = orientation >= 5;
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
        dlpk_view_flip(&tile->after, DLPK_X);
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
        dlpk_view_flip(&tile->after, DLPK_Y);
}

void dlpk_geometry_flip(dlpk_geometry *geometry, int axis)
{
    dlpk_view_flip(&geometry->tile->after, axis ^ geometry->tile->transposed);
}

void dlpk_geometry_transpose(dlpk_geometry *geometry)
{
    int32_t width = geometry->size[DLPK_X];
    geometry->size[DLPK_X] = geometry->size[DLPK_Y];
    geometry->size[DLPK_Y] = width;
    geometry->tile->transposed = !geometry->tile->transposed;
}

void dlpk_geometry_crop(dlpk_geometry *geometry, const int32_t corner[2], const int32_t size[2],
                        const dlpk_layer *padding)
{
    int32_t stored_corner[2], stored_size[2];
    to_stored(geometry, corner, stored_corner);
    to_stored(geometry, size, stored_size);
    dlpk_view_crop(&geometry->tile->after, stored_corner, stored_size, padding);
    for (int axis = 0; axis < 2; axis++)
        geometry->size[axis] = size[axis];
}

/* Padding has to pass through the filter, so the view so far becomes the resize's input. */
static void move_view_before_resize(dlpk_tile *tile)
{
    tile->before = tile->after;
    const int32_t *size = tile->before.size;
    dlpk_view_reset(&tile->after, size);
    for (int axis = 0; axis < 2; axis++)
        tile->resize.axis[axis] = (dlpk_resize_axis){0, 1, size[axis], size[axis]};
}

/* Limits the taps to the input under resized pixels `low` up to `high`. */
static void clamp_input(dlpk_geometry *geometry, int axis, int32_t low, int32_t high)
{
    dlpk_resize_axis *resize = &geometry->tile->resize.axis[axis];
    double from = floor(resize->start + low * resize->scale + TOLERANCE);
    double to = ceil(resize->start + high * resize->scale - TOLERANCE);
    from = DLPK_CLAMP(from, 0, resize->size - 1);
    resize->size = (int32_t)(DLPK_CLAMP(to, from + 1, resize->size) - from);
    resize->start -= from;
    geometry->origin[axis] += (int32_t)from;
}

/* Stretches `after` to `size` pixels by changing the resize below it. The edges of its padding
 * move to the nearest whole pixel. */
static void stretch_axis(dlpk_geometry *geometry, int axis, int32_t size)
{
    dlpk_view *view = &geometry->tile->after;
    double factor = (double)view->size[axis] / size;
    /* Pixel i of the view, from `low` up to `high`, shows resized pixel `first` + `step` * i. */
    int64_t first = 0, step = 1, low = 0, high = view->size[axis];
    int32_t new_low = 0, new_high = size;
    for (int32_t layer = view->layer_count - 1; layer >= 0; layer--) {
        dlpk_layer_axis *map = &view->layers[layer].axis[axis];
        first = map->first + map->step * first;
        step *= map->step;
        low = DLPK_CLAMP(step > 0 ? map->low - first : first - map->high + 1, low, high);
        high = DLPK_CLAMP(step > 0 ? map->high - first : first - map->low + 1, low, high);
        new_low = (int32_t)((double)low / factor + 0.5);
        new_high = (int32_t)((double)high / factor + 0.5);
        *map = (dlpk_layer_axis){0, 1, new_low, new_high};
    }
    view->size[axis] = size;
    if (new_low == new_high)
        return;

    int32_t lowest = (int32_t)(step > 0 ? first + low : first + 1 - high);
    clamp_input(geometry, axis, lowest, lowest + (int32_t)(high - low));
    dlpk_resize_axis *resize = &geometry->tile->resize.axis[axis];
    double edge = (double)first + (step > 0 ? new_low * factor : 1 - new_high * factor);
    resize->start += edge * resize->scale;
    resize->scale *= factor;
    resize->count = new_high - new_low;
    view->layers[0].axis[axis] =
        (dlpk_layer_axis){step > 0 ? -new_low : new_high - 1, (int32_t)step, 0, resize->count};
    geometry->direction[axis] = (int32_t)step;
}

void dlpk_geometry_resize(dlpk_geometry *geometry, const int32_t size[2],
                          dlpk_interpolation interpolation, bool antialias)
{
    dlpk_tile *tile = geometry->tile;
    if (!geometry->resized && !dlpk_view_is_plain(&tile->after))
        move_view_before_resize(tile);
    geometry->resized = true;
    tile->resize.interpolation = (uint8_t)interpolation;
    tile->resize.antialias = antialias;
    for (int axis = 0; axis < 2; axis++) {
        stretch_axis(geometry, axis ^ tile->transposed, size[axis]);
        geometry->size[axis] = size[axis];
    }
}

/* Finds the pixels that `view` shows, at least one, and numbers them from 0 in the view. */
static void trim_view(dlpk_view *view, int axis, int32_t *first, int32_t *count)
{
    dlpk_runs runs = {0};
    dlpk_view_runs(view, axis, &runs);
    bool shown = runs.low < runs.high;
    *first = shown ? runs.low : 0;
    *count = shown ? runs.high - runs.low : 1;
    dlpk_layer_axis *bottom = &view->layers[0].axis[axis];
    bottom->first -= *first;
    bottom->low -= *first;
    bottom->high -= *first;
}

/* Drops the resized pixels that nothing shows, then the input that no tap reads. */
static void trim_resize(dlpk_geometry *geometry, int axis)
{
    dlpk_tile *tile = geometry->tile;
    dlpk_resize_axis *resize = &tile->resize.axis[axis];
    int32_t skipped;
    trim_view(&tile->after, axis, &skipped, &resize->count);
    resize->start += skipped * resize->scale;
    if (tile->resize.interpolation == DLPK_NEAREST)
        resize->start += geometry->direction[axis] * DLPK_NEAREST_NUDGE;

    int32_t first = skipped, size = resize->count;
    if (geometry->resized) {
        dlpk_filter filter = dlpk_filter_for(&tile->resize, axis, false);
        first = dlpk_filter_first(&filter, dlpk_filter_position(&filter, 0));
        int32_t last = dlpk_filter_first(&filter, dlpk_filter_position(&filter, size - 1));
        size = last + filter.taps - first;
    }
    resize->size = size;
    resize->start -= first;
    geometry->origin[axis] += first;
}

void dlpk_geometry_finish(dlpk_geometry *geometry)
{
    dlpk_tile *tile = geometry->tile;
    int32_t *corner = geometry->origin, size[2];
    for (int axis = 0; axis < 2; axis++) {
        trim_resize(geometry, axis);
        size[axis] = tile->resize.axis[axis].size;
    }
    if (tile->before.layer_count > 0) {
        dlpk_view_crop(&tile->before, corner, size, NULL);
        for (int axis = 0; axis < 2; axis++)
            trim_view(&tile->before, axis, &corner[axis], &size[axis]);
    }
    tile->window = (dlpk_rect){corner[DLPK_X], corner[DLPK_Y], size[DLPK_X], size[DLPK_Y]};
    tile->place.width = geometry->size[DLPK_X];
    tile->place.height = geometry->size[DLPK_Y];
}
