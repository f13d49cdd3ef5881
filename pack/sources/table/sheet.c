/* Finds a table's header and the column that names the images. */
#include "pack/sources/table/sheet.h"

#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/text/text_number.h"

/* So many rows at the top decide both. */
enum { TRIAL_ROWS = 200 };

#define NONE SIZE_MAX

typedef struct table {
    dlpk_sheet *sheet;
    const dlpk_tree_file *file;
    dlpk_grid grid;
    size_t header, first_row, file_column;
} table;

static bool names_image(const void *finder, const char *text)
{
    return *text && dlpk_finder_find(finder, text, NULL).file;
}

static const char *name_of(const table *t, size_t column)
{
    return t->header == NONE ? "" : dlpk_grid_text(&t->grid, t->header, column);
}

static size_t line_of(const table *t, size_t row)
{
    return dlpk_grid_row_at(&t->grid, row)->line;
}

/* ---- The header ------------------------------------------------------------------------------ */

typedef struct row_traits {
    size_t filled, known; /* cells, and those that are usual names of columns */
    bool has_image, has_file_name, has_number;
} row_traits;

static row_traits examine(const table *t, size_t row)
{
    row_traits traits = {0};
    for (size_t i = 0; i < dlpk_grid_row_at(&t->grid, row)->cell_count; i++) {
        const char *text = dlpk_grid_text(&t->grid, row, i);
        size_t rank;
        double number;
        traits.filled += *text != '\0';
        traits.known += dlpk_column_role_suggested(text, &rank) != DLPK_COLUMN_FIELD;
        traits.has_image |= names_image(t->sheet->finder, text);
        traits.has_file_name |= dlpk_image_extension(text) > 0;
        traits.has_number |= dlpk_text_to_number(text, &number);
    }
    return traits;
}

/* Whether a row has a value that comes again below it, as a label would and a name would not. */
static bool recurs(const table *t, size_t row)
{
    for (size_t i = 0; i < dlpk_grid_row_at(&t->grid, row)->cell_count; i++) {
        const char *text = dlpk_grid_text(&t->grid, row, i);
        for (size_t below = row + 1; *text && below < t->grid.row_count; below++)
            if (strcmp(text, dlpk_grid_text(&t->grid, below, i)) == 0)
                return true;
    }
    return false;
}

/* Above the first row that names an image there may be a title, a header, and rows whose images are
 * absent. The header has most of the usual names, or else is the first full row of words. */
static void find_header(table *t)
{
    size_t most_known = 0, end = 0, full = NONE;
    t->header = NONE;
    for (; end < DLPK_MIN(t->grid.row_count, TRIAL_ROWS); end++) {
        row_traits row = examine(t, end);
        /* Columns may be called 0, 1 and 2, as images may. */
        bool has_numbered_columns = end == 0 && row.known > 0 && row.filled > 2 &&
                                    !names_image(t->sheet->finder, dlpk_grid_text(&t->grid, 0, 0));
        if (row.has_file_name || (row.has_image && !has_numbered_columns))
            break;
        size_t weight = row.known > 0 && (!row.has_number || end == 0) ? row.known + row.filled : 0;
        if (weight > most_known) {
            most_known = weight;
            t->header = end;
        }
        size_t next = DLPK_MIN(end + 1, t->grid.row_count - 1);
        if (full == NONE && row.filled > 1 &&
            dlpk_grid_row_at(&t->grid, end)->cell_count >=
                dlpk_grid_row_at(&t->grid, next)->cell_count)
            full = end;
    }
    if (t->header == NONE && full != NONE && !examine(t, full).has_number && !recurs(t, full))
        t->header = full;
    t->first_row = t->header != NONE ? t->header + 1 : 0;
}

/* ---- The column of the images ---------------------------------------------------------------- */

/* What speaks for a column, the weightiest first, as a row number or a numeric label may be some
 * image's name by chance. All are 0 for a column that cannot be the one. */
typedef struct evidence {
    uint8_t finds_with_extension, has_extension, finds_any, by_name, found;
} evidence;

_Static_assert(TRIAL_ROWS <= UINT8_MAX, "`found` counts them");

