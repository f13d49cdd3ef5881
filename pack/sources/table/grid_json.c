/* Tables in JSON: an object for each row, on a line of its own or in one array. */
#include <string.h>

#include "format/schema.h"
#include "pack/sources/table/grid.h"
#include "pack/sources/text/json.h"

typedef struct reader {
    dlpk_grid *grid;
    json_object *columns; /* name to number, in the order of their first use */
    dlpk_buffer row;      /* of cells, by column */
    dlpk_error *error;
} reader;

static bool is_a(const json_object *value, json_type type)
{
    return json_object_is_type(value, type);
}

/* The cell is valid until the next is asked for. */
static dlpk_status find_cell(reader *r, const char *name, dlpk_grid_cell **out)
{
    json_object *number = dlpk_json_member(r->columns, name);
    if (!number) {
        int count = json_object_object_length(r->columns);
        if (count == DLPK_MAX_FIELDS)
            return dlpk_fail(r->error, DLPK_ERR_LIMIT, "it is past the limit of %d fields",
                             DLPK_MAX_FIELDS);
        number = json_object_new_int(count);
        if (!number || json_object_object_add(r->columns, name, number) != 0) {
            json_object_put(number);
            return dlpk_fail_memory(r->error);
        }
        DLPK_TRY(dlpk_buffer_append(&r->row, NULL, sizeof **out, r->error));
    }
    *out = (dlpk_grid_cell *)r->row.data + json_object_get_int(number);
    if ((*out)->count > 0)
        return dlpk_fail(r->error, DLPK_ERR_CONTENT, "'%.60s' is given twice; remove one", name);
    return DLPK_OK;
}

/* What is nested deeper than a list stays JSON. */
static dlpk_status add_value(reader *r, dlpk_grid_cell *cell, json_object *value)
{
    const char *text = "";
    if (is_a(value, json_type_string)) {
        cell->is_string = true;
        text = dlpk_json_text(value);
        if (!text)
            return dlpk_fail(r->error, DLPK_ERR_CONTENT, "a text holds \\u0000; remove that");
    } else if (value) {
        DLPK_TRY(dlpk_json_spell(value, &text, r->error));
    }
    return dlpk_grid_add_value(r->grid, cell, text, r->error);
}

/* Adds the items of an array or, with a `key`, that member of each. */
static dlpk_status add_list(reader *r, const char *name, json_object *array, const char *key)
{
    dlpk_grid_cell *cell;
    DLPK_TRY(find_cell(r, name, &cell));
    cell->is_list = true;
    for (size_t i = 0; i < json_object_array_length(array); i++) {
        json_object *item = json_object_array_get_idx(array, i);
        DLPK_TRY(add_value(r, cell, key ? dlpk_json_member(item, key) : item));
    }
    return DLPK_OK;
}

static bool is_filled(const reader *r, const char *name)
{
    json_object *number = dlpk_json_member(r->columns, name);
    return number && ((const dlpk_grid_cell *)r->row.data)[json_object_get_int(number)].is_list;
}

static dlpk_status add_member(reader *r, const char *name, json_object *value);

/* If `object` is an item of `array`, each member gives a list, as if the array were inside it. */
static dlpk_status add_members(reader *r, const char *outer, json_object *object,
                               json_object *array)
{
    dlpk_status status = DLPK_OK;
    struct json_object_iterator at = json_object_iter_begin(object);
    struct json_object_iterator end = json_object_iter_end(object);
    for (; status == DLPK_OK && !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        char *name = dlpk_format(r->error, "%s%s%s", outer, *outer ? "." : "", key);
        if (!name)
            return DLPK_ERR_MEMORY;
        if (!array)
            status = add_member(r, name, json_object_iter_peek_value(&at));
        else if (!is_filled(r, name))
            status = add_list(r, name, array, key);
        free(name);
    }
    return status;
}

static dlpk_status add_array(reader *r, const char *name, json_object *array)
{
    size_t count = json_object_array_length(array), objects = 0;
    while (objects < count && is_a(json_object_array_get_idx(array, objects), json_type_object))
        objects++;
    if (count == 0 || objects < count)
        return add_list(r, name, array, NULL);
    for (size_t i = 0; i < count; i++)
        DLPK_TRY(add_members(r, name, json_object_array_get_idx(array, i), array));
    return DLPK_OK;
}

