/* images/, labels/ and data.yaml, as Ultralytics reads them. A row holds a box, a box with a pose,
 * or an outline, and all rows of a dataset are of one kind. */
#include <inttypes.h>
#include <string.h>

#include "unpack/markup.h"
#include "unpack/objects.h"
#include "unpack/picture.h"

typedef struct job {
    dlpk_gallery gallery;
    dlpk_exported_objects objects;
    size_t keypoints, polygons; /* fields, of which at most one is there */
    uint64_t outside, outlineless, joined;
    bool names_changed;
} job;

/* Never with an exponent. The decimals suffice for what dlpk_short_decimal gives, halved. */
static void print_number(FILE *stream, double number)
{
    char text[64];
    int size = snprintf(text, sizeof text, "%.13f", number);
    while (text[size - 1] == '0')
        size--;
    fprintf(stream, " %.*s", size - (text[size - 1] == '.'), text);
}

static void normalise(const job *j, const float point[2], double out[2])
{
    out[0] = dlpk_short_decimal(point[0], 0, j->gallery.picture.width);
    out[1] = dlpk_short_decimal(point[1], 0, j->gallery.picture.height);
}

static void print_point(const job *j, const float point[2], FILE *stream)
{
    double place[2];
    normalise(j, point, place);
    print_number(stream, place[0]);
    print_number(stream, place[1]);
}

static void print_box(const job *j, const float box[4], FILE *stream)
{
    double low[2], high[2];
    normalise(j, box, low);
    normalise(j, box + 2, high);
    for (int axis = 0; axis < 2; axis++)
        print_number(stream, (low[axis] + high[axis]) / 2);
    for (int axis = 0; axis < 2; axis++)
        print_number(stream, high[axis] - low[axis]);
}

static void print_pose(const job *j, int64_t count, const dlpk_value *value, uint64_t object,
                       FILE *stream)
{
    static const float unlabelled[3];
    for (int64_t i = 0; i < count; i++) {
        const float *point =
            value->is_null ? unlabelled : (const float *)value->data + 3 * (object * count + i);
        print_point(j, point, stream);
        print_number(stream, dlpk_short_decimal(point[2], 0, 1));
    }
}

/* A row has one outline. Several are each closed and then tied to the first by a line that is
 * walked there and back, and so has no area. Returns how many were printed. */
static uint64_t print_outlines(const job *j, const dlpk_value *value, uint64_t object, FILE *stream)
{
    const float *start = NULL;
    uint64_t printed = 0;
    for (uint64_t i = 0; i < dlpk_object_entries(value, object); i++) {
        const uint64_t *bounds = value->offsets[1] + value->offsets[0][object] + i;
        if (bounds[1] - bounds[0] < 3)
            continue;
        const float *xy = (const float *)value->data + 2 * bounds[0];
        if (printed > 0)
            print_point(j, start, stream);
        for (uint64_t point = 0; point < bounds[1] - bounds[0]; point++)
            print_point(j, xy + 2 * point, stream);
        if (printed++ == 0)
            start = xy;
        else
            print_point(j, xy, stream);
    }
    return printed;
}

static void print_polygon(job *j, const dlpk_value *value, uint64_t object, FILE *stream)
{
    uint64_t outlines = print_outlines(j, value, object, stream);
    j->joined += outlines > 1;
    if (outlines > 0)
        return;
    const float *box = j->objects.boxes + 4 * object;
    const float corners[][2] = {
        {box[0], box[1]}, {box[2], box[1]}, {box[2], box[3]}, {box[0], box[3]}};
    for (size_t i = 0; i < DLPK_COUNT(corners); i++)
        print_point(j, corners[i], stream);
    j->outlineless++;
}

static bool is_outside(const dlpk_picture *picture, const float box[4])
{
    return box[0] < 0 || box[1] < 0 || box[2] > (float)picture->width ||
           box[3] > (float)picture->height;
}

static dlpk_status print_rows(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    dlpk_value keypoints, polygons;
    DLPK_TRY(dlpk_objects_read(e, &j->objects, error));
    DLPK_TRY(dlpk_export_value(e, j->keypoints, &keypoints, error));
    DLPK_TRY(dlpk_export_value(e, j->polygons, &polygons, error));
    for (uint64_t i = 0; i < j->objects.count; i++) {
        const float *box = j->objects.boxes + 4 * i;
        j->outside += is_outside(&j->gallery.picture, box);
        fprintf(stream, "%" PRIu64, dlpk_object_class(&j->objects, i));
        if (j->polygons != DLPK_NO_FIELD)
            print_polygon(j, &polygons, i, stream);
        else
            print_box(j, box, stream);
        if (j->keypoints != DLPK_NO_FIELD)
            print_pose(j, e->schema->fields[j->keypoints].shape[0], &keypoints, i, stream);
        putc('\n', stream);
    }
    return DLPK_OK;
}

