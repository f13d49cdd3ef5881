/* images/, annotations/instances.json and annotations/captions.json. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "unpack/json.h"
#include "unpack/objects.h"
#include "unpack/picture.h"

typedef struct job {
    dlpk_gallery gallery;
    dlpk_exported_objects objects;
    size_t image_id, iscrowd, area, polygons, run_lengths, keypoints, captions; /* fields */
    bool *has_keypoints;                                                        /* for each class */
    dlpk_buffer image_ids;

    FILE *stream;
    uint64_t entries; /* of the list that is being printed */
} job;

/* The current sample's values beside its boxes. */
typedef struct details {
    dlpk_value iscrowd, area, polygons, run_lengths, keypoints;
} details;

static void begin_list(job *j, const char *name)
{
    fprintf(j->stream, ",\n\"%s\": [", name);
    j->entries = 0;
}

static void begin_entry(job *j, int64_t id)
{
    fprintf(j->stream, "%s\n{\"id\": %" PRId64, j->entries++ ? "," : "", id);
}

static void print_floats(FILE *stream, const float *numbers, uint64_t count)
{
    putc('[', stream);
    for (uint64_t i = 0; i < count; i++) {
        fputs(i ? "," : "", stream);
        dlpk_print_json_number(stream, numbers[i], true);
    }
    putc(']', stream);
}

static dlpk_status read_image_id(dlpk_export *e, const job *j, int64_t *out, dlpk_error *error)
{
    dlpk_value value;
    DLPK_TRY(dlpk_export_value(e, j->image_id, &value, error));
    *out = value.is_null ? (int64_t)e->index + 1 : *(const int64_t *)value.data;
    return DLPK_OK;
}

static int64_t category_id(const dlpk_export *e, const job *j, uint64_t number)
{
    if (j->objects.classes_field == DLPK_NO_FIELD)
        return 1;
    return number < e->schema->class_count ? e->schema->class_ids[number] : (int64_t)number;
}

/* ---- Objects --------------------------------------------------------------------------------- */

static void print_box(FILE *stream, const float box[4])
{
    double x = dlpk_short_decimal(box[0], 0, 1), y = dlpk_short_decimal(box[1], 0, 1);
    const double numbers[] = {x, y, dlpk_short_decimal(box[2], x, 1),
                              dlpk_short_decimal(box[3], y, 1)};
    for (size_t i = 0; i < DLPK_COUNT(numbers); i++) {
        fputs(i ? "," : ", \"bbox\": [", stream);
        dlpk_print_json_number(stream, numbers[i], false);
    }
    putc(']', stream);
}

static double outline_area(const float *xy, uint64_t points)
{
    double twice = 0;
    for (uint64_t i = 0; i < points; i++) {
        const float *a = xy + 2 * i, *b = xy + 2 * ((i + 1) % points);
        twice += (double)a[0] * b[1] - (double)b[0] * a[1];
    }
    return fabs(twice) / 2;
}

/* These two return the area of what they print. */
static double print_polygons(FILE *stream, const dlpk_value *value, uint64_t object)
{
    double area = 0;
    fputs(", \"segmentation\": [", stream);
    for (uint64_t i = 0; i < dlpk_object_entries(value, object); i++) {
        const uint64_t *bounds = value->offsets[1] + value->offsets[0][object] + i;
        const float *xy = (const float *)value->data + 2 * bounds[0];
        fputs(i ? "," : "", stream);
        print_floats(stream, xy, 2 * (bounds[1] - bounds[0]));
        area += outline_area(xy, bounds[1] - bounds[0]);
    }
    putc(']', stream);
    return area;
}

static double print_runs(const job *j, const dlpk_value *value, uint64_t object)
{
    double area = 0;
    const uint32_t *runs = (const uint32_t *)value->data + value->offsets[0][object];
    fputs(", \"segmentation\": {\"counts\": [", j->stream);
    for (uint64_t i = 0; i < dlpk_object_entries(value, object); i++) {
        fprintf(j->stream, "%s%" PRIu32, i ? "," : "", runs[i]);
        area += i % 2 ? runs[i] : 0;
    }
    fprintf(j->stream, "], \"size\": [%d,%d]}", j->gallery.picture.height,
            j->gallery.picture.width);
    return area;
}

