#include "loader/stored.h"

dlpk_status dlpk_stored_info(dlpk_cursor *cursor, size_t field, dlpk_image_info *out,
                             dlpk_error *error)
{
    dlpk_stored_image stored;
    DLPK_TRY(dlpk_cursor_image_info(cursor, field, &stored, error));
    if (stored.is_null) {
        dlpk_error_set(error, DLPK_ERR_CONTENT,
                       "it has no image; skip such samples, or pack the dataset without them");
        dlpk_cursor_name_sample(cursor, error);
        return DLPK_ERR_CONTENT;
    }
    *out = stored.info;
    return DLPK_OK;
}

dlpk_status dlpk_stored_read(dlpk_cursor *cursor, size_t field, dlpk_rect window,
                             bool use_seek_index, dlpk_image *out, dlpk_error *error)
{
    dlpk_stored_image stored;
    DLPK_TRY(dlpk_cursor_image_index(cursor, field, &stored, error));
    *out = (dlpk_image){.info = stored.info, .size = stored.size};
    if (use_seek_index) {
        out->index = stored.index;
        out->index_size = stored.index_size;
    }
    dlpk_range ranges[DLPK_MAX_IMAGE_RANGES];
    size_t count = dlpk_image_ranges(out, window, ranges);
    return dlpk_cursor_image_data(cursor, field, ranges, count, &out->data, error);
}
