#include "pack/sources/table/table_labels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pack/sources/table/column_values.h"
#include "pack/sources/text/text_number.h"

/* The different cells of the column, sorted. */
typedef struct cell_set {
    const char **texts;
    size_t count;
} cell_set;

static const char *name_of(const dlpk_table_labels *labels)
{
    return labels->sheet->columns[labels->column].name;
}

/* ---- One class or several -------------------------------------------------------------------- */

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void collect_cells(const dlpk_table_labels *labels, cell_set *set)
{
    const dlpk_grid *grid = &labels->sheet->grid;
    for (size_t row = 0; row < grid->row_count; row++)
        set->texts[row] = dlpk_grid_text(grid, row, labels->column);
    qsort(set->texts, grid->row_count, sizeof *set->texts, compare_texts);
    for (size_t i = 0; i < grid->row_count; i++)
        if (*set->texts[i] &&
            (set->count == 0 || strcmp(set->texts[set->count - 1], set->texts[i]) != 0))
            set->texts[set->count++] = set->texts[i];
}

/* The separator that cells would have, if they held several classes. */
static char likely_separator(const cell_set *cells)
{
    for (const char *separator = "|;, "; *separator; separator++)
        for (size_t i = 0; i < cells->count; i++)
            if (strchr(cells->texts[i], *separator))
                return *separator;
    return '\0';
}

/* As pandas writes a list: ['cat', 'dog']. */
static bool all_in_brackets(const cell_set *cells)
{
    for (size_t i = 0; i < cells->count; i++)
        if (*cells->texts[i] != '[' || cells->texts[i][strlen(cells->texts[i]) - 1] != ']')
            return false;
    return cells->count > 0;
}

/* "cat dog" is in doubt where "cat" and "dog" are classes too, and "golden retriever" is not. */
static bool parts_stand_alone(const dlpk_buffer *words, const cell_set *cells)
{
    for (char *word = NULL; (word = dlpk_grid_next_word(words, word));) {
        int64_t number;
        if (!dlpk_text_to_integer(word, &number) &&
            !bsearch(&word, cells->texts, cells->count, sizeof *cells->texts, compare_texts))
            return false;
    }
    return true;
}

static dlpk_status refuse_doubt(dlpk_table_labels *labels, const cell_set *cells, char separator,
                                bool always, dlpk_error *error)
{
    const dlpk_grid *grid = &labels->sheet->grid;
    const dlpk_column *column = &labels->sheet->columns[labels->column];
    for (size_t row = 0; row < grid->row_count; row++) {
        const char *text = dlpk_grid_text(grid, row, labels->column);
        if (!strchr(text, separator))
            continue;
        DLPK_TRY(dlpk_grid_split(grid, row, labels->column, (char[]){separator, '\0'},
                                 &labels->words, error));
        if (always || parts_stand_alone(&labels->words, cells))
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s: '%.100s' may be one class or several; say which with --column "
                             "label=%.60s or --column labels=%.60s",
                             dlpk_sheet_place(labels->sheet, row).text, text, column->name,
                             column->name);
    }
    return DLPK_OK;
}

static dlpk_status choose_separator(dlpk_table_labels *labels, const cell_set *cells,
                                    dlpk_error *error)
{
    const dlpk_column *column = &labels->sheet->columns[labels->column];
    bool is_plural = column->role == DLPK_COLUMN_LABELS;
    for (size_t row = 0; row < labels->sheet->grid.row_count; row++)
        labels->is_several |= dlpk_grid_cell_at(&labels->sheet->grid, row, labels->column).is_list;
    if (labels->is_several || (column->is_assigned && !is_plural))
        return DLPK_OK;
    labels->in_brackets = all_in_brackets(cells);
    char separator = likely_separator(cells);
    if (labels->in_brackets && separator != ' ')
        separator = ',';
    dlpk_plain_name plain = dlpk_plain_name_of(column->name);
    /* "labels" is a usual name for one label too. */
    labels->is_several = labels->in_brackets || column->is_assigned ||
                         !strcmp(plain.text, "tags") || !strcmp(plain.text, "multilabel") ||
                         (is_plural && separator && strchr("|;", separator));
    if (!labels->is_several)
        return separator
                   ? refuse_doubt(labels, cells, separator, is_plural || separator == '|', error)
                   : DLPK_OK;
    labels->separators[0] = labels->in_brackets && strchr(cells->texts[0], '\'') ? ',' : separator;
    if (separator && !labels->in_brackets)
        dlpk_listener_note(labels->sheet->listener,
                           "column '%.60s' holds several classes in a cell, with '%c' between",
                           column->name, separator);
    return DLPK_OK;
}

/* ---- Names or numbers ------------------------------------------------------------------------ */

static dlpk_status split_row(dlpk_table_labels *labels, size_t row, dlpk_error *error)
{
    char separators[] = {'[', ']', labels->separators[0], '\0'};
    return dlpk_grid_split(&labels->sheet->grid, row, labels->column,
                           labels->in_brackets ? separators : labels->separators, &labels->words,
                           error);
}

