#include <inttypes.h>

#include "transform/labels/masks.h"
#include "transform/labels/region.h"

/* Finds the pixels of one tile's mask. */
typedef struct sampler {
    const dlpk_value *mask;
    const int32_t *size;
    dlpk_matrix back; /* from the output to the mask */
    const dlpk_pixel_span *spans;
    /* For each column of the output. Without a warp they serve every row. */
    size_t *offsets;
    bool is_warped;
} sampler;

/* With 32 bits after the point, and inside the mask. */
static int64_t fixed_position(const sampler *from, int axis, double position)
{
    int64_t last = ((int64_t)from->size[axis] << 32) - 1;
    int64_t fixed = position > 0 ? (int64_t)(DLPK_MIN(position, from->size[axis]) * 0x1p32) : 0;
    return DLPK_MIN(fixed, last);
}

/* Without a warp, each axis of the output runs along one of the mask. */
static size_t straight_offset(const sampler *from, int output_axis, int32_t pixel)
{
    int axis = from->back.at[DLPK_X][output_axis] != 0 ? DLPK_X : DLPK_Y;
    const double *by = from->back.at[axis];
    size_t at = (size_t)fixed_position(from, axis, by[output_axis] * (pixel + 0.5) + by[2]) >> 32;
    return axis == DLPK_X ? at : at * (size_t)from->size[DLPK_X];
}

/* Walks from the span's first position to its last, so that none between needs clamping. */
static void find_warped_offsets(const sampler *from, int32_t y)
{
    dlpk_pixel_span span = from->spans[y];
    int64_t at[2], step[2], width = from->size[DLPK_X];
    for (int axis = 0; axis < 2; axis++) {
        double first = dlpk_matrix_map(&from->back, axis, span.from + 0.5, y + 0.5);
        double last = dlpk_matrix_map(&from->back, axis, span.to - 0.5, y + 0.5);
        at[axis] = fixed_position(from, axis, first);
        step[axis] =
            (fixed_position(from, axis, last) - at[axis]) / DLPK_MAX(span.to - 1 - span.from, 1);
    }
    size_t *offsets = from->offsets;
    for (int32_t x = span.from; x < span.to; x++) {
        offsets[x] = (size_t)((at[DLPK_Y] >> 32) * width + (at[DLPK_X] >> 32));
        at[DLPK_X] += step[DLPK_X];
        at[DLPK_Y] += step[DLPK_Y];
    }
}

static void sample_row(const sampler *from, dlpk_dtype dtype, int32_t y, int64_t *restrict out)
{
    if (from->is_warped)
        find_warped_offsets(from, y);
    size_t row = from->is_warped ? 0 : straight_offset(from, DLPK_Y, y);
    const size_t *offsets = from->offsets;
    const void *data = from->mask->data;
    dlpk_pixel_span span = from->spans[y];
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
static dlpk_status remap_row(const dlpk_labels *labels, dlpk_pixel_span span, int64_t *row,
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
    dlpk_pixel_span *spans = (dlpk_pixel_span *)tools->spans.data + (size_t)tile * plan->height;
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

static void ignore_around(dlpk_pixel_span span, int32_t width, int64_t *row)
{
    for (int32_t x = 0; x < span.from; x++)
        row[x] = DLPK_IGNORED;
    for (int32_t x = DLPK_MAX(span.from, span.to); x < width; x++)
        row[x] = DLPK_IGNORED;
}

dlpk_status dlpk_mask_move(dlpk_mask_tools *tools, const dlpk_labels *labels, const dlpk_plan *plan,
                           const dlpk_value *masks, dlpk_dtype dtype, int64_t *out, size_t stride,
                           dlpk_error *error)
{
    size_t tiles = (size_t)plan->tile_count, count = 0;
    DLPK_TRY(
        dlpk_buffer_scratch(&tools->spans, tiles * plan->height * sizeof(dlpk_pixel_span), error));
    DLPK_TRY(dlpk_buffer_scratch(&tools->offsets, tiles * plan->width * sizeof(size_t), error));
    sampler samplers[DLPK_MAX_TILES];
    for (int32_t tile = 0; tile < plan->tile_count; tile++)
        if (!masks[tile].is_null)
            DLPK_TRY(start_sampler(tools, plan, tile, &masks[tile], &samplers[count++], error));

    for (int32_t y = 0; y < plan->height; y++) {
        int64_t *row = out + (size_t)y * stride;
        ignore_around(count > 0 ? samplers[0].spans[y] : (dlpk_pixel_span){0}, plan->width, row);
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
