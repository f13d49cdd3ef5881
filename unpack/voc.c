/* JPEGImages/, Annotations/, SegmentationClass/, ImageSets/ and labels.txt. */
#include <inttypes.h>
#include <png.h>
#include <string.h>

#include "unpack/json.h"
#include "unpack/markup.h"
#include "unpack/objects.h"
#include "unpack/picture.h"

typedef struct job {
    dlpk_gallery gallery;
    dlpk_exported_objects objects;
    size_t difficult, mask_field;
    dlpk_value mask; /* the current sample's */
    bool names_changed;
    FILE *list;
} job;

static void print_object(const dlpk_export *e, job *j, uint64_t object, bool difficult,
                         FILE *stream)
{
    static const char *const sides[] = {"xmin", "ymin", "xmax", "ymax"};
    dlpk_spare_name spare;
    uint64_t number = dlpk_object_class(&j->objects, object);
    fputs("\t<object>\n\t\t<name>", stream);
    if (!dlpk_print_xml_text(stream, dlpk_objects_class_name(e, &j->objects, number, spare)))
        j->names_changed = true;
    /* Detectron2's and the devkit's evaluations fail without a pose and `truncated`. */
    fprintf(stream,
            "</name>\n\t\t<pose>Unspecified</pose>\n\t\t<truncated>0</truncated>\n"
            "\t\t<difficult>%d</difficult>\n\t\t<bndbox>\n",
            difficult);
    for (size_t i = 0; i < DLPK_COUNT(sides); i++) {
        fprintf(stream, "\t\t\t<%s>", sides[i]);
        dlpk_print_json_number(stream, j->objects.boxes[4 * object + i], true);
        fprintf(stream, "</%s>\n", sides[i]);
    }
    fputs("\t\t</bndbox>\n\t</object>\n", stream);
}

static dlpk_status print_annotation(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    const dlpk_picture *picture = &j->gallery.picture;
    dlpk_value difficult;
    DLPK_TRY(dlpk_objects_read(e, &j->objects, error));
    DLPK_TRY(dlpk_export_value(e, j->difficult, &difficult, error));
    fputs("<annotation>\n\t<folder>JPEGImages</folder>\n\t<filename>", stream);
    dlpk_print_xml_text(stream, picture->name);
    fprintf(stream,
            "</filename>\n\t<size>\n\t\t<width>%d</width>\n\t\t<height>%d</height>\n"
            "\t\t<depth>%d</depth>\n\t</size>\n\t<segmented>%d</segmented>\n",
            picture->width, picture->height, picture->channels, !j->mask.is_null);
    for (uint64_t i = 0; i < j->objects.count; i++)
        print_object(e, j, i, !difficult.is_null && ((const bool *)difficult.data)[i], stream);
    fputs("</annotation>\n", stream);
    return DLPK_OK;
}

/* VOC's colours: the bits of a class are dealt in turn to red, green and blue, from the top. */
static void fill_palette(uint8_t palette[256][3])
{
    memset(palette, 0, sizeof(uint8_t[256][3]));
    for (unsigned number = 0; number < 256; number++)
        for (unsigned bit = 0; bit < 8; bit++)
            palette[number][bit % 3] |= (number >> bit & 1) << (7 - bit / 3);
}

static dlpk_status print_mask(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    const job *j = context;
    uint8_t palette[256][3];
    fill_palette(palette);
    bool is_wide = e->schema->fields[j->mask_field].dtype == DLPK_UINT16;
    png_image png = {
        .version = PNG_IMAGE_VERSION,
        .width = (uint32_t)j->mask.shape[1],
        .height = (uint32_t)j->mask.shape[0],
        .format = is_wide ? PNG_FORMAT_LINEAR_Y : PNG_FORMAT_RGB_COLORMAP,
        .colormap_entries = is_wide ? 0 : DLPK_COUNT(palette),
    };
    if (png_image_write_to_stdio(&png, stream, 0, j->mask.data, 0, palette))
        return DLPK_OK;
    dlpk_error_set(error, DLPK_ERR_CONTENT, "its mask cannot be written as PNG (%s)", png.message);
    dlpk_cursor_name_sample(e->cursor, error);
    return DLPK_ERR_CONTENT;
}

