#include "bench/loose.h"

static const dlpk_field fields[] = {
    {.name = "image",
     .type = "image",
     .meaning = DLPK_MEANING_IMAGE,
     .dtype = DLPK_UINT8,
     .list_depth = 1},
    {.name = "label", .type = "class", .meaning = DLPK_MEANING_CLASS, .dtype = DLPK_INT64},
};

static dlpk_status cursor_create(void *context, void **out, dlpk_error *error)
{
    dlpk_loose_cursor *cursor = dlpk_alloc_zeroed(1, sizeof *cursor, error);
    if (!cursor)
        return DLPK_ERR_MEMORY;
    cursor->layout = context;
    *out = cursor;
    return DLPK_OK;
}

static void cursor_destroy(void *opaque)
{
    dlpk_loose_cursor *cursor = opaque;
    if (cursor)
        dlpk_buffer_free(&cursor->file);
    free(cursor);
}

static dlpk_status image_info(void *opaque, size_t field, dlpk_image_info *out, dlpk_error *error)
{
    (void)field;
    dlpk_loose_cursor *cursor = opaque;
    DLPK_TRY(dlpk_image_probe(cursor->file.data, cursor->file.size, DLPK_DEFAULT_MAX_PIXELS,
                              &cursor->info, error));
    *out = cursor->info;
    return DLPK_OK;
}

static dlpk_status image_read(void *opaque, size_t field, dlpk_rect window, dlpk_image *out,
                              dlpk_error *error)
{
    (void)field, (void)window, (void)error;
    const dlpk_loose_cursor *cursor = opaque;
    *out = (dlpk_image){.info = cursor->info, .data = cursor->file.data, .size = cursor->file.size};
    return DLPK_OK;
}

static dlpk_status label(void *opaque, size_t field, dlpk_value *out, dlpk_error *error)
{
    (void)field, (void)error;
    const dlpk_loose_cursor *cursor = opaque;
    *out = (dlpk_value){.data = &cursor->label, .size = sizeof cursor->label};
    return DLPK_OK;
}

dlpk_provider dlpk_loose_provider(dlpk_loose *layout, uint64_t sample_count, size_t class_count)
{
    layout->ops.cursor_create = cursor_create;
    layout->ops.cursor_destroy = cursor_destroy;
    layout->ops.image_info = image_info;
    layout->ops.image_read = image_read;
    layout->ops.value = label;
    return (dlpk_provider){.ops = &layout->ops,
                           .context = layout,
                           .sample_count = sample_count,
                           .fields = fields,
                           .field_count = DLPK_COUNT(fields),
                           .class_count = class_count};
}
