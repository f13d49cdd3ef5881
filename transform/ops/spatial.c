#include "transform/ops/spatial.h"

#include <string.h>

/* As in torchvision, the outermost pixels stay as they are. */
dlpk_status dlpk_sharpen_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                                 const dlpk_planes *picture, dlpk_buffer *scratch,
                                 dlpk_error *error)
{
    if (picture->width < 3 || picture->height < 3)
        return DLPK_OK;
    size_t width = picture->width, pitch = DLPK_ROUND_UP(width, DLPK_OP_GROUP) + DLPK_ROW_SLACK;
    DLPK_TRY(dlpk_buffer_scratch(scratch, 4 * pitch, error));
    uint8_t *ring = scratch->data;
    for (int channel = 0; channel < picture->channels; channel++)
        for (int32_t y = -2; y < picture->height - 1; y++) {
            /* Copying a row ahead of need lets its stores finish before they are read. */
            if (y + 2 < picture->height)
                memcpy(ring + (y + 2) % 4 * pitch, dlpk_plane_row(picture, channel, y + 2), width);
            if (y < 1)
                continue;
            const uint8_t *rows[3] = {ring + (y - 1) % 4 * pitch, ring + y % 4 * pitch,
                                      ring + (y + 1) % 4 * pitch};
            uint8_t *out = dlpk_plane_row(picture, channel, y);
            kernels->sharpen(out + 1, rows, width - 2, op->factor);
            out[width - 1] = rows[1][width - 1];
        }
    return DLPK_OK;
}

typedef struct blur_memory {
    int16_t *line[2]; /* widened rows between margins, used in turn */
    int16_t *rows;    /* blurred across, with the reflected rows above and below */
    ptrdiff_t pitch;
} blur_memory;

/* The three stages go down the picture together, each some rows behind the one before. So what a
 * stage reads is still in the cache, and yet its stores have finished. */
static void blur_plane(const dlpk_op_kernels *kernels, const dlpk_blur_axis blur[2],
                       const dlpk_planes *picture, int channel, const blur_memory *memory)
{
    int32_t width = picture->width, height = picture->height, radius = blur[1].radius;
    ptrdiff_t pitch = memory->pitch;
    for (int32_t y = -radius - 1; y <= height + radius; y++) {
        int32_t ahead = y + 1, behind = y - radius - 1;
        if (ahead < height)
            kernels->widen(memory->line[ahead & 1],
                           dlpk_plane_row(picture, channel, dlpk_reflect(ahead, height)), width,
                           blur[0].radius);
        if (behind >= 0)
            kernels->blur_down(dlpk_plane_row(picture, channel, behind),
                               memory->rows + behind * pitch, pitch, width, &blur[1]);
        if (y >= height && y < height + radius)
            memcpy(memory->rows + y * pitch, memory->rows + dlpk_reflect(y, height) * pitch,
                   width * sizeof(int16_t));
        else if (y >= -radius && y < height)
            kernels->blur_across(memory->rows + y * pitch, memory->line[y & 1], width, &blur[0]);
    }
}

dlpk_status dlpk_blur_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                              const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error)
{
    if (op->blur[0].radius == 0 && op->blur[1].radius == 0)
        return DLPK_OK;
    /* With an odd number of cache lines in a row, a column's taps do not evict each other. */
    size_t pitch = DLPK_ROUND_UP((size_t)picture->width, DLPK_OP_GROUP) + DLPK_BLUR_MARGIN;
    size_t line = pitch + DLPK_BLUR_MARGIN, radius = op->blur[1].radius;
    size_t count = 2 * line + (picture->height + 2 * radius) * pitch;
    DLPK_TRY(dlpk_buffer_scratch(scratch, count * sizeof(int16_t), error));
    int16_t *start = (int16_t *)scratch->data;
    blur_memory memory = {{start + DLPK_BLUR_MARGIN, start + line + DLPK_BLUR_MARGIN},
                          start + 2 * line + radius * pitch,
                          (ptrdiff_t)pitch};
    for (int channel = 0; channel < picture->channels; channel++)
        blur_plane(kernels, op->blur, picture, channel, &memory);
    return DLPK_OK;
}

/* Whether each row of the output is a piece of a row of the input. */
static bool only_slides_rows(const dlpk_warp *warp)
{
    return !warp->bilinear && warp->axis[0].across == 1LL << 32 && warp->axis[1].across == 0;
}

