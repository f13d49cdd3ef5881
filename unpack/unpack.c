#include "unpack/unpack.h"

#include <inttypes.h>

#include "unpack/export.h"

static const struct {
    const char *title;
    dlpk_status (*write)(dlpk_export *e, dlpk_error *error);
} targets[] = {
    [DLPK_TO_FOLDER] = {"a folder", dlpk_export_folder},
    [DLPK_TO_WEBDATASET] = {"WebDataset", dlpk_export_webdataset},
    [DLPK_TO_COCO] = {"COCO", dlpk_export_coco},
    [DLPK_TO_VOC] = {"VOC", dlpk_export_voc},
    [DLPK_TO_YOLO] = {"YOLO", dlpk_export_yolo},
};

static void note_losses(const dlpk_export *e)
{
    if (e->renamed > 1)
        dlpk_listener_note(e->listener, "%" PRIu64 " files were renamed so", e->renamed);
    dlpk_export_note_count(e, e->imageless, "samples without an image were left out");
    dlpk_export_note_count(e, e->turned,
                           "images with an EXIF orientation were encoded anew without one, so "
                           "that every reader finds them under their labels");
    for (size_t i = 0; i < e->schema->field_count; i++)
        if (!e->held[i])
            dlpk_listener_note(e->listener,
                               "%s cannot hold the field '%s'; --to webdataset holds every field",
                               e->title, e->schema->fields[i].name);
}

static dlpk_status unpack(dlpk_export *e, dlpk_error *error)
{
    if (e->subset->count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: %s", e->pack_name,
                         e->subset->indices ? "no sample passes the filter" : "it has no samples");
    e->held = dlpk_alloc_zeroed(e->schema->field_count + 1, sizeof *e->held, error);
    if (!e->held)
        return DLPK_ERR_MEMORY;
    e->image = dlpk_export_hold(e, "image", DLPK_MEANING_IMAGE, 1);
    if (e->image == DLPK_NO_FIELD && e->options->target != DLPK_TO_WEBDATASET)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s has no images to unpack; --to webdataset writes its other fields",
                         e->pack_name);
    DLPK_TRY(dlpk_cursor_create(e->subset->dataset, &e->cursor, error));
    DLPK_TRY(targets[e->options->target].write(e, error));
    note_losses(e);
    return DLPK_OK;
}

dlpk_status dlpk_unpack(const dlpk_subset *subset, const dlpk_unpack_options *options,
                        const dlpk_listener *listener, dlpk_unpack_report *report,
                        dlpk_error *error)
{
    *report = (dlpk_unpack_report){0};
    dlpk_export e = {
        .subset = subset,
        .schema = dlpk_dataset_schema(subset->dataset),
        .pack_name = dlpk_dataset_file_name(subset->dataset, 0),
        .title = targets[options->target].title,
        .options = options,
        .listener = listener,
        .report = report,
    };
    dlpk_status status = unpack(&e, error);
    free(e.held);
    dlpk_buffer_free(&e.encoded);
    dlpk_paths_free(&e.paths);
    dlpk_destination_close(&e.destination);
    dlpk_cursor_destroy(e.cursor);
    return status;
}
