#include <inttypes.h>

#include "transform/labels/masks.h"
#include "transform/labels/stencil.h"

typedef struct drawing {
    const dlpk_trail *trail;
    const dlpk_pixel_span *region;
    dlpk_stencil stencil;
    uint8_t *plane;
    size_t stride;
    dlpk_rect touched;
} drawing;

static void fill(drawing *object)
{
    dlpk_stencil_fill(&object->stencil, object->region, object->plane, object->stride,
                      &object->touched);
}

/* Outlines that overlap add up, so each is filled by itself. */
static void draw_polygons(drawing *object, const dlpk_value *polygons, uint32_t row)
{
    const uint64_t *outlines = polygons->offsets[0], *points = polygons->offsets[1];
    for (uint64_t i = outlines[row]; i < outlines[row + 1]; i++) {
        dlpk_stencil_polygon(&object->stencil, &object->trail->matrix,
                             (const float *)polygons->data + 2 * points[i],
                             points[i + 1] - points[i]);
        fill(object);
    }
}

static dlpk_status draw_runs(drawing *object, const dlpk_value *run_lengths, uint32_t row,
                             dlpk_error *error)
{
    const uint64_t *offsets = run_lengths->offsets[0];
    size_t count = offsets[row + 1] - offsets[row];
    if (count == 0)
        return DLPK_OK;
    const uint32_t *runs = (const uint32_t *)run_lengths->data + offsets[row];
    const int32_t *size = object->trail->size;
    uint64_t pixels = 0;
    for (size_t i = 0; i < count; i++)
        pixels += runs[i];
    if (pixels != (uint64_t)size[DLPK_X] * (uint64_t)size[DLPK_Y])
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the run lengths of its object %u cover %" PRIu64 " pixels, but its "
                         "upright image has %dx%d; pack them at the same size",
                         row, pixels, size[DLPK_X], size[DLPK_Y]);
    dlpk_matrix sampling = dlpk_region_sampling(object->trail);
    dlpk_stencil_runs(&object->stencil, &sampling, runs, count, size[DLPK_Y]);
    fill(object);
    return DLPK_OK;
}

static bool has_row(const dlpk_value *shapes, uint32_t row)
{
    return shapes && !shapes->is_null && row < shapes->length;
}

dlpk_status dlpk_instances_draw(dlpk_mask_tools *tools, const dlpk_plan *plan, int32_t tile,
                                const dlpk_shapes *shapes, const dlpk_survivor *survivors,
                                size_t count, const dlpk_mask_planes *out, dlpk_error *error)
{
    if (count == 0)
        return DLPK_OK;
    DLPK_TRY(dlpk_buffer_scratch(&tools->spans, plan->height * sizeof(dlpk_pixel_span), error));
    dlpk_pixel_span *region = (dlpk_pixel_span *)tools->spans.data;
    dlpk_region_spans(plan, tile, region);
    drawing object = {.trail = &plan->trails[tile], .region = region, .stride = out->row_stride};
    DLPK_TRY(
        dlpk_stencil_start(&object.stencil, &tools->crossings, plan->width, plan->height, error));

    dlpk_status status = DLPK_OK;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = survivors[i].row;
        object.plane = out->data + i * out->plane_stride;
        object.touched = (dlpk_rect){0};
        if (status == DLPK_OK && has_row(shapes->run_lengths, row))
            status = draw_runs(&object, shapes->run_lengths, row, error);
        if (status == DLPK_OK && has_row(shapes->polygons, row))
            draw_polygons(&object, shapes->polygons, row);
        if (out->touched)
            out->touched[i] = object.touched;
    }
    return status;
}