static void slide_rows(const dlpk_warp_job *job, const uint8_t fill[3])
{
    int64_t width = job->in.width;
    for (int channel = 0; channel < job->in.channels; channel++)
        for (int32_t y = 0; y < job->out.height; y++) {
            int64_t shift = (dlpk_warp_row(&job->warp->axis[0], y) +
                             dlpk_warp_column(&job->warp->axis[0], 0)) >>
                            DLPK_WARP_BITS;
            int64_t from_y = dlpk_warp_row(&job->warp->axis[1], y) >> DLPK_WARP_BITS;
            uint8_t *out = dlpk_plane_row(&job->out, channel, y);
            memset(out, fill[channel], width);
            if (from_y >= 0 && from_y < job->in.height && llabs(shift) < width)
                memcpy(out + DLPK_MAX(-shift, 0),
                       dlpk_plane_row(&job->in, channel, from_y) + DLPK_MAX(shift, 0),
                       width - llabs(shift));
        }
}

static bool fits_int32(const dlpk_warp_job *job, size_t plane_size)
{
    const int64_t limit = 1 << 30;
    for (const dlpk_warp_axis *axis = job->warp->axis; axis < job->warp->axis + 2; axis++)
        if (llabs(dlpk_warp_column(axis, job->out.width - 1)) >= limit ||
            llabs(dlpk_warp_row(axis, 0)) >= limit ||
            llabs(dlpk_warp_row(axis, job->out.height - 1)) >= limit)
            return false;
    return plane_size <= INT32_MAX;
}

/* Returns the copy's first pixel. What follows one row is also the border before the next. */
static uint8_t *copy_with_border(uint8_t *memory, size_t stride, const dlpk_planes *picture,
                                 int channel, uint8_t fill)
{
    size_t width = picture->width, above = DLPK_WARP_BORDER * stride + DLPK_OP_GROUP;
    uint8_t *first = memory + above, *row = first;
    memset(memory, fill, above);
    for (int32_t y = 0; y < picture->height; y++, row += stride) {
        memcpy(row, dlpk_plane_row(picture, channel, y), width);
        memset(row + width, fill, DLPK_WARP_BORDER);
        memset(row + stride - DLPK_WARP_BORDER, fill, DLPK_WARP_BORDER);
    }
    memset(row, fill, DLPK_WARP_BORDER * stride);
    return first;
}

dlpk_status dlpk_warp_picture(const dlpk_op_kernels *kernels, const dlpk_op *op,
                              const dlpk_planes *picture, dlpk_buffer *scratch, dlpk_error *error)
{
    dlpk_warp_job job = {.warp = &op->warp, .out = *picture, .in = *picture};
    job.out.width = op->warp.size[DLPK_X];
    job.out.height = op->warp.size[DLPK_Y];
    size_t pitch = DLPK_ROUND_UP((size_t)picture->width, DLPK_OP_GROUP);
    size_t tables_size = 2 * pitch * sizeof(int32_t);
    /* With an odd number of cache lines in a row, a column's pixels do not evict each other. */
    job.in.stride = (pitch + DLPK_OP_GROUP) | DLPK_OP_GROUP;
    size_t plane_size = (picture->height + 2 * DLPK_WARP_BORDER) * job.in.stride + DLPK_OP_GROUP;
    DLPK_TRY(dlpk_buffer_scratch(scratch, tables_size + picture->channels * plane_size, error));
    for (int channel = 0; channel < picture->channels; channel++)
        job.in.plane[channel] =
            copy_with_border(scratch->data + tables_size + channel * plane_size, job.in.stride,
                             picture, channel, op->fill[channel]);
    if (only_slides_rows(&op->warp)) {
        slide_rows(&job, op->fill);
    } else if (fits_int32(&job, plane_size)) {
        for (size_t i = 0; i < 2; i++) {
            int32_t *column = (int32_t *)scratch->data + i * pitch;
            for (int32_t x = 0, last = job.out.width - 1; x < (int32_t)pitch; x++)
                column[x] = (int32_t)dlpk_warp_column(&op->warp.axis[i], DLPK_MIN(x, last));
            job.column[i] = column;
        }
        kernels->warp(&job);
    } else {
        dlpk_warp_c(&job);
    }
    return DLPK_OK;
}