static evidence weigh_file_column(const table *t, size_t column)
{
    evidence e = {0};
    size_t end = DLPK_MIN(t->grid.row_count, t->first_row + TRIAL_ROWS), rank = 0;
    for (size_t row = t->first_row; row < end; row++) {
        const char *text = dlpk_grid_text(&t->grid, row, column);
        bool is_found = names_image(t->sheet->finder, text);
        e.finds_with_extension |= is_found && dlpk_image_extension(text);
        e.has_extension |= dlpk_image_extension(text) > 0;
        e.finds_any |= is_found;
        e.found += is_found;
    }
    dlpk_column_role role = dlpk_column_role_suggested(name_of(t, column), &rank);
    if (role == DLPK_COLUMN_FILE)
        e.by_name = (uint8_t)(UINT8_MAX - rank);
    else if (role == DLPK_COLUMN_FIELD && (e.finds_any || e.has_extension))
        e.by_name = t->header == NONE ? column == 0 : *name_of(t, column) != '\0';
    else
        return (evidence){0};
    return e;
}

static dlpk_status find_file_column(table *t, dlpk_error *error)
{
    const dlpk_source_options *options = t->sheet->options;
    for (size_t i = 0; i < options->column_count; i++) {
        dlpk_column_role role;
        const char *wanted;
        DLPK_TRY(dlpk_column_option_parse(options->columns[i], &role, &wanted, error));
        if (role != DLPK_COLUMN_FILE)
            continue;
        for (t->file_column = 0; t->file_column < t->grid.column_count; t->file_column++)
            if (dlpk_column_is_meant(wanted, name_of(t, t->file_column), t->file_column + 1))
                return DLPK_OK;
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "--column %s: %s has no such column",
                         options->columns[i], t->grid.name);
    }
    evidence best = {0};
    t->sheet->found_nothing = true;
    for (size_t column = 0; column < t->grid.column_count; column++) {
        evidence e = weigh_file_column(t, column);
        if (memcmp(&e, &best, sizeof e) > 0) {
            best = e;
            t->sheet->found_nothing = false;
            t->file_column = column;
        }
    }
    if (t->sheet->found_nothing)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: no column names any of the source's images; check that the two "
                         "belong together, or say which does with --column file=NAME",
                         t->grid.name);
    return DLPK_OK;
}

/* ---- Joining --------------------------------------------------------------------------------- */

/* Finds or adds the sheet's column for one of the table's. */
static dlpk_status join_column(table *t, size_t column, size_t *out, dlpk_error *error)
{
    dlpk_sheet *sheet = t->sheet;
    dlpk_column joined = {.position = column + 1, .is_unnamed = !*name_of(t, column)};
    joined.name = joined.is_unnamed ? dlpk_format(error, "column_%zu", column + 1)
                                    : dlpk_strdup(name_of(t, column), error);
    if (!joined.name)
        return DLPK_ERR_MEMORY;
    /* pandas writes its row numbers without a name, and reads them back as "Unnamed: 0". */
    if (t->header != NONE && column == 0 &&
        (joined.is_unnamed || strcmp(joined.name, "Unnamed: 0") == 0))
        joined.role = DLPK_COLUMN_SKIP;
    *out = column != t->file_column;
    if (column == t->file_column)
        joined.role = DLPK_COLUMN_FILE;
    while (*out > 0 && *out < sheet->column_count &&
           strcmp(sheet->columns[*out].name, joined.name) != 0)
        ++*out;
    dlpk_status status = DLPK_OK;
    if (*out == sheet->column_count)
        status = dlpk_buffer_append(&sheet->column_memory, &joined, sizeof joined, error);
    if (status != DLPK_OK || *out < sheet->column_count)
        free(joined.name);
    sheet->columns = (dlpk_column *)sheet->column_memory.data;
    sheet->column_count = sheet->column_memory.size / sizeof joined;
    return status;
}

/* `sources` gets the table's column for each of the sheet's. */
static dlpk_status join_columns(table *t, size_t *sources, dlpk_error *error)
{
    size_t joined;
    DLPK_TRY(join_column(t, t->file_column, &joined, error));
    sources[joined] = t->file_column;
    for (size_t column = 0; column < t->grid.column_count; column++) {
        if (column == t->file_column)
            continue;
        DLPK_TRY(join_column(t, column, &joined, error));
        if (sources[joined] != NONE)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s has two columns called '%.60s'; rename one", t->grid.name,
                             name_of(t, column));
        sources[joined] = column;
    }
    return DLPK_OK;
}

