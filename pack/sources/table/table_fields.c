#include "pack/sources/table/table_fields.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pack/sources/field_list.h"
#include "pack/sources/text/text_number.h"

typedef struct dlpk_table_field {
    bool is_stored;
    size_t number; /* in the annotated table */
    dlpk_column_values values;
    bool is_per_object;
    bool is_gathered; /* from all of an image's rows, since they differ */
    char name[256];
} field;

/* ---- Rows about one image -------------------------------------------------------------------- */

size_t dlpk_table_earlier_value(const dlpk_table_fields *fields, size_t row, size_t column)
{
    do
        row = fields->earlier[row];
    while (row != DLPK_NO_ROW && dlpk_grid_cell_at(&fields->sheet->grid, row, column).count == 0);
    return row;
}

bool dlpk_table_cells_agree(const dlpk_table_fields *fields, size_t a, size_t b, size_t column)
{
    const dlpk_grid *grid = &fields->sheet->grid;
    const char *ours = dlpk_grid_text(grid, a, column), *theirs = dlpk_grid_text(grid, b, column);
    uint32_t left = dlpk_grid_cell_at(grid, a, column).count;
    if (left != dlpk_grid_cell_at(grid, b, column).count)
        return false;
    for (; left > 0 && strcmp(ours, theirs) == 0; left--) {
        theirs += strlen(ours) + 1;
        ours += strlen(ours) + 1;
    }
    return left == 0;
}

/* ---- Declaring ------------------------------------------------------------------------------- */

static void choose_shape(const dlpk_table_fields *fields, size_t column, field *f)
{
    const dlpk_grid *grid = &fields->sheet->grid;
    bool has_empty_cells = false;
    for (size_t row = 0; row < grid->row_count; row++) {
        dlpk_grid_cell cell = dlpk_grid_cell_at(grid, row, column);
        has_empty_cells |= cell.count == 0 && !f->values.has_lists;
        size_t earlier = cell.count ? dlpk_table_earlier_value(fields, row, column) : DLPK_NO_ROW;
        if (earlier != DLPK_NO_ROW && !dlpk_table_cells_agree(fields, row, earlier, column))
            f->is_gathered = true;
    }
    const dlpk_table_boxes *boxes = fields->boxes;
    if (boxes->has && f->values.has_lists) {
        const char *box = fields->sheet->columns[boxes->columns[boxes->parts[0]]].name;
        size_t outer = strcspn(box, ".");
        f->is_per_object =
            box[outer] && !strncmp(box, fields->sheet->columns[column].name, outer + 1);
    } else if (boxes->has && !boxes->are_listed) {
        f->is_per_object = f->is_gathered || f->values.kind != DLPK_VALUES_TEXT;
    }
    /* An item of a list cannot be null, but it can be NaN. */
    bool has_gaps = f->is_per_object ? f->values.has_gaps || has_empty_cells
                                     : f->values.has_gaps && f->values.has_lists;
    if (has_gaps && f->values.kind < DLPK_VALUES_FLOAT)
        f->values.kind = DLPK_VALUES_FLOAT;
}