static uint32_t mirror_of(const char *pairs, uint32_t keypoint)
{
    for (uint32_t a, b; dlpk_next_keypoint_pair(&pairs, &a, &b);)
        if (keypoint == a || keypoint == b)
            return keypoint == a ? b : a;
    return keypoint;
}

static void print_pose_keys(const dlpk_export *e, job *j, FILE *stream)
{
    uint32_t count = (uint32_t)e->schema->fields[j->keypoints].shape[0];
    fprintf(stream, "\nkpt_shape: [%u, 3]\n", count);
    const char *pairs = dlpk_schema_metadata(e->schema, "flip_pairs");
    for (uint32_t i = 0; pairs && i < count; i++)
        fprintf(stream, "%s%u%s", i ? ", " : "flip_idx: [", mirror_of(pairs, i),
                i + 1 == count ? "]\n" : "");
    const char *names = dlpk_export_metadata(e, "keypoint_names");
    if (!*names)
        return;
    fputs("kpt_names:\n  0:\n", stream);
    for (size_t size; *names; names += size + (names[size] == '\n')) {
        size = strcspn(names, "\n");
        fputs("    - ", stream);
        j->names_changed |= !dlpk_print_yaml_string(stream, names, size);
        putc('\n', stream);
    }
}

static dlpk_status print_yaml(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    (void)error;
    job *j = context;
    fputs("train: images\nval: images # the training images again; point it at others\n\nnames:\n",
          stream);
    for (uint64_t i = 0; i < DLPK_MAX(j->objects.class_count, 1); i++) {
        dlpk_spare_name spare;
        const char *name = dlpk_objects_class_name(e, &j->objects, i, spare);
        fprintf(stream, "  %" PRIu64 ": ", i);
        j->names_changed |= !dlpk_print_yaml_string(stream, name, strlen(name));
        putc('\n', stream);
    }
    if (j->keypoints != DLPK_NO_FIELD)
        print_pose_keys(e, j, stream);
    return DLPK_OK;
}

static dlpk_status write_sample(dlpk_export *e, void *gallery, dlpk_error *error)
{
    DLPK_TRY(dlpk_gallery_write_image(e, gallery, "images", error));
    return dlpk_gallery_write_labels(e, gallery, "labels", ".txt", print_rows, error);
}

static dlpk_status write_all(dlpk_export *e, void *j, dlpk_error *error)
{
    DLPK_TRY(dlpk_gallery_each(e, j, write_sample, error));
    return dlpk_export_file(e, "data.yaml", print_yaml, j, error);
}

static void note_losses(const dlpk_export *e, const job *j)
{
    dlpk_objects_note_losses(e, &j->objects, false);
    if (j->polygons != DLPK_NO_FIELD)
        dlpk_listener_note(e->listener, "YOLO cannot hold a box beside an outline, so its readers "
                                        "take each outline's bounds");
    dlpk_export_note_count(e, j->outlineless, "objects without a polygon got their box as one");
    dlpk_export_note_count(e, j->joined,
                           "objects of several polygons had them joined by lines without width");
    dlpk_export_note_count(e, j->outside,
                           "boxes that reach outside their image were written as they are, and "
                           "YOLO's tools may refuse them");
    if (j->keypoints != DLPK_NO_FIELD && *dlpk_export_metadata(e, "skeleton"))
        dlpk_listener_note(e->listener, "YOLO cannot hold the skeleton");
    if (j->names_changed)
        dlpk_listener_note(e->listener, "YAML cannot hold bytes of names that are no UTF-8, which "
                                        "became U+FFFD");
}

dlpk_status dlpk_export_yolo(dlpk_export *e, dlpk_error *error)
{
    job j = {.polygons = DLPK_NO_FIELD};
    DLPK_TRY(dlpk_objects_find(e, &j.objects, error));
    if (j.objects.boxes_field == DLPK_NO_FIELD)
        return dlpk_export_refuse(e, "boxes", error);
    j.keypoints = dlpk_objects_hold(e, &j.objects, "keypoints", DLPK_MEANING_KEYPOINTS, 1);
    if (j.keypoints == DLPK_NO_FIELD)
        j.polygons = dlpk_objects_hold(e, &j.objects, "polygons", DLPK_MEANING_POLYGONS, 3);
    DLPK_TRY(dlpk_export_run(e, write_all, &j, error));
    note_losses(e, &j);
    return DLPK_OK;
}
