/* A table's column of classes: names or numbers, and one or several in a cell. */
#ifndef DLPK_PACK_SOURCES_TABLE_TABLE_LABELS_H
#define DLPK_PACK_SOURCES_TABLE_TABLE_LABELS_H

#include "pack/sources/annotated/annotated.h"
#include "pack/sources/table/sheet.h"

typedef struct dlpk_table_labels {
    const dlpk_sheet *sheet;
    size_t column; /* 0 if there is none */
    bool is_several, is_numeric;
    const int64_t *numbers; /* of the row that was read last */
    size_t count;

    char separators[2];
    bool in_brackets;
    int64_t largest;
    dlpk_buffer words, number_memory;
} dlpk_table_labels;

/* Fails where cells could hold one class or several. Free it even then. */
dlpk_status dlpk_table_labels_init(dlpk_table_labels *labels, const dlpk_sheet *sheet,
                                   dlpk_error *error);
void dlpk_table_labels_free(dlpk_table_labels *labels);

/* Sets `numbers` and `count`. */
dlpk_status dlpk_table_labels_read(dlpk_table_labels *labels, dlpk_annotated *table, size_t row,
                                   dlpk_error *error);

/* Names the classes from 0 to the largest by their numbers, so that they have a count. */
dlpk_status dlpk_table_labels_declare(const dlpk_table_labels *labels, dlpk_annotated *table,
                                      dlpk_error *error);

#endif