static void print_keypoints(job *j, const dlpk_value *value, uint64_t object)
{
    uint64_t count = (uint64_t)value->shape[0], labelled = 0;
    const float *points = (const float *)value->data + 3 * count * object;
    for (uint64_t i = 0; i < count; i++)
        labelled += points[3 * i + 2] > 0;
    fprintf(j->stream, ", \"num_keypoints\": %" PRIu64 ", \"keypoints\": ", labelled);
    print_floats(j->stream, points, 3 * count);
    j->has_keypoints[dlpk_object_class(&j->objects, object)] |= labelled > 0;
}

static void print_details(job *j, const details *d, uint64_t object)
{
    const float *box = j->objects.boxes + 4 * object;
    print_box(j->stream, box);
    double area = ((double)box[2] - box[0]) * ((double)box[3] - box[1]);
    if (dlpk_object_entries(&d->run_lengths, object) > 0)
        area = print_runs(j, &d->run_lengths, object);
    else if (dlpk_object_entries(&d->polygons, object) > 0)
        area = print_polygons(j->stream, &d->polygons, object);
    else if (!d->polygons.is_null || !d->run_lengths.is_null)
        fputs(", \"segmentation\": []", j->stream);
    fprintf(j->stream, ", \"iscrowd\": %d, \"area\": ",
            !d->iscrowd.is_null && ((const bool *)d->iscrowd.data)[object]);
    dlpk_print_json_number(
        j->stream, d->area.is_null ? (float)area : ((const float *)d->area.data)[object], true);
    if (!d->keypoints.is_null)
        print_keypoints(j, &d->keypoints, object);
}

static dlpk_status print_objects(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    details d;
    int64_t image_id;
    DLPK_TRY(read_image_id(e, j, &image_id, error));
    DLPK_TRY(dlpk_objects_read(e, &j->objects, error));
    DLPK_TRY(dlpk_export_value(e, j->iscrowd, &d.iscrowd, error));
    DLPK_TRY(dlpk_export_value(e, j->area, &d.area, error));
    DLPK_TRY(dlpk_export_value(e, j->polygons, &d.polygons, error));
    DLPK_TRY(dlpk_export_value(e, j->run_lengths, &d.run_lengths, error));
    DLPK_TRY(dlpk_export_value(e, j->keypoints, &d.keypoints, error));
    for (uint64_t i = 0; i < j->objects.count; i++) {
        /* From 1, as COCOeval takes an id of 0 for no match. */
        begin_entry(j, (int64_t)j->entries + 1);
        fprintf(j->stream, ", \"image_id\": %" PRId64 ", \"category_id\": %" PRId64, image_id,
                category_id(e, j, dlpk_object_class(&j->objects, i)));
        print_details(j, &d, i);
        putc('}', j->stream);
    }
    return DLPK_OK;
}

/* ---- Categories ------------------------------------------------------------------------------ */

static void print_keypoint_names(FILE *stream, const char *names, int64_t count)
{
    fputs(", \"keypoints\": [", stream);
    for (int64_t i = 0; i < count; i++) {
        size_t size = strcspn(names, "\n");
        fputs(i ? ", " : "", stream);
        if (size > 0)
            dlpk_print_json_string(stream, names, size);
        else
            fprintf(stream, "\"%" PRId64 "\"", i);
        names += size + (names[size] == '\n');
    }
    putc(']', stream);
}

/* A pack counts keypoints from 0, and COCO's skeleton from 1. */
static void print_skeleton(FILE *stream, const char *skeleton)
{
    fputs(", \"skeleton\": [", stream);
    uint32_t from, to;
    for (size_t i = 0; dlpk_next_keypoint_pair(&skeleton, &from, &to); i++)
        fprintf(stream, "%s[%u,%u]", i ? "," : "", from + 1, to + 1);
    putc(']', stream);
}

