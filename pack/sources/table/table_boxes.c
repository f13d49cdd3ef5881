#include "pack/sources/table/table_boxes.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "pack/sources/text/text_number.h"

static size_t count_of(const dlpk_table_boxes *boxes, dlpk_column_role role)
{
    return boxes->numbers[role].size / sizeof(double);
}

/* 0 for a column that is absent or a cell that is empty. */
static double number_at(const dlpk_table_boxes *boxes, dlpk_column_role role, size_t i)
{
    return i < count_of(boxes, role) ? ((const double *)boxes->numbers[role].data)[i] : 0;
}

static const char *name_of(const dlpk_table_boxes *boxes, dlpk_column_role role)
{
    return boxes->sheet->columns[boxes->columns[role]].name;
}

static dlpk_status read_numbers(dlpk_table_boxes *boxes, dlpk_column_role role, size_t row,
                                dlpk_error *error)
{
    boxes->numbers[role].size = 0;
    if (!boxes->columns[role])
        return DLPK_OK;
    const char *separators = role == boxes->form ? "[](),; \n" : "";
    DLPK_TRY(dlpk_grid_split(&boxes->sheet->grid, row, boxes->columns[role], separators,
                             &boxes->words, error));
    for (char *word = NULL; (word = dlpk_grid_next_word(&boxes->words, word));) {
        double number;
        bool flag;
        if (dlpk_text_is_gap(word))
            continue;
        if (role >= DLPK_COLUMN_DIFFICULT && dlpk_text_to_bool(word, &flag))
            number = flag;
        else if (!dlpk_column_number(&boxes->values[role], word, &number) || fabs(number) > FLT_MAX)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%.60s is '%.60s'; write a number, such as 45 or 45.7",
                             name_of(boxes, role), word);
        DLPK_TRY(dlpk_buffer_append(&boxes->numbers[role], &number, sizeof number, error));
    }
    return DLPK_OK;
}

/* Reads the columns of the boxes themselves, and sets `count`. */
static dlpk_status read_coordinates(dlpk_table_boxes *boxes, size_t row, dlpk_error *error)
{
    for (size_t i = 0; i < boxes->part_count; i++)
        DLPK_TRY(read_numbers(boxes, boxes->parts[i], row, error));
    size_t first = count_of(boxes, boxes->parts[0]);
    boxes->count = first * boxes->part_count / 4;
    if (boxes->part_count == 1 && first % 4 != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%.60s has %zu numbers, but a box has 4",
                         name_of(boxes, boxes->form), first);
    for (size_t i = 1; i < boxes->part_count; i++)
        if (count_of(boxes, boxes->parts[i]) != first)
            return dlpk_fail(
                error, DLPK_ERR_CONTENT, "a box lacks its %.60s; fill it in",
                name_of(boxes, boxes->parts[count_of(boxes, boxes->parts[i]) < first ? i : 0]));
    return DLPK_OK;
}

static double coordinate(const dlpk_table_boxes *boxes, size_t box, size_t part)
{
    return boxes->part_count == 1 ? number_at(boxes, boxes->form, 4 * box + part)
                                  : number_at(boxes, boxes->parts[part], box);
}

/* ---- The table as a whole -------------------------------------------------------------------- */

static void choose_form(dlpk_table_boxes *boxes)
{
    static const dlpk_column_role forms[][5] = {
        {DLPK_COLUMN_XYXY, DLPK_COLUMN_X1, DLPK_COLUMN_Y1, DLPK_COLUMN_X2, DLPK_COLUMN_Y2},
        {DLPK_COLUMN_XYWH, DLPK_COLUMN_X1, DLPK_COLUMN_Y1, DLPK_COLUMN_W, DLPK_COLUMN_H},
        {DLPK_COLUMN_CXCYWH, DLPK_COLUMN_CX, DLPK_COLUMN_CY, DLPK_COLUMN_W, DLPK_COLUMN_H},
    };
    for (size_t f = 0; f < DLPK_COUNT(forms) && !boxes->part_count; f++) {
        size_t present = 0;
        for (size_t i = 1; i <= 4; i++)
            present += boxes->columns[forms[f][i]] > 0;
        bool is_whole = boxes->columns[forms[f][0]] > 0;
        boxes->form = forms[f][0];
        boxes->part_count = is_whole ? 1 : present == 4 ? 4 : 0;
        memcpy(boxes->parts, forms[f] + !is_whole, sizeof boxes->parts);
    }
}

/* Boxes that all lie within one pixel can only be fractions of the image. */
static dlpk_status measure(dlpk_table_boxes *boxes, dlpk_error *error)
{
    double largest = 0;
    bool has_fractions = false;
    for (size_t row = 0; row < boxes->sheet->grid.row_count; row++) {
        dlpk_status status = read_coordinates(boxes, row, error);
        if (status == DLPK_ERR_CONTENT)
            continue;
        DLPK_TRY(status);
        boxes->are_listed |= boxes->count > 1;
        for (size_t i = 0; i < 4 * boxes->count; i++) {
            double number = coordinate(boxes, i / 4, i % 4);
            largest = fmax(largest, number);
            has_fractions |= number != floor(number);
        }
    }
    boxes->normalised = has_fractions && largest <= 1.5;
    return DLPK_OK;
}

