/* What kind of values a table's column holds, judged from all of them. */
#ifndef DLPK_PACK_SOURCES_TABLE_COLUMN_VALUES_H
#define DLPK_PACK_SOURCES_TABLE_COLUMN_VALUES_H

#include "pack/sources/table/sheet.h"

typedef enum dlpk_value_kind {
    DLPK_VALUES_NONE,
    DLPK_VALUES_BOOL,
    DLPK_VALUES_INT,
    DLPK_VALUES_FLOAT,
    DLPK_VALUES_TEXT,
} dlpk_value_kind;

typedef struct dlpk_column_values {
    dlpk_value_kind kind;
    bool has_lists, has_gaps;
    bool has_decimal_commas;
} dlpk_column_values;

/* Notes why a column that is mostly numbers is text, and fails where numbers can be read two ways.
 */
dlpk_status dlpk_column_examine(const dlpk_sheet *sheet, size_t column, dlpk_column_values *out,
                                dlpk_error *error);

/* A number of such a column, which may be infinite. */
bool dlpk_column_number(const dlpk_column_values *values, const char *text, double *out);

/* Whether it stands for no number: "", "NaN", "n/a" and the like. */
bool dlpk_text_is_gap(const char *text);

/* Whether a number would lose something of it, as of "007". */
bool dlpk_text_is_code(const char *text);

#endif
