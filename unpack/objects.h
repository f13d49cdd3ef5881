/* A sample's objects, for the targets that list them one by one. */
#ifndef DLPK_UNPACK_OBJECTS_H
#define DLPK_UNPACK_OBJECTS_H

#include "unpack/export.h"

typedef struct dlpk_exported_objects {
    size_t boxes_field, classes_field; /* either may be DLPK_NO_FIELD */
    uint64_t class_count;              /* where classes have no names, one past the largest */
    uint64_t unlabelled;               /* samples that were read and have a null for boxes */

    /* The current sample's. */
    uint64_t count;
    const float *boxes;
    const int64_t *classes; /* NULL where they have none, which makes them class 0 */
} dlpk_exported_objects;

/* Finds and holds the boxes and their classes. */
dlpk_status dlpk_objects_find(dlpk_export *e, dlpk_exported_objects *out, dlpk_error *error);

/* As dlpk_export_hold and dlpk_export_hold_named, for fields with a row for each of the boxes. */
size_t dlpk_objects_hold(dlpk_export *e, const dlpk_exported_objects *objects, const char *name,
                         dlpk_meaning meaning, uint32_t list_depth);
size_t dlpk_objects_hold_named(dlpk_export *e, const dlpk_exported_objects *objects,
                               const char *name, const char *type);

dlpk_status dlpk_objects_read(dlpk_export *e, dlpk_exported_objects *objects, dlpk_error *error);

static inline uint64_t dlpk_object_class(const dlpk_exported_objects *objects, uint64_t object)
{
    return objects->classes ? (uint64_t)objects->classes[object] : 0;
}

/* How many entries an object has in a value of polygons or run lengths, which may be null. */
static inline uint64_t dlpk_object_entries(const dlpk_value *value, uint64_t object)
{
    return value->is_null ? 0 : value->offsets[0][object + 1] - value->offsets[0][object];
}

/* A class without a name is called by its number, which is then written into `spare`. */
typedef char dlpk_spare_name[24];
const char *dlpk_objects_class_name(const dlpk_export *e, const dlpk_exported_objects *objects,
                                    uint64_t number, dlpk_spare_name spare);

/* The notes that all these targets share. */
void dlpk_objects_note_losses(const dlpk_export *e, const dlpk_exported_objects *objects,
                              bool holds_class_ids);

/* Takes the first pair off metadata such as "1-2,3-4". False if there is none. */
bool dlpk_next_keypoint_pair(const char **pairs, uint32_t *first, uint32_t *second);

/* The number d with the fewest decimals for which offset + d * scale gives `target` as a float.
 * So labels come back exactly, and look as their source wrote them. */
double dlpk_short_decimal(float target, double offset, double scale);

#endif
