/* Gives a sheet's columns their roles: by --column, by name, and last by what is left. */
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "base/text.h"
#include "pack/sources/table/column_values.h"
#include "pack/sources/table/sheet.h"
#include "pack/sources/text/text_number.h"

/* A column of longer values than this is no class unless its name says so. */
enum { MOST_WORDS_IN_A_CLASS = 4 };

static dlpk_location table_name(const dlpk_sheet *sheet)
{
    return dlpk_tree_place(dlpk_sheet_file(sheet, 0));
}

static bool has(const dlpk_sheet *sheet, dlpk_column_role role)
{
    return dlpk_sheet_column(sheet, role) > 0;
}

static bool has_label(const dlpk_sheet *sheet)
{
    return has(sheet, DLPK_COLUMN_LABEL) || has(sheet, DLPK_COLUMN_LABELS);
}

static dlpk_column *find_plain(const dlpk_sheet *sheet, const char *plain)
{
    for (size_t i = 1; i < sheet->column_count; i++)
        if (!sheet->columns[i].is_assigned &&
            strcmp(dlpk_plain_name_of(sheet->columns[i].name).text, plain) == 0)
            return &sheet->columns[i];
    return NULL;
}

/* ---- By --column and by name ----------------------------------------------------------------- */

static dlpk_status assign_option(dlpk_sheet *sheet, const char *option, dlpk_error *error)
{
    dlpk_column_role role;
    const char *wanted;
    DLPK_TRY(dlpk_column_option_parse(option, &role, &wanted, error));
    if (role == DLPK_COLUMN_FILE)
        return DLPK_OK;
    dlpk_nearest nearest = {.word = wanted, .size = strlen(wanted)};
    dlpk_column *column = NULL;
    for (size_t i = 0; i < sheet->column_count; i++) {
        dlpk_column *c = &sheet->columns[i];
        dlpk_nearest_offer(&nearest, c->name);
        if (strcmp(wanted, c->name) == 0 ||
            (!column && dlpk_column_is_meant(wanted, c->name, c->position)))
            column = c;
    }
    if (!column)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "--column %s: %s has no such column; %s%s",
                         option, table_name(sheet).text,
                         nearest.best ? "the nearest is " : "give its name, or its number from 1",
                         nearest.best ? nearest.best : "");
    bool is_label = role == DLPK_COLUMN_LABEL || role == DLPK_COLUMN_LABELS;
    if (column->is_assigned || column == sheet->columns ||
        (role > DLPK_COLUMN_FILE && (is_label ? has_label(sheet) : has(sheet, role))))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "--column %s: that role or that column is taken; give each only once",
                         option);
    column->role = role;
    column->is_assigned = true;
    return DLPK_OK;
}

static void assign_by_name(dlpk_sheet *sheet)
{
    size_t best[DLPK_COLUMN_ROLE_COUNT] = {0}, ranks[DLPK_COLUMN_ROLE_COUNT] = {0};
    for (size_t i = 1; i < sheet->column_count; i++) {
        dlpk_column *column = &sheet->columns[i];
        size_t rank;
        if (column->is_assigned || column->role != DLPK_COLUMN_FIELD)
            continue;
        dlpk_column_role role = dlpk_column_role_suggested(column->name, &rank);
        if (role == DLPK_COLUMN_TEXT)
            column->role = role;
        if (!best[role] || rank < ranks[role]) {
            best[role] = i;
            ranks[role] = rank;
        }
    }
    for (dlpk_column_role role = DLPK_COLUMN_LABEL; role < DLPK_COLUMN_ROLE_COUNT; role++) {
        bool is_taken = role <= DLPK_COLUMN_LABELS ? has_label(sheet) : has(sheet, role);
        if (best[role] && !is_taken && (role != DLPK_COLUMN_SPLIT || sheet->options->split))
            sheet->columns[best[role]].role = role;
    }
}

/* ---- Boxes ----------------------------------------------------------------------------------- */

/* Makes fields of the columns that have a role from `first` to `last` only by their name. */
static void demote(dlpk_sheet *sheet, dlpk_column_role first, dlpk_column_role last)
{
    for (size_t i = 1; i < sheet->column_count; i++) {
        dlpk_column *column = &sheet->columns[i];
        if (column->role >= first && column->role <= last && !column->is_assigned)
            column->role = DLPK_COLUMN_FIELD;
    }
}

