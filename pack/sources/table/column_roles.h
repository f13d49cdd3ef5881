/* What a table's column stands for, as its name or --column says. */
#ifndef DLPK_PACK_SOURCES_TABLE_COLUMN_ROLES_H
#define DLPK_PACK_SOURCES_TABLE_COLUMN_ROLES_H

#include "pack/sources/source.h"

typedef enum dlpk_column_role {
    /* Any number of columns may have these three. */
    DLPK_COLUMN_FIELD, /* a field of its own name */
    DLPK_COLUMN_TEXT,  /* the same, and text even if it looks like numbers */
    DLPK_COLUMN_SKIP,

    DLPK_COLUMN_FILE,
    DLPK_COLUMN_LABEL,
    DLPK_COLUMN_LABELS,
    DLPK_COLUMN_SPLIT,
    /* From here on they are about boxes. */
    DLPK_COLUMN_X1,
    DLPK_COLUMN_Y1,
    DLPK_COLUMN_X2,
    DLPK_COLUMN_Y2,
    DLPK_COLUMN_CX,
    DLPK_COLUMN_CY,
    DLPK_COLUMN_W,
    DLPK_COLUMN_H,
    DLPK_COLUMN_XYXY,
    DLPK_COLUMN_XYWH,
    DLPK_COLUMN_CXCYWH,
    DLPK_COLUMN_WIDTH, /* of the image */
    DLPK_COLUMN_HEIGHT,
    DLPK_COLUMN_DIFFICULT,
    DLPK_COLUMN_ISCROWD,
    DLPK_COLUMN_AREA,
    DLPK_COLUMN_ROLE_COUNT,
} dlpk_column_role;

/* A name in small letters, without spaces and punctuation: "File Name" is "filename". */
typedef struct dlpk_plain_name {
    char text[64];
} dlpk_plain_name;

dlpk_plain_name dlpk_plain_name_of(const char *name);

/* The role that a name suggests. Of several columns for one role the lowest `rank` has it. */
dlpk_column_role dlpk_column_role_suggested(const char *name, size_t *rank);

/* Takes --column ROLE=NAME apart. */
dlpk_status dlpk_column_option_parse(const char *option, dlpk_column_role *role, const char **name,
                                     dlpk_error *error);

/* Whether that NAME means a column that has this name and this position, from 1. */
bool dlpk_column_is_meant(const char *wanted, const char *name, size_t position);

#endif