static void print_categories(const dlpk_export *e, job *j)
{
    bool any_has_keypoints = memchr(j->has_keypoints, true, j->objects.class_count) != NULL;
    begin_list(j, "categories");
    for (uint64_t i = 0; i < j->objects.class_count; i++) {
        dlpk_spare_name spare;
        const char *name = dlpk_objects_class_name(e, &j->objects, i, spare);
        begin_entry(j, category_id(e, j, i));
        fputs(", \"name\": ", j->stream);
        dlpk_print_json_string(j->stream, name, strlen(name));
        if (j->keypoints != DLPK_NO_FIELD && (j->has_keypoints[i] || !any_has_keypoints)) {
            print_keypoint_names(j->stream, dlpk_export_metadata(e, "keypoint_names"),
                                 e->schema->fields[j->keypoints].shape[0]);
            print_skeleton(j->stream, dlpk_export_metadata(e, "skeleton"));
        }
        putc('}', j->stream);
    }
    fputs("\n]", j->stream);
}

/* ---- Files ----------------------------------------------------------------------------------- */

static dlpk_status print_captions(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    dlpk_value value;
    int64_t image_id;
    DLPK_TRY(read_image_id(e, j, &image_id, error));
    DLPK_TRY(dlpk_export_value(e, j->captions, &value, error));
    bool is_list = e->schema->fields[j->captions].list_depth > 1;
    const uint64_t whole[] = {0, value.size}, *ends = is_list ? value.offsets[0] : whole;
    const char *text = value.data ? value.data : "";
    for (uint64_t i = 0; !value.is_null && i < (is_list ? value.length : 1); i++) {
        begin_entry(j, (int64_t)j->entries + 1);
        fprintf(j->stream, ", \"image_id\": %" PRId64 ", \"caption\": ", image_id);
        dlpk_print_json_string(j->stream, text + ends[i], ends[i + 1] - ends[i]);
        putc('}', j->stream);
    }
    return DLPK_OK;
}

static dlpk_status print_image(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    const dlpk_picture *picture = &j->gallery.picture;
    int64_t id;
    DLPK_TRY(read_image_id(e, j, &id, error));
    begin_entry(j, id);
    fputs(", \"file_name\": ", j->stream);
    dlpk_print_json_string(j->stream, picture->name, strlen(picture->name));
    fprintf(j->stream, ", \"width\": %d, \"height\": %d}", picture->width, picture->height);
    return DLPK_OK;
}

/* Leaves the file's object open. */
static dlpk_status print_lists(dlpk_export *e, job *j, FILE *stream,
                               dlpk_export_step *print_annotations, dlpk_error *error)
{
    j->stream = stream;
    fputs("{\"info\": {}, \"licenses\": []", stream);
    begin_list(j, "images");
    DLPK_TRY(dlpk_gallery_each(e, &j->gallery, print_image, error));
    fputs("\n]", stream);
    begin_list(j, "annotations");
    DLPK_TRY(dlpk_gallery_each(e, &j->gallery, print_annotations, error));
    fputs("\n]", stream);
    return DLPK_OK;
}

static dlpk_status print_instances_file(dlpk_export *e, void *j, FILE *stream, dlpk_error *error)
{
    DLPK_TRY(print_lists(e, j, stream, print_objects, error));
    print_categories(e, j);
    fputs("}\n", stream);
    return DLPK_OK;
}

static dlpk_status print_captions_file(dlpk_export *e, void *j, FILE *stream, dlpk_error *error)
{
    DLPK_TRY(print_lists(e, j, stream, print_captions, error));
    fputs("}\n", stream);
    return DLPK_OK;
}

static dlpk_status write_image(dlpk_export *e, void *gallery, dlpk_error *error)
{
    return dlpk_gallery_write_image(e, gallery, "images", error);
}