static size_t count_roles(const dlpk_sheet *sheet, dlpk_column_role first, dlpk_column_role last)
{
    size_t count = 0;
    for (dlpk_column_role role = first; role <= last; role++)
        count += has(sheet, role);
    return count;
}

/* Beside x0, x1 is the far edge. Beside x3 it is one corner of several. */
static void mend_numbered_corners(dlpk_sheet *sheet)
{
    static const char *const names[] = {"x0", "y0", "x1", "y1"};
    bool from_zero = true;
    for (size_t i = 0; i < DLPK_COUNT(names); i++)
        from_zero &= find_plain(sheet, names[i]) != NULL;
    if (find_plain(sheet, from_zero ? "x2" : "x3"))
        demote(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_Y2);
    else if (from_zero)
        for (size_t i = 0; i < DLPK_COUNT(names); i++)
            if (i < 2 || !has(sheet, DLPK_COLUMN_X1 + i))
                find_plain(sheet, names[i])->role = DLPK_COLUMN_X1 + i;
}

/* Keeps one way of writing a box, where the columns allow several. */
static bool choose_box_columns(dlpk_sheet *sheet)
{
    bool has_corner = count_roles(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_Y1) == 2;
    if (has_corner && count_roles(sheet, DLPK_COLUMN_X2, DLPK_COLUMN_Y2) == 2) {
        demote(sheet, DLPK_COLUMN_CX, DLPK_COLUMN_CXCYWH);
        return true;
    }
    if (!has_corner && count_roles(sheet, DLPK_COLUMN_CX, DLPK_COLUMN_CY) < 2)
        return false;
    if (count_roles(sheet, DLPK_COLUMN_W, DLPK_COLUMN_H) == 0 && find_plain(sheet, "width") &&
        find_plain(sheet, "height")) {
        find_plain(sheet, "width")->role = DLPK_COLUMN_W;
        find_plain(sheet, "height")->role = DLPK_COLUMN_H;
    }
    if (count_roles(sheet, DLPK_COLUMN_W, DLPK_COLUMN_H) < 2)
        return false;
    demote(sheet, has_corner ? DLPK_COLUMN_X2 : DLPK_COLUMN_X1,
           has_corner ? DLPK_COLUMN_CY : DLPK_COLUMN_Y2);
    demote(sheet, DLPK_COLUMN_XYXY, DLPK_COLUMN_CXCYWH);
    return true;
}

/* Hugging Face's `objects` follow COCO. Elsewhere a name such as "bbox" leaves the order open. */
static dlpk_status check_whole_box(dlpk_sheet *sheet, dlpk_error *error)
{
    if (has(sheet, DLPK_COLUMN_XYXY) || has(sheet, DLPK_COLUMN_CXCYWH))
        demote(sheet, DLPK_COLUMN_XYWH, DLPK_COLUMN_XYWH);
    const dlpk_column *box = &sheet->columns[dlpk_sheet_column(sheet, DLPK_COLUMN_XYWH)];
    if (box == sheet->columns || box->is_assigned || strcasestr(box->name, "xywh"))
        return DLPK_OK;
    if (strncmp(box->name, "objects.", strlen("objects.")) != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: column '%s' does not say how its boxes are written; choose --column "
                         "xywh=%s (corner and size), xyxy=%s (two corners) or cxcywh=%s (centre "
                         "and size)",
                         table_name(sheet).text, box->name, box->name, box->name, box->name);
    dlpk_listener_note(sheet->listener,
                       "%s is read as x, y, width and height; if it holds two corners, give "
                       "--column xyxy=%s",
                       box->name, box->name);
    return DLPK_OK;
}

static dlpk_status settle_boxes(dlpk_sheet *sheet, dlpk_error *error)
{
    mend_numbered_corners(sheet);
    if (choose_box_columns(sheet))
        return DLPK_OK;
    size_t named = count_roles(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_H);
    demote(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_H);
    if (count_roles(sheet, DLPK_COLUMN_XYXY, DLPK_COLUMN_CXCYWH) > 0)
        return check_whole_box(sheet, error);
    demote(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_AREA);
    if (named < 3 && count_roles(sheet, DLPK_COLUMN_X1, DLPK_COLUMN_AREA) == 0)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s has only some columns of a box; name the others as in --column x2=NAME, "
                     "to have x1 y1 x2 y2, x1 y1 w h or cx cy w h, or say --column field=NAME of "
                     "those that are no box",
                     table_name(sheet).text);
}

