/* The cells of a table, whichever way it was saved, before any has a meaning. */
#ifndef DLPK_PACK_SOURCES_TABLE_GRID_H
#define DLPK_PACK_SOURCES_TABLE_GRID_H

#include "pack/sources/tree/tree.h"

/* A value is text. A list holds `count` values, each after the NUL of the one before. */
typedef struct dlpk_grid_cell {
    size_t at;
    uint32_t count;
    bool is_list;
    bool is_string; /* JSON had it in quotes, so it is no number whatever it looks like */
} dlpk_grid_cell;

typedef struct dlpk_grid_row {
    size_t first_cell, cell_count, line;
} dlpk_grid_row;

/* Start from all zeroes but the name. Rows may differ in length, and none is empty. */
typedef struct dlpk_grid {
    const char *name;
    size_t row_count, column_count;
    char separator; /* 0 for JSON */

    dlpk_buffer rows, cells, text;
    size_t open_cell; /* the first of the row that is being added */
} dlpk_grid;

/* Whether a cell names one of the images. The separator that gives most of those is the table's. */
typedef struct dlpk_image_test {
    bool (*passes)(const void *context, const char *text);
    const void *context;
} dlpk_image_test;

/* CSV, TSV or a list separated by spaces, from decoded text. */
dlpk_status dlpk_grid_read_separated(dlpk_grid *grid, const char *text, dlpk_image_test images,
                                     dlpk_error *error);

/* JSON Lines or an array of objects, from a file and its decoded text. The first row is the header,
 * with a column "a.b" for what is nested in "a". */
dlpk_status dlpk_grid_read_json(dlpk_grid *grid, const dlpk_tree *tree, const dlpk_tree_file *file,
                                const char *text, dlpk_error *error);
void dlpk_grid_free(dlpk_grid *grid);

const dlpk_grid_row *dlpk_grid_row_at(const dlpk_grid *grid, size_t row);

/* Past the end of a row, cells are empty: they have no values, and their text is "". */
dlpk_grid_cell dlpk_grid_cell_at(const dlpk_grid *grid, size_t row, size_t column);
const char *dlpk_grid_text(const dlpk_grid *grid, size_t row, size_t column);

/* Replaces the content of `words` with a cell's values, cut at each of `separators` and trimmed.
 * Each ends with NUL, and none is empty. */
dlpk_status dlpk_grid_split(const dlpk_grid *grid, size_t row, size_t column,
                            const char *separators, dlpk_buffer *words, dlpk_error *error);

/* Goes through such words, starting from NULL. Gives NULL after the last. */
char *dlpk_grid_next_word(const dlpk_buffer *words, char *word);

/* For the readers. The first adds a value to a cell that starts as zeroes, and no other cell's
 * may come in between. The last drops a row that has nothing in it. */
dlpk_status dlpk_grid_add_value(dlpk_grid *grid, dlpk_grid_cell *cell, const char *text,
                                dlpk_error *error);
dlpk_status dlpk_grid_add_cell(dlpk_grid *grid, dlpk_grid_cell cell, dlpk_error *error);
dlpk_status dlpk_grid_end_row(dlpk_grid *grid, size_t line, dlpk_error *error);

#endif
