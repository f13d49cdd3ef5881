#include <inttypes.h>

#include "transform/labels/masks.h"
#include "transform/labels/region.h"

/* Finds the pixels of one tile's mask. */
typedef struct sampler {
    const dlpk_value *mask;
    const int32_t *size;
    dlpk_matrix back; /* from the output to the mask */
    const dlpk_span *spans;
    /* For each column of the output. Without a warp they serve every row. */
    size_t *offsets;
    bool is_warped;
} sampler;

/* What the pixel at `position` along one axis of the mask adds to an offset. */
static size_t offset_at(const sampler *from, int axis, double position)
{
    size_t pixel = position > 0 ? (size_t)DLPK_MIN(position, from->size[axis] - 1) : 0;
    return axis == DLPK_X ? pixel : pixel * (size_t)from->size[DLPK_X];
}

/* Without a warp, each axis of the output runs along one of the mask. */
static size_t straight_offset(const sampler *from, int output_axis, int32_t pixel)
{
    int axis = from->back.at[DLPK_X][output_axis] != 0 ? DLPK_X : DLPK_Y;
    const double *by = from->back.at[axis];
    return offset_at(from, axis, by[output_axis] * (pixel + 0.5) + by[2]);
}

static void find_warped_offsets(const sampler *from, int32_t y)
{
    for (int32_t x = from->spans[y].from; x < from->spans[y].to; x++)
        from->offsets[x] =
            offset_at(from, DLPK_X, dlpk_matrix_map(&from->back, DLPK_X, x + 0.5, y + 0.5)) +
            offset_at(from, DLPK_Y, dlpk_matrix_map(&from->back, DLPK_Y, x + 0.5, y + 0.5));
}

static void sample_row(const sampler *from, dlpk_dtype dtype, int32_t y, int64_t *restrict out)
{
    if (from->is_warped)
        find_warped_offsets(from, y);
    size_t row = from->is_warped ? 0 : straight_offset(from, DLPK_Y, y);
    const size_t *offsets = from->offsets;
    const void *data = from->mask->data;
    dlpk_span span = from->spans[y];
    if (dtype == DLPK_UINT8)
        for (int32_t x = span.from; x < span.to; x++)
            out[x] = ((const uint8_t *)data)[row + offsets[x]];
    else if (dtype == DLPK_UINT16)
        for (int32_t x = span.from; x < span.to; x++)
            out[x] = ((const uint16_t *)data)[row + offsets[x]];
    else
        for (int32_t x = span.from; x < span.to; x++)
            out[x] = ((const int32_t *)data)[row + offsets[x]];
}

/* Masks are mostly long runs of one class, so each run is looked up once. */
static dlpk_status remap_row(const dlpk_labels *labels, dlpk_span span, int64_t *row,
                             dlpk_error *error)
{
    for (int32_t x = span.from; x < span.to;) {
        int64_t stored = row[x], mapped;
        DLPK_TRY(dlpk_labels_map_pixel(labels, stored, &mapped, error));
        for (; x < span.to && row[x] == stored; x++)
            row[x] = mapped;
    }
    return DLPK_OK;
}

static dlpk_status start_sampler(const dlpk_mask_tools *tools, const dlpk_plan *plan, int32_t tile,
                                 const dlpk_value *mask, sampler *out, dlpk_error *error)
{
    const dlpk_trail *trail = &plan->trails[tile];
    if (mask->shape[0] != trail->size[DLPK_Y] || mask->shape[1] != trail->size[DLPK_X])
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "its mask has %" PRId64 "x%" PRId64 " pixels, but its upright image "
                         "%dx%d; pack them at the same size",
                         mask->shape[1], mask->shape[0], trail->size[DLPK_X], trail->size[DLPK_Y]);
    dlpk_span *spans = (dlpk_span *)tools->spans.data + (size_t)tile * plan->height;
    dlpk_region_spans(plan, tile, spans);
    dlpk_matrix forth = dlpk_region_sampling(trail);
    *out = (sampler){.mask = mask,
                     .size = trail->size,
                     .back = dlpk_matrix_inverse(&forth),
                     .spans = spans,
                     .offsets = (size_t *)tools->offsets.data + (size_t)tile * plan->width,
                     .is_warped = !dlpk_matrix_keeps_axes(&forth)};
    for (int32_t x = 0; x < plan->width && !out->is_warped; x++)
        out->offsets[x] = straight_offset(out, DLPK_X, x);
    return DLPK_OK;
}

static bool fills_row(const sampler *from, int32_t y, int32_t width)
{
    return from->spans[y].from == 0 && from->spans[y].to == width;
}

dlpk_status dlpk_mask_move(dlpk_mask_tools *tools, const dlpk_labels *labels, const dlpk_plan *plan,
                           const dlpk_value *masks, dlpk_dtype dtype, int64_t *out, size_t stride,
                           dlpk_error *error)
{
    size_t tiles = (size_t)plan->tile_count, count = 0;
    DLPK_TRY(dlpk_buffer_scratch(&tools->spans, tiles * plan->height * sizeof(dlpk_span), error));
    DLPK_TRY(dlpk_buffer_scratch(&tools->offsets, tiles * plan->width * sizeof(size_t), error));
    sampler samplers[DLPK_MAX_TILES];
    for (int32_t tile = 0; tile < plan->tile_count; tile++)
        if (!masks[tile].is_null)
            DLPK_TRY(start_sampler(tools, plan, tile, &masks[tile], &samplers[count++], error));

    for (int32_t y = 0, width = plan->width; y < plan->height; y++) {
        int64_t *row = out + (size_t)y * stride;
        if (count == 0 || !fills_row(&samplers[0], y, width))
            for (int32_t x = 0; x < width; x++)
                row[x] = DLPK_IGNORED;
        for (const sampler *from = samplers; from < samplers + count; from++) {
            sample_row(from, dtype, y, row);
            if (labels->remaps)
                DLPK_TRY(remap_row(labels, from->spans[y], row, error));
        }
    }
    return DLPK_OK;
}

void dlpk_mask_tools_free(dlpk_mask_tools *tools)
{
    dlpk_buffer_free(&tools->spans);
    dlpk_buffer_free(&tools->offsets);
    dlpk_buffer_free(&tools->crossings);
}
