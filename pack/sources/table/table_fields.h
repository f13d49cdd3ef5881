/* The columns of a table that become fields of their own names. */
#ifndef DLPK_PACK_SOURCES_TABLE_TABLE_FIELDS_H
#define DLPK_PACK_SOURCES_TABLE_TABLE_FIELDS_H

#include "pack/sources/table/table_boxes.h"

#define DLPK_NO_ROW SIZE_MAX

/* Set the first four members and leave the last zero. */
typedef struct dlpk_table_fields {
    const dlpk_sheet *sheet;
    dlpk_annotated *table;
    const dlpk_table_boxes *boxes;
    const size_t *earlier; /* for each row, the one before it about the same image */

    struct dlpk_table_field *fields; /* one for each column */
} dlpk_table_fields;

/* Gives the columns their types and adds them to the table. Free it even if this fails. */
dlpk_status dlpk_table_fields_declare(dlpk_table_fields *fields, dlpk_error *error);
void dlpk_table_fields_free(dlpk_table_fields *fields);

/* Adds a row's values, after its boxes. Messages give the cause alone. */
dlpk_status dlpk_table_fields_add(const dlpk_table_fields *fields, size_t row, dlpk_entry *entry,
                                  dlpk_error *error);

/* The last row before `row` about the same image that has anything in the column. */
size_t dlpk_table_earlier_value(const dlpk_table_fields *fields, size_t row, size_t column);

/* Whether two rows have the same in a column. */
bool dlpk_table_cells_agree(const dlpk_table_fields *fields, size_t a, size_t b, size_t column);

#endif
