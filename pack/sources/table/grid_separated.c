/* Tables whose cells are separated by commas, semicolons, tabs, bars or spaces. */
#include <csv.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/table/column_roles.h"
#include "pack/sources/table/grid.h"
#include "pack/sources/text/text_file.h"

/* So many lines decide what the separator is. */
enum { TRIAL_LINES = 200 };

typedef enum quoting {
    QUOTES_STRICT, /* as RFC 4180 has them */
    QUOTES_LOOSE,  /* one within a cell is text, as in 5" nail */
    QUOTES_NONE,   /* all are text */
} quoting;

typedef struct reader {
    dlpk_grid *grid;
    const char *text;
    size_t first_line, most_lines;
    quoting quotes;

    size_t line, row_line;
    dlpk_status status;
    dlpk_error *error;
} reader;

static dlpk_status add_word(dlpk_grid *grid, char *text, dlpk_error *error)
{
    dlpk_grid_cell cell = {0};
    text = dlpk_text_trim(text);
    if (*text)
        DLPK_TRY(dlpk_grid_add_value(grid, &cell, text, error));
    return dlpk_grid_add_cell(grid, cell, error);
}

/* ---- CSV ------------------------------------------------------------------------------------- */

static dlpk_status fail_quote(const reader *r)
{
    return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                     "%s:%zu: a quotation mark is not closed; put the whole cell in quotes, "
                     "and double those within it",
                     r->grid->name, r->row_line);
}

static void on_cell(void *text, size_t size, void *context)
{
    reader *r = context;
    char nothing[] = "";
    if (r->status != DLPK_OK)
        return;
    /* Where quotes are in disorder, one that spans lines has swallowed rows. */
    if (r->quotes == QUOTES_LOOSE && r->line > r->row_line)
        r->status = fail_quote(r);
    else
        r->status = add_word(r->grid, size > 0 ? text : nothing, r->error);
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    reader *r = context;
    if (r->status == DLPK_OK)
        r->status = dlpk_grid_end_row(r->grid, r->row_line, r->error);
    r->row_line = r->line + 1;
}

static int is_padding(unsigned char c)
{
    return c == ' ';
}

static dlpk_status feed_lines(reader *r, struct csv_parser *parser)
{
    const char *at = r->text;
    r->status = DLPK_OK;
    r->row_line = r->first_line;
    for (r->line = r->first_line; *at && r->status == DLPK_OK; r->line++) {
        if (r->line - r->first_line == r->most_lines)
            return DLPK_OK;
        size_t size = strcspn(at, "\n");
        if (csv_parse(parser, at, size, on_cell, on_row, r) != size ||
            csv_parse(parser, "\n", 1, on_cell, on_row, r) != 1)
            return csv_error(parser) == CSV_EPARSE ? fail_quote(r) : dlpk_fail_memory(r->error);
        at += size + (at[size] == '\n');
    }
    return r->status == DLPK_OK && r->row_line < r->line ? fail_quote(r) : r->status;
}

static dlpk_status read_csv(reader *r, char separator, quoting quotes)
{
    dlpk_grid_free(r->grid);
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL | (quotes == QUOTES_STRICT ? CSV_STRICT : 0));
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_quote(&parser, quotes == QUOTES_NONE ? '\0' : '"');
    csv_set_space_func(&parser, is_padding);
    /* libcsv grows a cell by this much at a time. */
    csv_set_blk_size(&parser, 1U << 20);
    r->quotes = quotes;
    dlpk_status status = feed_lines(r, &parser);
    csv_free(&parser);
    return status;
}

/* ---- Lists separated by spaces --------------------------------------------------------------- */

/* A file's name may have spaces, so it runs to its extension if it has one. */
static char *cut_file_name(char **line)
{
    char *name = *line;
    if (*name == '"' && strchr(name + 1, '"')) {
        (*line)++;
        return strsep(line, "\"");
    }
    for (char *end = name; *end; end++) {
        end += strcspn(end, " \t");
        char blank = *end;
        *end = '\0';
        if (dlpk_image_extension(name)) {
            *line = blank ? end + 1 : NULL;
            return name;
        }
        if (!blank)
            break;
        *end = blank;
    }
    return strsep(line, " \t");
}

