#include "pack/sources/table/grid.h"

#include <string.h>

#include "format/schema.h"
#include "pack/sources/text/text_file.h"

const dlpk_grid_row *dlpk_grid_row_at(const dlpk_grid *grid, size_t row)
{
    return (const dlpk_grid_row *)grid->rows.data + row;
}

dlpk_grid_cell dlpk_grid_cell_at(const dlpk_grid *grid, size_t row, size_t column)
{
    const dlpk_grid_row *found = dlpk_grid_row_at(grid, row);
    if (column >= found->cell_count)
        return (dlpk_grid_cell){0};
    return ((const dlpk_grid_cell *)grid->cells.data)[found->first_cell + column];
}

const char *dlpk_grid_text(const dlpk_grid *grid, size_t row, size_t column)
{
    dlpk_grid_cell cell = dlpk_grid_cell_at(grid, row, column);
    return cell.count > 0 ? (const char *)grid->text.data + cell.at : "";
}

static dlpk_status add_trimmed(dlpk_buffer *words, const char *text, size_t size, dlpk_error *error)
{
    DLPK_TRY(dlpk_buffer_reserve(words, words->size + size + 1, error));
    char *word = memcpy(words->data + words->size, text, size);
    word[size] = '\0';
    const char *trimmed = dlpk_text_trim(word);
    if (*trimmed)
        words->size += strlen(memmove(word, trimmed, strlen(trimmed) + 1)) + 1;
    return DLPK_OK;
}

dlpk_status dlpk_grid_split(const dlpk_grid *grid, size_t row, size_t column,
                            const char *separators, dlpk_buffer *words, dlpk_error *error)
{
    words->size = 0;
    const char *at = dlpk_grid_text(grid, row, column);
    for (uint32_t left = dlpk_grid_cell_at(grid, row, column).count; left > 0;) {
        size_t size = strcspn(at, separators);
        DLPK_TRY(add_trimmed(words, at, size, error));
        left -= at[size] == '\0';
        at += size + 1;
    }
    return DLPK_OK;
}

char *dlpk_grid_next_word(const dlpk_buffer *words, char *word)
{
    size_t at = word ? (size_t)(word - (char *)words->data) + strlen(word) + 1 : 0;
    return at < words->size ? (char *)words->data + at : NULL;
}

dlpk_status dlpk_grid_add_value(dlpk_grid *grid, dlpk_grid_cell *cell, const char *text,
                                dlpk_error *error)
{
    if (cell->count++ == 0)
        cell->at = grid->text.size;
    return dlpk_buffer_append(&grid->text, text, strlen(text) + 1, error);
}

dlpk_status dlpk_grid_add_cell(dlpk_grid *grid, dlpk_grid_cell cell, dlpk_error *error)
{
    return dlpk_buffer_append(&grid->cells, &cell, sizeof cell, error);
}

dlpk_status dlpk_grid_end_row(dlpk_grid *grid, size_t line, dlpk_error *error)
{
    const dlpk_grid_cell *cells = (const dlpk_grid_cell *)grid->cells.data;
    size_t end = grid->cells.size / sizeof *cells;
    while (end > grid->open_cell && cells[end - 1].count == 0 && !cells[end - 1].is_list)
        end--;
    dlpk_grid_row row = {grid->open_cell, end - grid->open_cell, line};
    grid->cells.size = end * sizeof *cells;
    grid->open_cell = end;
    if (row.cell_count == 0)
        return DLPK_OK;
    if (row.cell_count > DLPK_MAX_FIELDS)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "%s:%zu: it is past the limit of %d fields",
                         grid->name, line, DLPK_MAX_FIELDS);
    DLPK_TRY(dlpk_buffer_append(&grid->rows, &row, sizeof row, error));
    grid->row_count++;
    grid->column_count = DLPK_MAX(grid->column_count, row.cell_count);
    return DLPK_OK;
}

void dlpk_grid_free(dlpk_grid *grid)
{
    dlpk_buffer_free(&grid->rows);
    dlpk_buffer_free(&grid->cells);
    dlpk_buffer_free(&grid->text);
    *grid = (dlpk_grid){.name = grid->name};
}
