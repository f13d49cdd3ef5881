#include "loader/object_fields.h"

#include <string.h>

#define OBJECTS "objects"

bool dlpk_object_fields_hold(const dlpk_object_fields *objects, const dlpk_field *field)
{
    return objects->group && field->group && strcmp(objects->group, field->group) == 0;
}

static const char *find_group(const dlpk_provider *provider)
{
    const char *found = NULL;
    for (size_t i = 0; i < provider->field_count; i++) {
        const dlpk_field *field = &provider->fields[i];
        if (field->group && strcmp(field->group, OBJECTS) == 0)
            return field->group;
        if (!found && field->meaning == DLPK_MEANING_BOXES)
            found = field->group;
    }
    return found;
}

/* The one with the usual name, or else the first. */
static size_t find_by_meaning(const dlpk_provider *provider, const dlpk_object_fields *objects,
                              dlpk_meaning meaning, const char *name)
{
    size_t found = DLPK_NO_FIELD;
    for (size_t i = 0; i < provider->field_count; i++) {
        const dlpk_field *field = &provider->fields[i];
        if (dlpk_object_fields_hold(objects, field) && field->meaning == meaning &&
            (found == DLPK_NO_FIELD || strcmp(field->name, name) == 0))
            found = i;
    }
    return found;
}

/* A field of that name with one number for each object, in a dtype up to `widest`. */
static size_t find_by_name(const dlpk_provider *provider, const dlpk_object_fields *objects,
                           const char *name, dlpk_dtype widest)
{
    size_t at = dlpk_provider_find(provider, name);
    if (at == DLPK_NO_FIELD)
        return at;
    const dlpk_field *field = &provider->fields[at];
    bool is_number = field->meaning == DLPK_MEANING_NUMBERS || field->meaning == DLPK_MEANING_CLASS;
    bool fits = is_number && field->list_depth == 1 && field->ndim == 0 && field->dtype <= widest;
    return fits && dlpk_object_fields_hold(objects, field) ? at : DLPK_NO_FIELD;
}

dlpk_object_fields dlpk_object_fields_find(const dlpk_provider *provider)
{
    dlpk_object_fields found = {.group = find_group(provider)};
    found.boxes = find_by_meaning(provider, &found, DLPK_MEANING_BOXES, "boxes");
    found.keypoints = find_by_meaning(provider, &found, DLPK_MEANING_KEYPOINTS, "keypoints");
    found.polygons = find_by_meaning(provider, &found, DLPK_MEANING_POLYGONS, "polygons");
    found.run_lengths = find_by_meaning(provider, &found, DLPK_MEANING_RUN_LENGTHS, "run_lengths");
    found.classes = find_by_name(provider, &found, "box_labels", DLPK_INT64);
    found.crowd = find_by_name(provider, &found, "iscrowd", DLPK_INT64);
    found.area = find_by_name(provider, &found, "area", DLPK_FLOAT64);
    return found;
}