/* After the file come numbers, or one name that may have spaces. A header has words. */
static dlpk_status split_line(dlpk_grid *grid, char *line, dlpk_error *error)
{
    char *first = cut_file_name(&line);
    size_t rank;
    bool is_header = dlpk_column_role_suggested(first, &rank) == DLPK_COLUMN_FILE;
    DLPK_TRY(add_word(grid, first, error));
    if (line && !is_header && line[strspn(line, " \t0123456789+-.eE")])
        return add_word(grid, line, error);
    while (line) {
        char *word = strsep(&line, " \t");
        if (*word)
            DLPK_TRY(add_word(grid, word, error));
    }
    return DLPK_OK;
}

static dlpk_status read_spaced(reader *r)
{
    dlpk_grid_free(r->grid);
    const char *at = r->text;
    for (size_t i = 0; *at && i < r->most_lines; i++) {
        size_t size = strcspn(at, "\n");
        char *line = dlpk_format(r->error, "%.*s", (int)size, at);
        if (!line)
            return DLPK_ERR_MEMORY;
        dlpk_status status = split_line(r->grid, dlpk_text_trim(line), r->error);
        free(line);
        DLPK_TRY(status);
        DLPK_TRY(dlpk_grid_end_row(r->grid, r->first_line + i, r->error));
        at += size + (at[size] == '\n');
    }
    return DLPK_OK;
}

/* ---- Choosing the separator ------------------------------------------------------------------ */

static dlpk_status read_with(reader *r, char separator)
{
    dlpk_status status = separator == ' ' ? read_spaced(r) : read_csv(r, separator, QUOTES_STRICT);
    if (status == DLPK_ERR_CONTENT)
        status = read_csv(r, separator, separator == '\t' ? QUOTES_NONE : QUOTES_LOOSE);
    r->grid->separator = separator;
    return status;
}

static size_t score_rows(const dlpk_grid *grid, dlpk_image_test images)
{
    size_t score = 0;
    for (size_t row = 0; row < grid->row_count; row++) {
        size_t cell_count = dlpk_grid_row_at(grid, row)->cell_count, column = 0;
        while (column < cell_count &&
               !images.passes(images.context, dlpk_grid_text(grid, row, column)))
            column++;
        /* A title has spaces whatever the separator is, so they count only after a file. */
        bool is_split = cell_count > 1 && (grid->separator != ' ' || column < cell_count ||
                                           dlpk_image_extension(dlpk_grid_text(grid, row, 0)));
        score += (column < cell_count ? TRIAL_LINES : 0) + is_split;
    }
    return score;
}

static dlpk_status choose_separator(reader *r, dlpk_image_test images, char *out)
{
    size_t best = 0;
    *out = ',';
    r->most_lines = TRIAL_LINES;
    for (const char *separator = "\t;,| "; *separator; separator++) {
        if (!strchr(r->text, *separator))
            continue;
        /* A broken quote must not hide the separator, so the trial takes none for one. */
        dlpk_status status = read_with(r, *separator);
        if (status == DLPK_ERR_CONTENT)
            status = read_csv(r, *separator, QUOTES_NONE);
        if (status == DLPK_ERR_MEMORY)
            return status;
        size_t score = score_rows(r->grid, images);
        if (score > best) {
            best = score;
            *out = *separator;
        }
    }
    return DLPK_OK;
}

dlpk_status dlpk_grid_read_separated(dlpk_grid *grid, const char *text, dlpk_image_test images,
                                     dlpk_error *error)
{
    reader r = {.grid = grid, .text = text, .first_line = 1, .error = error};
    char separator;
    /* Excel's way to name the separator. */
    if (strncmp(text, "sep=", 4) == 0 && text[4] && text[5] == '\n') {
        separator = text[4];
        r.text += 6;
        r.first_line = 2;
    } else {
        DLPK_TRY(choose_separator(&r, images, &separator));
    }
    r.most_lines = SIZE_MAX;
    return read_with(&r, separator);
}