static dlpk_status add_member(reader *r, const char *name, json_object *value)
{
    if (is_a(value, json_type_object))
        return add_members(r, name, value, NULL);
    if (is_a(value, json_type_array))
        return add_array(r, name, value);
    dlpk_grid_cell *cell;
    DLPK_TRY(find_cell(r, name, &cell));
    return value ? add_value(r, cell, value) : DLPK_OK;
}

/* Takes the outcome of parsing it, so that every failure gets its line here. */
static dlpk_status add_row(reader *r, dlpk_status status, json_object *object, size_t line)
{
    if (status == DLPK_OK && !is_a(object, json_type_object))
        status = dlpk_fail(r->error, DLPK_ERR_CONTENT,
                           "write a row as an object, such as {\"file_name\": \"1.jpg\"}");
    if (status == DLPK_OK)
        status = add_members(r, "", object, NULL);
    if (status != DLPK_OK) {
        dlpk_error_prepend(r->error, "%s:%zu: ", r->grid->name, line);
        return status;
    }
    dlpk_grid_cell *cells = (dlpk_grid_cell *)r->row.data;
    for (size_t i = 0; i < r->row.size / sizeof *cells; i++) {
        DLPK_TRY(dlpk_grid_add_cell(r->grid, cells[i], r->error));
        cells[i] = (dlpk_grid_cell){0};
    }
    return dlpk_grid_end_row(r->grid, line, r->error);
}

static dlpk_status read_lines(reader *r, const char *text)
{
    for (size_t line = 1; *text; line++) {
        size_t size = strcspn(text, "\n");
        if (strspn(text, " \t") < size) {
            json_object *object = NULL;
            dlpk_status status = dlpk_json_parse(text, size, &object, r->error);
            status = add_row(r, status, object, line);
            json_object_put(object);
            DLPK_TRY(status);
        }
        text += size + (text[size] == '\n');
    }
    return DLPK_OK;
}

static dlpk_status read_array(reader *r, dlpk_json_reader *json)
{
    bool goes_on;
    DLPK_TRY(dlpk_json_enter(json, '[', &goes_on, r->error));
    for (;;) {
        json_object *object;
        DLPK_TRY(dlpk_json_next(json, &goes_on, NULL, r->error));
        if (!goes_on)
            return DLPK_OK;
        DLPK_TRY(dlpk_json_read(json, &object, r->error));
        DLPK_TRY(add_row(r, DLPK_OK, object, dlpk_json_line(json)));
    }
}

/* The names are known only at the end, so their row is moved to the top. */
static dlpk_status add_header(reader *r)
{
    struct json_object_iterator at = json_object_iter_begin(r->columns);
    struct json_object_iterator end = json_object_iter_end(r->columns);
    for (; !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        dlpk_grid_cell cell = {0};
        DLPK_TRY(dlpk_grid_add_value(r->grid, &cell, json_object_iter_peek_name(&at), r->error));
        DLPK_TRY(dlpk_grid_add_cell(r->grid, cell, r->error));
    }
    DLPK_TRY(dlpk_grid_end_row(r->grid, 1, r->error));
    dlpk_grid_row *rows = (dlpk_grid_row *)r->grid->rows.data;
    if (r->grid->row_count > 1) {
        dlpk_grid_row header = rows[r->grid->row_count - 1];
        memmove(rows + 1, rows, (r->grid->row_count - 1) * sizeof *rows);
        rows[0] = header;
    }
    return DLPK_OK;
}

dlpk_status dlpk_grid_read_json(dlpk_grid *grid, const dlpk_tree *tree, const dlpk_tree_file *file,
                                const char *text, dlpk_error *error)
{
    reader r = {.grid = grid, .columns = json_object_new_object(), .error = error};
    if (!r.columns)
        return dlpk_fail_memory(error);
    dlpk_json_reader *json = NULL;
    dlpk_status status = DLPK_OK;
    if (text[strspn(text, " \t\n")] == '[')
        status = dlpk_json_open(tree, file, &json, error);
    if (status == DLPK_OK)
        status = json ? read_array(&r, json) : read_lines(&r, text);
    if (status == DLPK_OK)
        status = add_header(&r);
    dlpk_json_close(json);
    json_object_put(r.columns);
    dlpk_buffer_free(&r.row);
    return status;
}
