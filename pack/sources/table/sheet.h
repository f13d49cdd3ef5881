/* The rows of one or more tables below one header, with the images' names as the first column. */
#ifndef DLPK_PACK_SOURCES_TABLE_SHEET_H
#define DLPK_PACK_SOURCES_TABLE_SHEET_H

#include "pack/sources/annotated/finder.h"
#include "pack/sources/table/column_roles.h"
#include "pack/sources/table/grid.h"

typedef struct dlpk_column {
    char *name;      /* "column_2" where there is no header */
    size_t position; /* in its table, from 1 */
    bool is_unnamed;
    dlpk_column_role role;
    bool is_assigned; /* by --column */
} dlpk_column;

/* Set the first four members and leave the others zero. */
typedef struct dlpk_sheet {
    const dlpk_tree *tree;
    const dlpk_finder *finder;
    const dlpk_source_options *options;
    const dlpk_listener *listener;

    dlpk_grid grid;
    dlpk_column *columns;
    size_t column_count;
    bool found_nothing; /* adding failed since the file has no rows that name images */
    dlpk_buffer column_memory, row_files;
} dlpk_sheet;

/* Reads a table. Its columns join those of the same name. */
dlpk_status dlpk_sheet_add(dlpk_sheet *sheet, const dlpk_tree_file *file, dlpk_error *error);
void dlpk_sheet_free(dlpk_sheet *sheet);

/* The table that a row came from, and "labels.csv:3". */
const dlpk_tree_file *dlpk_sheet_file(const dlpk_sheet *sheet, size_t row);
dlpk_location dlpk_sheet_place(const dlpk_sheet *sheet, size_t row);

/* 0 if no column has this role. */
size_t dlpk_sheet_column(const dlpk_sheet *sheet, dlpk_column_role role);

/* Gives each column its role, and checks that those of a box are complete. */
dlpk_status dlpk_sheet_assign_roles(dlpk_sheet *sheet, dlpk_error *error);

#endif
