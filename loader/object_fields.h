/* The fields that have a row for each object, and the parts that some of them play. */
#ifndef DLPK_LOADER_OBJECT_FIELDS_H
#define DLPK_LOADER_OBJECT_FIELDS_H

#include "loader/provider.h"

/* Each number may be DLPK_NO_FIELD. */
typedef struct dlpk_object_fields {
    const char *group; /* NULL if the dataset has no objects */
    size_t boxes;      /* these decide which objects are left */
    size_t classes, crowd, area;
    size_t keypoints; /* those that the dataset's flip pairs are for */
    size_t polygons, run_lengths;
} dlpk_object_fields;

/* The group is the one called "objects", or else that of the first boxes. */
dlpk_object_fields dlpk_object_fields_find(const dlpk_provider *provider);

bool dlpk_object_fields_hold(const dlpk_object_fields *objects, const dlpk_field *field);

#endif