static dlpk_status write_sample(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    DLPK_TRY(dlpk_gallery_write_image(e, &j->gallery, "JPEGImages", error));
    DLPK_TRY(dlpk_export_value(e, j->mask_field, &j->mask, error));
    DLPK_TRY(
        dlpk_gallery_write_labels(e, &j->gallery, "Annotations", ".xml", print_annotation, error));
    if (j->mask.is_null)
        return DLPK_OK;
    return dlpk_gallery_write_labels(e, &j->gallery, "SegmentationClass", ".png", print_mask,
                                     error);
}

static dlpk_status list_any(dlpk_export *e, void *context, dlpk_error *error)
{
    (void)e;
    (void)error;
    const job *j = context;
    fprintf(j->list, "%s\n", j->gallery.picture.stem);
    return DLPK_OK;
}

static dlpk_status list_masked(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    DLPK_TRY(dlpk_export_value(e, j->mask_field, &j->mask, error));
    return j->mask.is_null ? DLPK_OK : list_any(e, j, error);
}

static dlpk_status print_main_set(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    j->list = stream;
    return dlpk_gallery_each(e, &j->gallery, list_any, error);
}

static dlpk_status print_mask_set(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    j->list = stream;
    return dlpk_gallery_each(e, &j->gallery, list_masked, error);
}

static dlpk_status print_class_list(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    (void)error;
    const job *j = context;
    for (uint64_t i = 0; i < j->objects.class_count; i++) {
        dlpk_spare_name spare;
        fprintf(stream, "%s\n", dlpk_objects_class_name(e, &j->objects, i, spare));
    }
    return DLPK_OK;
}

static bool names_fit_on_lines(const dlpk_schema *schema)
{
    for (size_t i = 0; i < schema->class_count; i++)
        if (strpbrk(schema->classes[i], "\r\n"))
            return false;
    return true;
}

static dlpk_status write_all(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    DLPK_TRY(dlpk_gallery_each(e, &j->gallery, write_sample, error));
    DLPK_TRY(dlpk_export_file(e, "ImageSets/Main/trainval.txt", print_main_set, j, error));
    if (j->mask_field != DLPK_NO_FIELD)
        DLPK_TRY(
            dlpk_export_file(e, "ImageSets/Segmentation/trainval.txt", print_mask_set, j, error));
    if (j->objects.classes_field == DLPK_NO_FIELD || !names_fit_on_lines(e->schema))
        return DLPK_OK;
    return dlpk_export_file(e, "labels.txt", print_class_list, j, error);
}

dlpk_status dlpk_export_voc(dlpk_export *e, dlpk_error *error)
{
    job j = {.mask_field = dlpk_export_hold(e, "mask", DLPK_MEANING_MASK, 0)};
    if (j.mask_field != DLPK_NO_FIELD && e->schema->fields[j.mask_field].dtype == DLPK_INT32) {
        e->held[j.mask_field] = false;
        j.mask_field = DLPK_NO_FIELD;
    }
    DLPK_TRY(dlpk_objects_find(e, &j.objects, error));
    j.difficult = dlpk_objects_hold_named(e, &j.objects, "difficult", "list<bool>");
    if (j.objects.boxes_field == DLPK_NO_FIELD && j.mask_field == DLPK_NO_FIELD)
        return dlpk_export_refuse(e, "boxes, or masks of up to 16 bits", error);
    DLPK_TRY(dlpk_export_run(e, write_all, &j, error));
    dlpk_objects_note_losses(e, &j.objects, false);
    if (j.names_changed)
        dlpk_listener_note(e->listener, "XML cannot hold some characters of the class names, "
                                        "which became U+FFFD");
    if (!names_fit_on_lines(e->schema))
        dlpk_listener_note(e->listener, "labels.txt, which gives the classes their order, was "
                                        "left out, as it cannot hold names with line breaks");
    return DLPK_OK;
}