static bool is_taken(const dlpk_table_fields *fields, size_t column, const char *name)
{
    static const char *const reserved[] = {
        "key",      "index",       "valid",     "width",          "height",
        "matrix",   "image_size",  "box_count", "original_size",  "image",
        "label",    "multi_label", "boxes",     "box_labels",     "keypoints",
        "polygons", "run_lengths", "mask",      "instance_masks", "iscrowd",
        "area",     "difficult",
    };
    for (size_t i = 0; i < DLPK_COUNT(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return true;
    for (size_t i = 1; i < column; i++)
        if (strcmp(name, fields->fields[i].name) == 0)
            return true;
    return false;
}

static void choose_name(const dlpk_table_fields *fields, size_t column, field *f)
{
    const dlpk_column *c = &fields->sheet->columns[column];
    bool is_caption =
        c->is_unnamed && c->role == DLPK_COLUMN_TEXT && !is_taken(fields, column, "text");
    if (strlen(c->name) < sizeof f->name - sizeof "table_")
        snprintf(f->name, sizeof f->name, "%s", is_caption ? "text" : c->name);
    dlpk_field_list_clean_name(f->name);
    for (char *dot = f->name; (dot = strchr(dot, '.'));)
        *dot = '_';
    if (*f->name && !is_taken(fields, column, f->name))
        return;
    char renamed[sizeof f->name];
    snprintf(renamed, sizeof renamed, "table_%.249s", f->name);
    if (!*f->name || is_taken(fields, column, renamed))
        snprintf(renamed, sizeof renamed, "table_column_%zu", column + 1);
    memcpy(f->name, renamed, sizeof renamed);
    dlpk_listener_note(
        fields->sheet->listener,
        "a field of its own cannot be called '%.60s', so that column is stored as %s", c->name,
        f->name);
}

static dlpk_status declare(const dlpk_table_fields *fields, size_t column, field *f,
                           dlpk_error *error)
{
    static const char *const types[][2] = {
        [DLPK_VALUES_BOOL] = {"bool", "list<bool>"},
        [DLPK_VALUES_INT] = {"int", "list<int64>"},
        [DLPK_VALUES_FLOAT] = {"float", "list<float64>"},
        [DLPK_VALUES_TEXT] = {"text", "texts"},
    };
    DLPK_TRY(dlpk_column_examine(fields->sheet, column, &f->values, error));
    if (f->values.kind == DLPK_VALUES_NONE) {
        if (!f->values.has_lists)
            dlpk_listener_note(fields->sheet->listener, "column '%.60s' is empty, and is left out",
                               fields->sheet->columns[column].name);
        return DLPK_OK;
    }
    choose_shape(fields, column, f);
    choose_name(fields, column, f);
    if (f->is_gathered && !f->is_per_object)
        dlpk_listener_note(fields->sheet->listener,
                           "some images have several rows, so the field %s is a list", f->name);
    bool is_list = f->values.has_lists || f->is_gathered || f->is_per_object;
    dlpk_field_spec spec = {f->name, types[f->values.kind][is_list],
                            f->is_per_object ? "objects" : ""};
    f->is_stored = true;
    return dlpk_annotated_add_field(fields->table, &spec, &f->number, error);
}

dlpk_status dlpk_table_fields_declare(dlpk_table_fields *fields, dlpk_error *error)
{
    const dlpk_sheet *sheet = fields->sheet;
    fields->fields = dlpk_alloc_zeroed(sheet->column_count, sizeof *fields->fields, error);
    if (!fields->fields)
        return DLPK_ERR_MEMORY;
    for (size_t i = 1; i < sheet->column_count; i++)
        if (sheet->columns[i].role <= DLPK_COLUMN_TEXT)
            DLPK_TRY(declare(fields, i, &fields->fields[i], error));
    return DLPK_OK;
}

void dlpk_table_fields_free(dlpk_table_fields *fields)
{
    free(fields->fields);
    fields->fields = NULL;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static dlpk_status add_value(dlpk_annotated *table, dlpk_entry *entry, const field *f,
                             const char *text, dlpk_error *error)
{
    if (f->values.kind == DLPK_VALUES_TEXT)
        return dlpk_annotated_append(table, entry, f->number, text, strlen(text), error);
    bool flag;
    int64_t integer;
    double number = NAN;
    if (dlpk_text_is_gap(text) && !f->is_per_object && !f->values.has_lists)
        return DLPK_OK;
    if (dlpk_text_to_bool(text, &flag))
        number = flag;
    else if (!dlpk_text_is_gap(text))
        dlpk_column_number(&f->values, text, &number);
    if (f->values.kind == DLPK_VALUES_BOOL)
        return dlpk_annotated_append(table, entry, f->number, &flag, sizeof flag, error);
    if (f->values.kind == DLPK_VALUES_INT && dlpk_text_to_integer(text, &integer))
        return dlpk_annotated_append(table, entry, f->number, &integer, sizeof integer, error);
    return dlpk_annotated_append(table, entry, f->number, &number, sizeof number, error);
}

static dlpk_status add_cell(const dlpk_table_fields *fields, size_t row, size_t column,
                            dlpk_entry *entry, dlpk_error *error)
{
    const field *f = &fields->fields[column];
    const char *text = dlpk_grid_text(&fields->sheet->grid, row, column);
    size_t count = dlpk_grid_cell_at(&fields->sheet->grid, row, column).count;
    if (f->is_per_object && !f->values.has_lists)
        count = fields->boxes->count;
    if (f->is_per_object && count != fields->boxes->count)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has %zu values for %zu boxes; mend the row, or leave the column out "
                         "with --column skip=%.60s",
                         f->name, count, fields->boxes->count, fields->sheet->columns[column].name);
    if (count == 0 || (!f->is_per_object && !f->is_gathered &&
                       dlpk_table_earlier_value(fields, row, column) != DLPK_NO_ROW))
        return DLPK_OK;
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1)
        DLPK_TRY(add_value(fields->table, entry, f, text, error));
    return DLPK_OK;
}

dlpk_status dlpk_table_fields_add(const dlpk_table_fields *fields, size_t row, dlpk_entry *entry,
                                  dlpk_error *error)
{
    for (size_t column = 1; column < fields->sheet->column_count; column++)
        if (fields->fields[column].is_stored)
            DLPK_TRY(add_cell(fields, row, column, entry, error));
    return DLPK_OK;
}
