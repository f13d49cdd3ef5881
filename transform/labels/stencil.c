#include "transform/labels/stencil.h"

#include <string.h>

/* Every processor has vectors of this size, and the fill is bound by memory anyway. */
typedef uint8_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
enum { CHUNK = sizeof(chunk) };

static void start_shape(dlpk_stencil *stencil)
{
    stencil->columns = stencil->rows = (dlpk_pixel_span){INT32_MAX, 0};
}

dlpk_status dlpk_stencil_start(dlpk_stencil *stencil, dlpk_buffer *memory, int32_t width,
                               int32_t height, dlpk_error *error)
{
    size_t stride = DLPK_ROUND_UP((size_t)width, CHUNK);
    DLPK_TRY(dlpk_buffer_scratch(memory, stride * ((size_t)height + 2), error));
    *stencil = (dlpk_stencil){memory->data, stride, width, height, {0}, {0}};
    start_shape(stencil);
    return DLPK_OK;
}

static void take_crossings(uint8_t *inside, uint8_t *crossings, dlpk_pixel_span columns)
{
    for (int32_t x = columns.from / CHUNK * CHUNK; x < columns.to; x += CHUNK) {
        *(chunk *)(inside + x) ^= *(chunk *)(crossings + x);
        *(chunk *)(crossings + x) = (chunk){0};
    }
}

/* With `over`, an earlier outline of the object may have drawn here. Without, the row is not read,
 * which spares fresh memory a second page fault. */
static void draw_row(uint8_t *row, const uint8_t *inside, dlpk_pixel_span span, bool over)
{
    if (!over) {
        memcpy(row + span.from, inside + span.from, (size_t)(span.to - span.from));
        return;
    }
    int32_t x = span.from;
    for (; x + CHUNK <= span.to; x += CHUNK)
        *(chunk *)(row + x) |= *(const chunk *)(inside + x);
    for (; x < span.to; x++)
        row[x] |= inside[x];
}

static void widen(int32_t *start, int32_t *length, dlpk_pixel_span by)
{
    int32_t end = DLPK_MAX(*start + *length, by.to);
    *start = *length > 0 ? DLPK_MIN(*start, by.from) : by.from;
    *length = end - *start;
}

void dlpk_stencil_fill(dlpk_stencil *stencil, const dlpk_pixel_span *region, uint8_t *plane,
                       size_t stride, dlpk_rect *touched)
{
    dlpk_pixel_span columns = stencil->columns, rows = stencil->rows;
    /* The spare row holds each column's state. The last crossings bring it back to zeroes. */
    uint8_t *inside = stencil->crossings + ((size_t)stencil->height + 1) * stencil->stride;
    for (int32_t y = rows.from; y <= rows.to; y++) {
        take_crossings(inside, stencil->crossings + (size_t)y * stencil->stride, columns);
        if (y == rows.to)
            break;
        dlpk_pixel_span span = {DLPK_MAX(columns.from, region[y].from),
                                DLPK_MIN(columns.to, region[y].to)};
        if (span.from < span.to)
            draw_row(plane + (size_t)y * stride, inside, span,
                     y >= touched->y && y < touched->y + touched->height);
    }
    if (rows.from < rows.to) {
        widen(&touched->x, &touched->width, columns);
        widen(&touched->y, &touched->height, rows);
    }
    start_shape(stencil);
}
