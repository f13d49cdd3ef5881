#include "pack/frame.h"

dlpk_label_frame dlpk_frame_complete(dlpk_label_frame frame, const dlpk_schema *schema,
                                     const dlpk_value *values)
{
    for (size_t i = 0; i < schema->field_count && (frame.width <= 0 || frame.height <= 0); i++) {
        if (schema->fields[i].meaning != DLPK_MEANING_MASK || values[i].is_null ||
            values[i].ndim != 2)
            continue;
        frame.height = (int32_t)DLPK_CLAMP(values[i].shape[0], 0, INT32_MAX);
        frame.width = (int32_t)DLPK_CLAMP(values[i].shape[1], 0, INT32_MAX);
        frame.from_mask = true;
    }
    return frame;
}

dlpk_status dlpk_frame_judge(const dlpk_label_frame *frame, const dlpk_image_info *image,
                             dlpk_exif exif, dlpk_frame_verdict *out, dlpk_error *error)
{
    /* The orientation that undoes each. */
    static const uint8_t inverse[] = {1, 1, 2, 3, 4, 5, 8, 7, 6};
    *out = (dlpk_frame_verdict){.exif = frame->ignores_exif ? DLPK_EXIF_IGNORE : exif,
                                .label_turn = 1};
    bool applies = out->exif == DLPK_EXIF_APPLY;
    int32_t width = dlpk_upright_width(image), height = dlpk_upright_height(image);
    bool stated = frame->width > 0 && frame->height > 0;
    bool fits_upright = !stated || (frame->width == width && frame->height == height);
    bool fits_stored = !stated || (frame->width == image->width && frame->height == image->height);
    if (!fits_upright && !fits_stored && frame->from_mask)
        return dlpk_fail(
            error, DLPK_ERR_CONTENT,
            "the image is %dx%d, but its mask is %dx%d; give each mask the size of its image",
            width, height, frame->width, frame->height);
    if (!fits_upright && !fits_stored)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the image is %dx%d, but its labels were made for %dx%d; use the images "
                         "that were annotated, or correct the stated size",
                         width, height, frame->width, frame->height);

    bool on_upright = fits_upright && (applies || !fits_stored);
    out->width = on_upright ? width : image->width;
    out->height = on_upright ? height : image->height;
    if (fits_upright && fits_stored) {
        out->unproven = applies && image->orientation > 1;
    } else if (fits_upright) {
        out->label_turn = applies ? 1 : inverse[image->orientation];
    } else if (applies && frame->decides_exif) {
        out->exif = DLPK_EXIF_IGNORE;
        out->overruled = true;
    } else {
        out->label_turn = applies ? image->orientation : 1;
    }
    return DLPK_OK;
}