static dlpk_status write_all(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    DLPK_TRY(dlpk_gallery_each(e, &j->gallery, write_image, error));
    if (j->objects.boxes_field != DLPK_NO_FIELD)
        DLPK_TRY(dlpk_export_file(e, "annotations/instances.json", print_instances_file, j, error));
    if (j->captions != DLPK_NO_FIELD)
        DLPK_TRY(dlpk_export_file(e, "annotations/captions.json", print_captions_file, j, error));
    return DLPK_OK;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static int compare_ids(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static dlpk_status collect_image_id(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    int64_t id;
    DLPK_TRY(read_image_id(e, j, &id, error));
    return dlpk_buffer_append(&j->image_ids, &id, sizeof id, error);
}

/* Merged packs may repeat an id, which would give one image the other's objects. */
static dlpk_status check_image_ids(dlpk_export *e, job *j, dlpk_error *error)
{
    DLPK_TRY(dlpk_export_each(e, collect_image_id, j, error));
    int64_t *ids = (int64_t *)j->image_ids.data;
    qsort(ids, e->subset->count, sizeof *ids, compare_ids);
    for (uint64_t i = 1; i < e->subset->count && j->image_id != DLPK_NO_FIELD; i++) {
        if (ids[i] != ids[i - 1])
            continue;
        dlpk_listener_note(e->listener,
                           "COCO cannot hold image ids that repeat, as %" PRId64
                           " does, so each image gets its sample number plus 1",
                           ids[i]);
        j->image_id = DLPK_NO_FIELD;
    }
    return DLPK_OK;
}

static dlpk_status choose_fields(dlpk_export *e, job *j, dlpk_error *error)
{
    const dlpk_exported_objects *objects = &j->objects;
    DLPK_TRY(dlpk_objects_find(e, &j->objects, error));
    j->iscrowd = dlpk_objects_hold_named(e, objects, "iscrowd", "list<bool>");
    j->area = dlpk_objects_hold_named(e, objects, "area", "list<float32>");
    j->polygons = dlpk_objects_hold(e, objects, "polygons", DLPK_MEANING_POLYGONS, 3);
    j->run_lengths = dlpk_objects_hold(e, objects, "run_lengths", DLPK_MEANING_RUN_LENGTHS, 2);
    j->keypoints = dlpk_objects_hold(e, objects, "keypoints", DLPK_MEANING_KEYPOINTS, 1);
    j->captions = dlpk_export_hold_named(e, "captions", "texts");
    if (j->captions == DLPK_NO_FIELD)
        j->captions = dlpk_export_hold_named(e, "text", "text");
    if (objects->boxes_field == DLPK_NO_FIELD && j->captions == DLPK_NO_FIELD)
        return dlpk_export_refuse(e, "boxes or captions", error);
    j->has_keypoints = dlpk_alloc_zeroed(objects->class_count + 1, sizeof(bool), error);
    if (!j->has_keypoints)
        return DLPK_ERR_MEMORY;
    j->image_id = dlpk_export_hold_named(e, "image_id", "int64");
    return j->image_id == DLPK_NO_FIELD ? DLPK_OK : check_image_ids(e, j, error);
}

static void note_losses(const dlpk_export *e, const job *j)
{
    dlpk_objects_note_losses(e, &j->objects, true);
    const char *pairs = dlpk_export_metadata(e, "flip_pairs");
    if (j->keypoints != DLPK_NO_FIELD && *pairs &&
        !strcasestr(dlpk_export_metadata(e, "keypoint_names"), "left"))
        dlpk_listener_note(e->listener,
                           "COCO holds flip pairs only as names with left and right; to pack "
                           "this again, give --flip-pairs %s",
                           pairs);
}

dlpk_status dlpk_export_coco(dlpk_export *e, dlpk_error *error)
{
    job j = {0};
    dlpk_status status = choose_fields(e, &j, error);
    if (status == DLPK_OK)
        status = dlpk_export_run(e, write_all, &j, error);
    if (status == DLPK_OK)
        note_losses(e, &j);
    free(j.has_keypoints);
    dlpk_buffer_free(&j.image_ids);
    return status;
}
