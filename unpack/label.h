/* Class numbers as people read them. */
#ifndef DLPK_UNPACK_LABEL_H
#define DLPK_UNPACK_LABEL_H

#include <string.h>

#include "format/schema.h"

/* The value must be a single class. */
static inline uint64_t dlpk_class_number(const dlpk_field *field, const dlpk_value *value)
{
    uint64_t number = 0;
    memcpy(&number, value->data, dlpk_dtype_size(field->dtype));
    return number;
}

/* NULL unless the value is a single class that has a name. */
static inline const char *dlpk_class_name_of(const dlpk_schema *schema, const dlpk_field *field,
                                             const dlpk_value *value)
{
    if (field->meaning != DLPK_MEANING_CLASS || field->list_depth > 0 || value->ndim > 0 ||
        value->is_null)
        return NULL;
    uint64_t number = dlpk_class_number(field, value);
    return number < schema->class_count ? schema->classes[number] : NULL;
}

#endif
