#include "loader/extents.h"

void dlpk_extents_measure(dlpk_extents *extents)
{
    dlpk_extent largest = {0};
    for (uint32_t row = 0; row < extents->row_count; row++) {
        largest.width = DLPK_MAX(largest.width, extents->rows[row].width);
        largest.height = DLPK_MAX(largest.height, extents->rows[row].height);
        largest.objects = DLPK_MAX(largest.objects, extents->rows[row].objects);
    }
    extents->largest = largest;
}

static dlpk_tensor_row shape_image(dlpk_layout layout, int64_t c, int64_t h, int64_t w)
{
    if (layout == DLPK_LAYOUT_NHWC)
        return (dlpk_tensor_row){.ndim = 3, .shape = {h, w, c}, .strides = {w * c, c, 1}};
    if (layout == DLPK_LAYOUT_CHANNELS_LAST)
        return (dlpk_tensor_row){.ndim = 3, .shape = {c, h, w}, .strides = {1, w * c, c}};
    return (dlpk_tensor_row){.ndim = 3, .shape = {c, h, w}, .strides = {h * w, w, 1}};
}

static dlpk_tensor_row shape_room(const dlpk_recipe *recipe, const dlpk_output *output,
                                  dlpk_extent extent)
{
    int64_t n = extent.objects, h = extent.height, w = extent.width;
    if (output->kind == DLPK_OUTPUT_IMAGE) {
        const dlpk_pipeline *pipeline = recipe->renditions->items[output->view].pipeline;
        return shape_image(recipe->layout, dlpk_pipeline_format(pipeline).channels, h, w);
    }
    if (output->kind == DLPK_OUTPUT_MASK)
        return (dlpk_tensor_row){.ndim = 2, .shape = {h, w}, .strides = {w, 1}};
    if (output->kind == DLPK_OUTPUT_INSTANCE_MASKS)
        return (dlpk_tensor_row){.ndim = 3, .shape = {n, h, w}, .strides = {h * w, w, 1}};
    dlpk_tensor_row room = {.ndim = output->like.ndim};
    for (int32_t i = 0; i < room.ndim; i++) {
        room.shape[i] = i == 0 ? n : output->like.shape[i];
        room.strides[i] = output->like.strides[i];
    }
    return room;
}

/* Adds the elements of `copies` such rooms. False if no memory could hold them. */
static bool add_elements(const dlpk_tensor_row *room, uint32_t copies, int64_t *total)
{
    int64_t elements = copies;
    for (int32_t i = 0; i < room->ndim; i++)
        if (__builtin_mul_overflow(elements, room->shape[i], &elements))
            return false;
    return !__builtin_add_overflow(*total, elements, total) && *total <= INT64_MAX / 8;
}

dlpk_status dlpk_take_stacked(const dlpk_recipe *recipe, const dlpk_output *output, uint32_t rows,
                              dlpk_extent extent, const dlpk_allocator *allocator,
                              dlpk_tensor **out, dlpk_error *error)
{
    dlpk_tensor_row room = shape_room(recipe, output, extent);
    int64_t total = 0;
    if (!add_elements(&room, rows, &total))
        return dlpk_fail_memory(error);
    dlpk_tensor like = output->like;
    like.ndim = room.ndim + 1;
    like.shape[0] = rows;
    like.strides[0] = total / rows;
    for (int32_t i = 0; i < room.ndim; i++) {
        like.shape[i + 1] = room.shape[i];
        like.strides[i + 1] = room.strides[i];
    }
    return dlpk_pool_take(output->pool, &like, total * dlpk_dtype_size(like.dtype), allocator, out,
                          error);
}

static dlpk_status take_joined(const dlpk_extents *extents, const dlpk_recipe *recipe,
                               const dlpk_output *output, dlpk_tensor_row *rooms, dlpk_tensor **out,
                               dlpk_error *error)
{
    int64_t total = 0;
    for (uint32_t row = 0; row < extents->row_count; row++) {
        rooms[row] = shape_room(recipe, output, extents->rows[row]);
        rooms[row].offset = total;
        if (!add_elements(&rooms[row], 1, &total))
            return dlpk_fail_memory(error);
    }
    const dlpk_tensor *like = &output->like;
    dlpk_tensor joined = {.dtype = like->dtype,
                          .device = like->device,
                          .ndim = 1,
                          .shape = {total},
                          .strides = {1},
                          .meaning = like->meaning,
                          .view = like->view};
    return dlpk_pool_take(output->pool, &joined, total * dlpk_dtype_size(like->dtype), NULL, out,
                          error);
}

dlpk_status dlpk_extents_take(const dlpk_extents *extents, const dlpk_recipe *recipe,
                              const dlpk_output *output, dlpk_tensor **out, dlpk_error *error)
{
    if (recipe->outputs.collate != DLPK_COLLATE_LIST)
        return dlpk_take_stacked(recipe, output, extents->row_count, extents->largest, NULL, out,
                                 error);
    dlpk_tensor_row *rooms = dlpk_alloc(extents->row_count, sizeof *rooms, error);
    if (!rooms)
        return DLPK_ERR_MEMORY;
    dlpk_status status = take_joined(extents, recipe, output, rooms, out, error);
    if (status == DLPK_OK)
        dlpk_tensor_give_rows(*out, rooms);
    else
        free(rooms);
    return status;
}

dlpk_room dlpk_extents_room(const dlpk_extents *extents, const dlpk_tensor *tensor, uint32_t row)
{
    int64_t offset = tensor->rows ? tensor->rows[row].offset : row * tensor->strides[0];
    return (dlpk_room){(uint8_t *)tensor->data + offset * dlpk_dtype_size(tensor->dtype),
                       tensor->rows ? extents->rows[row] : extents->largest};
}