/* ---- What is left ---------------------------------------------------------------------------- */

typedef struct contents {
    size_t values, integers, numbers, most_words;
    bool has_lists, has_files;
} contents;

static contents look_into(const dlpk_grid *grid, size_t column)
{
    contents c = {0};
    for (size_t row = 0; row < grid->row_count; row++) {
        const char *text = dlpk_grid_text(grid, row, column);
        int64_t integer;
        double number;
        size_t words = 1;
        for (const char *at = text; (at = strchr(at, ' ')); at++)
            words++;
        c.values += !dlpk_text_is_gap(text);
        c.integers += dlpk_text_to_integer(text, &integer);
        c.numbers +=
            dlpk_text_to_number(text, &number) || dlpk_text_to_number_with_comma(text, &number);
        c.most_words = DLPK_MAX(c.most_words, words);
        c.has_lists |= dlpk_grid_cell_at(grid, row, column).is_list;
        c.has_files |= dlpk_image_extension(text) > 0;
    }
    return c;
}

/* A "target" of 0.37 is a number to predict, and no class. */
static void demote_measurements(dlpk_sheet *sheet)
{
    size_t label = dlpk_sheet_column(sheet, DLPK_COLUMN_LABEL);
    contents c = look_into(&sheet->grid, label);
    if (label > 0 && c.numbers == c.values && c.integers < c.numbers)
        demote(sheet, DLPK_COLUMN_LABEL, DLPK_COLUMN_LABEL);
}

/* In "id,breed" and beside a box, the one column of short names that is left is the class. */
static dlpk_status assign_leftover(dlpk_sheet *sheet, dlpk_error *error)
{
    size_t left = 0, last = 0;
    for (size_t i = 1; i < sheet->column_count; i++) {
        if (sheet->columns[i].role == DLPK_COLUMN_FIELD && !sheet->columns[i].is_assigned) {
            left++;
            last = i;
        }
    }
    dlpk_column *column = &sheet->columns[last];
    if (left > 1 && column->is_unnamed && sheet->options->column_count == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has several columns but no header; add one, or give their numbers as "
                         "in --column label=2 --column x1=3",
                         table_name(sheet).text);
    /* Hugging Face takes a class by the column's name alone. */
    if (left != 1 || has_label(sheet) ||
        strncmp(dlpk_base_name(dlpk_sheet_file(sheet, 0)->path), "metadata.", 9) == 0)
        return DLPK_OK;
    contents c = look_into(&sheet->grid, last);
    bool is_names = c.numbers * 2 < c.values && !c.has_lists && !c.has_files;
    if (is_names && c.most_words > MOST_WORDS_IN_A_CLASS && column->is_unnamed)
        column->role = DLPK_COLUMN_TEXT;
    else if (column->is_unnamed ? c.numbers < c.values || c.integers == c.values
                                : is_names && c.most_words <= MOST_WORDS_IN_A_CLASS)
        column->role = DLPK_COLUMN_LABEL;
    return DLPK_OK;
}

static void note_roles(const dlpk_sheet *sheet)
{
    size_t label = dlpk_sheet_column(sheet, DLPK_COLUMN_LABEL);
    if (!label)
        label = dlpk_sheet_column(sheet, DLPK_COLUMN_LABELS);
    char classes[128] = "none the classes (see --column)";
    if (label)
        snprintf(classes, sizeof classes, "'%.60s' the classes", sheet->columns[label].name);
    dlpk_listener_note(sheet->listener, "%s: column '%.60s' gives the images, and %s",
                       table_name(sheet).text, sheet->columns[0].name, classes);
}

dlpk_status dlpk_sheet_assign_roles(dlpk_sheet *sheet, dlpk_error *error)
{
    for (size_t i = 0; i < sheet->options->column_count; i++)
        DLPK_TRY(assign_option(sheet, sheet->options->columns[i], error));
    assign_by_name(sheet);
    DLPK_TRY(settle_boxes(sheet, error));
    demote_measurements(sheet);
    DLPK_TRY(assign_leftover(sheet, error));
    note_roles(sheet);
    return DLPK_OK;
}