static dlpk_status join_rows(table *t, const size_t *sources, dlpk_error *error)
{
    dlpk_grid *grid = &t->sheet->grid;
    size_t text_at = grid->text.size, widest = NONE;
    if (t->header != NONE)
        widest = dlpk_grid_row_at(&t->grid, t->header)->cell_count;
    DLPK_TRY(dlpk_buffer_append(&grid->text, t->grid.text.data, t->grid.text.size, error));
    for (size_t row = t->first_row; row < t->grid.row_count; row++) {
        if (dlpk_grid_row_at(&t->grid, row)->cell_count > widest)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s:%zu: it has more cells than the header's %zu; put quotes "
                             "around a cell that holds a '%c'",
                             t->grid.name, line_of(t, row), widest, t->grid.separator);
        size_t row_count = grid->row_count;
        for (size_t column = 0; column < t->sheet->column_count; column++) {
            dlpk_grid_cell cell = dlpk_grid_cell_at(&t->grid, row, sources[column]);
            cell.at += text_at;
            DLPK_TRY(dlpk_grid_add_cell(grid, cell, error));
        }
        DLPK_TRY(dlpk_grid_end_row(grid, line_of(t, row), error));
        if (grid->row_count > row_count)
            DLPK_TRY(dlpk_buffer_append(&t->sheet->row_files, &t->file, sizeof(void *), error));
    }
    return DLPK_OK;
}

static dlpk_status join(table *t, dlpk_error *error)
{
    size_t most = t->sheet->column_count + t->grid.column_count;
    size_t *sources = dlpk_alloc(most, sizeof *sources, error);
    if (!sources)
        return DLPK_ERR_MEMORY;
    memset(sources, 0xFF, most * sizeof *sources);
    t->sheet->grid.name = t->grid.name;
    dlpk_status status = join_columns(t, sources, error);
    if (status == DLPK_OK)
        status = join_rows(t, sources, error);
    t->sheet->grid.name = NULL;
    free(sources);
    return status;
}

static dlpk_status read_grid(table *t, dlpk_error *error)
{
    const dlpk_sheet *sheet = t->sheet;
    dlpk_buffer content = {0};
    dlpk_status status = dlpk_tree_read_text(sheet->tree, t->file, &content, error);
    const char *text = (const char *)content.data;
    if (status == DLPK_OK &&
        (strcasestr(dlpk_base_name(t->file->path), ".json") || text[strspn(text, " \t\n[")] == '{'))
        status = dlpk_grid_read_json(&t->grid, sheet->tree, t->file, text, error);
    else if (status == DLPK_OK)
        status = dlpk_grid_read_separated(&t->grid, text,
                                          (dlpk_image_test){names_image, sheet->finder}, error);
    dlpk_buffer_free(&content);
    return status;
}

static dlpk_status read_table(table *t, dlpk_error *error)
{
    DLPK_TRY(read_grid(t, error));
    t->first_row = 1;
    if (t->grid.separator)
        find_header(t);
    t->sheet->found_nothing = t->first_row >= t->grid.row_count;
    if (t->sheet->found_nothing)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s has no rows of labels; export it again",
                         t->grid.name);
    DLPK_TRY(find_file_column(t, error));
    if (t->header != NONE && t->header > 0)
        dlpk_listener_note(t->sheet->listener,
                           "%s: line %zu is taken as the header, and what is above is passed over",
                           t->grid.name, line_of(t, t->header));
    return join(t, error);
}

dlpk_status dlpk_sheet_add(dlpk_sheet *sheet, const dlpk_tree_file *file, dlpk_error *error)
{
    dlpk_location name = dlpk_tree_place(file);
    table t = {.sheet = sheet, .file = file, .grid.name = name.text};
    dlpk_status status = read_table(&t, error);
    dlpk_grid_free(&t.grid);
    return status;
}

void dlpk_sheet_free(dlpk_sheet *sheet)
{
    for (size_t i = 0; i < sheet->column_count; i++)
        free(sheet->columns[i].name);
    dlpk_buffer_free(&sheet->column_memory);
    dlpk_buffer_free(&sheet->row_files);
    dlpk_grid_free(&sheet->grid);
    *sheet = (dlpk_sheet){0};
}

const dlpk_tree_file *dlpk_sheet_file(const dlpk_sheet *sheet, size_t row)
{
    return ((const dlpk_tree_file *const *)sheet->row_files.data)[row];
}

dlpk_location dlpk_sheet_place(const dlpk_sheet *sheet, size_t row)
{
    dlpk_location place;
    snprintf(place.text, sizeof place.text, "%.700s:%zu",
             dlpk_tree_place(dlpk_sheet_file(sheet, row)).text,
             dlpk_grid_row_at(&sheet->grid, row)->line);
    return place;
}

size_t dlpk_sheet_column(const dlpk_sheet *sheet, dlpk_column_role role)
{
    for (size_t i = 1; i < sheet->column_count; i++)
        if (sheet->columns[i].role == role)
            return i;
    return 0;
}
