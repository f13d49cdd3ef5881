/* The boxes of a table: a row for each in four columns, or lists of them in a cell. */
#ifndef DLPK_PACK_SOURCES_TABLE_TABLE_BOXES_H
#define DLPK_PACK_SOURCES_TABLE_TABLE_BOXES_H

#include "pack/sources/table/column_values.h"
#include "pack/sources/table/table_labels.h"

typedef struct dlpk_table_boxes {
    const dlpk_sheet *sheet;
    unsigned has; /* as in dlpk_annotated_traits; 0 if the table has no boxes */
    bool normalised;
    bool are_listed; /* some row has several */
    size_t count;    /* of the row that was read last */

    dlpk_column_role form; /* XYXY, XYWH or CXCYWH */
    dlpk_column_role parts[4];
    size_t part_count; /* 1 where a cell has the whole box */
    size_t columns[DLPK_COLUMN_ROLE_COUNT];
    dlpk_column_values values[DLPK_COLUMN_ROLE_COUNT];
    dlpk_buffer words, numbers[DLPK_COLUMN_ROLE_COUNT];
} dlpk_table_boxes;

/* Free it even if this fails. */
dlpk_status dlpk_table_boxes_init(dlpk_table_boxes *boxes, const dlpk_sheet *sheet,
                                  dlpk_error *error);
void dlpk_table_boxes_free(dlpk_table_boxes *boxes);

/* Whether a row's cells for boxes are empty. */
dlpk_status dlpk_table_boxes_are_absent(dlpk_table_boxes *boxes, size_t row, bool *out,
                                        dlpk_error *error);

/* Adds a row's objects, whose `labels` have been read. Messages give the cause alone. */
dlpk_status dlpk_table_boxes_add(dlpk_table_boxes *boxes, const dlpk_table_labels *labels,
                                 size_t row, dlpk_annotated *table, dlpk_entry *entry,
                                 dlpk_error *error);

#endif
