/* How a field's values become members of a WebDataset shard. docs/export.md lists the rules. */
#ifndef DLPK_UNPACK_MEMBER_H
#define DLPK_UNPACK_MEMBER_H

#include <stdio.h>

#include "base/memory.h"

typedef enum dlpk_member_form {
    DLPK_AS_IMAGE,
    DLPK_AS_IS,      /* text and bytes */
    DLPK_AS_INTEGER, /* in decimal */
    DLPK_AS_NPY,
    DLPK_AS_GZIPPED_NPY, /* masks, which would otherwise outweigh their images */
    DLPK_AS_JSON,
} dlpk_member_form;

typedef struct dlpk_member_plan {
    dlpk_member_form form;
    char suffix[64]; /* what follows the key and its dot; ends with "*" for an image's extension */
} dlpk_member_plan;

void dlpk_member_plan_make(const dlpk_field *field, dlpk_member_plan *out);

/* Whether `dlpack build` can rebuild the field from its members. If not, it takes them as text. */
bool dlpk_member_keeps_type(const dlpk_field *field);

/* Replaces the content of `out`, for any form but an image's. The value is not null. */
dlpk_status dlpk_member_encode(const dlpk_field *field, dlpk_member_form form,
                               const dlpk_value *value, dlpk_buffer *out, dlpk_error *error);

#endif
