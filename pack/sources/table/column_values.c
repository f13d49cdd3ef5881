#include "pack/sources/table/column_values.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "pack/sources/text/text_number.h"

#define DIGITS "0123456789"

typedef enum form {
    GAP,
    BOOLEAN,
    INTEGER,
    WITH_POINT,
    WITH_COMMA,
    COMMA_OR_THOUSANDS, /* 1,234 */
    THOUSANDS,          /* 1,234.5 or 1.234.567 */
    CODE,
    WORDS,
    FORM_COUNT,
} form;

typedef struct tally {
    size_t count[FORM_COUNT];
    size_t first_row[FORM_COUNT];
    const char *first[FORM_COUNT];
    bool has_strings;
} tally;

bool dlpk_text_is_gap(const char *text)
{
    static const char *const gaps[] = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none"};
    if (*text >= '0' && *text <= '9')
        return false;
    for (size_t i = 0; i < DLPK_COUNT(gaps); i++)
        if (strcasecmp(text, gaps[i]) == 0)
            return true;
    return false;
}

bool dlpk_text_is_code(const char *text)
{
    int64_t number;
    size_t digits = strspn(text, DIGITS);
    return digits > 1 && !text[digits] && (*text == '0' || !dlpk_text_to_integer(text, &number));
}

static bool read_infinity(const char *text, double *out)
{
    *out = *text == '-' ? -INFINITY : INFINITY;
    text += *text == '-';
    return strcasecmp(text, "inf") == 0 || strcasecmp(text, "infinity") == 0;
}

bool dlpk_column_number(const dlpk_column_values *values, const char *text, double *out)
{
    return dlpk_text_to_number(text, out) || read_infinity(text, out) ||
           (values->has_decimal_commas && dlpk_text_to_number_with_comma(text, out));
}

static size_t group_mark_size(const char *text)
{
    static const char *const marks[] = {",", ".", "'", "\xC2\xA0", "\xE2\x80\xAF"};
    for (size_t i = 0; i < DLPK_COUNT(marks); i++)
        if (strncmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

static bool has_thousands(const char *text)
{
    text += *text == '-';
    size_t lead = strspn(text, DIGITS), groups = 0;
    if (lead < 1 || lead > 3 || *text == '0')
        return false;
    text += lead;
    for (size_t mark; (mark = group_mark_size(text)) && strspn(text + mark, DIGITS) == 3; groups++)
        text += mark + 3;
    if (*text == '.' || *text == ',')
        text += 1 + strspn(text + 1, DIGITS);
    return groups > 0 && !*text;
}

static form form_of(const char *text)
{
    bool truth;
    double number;
    if (dlpk_text_is_code(text))
        return CODE;
    int64_t integer;
    if (!strpbrk(text, ".eE") && dlpk_text_to_integer(text, &integer))
        return INTEGER;
    if (dlpk_text_to_number(text, &number) || read_infinity(text, &number))
        return WITH_POINT;
    if (dlpk_text_to_number_with_comma(text, &number))
        return has_thousands(text) ? COMMA_OR_THOUSANDS : WITH_COMMA;
    if (dlpk_text_is_gap(text))
        return GAP;
    return dlpk_text_to_bool(text, &truth) ? BOOLEAN : has_thousands(text) ? THOUSANDS : WORDS;
}

static void count_forms(const dlpk_grid *grid, size_t column, tally *t, dlpk_column_values *values)
{
    for (size_t row = 0; row < grid->row_count; row++) {
        dlpk_grid_cell cell = dlpk_grid_cell_at(grid, row, column);
        const char *text = dlpk_grid_text(grid, row, column);
        values->has_lists |= cell.is_list;
        t->has_strings |= cell.is_string && (cell.is_list || *text);
        for (uint32_t i = 0; i < cell.count; i++, text += strlen(text) + 1) {
            form f = form_of(text);
            if (t->count[f]++ == 0) {
                t->first_row[f] = row;
                t->first[f] = text;
            }
        }
    }
    values->has_gaps = t->count[GAP] > 0;
}

static dlpk_status judge_numbers(const dlpk_sheet *sheet, const char *name, const tally *t,
                                 dlpk_column_values *values, dlpk_error *error)
{
    form doubtful = t->count[THOUSANDS] ? THOUSANDS : FORM_COUNT;
    if (t->count[COMMA_OR_THOUSANDS] && (!t->count[WITH_COMMA] || t->count[WITH_POINT]))
        doubtful = COMMA_OR_THOUSANDS;
    else if (t->count[WITH_COMMA] && t->count[WITH_POINT])
        doubtful = WITH_COMMA;
    if (doubtful != FORM_COUNT)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: '%.60s' can be read in several ways; write the column's numbers as "
                         "1234.5, or keep them as text with --column text=%.60s",
                         dlpk_sheet_place(sheet, t->first_row[doubtful]).text, t->first[doubtful],
                         name);
    values->has_decimal_commas = t->count[WITH_COMMA] > 0;
    if (values->has_decimal_commas)
        dlpk_listener_note(sheet->listener, "column '%.60s' has decimal commas, as in '%.60s'",
                           name, t->first[WITH_COMMA]);
    values->kind =
        t->count[WITH_POINT] || t->count[WITH_COMMA] ? DLPK_VALUES_FLOAT : DLPK_VALUES_INT;
    return DLPK_OK;
}

dlpk_status dlpk_column_examine(const dlpk_sheet *sheet, size_t column, dlpk_column_values *out,
                                dlpk_error *error)
{
    const dlpk_column *c = &sheet->columns[column];
    tally t = {0};
    *out = (dlpk_column_values){.kind = DLPK_VALUES_TEXT};
    count_forms(&sheet->grid, column, &t, out);
    size_t numbers = 0, others = t.count[BOOLEAN] + t.count[CODE] + t.count[WORDS];
    for (form f = INTEGER; f <= THOUSANDS; f++)
        numbers += t.count[f];
    if (c->role == DLPK_COLUMN_TEXT || t.has_strings)
        return DLPK_OK;
    if (others == 0 && numbers > 0)
        return judge_numbers(sheet, c->name, &t, out, error);
    if (numbers == 0 && others == t.count[BOOLEAN])
        out->kind = others > 0 ? DLPK_VALUES_BOOL : DLPK_VALUES_NONE;
    form odd = t.count[WORDS] ? WORDS : t.count[CODE] ? CODE : BOOLEAN;
    if (c->role == DLPK_COLUMN_FIELD && others > 0 && (odd == CODE || numbers >= others))
        dlpk_listener_note(sheet->listener,
                           "%s: because of '%.60s', column '%.60s' is kept as text",
                           dlpk_sheet_place(sheet, t.first_row[odd]).text, t.first[odd], c->name);
    return DLPK_OK;
}
