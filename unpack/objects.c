#include "unpack/objects.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Numbers without names are listed from 0 up, so they must be few. */
enum { MOST_UNNAMED_CLASSES = 1 << 20 };
enum { MOST_DECIMALS = 12 };

static size_t keep_if_aligned(dlpk_export *e, const dlpk_exported_objects *objects, size_t field)
{
    if (field == DLPK_NO_FIELD)
        return field;
    const char *group = e->schema->fields[field].group, *wanted = NULL;
    if (objects->boxes_field != DLPK_NO_FIELD)
        wanted = e->schema->fields[objects->boxes_field].group;
    e->held[field] = group && wanted && strcmp(group, wanted) == 0;
    return e->held[field] ? field : DLPK_NO_FIELD;
}

size_t dlpk_objects_hold(dlpk_export *e, const dlpk_exported_objects *objects, const char *name,
                         dlpk_meaning meaning, uint32_t list_depth)
{
    return keep_if_aligned(e, objects, dlpk_export_hold(e, name, meaning, list_depth));
}

size_t dlpk_objects_hold_named(dlpk_export *e, const dlpk_exported_objects *objects,
                               const char *name, const char *type)
{
    return keep_if_aligned(e, objects, dlpk_export_hold_named(e, name, type));
}

static dlpk_status count_unnamed_classes(dlpk_export *e, void *job, dlpk_error *error)
{
    dlpk_exported_objects *objects = job;
    DLPK_TRY(dlpk_objects_read(e, objects, error));
    for (uint64_t i = 0; i < objects->count; i++) {
        uint64_t number = dlpk_object_class(objects, i);
        if (number >= MOST_UNNAMED_CLASSES) {
            dlpk_error_set(error, DLPK_ERR_CONTENT,
                           "%s lists its classes from 0 up, which cannot be done for class %" PRId64
                           "; leave such samples out with --filter, or use --to webdataset",
                           e->title, (int64_t)number);
            dlpk_cursor_name_sample(e->cursor, error);
            return DLPK_ERR_CONTENT;
        }
        objects->class_count = DLPK_MAX(objects->class_count, number + 1);
    }
    return DLPK_OK;
}

dlpk_status dlpk_objects_find(dlpk_export *e, dlpk_exported_objects *out, dlpk_error *error)
{
    *out =
        (dlpk_exported_objects){.boxes_field = dlpk_export_hold(e, "boxes", DLPK_MEANING_BOXES, 1)};
    out->classes_field = dlpk_objects_hold(e, out, "box_labels", DLPK_MEANING_CLASS, 1);
    out->class_count = out->classes_field == DLPK_NO_FIELD ? 1 : e->schema->class_count;
    if (out->class_count == 0)
        DLPK_TRY(dlpk_export_each(e, count_unnamed_classes, out, error));
    out->unlabelled = 0;
    return DLPK_OK;
}

dlpk_status dlpk_objects_read(dlpk_export *e, dlpk_exported_objects *objects, dlpk_error *error)
{
    dlpk_value boxes, classes;
    DLPK_TRY(dlpk_export_value(e, objects->boxes_field, &boxes, error));
    DLPK_TRY(dlpk_export_value(e, objects->classes_field, &classes, error));
    bool is_null = boxes.is_null || (classes.is_null && objects->classes_field != DLPK_NO_FIELD);
    objects->unlabelled += is_null && objects->boxes_field != DLPK_NO_FIELD;
    objects->count = is_null ? 0 : boxes.length;
    objects->boxes = boxes.data;
    objects->classes = classes.data;
    return DLPK_OK;
}

const char *dlpk_objects_class_name(const dlpk_export *e, const dlpk_exported_objects *objects,
                                    uint64_t number, dlpk_spare_name spare)
{
    if (objects->classes_field == DLPK_NO_FIELD)
        return "object";
    if (number < e->schema->class_count)
        return e->schema->classes[number];
    snprintf(spare, sizeof(dlpk_spare_name), "%" PRIu64, number);
    return spare;
}

void dlpk_objects_note_losses(const dlpk_export *e, const dlpk_exported_objects *objects,
                              bool holds_class_ids)
{
    dlpk_export_note_count(e, objects->unlabelled,
                           "samples with null for boxes or their classes look like images "
                           "without objects");
    bool has_ids = false;
    for (size_t i = 0; i < e->schema->class_count; i++)
        has_ids |= e->schema->class_ids[i] != (int64_t)i;
    if (has_ids && !holds_class_ids)
        dlpk_listener_note(e->listener,
                           "%s cannot hold the classes' original ids; 'dlpack info' lists them",
                           e->title);
}

bool dlpk_next_keypoint_pair(const char **pairs, uint32_t *first, uint32_t *second)
{
    char *end;
    *first = (uint32_t)strtoul(*pairs, &end, 10);
    if (*end != '-')
        return false;
    *second = (uint32_t)strtoul(end + 1, &end, 10);
    *pairs = end + (*end == ',');
    return true;
}

double dlpk_short_decimal(float target, double offset, double scale)
{
    double exact = (target - offset) / scale, power = 1;
    for (int decimals = 0; decimals <= MOST_DECIMALS; decimals++) {
        double rounded = round(exact * power) / power;
        if ((float)(offset + rounded * scale) == target)
            return rounded;
        power *= 10;
    }
    return exact;
}