static dlpk_status choose_numbering(dlpk_table_labels *labels, dlpk_error *error)
{
    size_t numbers = 0, names = 0, name_row = 0;
    bool has_codes = false;
    for (size_t row = 0; row < labels->sheet->grid.row_count; row++) {
        DLPK_TRY(split_row(labels, row, error));
        for (char *word = NULL; (word = dlpk_grid_next_word(&labels->words, word));) {
            int64_t number;
            bool is_code = dlpk_text_is_code(word);
            has_codes |= is_code;
            if (!is_code && dlpk_text_to_integer(word, &number)) {
                numbers++;
                labels->largest = DLPK_MAX(labels->largest, number);
            } else if (!dlpk_text_is_gap(word) && names++ == 0) {
                name_row = row;
            }
        }
    }
    labels->is_numeric = numbers > 0 && names == 0;
    /* One slip must not renumber all the other rows. */
    if (names > 0 && numbers > names && !has_codes && !labels->sheet->options->classes &&
        !labels->sheet->columns[labels->column].is_assigned)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: the label '%.60s' is no whole number, as most are; mend it, or take "
                         "all as names with --column label%s=%.60s",
                         dlpk_sheet_place(labels->sheet, name_row).text,
                         dlpk_grid_text(&labels->sheet->grid, name_row, labels->column),
                         labels->is_several ? "s" : "", name_of(labels));
    if (names > 0 && (numbers > 0 || has_codes))
        dlpk_listener_note(labels->sheet->listener,
                           "%s: because of '%.60s', the labels in column '%.60s' are names, and "
                           "get new numbers",
                           dlpk_sheet_place(labels->sheet, name_row).text,
                           dlpk_grid_text(&labels->sheet->grid, name_row, labels->column),
                           name_of(labels));
    return DLPK_OK;
}

/* ---- The interface --------------------------------------------------------------------------- */

dlpk_status dlpk_table_labels_init(dlpk_table_labels *labels, const dlpk_sheet *sheet,
                                   dlpk_error *error)
{
    *labels = (dlpk_table_labels){.sheet = sheet};
    labels->column = dlpk_sheet_column(sheet, DLPK_COLUMN_LABEL);
    if (!labels->column)
        labels->column = dlpk_sheet_column(sheet, DLPK_COLUMN_LABELS);
    if (!labels->column)
        return DLPK_OK;
    cell_set cells = {dlpk_alloc(sheet->grid.row_count, sizeof *cells.texts, error), 0};
    if (!cells.texts)
        return DLPK_ERR_MEMORY;
    collect_cells(labels, &cells);
    dlpk_status status = choose_separator(labels, &cells, error);
    if (status == DLPK_OK)
        status = choose_numbering(labels, error);
    free(cells.texts);
    return status;
}

void dlpk_table_labels_free(dlpk_table_labels *labels)
{
    dlpk_buffer_free(&labels->words);
    dlpk_buffer_free(&labels->number_memory);
}

static dlpk_status number_name(const dlpk_table_labels *labels, dlpk_annotated *table, char *name,
                               int64_t *out, dlpk_error *error)
{
    char *last = name + strlen(name) - 1;
    if (!labels->in_brackets || last == name || *name != *last || !strchr("'\"", *name))
        return dlpk_annotated_class(table, name, out, error);
    *last = '\0';
    dlpk_status status = dlpk_annotated_class(table, name + 1, out, error);
    *last = *name;
    return status;
}

dlpk_status dlpk_table_labels_read(dlpk_table_labels *labels, dlpk_annotated *table, size_t row,
                                   dlpk_error *error)
{
    labels->count = labels->number_memory.size = 0;
    if (!labels->column)
        return DLPK_OK;
    DLPK_TRY(split_row(labels, row, error));
    for (char *word = NULL; (word = dlpk_grid_next_word(&labels->words, word));) {
        int64_t number;
        if (!labels->is_numeric)
            DLPK_TRY(number_name(labels, table, word, &number, error));
        else if (!dlpk_text_to_integer(word, &number))
            continue;
        size_t known = labels->sheet->options->class_count;
        if (labels->is_numeric && known > 0 && (uint64_t)number >= known)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "there is no class %s, as --classes names those from 0 to %zu", word,
                             known - 1);
        DLPK_TRY(dlpk_buffer_append(&labels->number_memory, &number, sizeof number, error));
        labels->count++;
    }
    labels->numbers = (const int64_t *)labels->number_memory.data;
    return DLPK_OK;
}

dlpk_status dlpk_table_labels_declare(const dlpk_table_labels *labels, dlpk_annotated *table,
                                      dlpk_error *error)
{
    if (labels->largest >= DLPK_MAX_CLASSES)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "column '%.60s' has the class %" PRId64 ", past the limit of %u classes",
                         name_of(labels), labels->largest, DLPK_MAX_CLASSES);
    for (int64_t number = 0; number <= labels->largest; number++) {
        char name[24];
        snprintf(name, sizeof name, "%" PRId64, number);
        DLPK_TRY(dlpk_annotated_declare_class(table, name, number, error));
    }
    return DLPK_OK;
}