/* In pixels, x and y are a corner by custom. As fractions they are as often YOLO's centre. */
static dlpk_status check_fractions(const dlpk_table_boxes *boxes, dlpk_error *error)
{
    const dlpk_column *x = &boxes->sheet->columns[boxes->columns[boxes->parts[0]]];
    if (boxes->form == DLPK_COLUMN_XYWH && !x->is_assigned &&
        strcmp(dlpk_plain_name_of(x->name).text, "x") == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: x and y may be a box's corner or its centre; give --column x1=x "
                         "--column y1=y, or --column cx=x --column cy=y",
                         dlpk_tree_place(dlpk_sheet_file(boxes->sheet, 0)).text);
    dlpk_listener_note(boxes->sheet->listener,
                       "all boxes lie between 0 and 1, so they are fractions of their image");
    return DLPK_OK;
}

dlpk_status dlpk_table_boxes_init(dlpk_table_boxes *boxes, const dlpk_sheet *sheet,
                                  dlpk_error *error)
{
    *boxes = (dlpk_table_boxes){.sheet = sheet};
    for (dlpk_column_role role = DLPK_COLUMN_X1; role < DLPK_COLUMN_ROLE_COUNT; role++) {
        boxes->columns[role] = dlpk_sheet_column(sheet, role);
        bool is_whole = role >= DLPK_COLUMN_XYXY && role <= DLPK_COLUMN_CXCYWH;
        if (boxes->columns[role] && !is_whole)
            DLPK_TRY(dlpk_column_examine(sheet, boxes->columns[role], &boxes->values[role], error));
    }
    choose_form(boxes);
    if (!boxes->part_count)
        return DLPK_OK;
    boxes->has = DLPK_HAS_BOXES | (boxes->columns[DLPK_COLUMN_AREA] ? DLPK_HAS_AREA : 0) |
                 (boxes->columns[DLPK_COLUMN_ISCROWD] ? DLPK_HAS_ISCROWD : 0) |
                 (boxes->columns[DLPK_COLUMN_DIFFICULT] ? DLPK_HAS_DIFFICULT : 0);
    DLPK_TRY(measure(boxes, error));
    return boxes->normalised ? check_fractions(boxes, error) : DLPK_OK;
}

void dlpk_table_boxes_free(dlpk_table_boxes *boxes)
{
    dlpk_buffer_free(&boxes->words);
    for (size_t i = 0; i < DLPK_COUNT(boxes->numbers); i++)
        dlpk_buffer_free(&boxes->numbers[i]);
}

/* ---- A row ----------------------------------------------------------------------------------- */

dlpk_status dlpk_table_boxes_are_absent(dlpk_table_boxes *boxes, size_t row, bool *out,
                                        dlpk_error *error)
{
    dlpk_status status = read_coordinates(boxes, row, error);
    *out = status == DLPK_OK && boxes->count == 0;
    return status == DLPK_ERR_MEMORY ? status : DLPK_OK;
}

static void fill_object(const dlpk_table_boxes *boxes, size_t i, dlpk_object *object)
{
    for (size_t axis = 0; axis < 2; axis++) {
        double near = coordinate(boxes, i, axis), far = coordinate(boxes, i, 2 + axis);
        if (boxes->form == DLPK_COLUMN_CXCYWH)
            near -= far / 2;
        object->box[axis] = (float)near;
        object->box[2 + axis] = (float)(boxes->form == DLPK_COLUMN_XYXY ? far : near + far);
    }
    object->difficult = number_at(boxes, DLPK_COLUMN_DIFFICULT, i) != 0;
    object->iscrowd = number_at(boxes, DLPK_COLUMN_ISCROWD, i) != 0;
    object->area = (float)number_at(boxes, DLPK_COLUMN_AREA, i);
}

static dlpk_status fail_count(const char *name, size_t count, size_t box_count, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%.60s needs a value for each box, but has %zu for %zu; mend the row", name,
                     count, box_count);
}

dlpk_status dlpk_table_boxes_add(dlpk_table_boxes *boxes, const dlpk_table_labels *labels,
                                 size_t row, dlpk_annotated *table, dlpk_entry *entry,
                                 dlpk_error *error)
{
    DLPK_TRY(read_coordinates(boxes, row, error));
    for (dlpk_column_role role = DLPK_COLUMN_WIDTH; role < DLPK_COLUMN_ROLE_COUNT; role++) {
        DLPK_TRY(read_numbers(boxes, role, row, error));
        size_t count = count_of(boxes, role);
        if (role > DLPK_COLUMN_HEIGHT && count > 0 && boxes->count > 0 && count != boxes->count)
            return fail_count(name_of(boxes, role), count, boxes->count, error);
    }
    /* One class may stand for all of a row's boxes. */
    bool is_shared = labels->count == 1 && !labels->is_several;
    if (labels->column && labels->count != boxes->count && !is_shared)
        return fail_count(boxes->sheet->columns[labels->column].name, labels->count, boxes->count,
                          error);
    double width = number_at(boxes, DLPK_COLUMN_WIDTH, 0);
    double height = number_at(boxes, DLPK_COLUMN_HEIGHT, 0);
    if (fmin(width, height) >= 1 && fmax(width, height) <= INT32_MAX) {
        entry->width = (int32_t)width;
        entry->height = (int32_t)height;
    }
    for (size_t i = 0; i < boxes->count; i++) {
        dlpk_object *object;
        DLPK_TRY(dlpk_annotated_add_object(table, entry, &object, error));
        fill_object(boxes, i, object);
        if (labels->column)
            object->label = labels->numbers[is_shared ? 0 : i];
    }
    return DLPK_OK;
}
