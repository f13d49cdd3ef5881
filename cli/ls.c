#include <inttypes.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "format/cursor.h"
#include "format/subset.h"
#include "unpack/json.h"
#include "unpack/label.h"

/* The table shows larger values by their size alone. */
enum { LARGEST_SHOWN = 200 };

/* All of a line is read before any is printed, so that damage never leaves half a line. */
typedef struct line {
    uint64_t index;
    const char *key;
    const dlpk_stored_image *image; /* the first, or NULL */
    dlpk_record_value *values;
} line;

static dlpk_status read_line(dlpk_cursor *cursor, const dlpk_schema *schema, line *out,
                             dlpk_error *error)
{
    DLPK_TRY(dlpk_cursor_seek(cursor, out->index, error));
    DLPK_TRY(dlpk_cursor_key(cursor, &out->key, error));
    out->image = NULL;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].meaning != DLPK_MEANING_IMAGE) {
            DLPK_TRY(dlpk_cursor_value(cursor, i, &out->values[i].value, error));
            continue;
        }
        DLPK_TRY(dlpk_cursor_image_info(cursor, i, &out->values[i].image, error));
        out->image = out->image ? out->image : &out->values[i].image;
    }
    return DLPK_OK;
}

static void print_json_size(const dlpk_stored_image *image)
{
    if (!image || image->is_null)
        printf("\"width\": null, \"height\": null");
    else
        printf("\"width\": %d, \"height\": %d", dlpk_upright_width(&image->info),
               dlpk_upright_height(&image->info));
}

static void print_json_line(const dlpk_schema *schema, const line *l)
{
    printf("{\"index\": %" PRIu64 ", \"key\": ", l->index);
    dlpk_print_json_string(stdout, l->key, strlen(l->key));
    printf(", ");
    print_json_size(l->image);
    for (size_t i = 0; i < schema->field_count; i++) {
        const dlpk_field *field = &schema->fields[i];
        const dlpk_value *value = &l->values[i].value;
        if (&l->values[i].image == l->image)
            continue;
        printf(", ");
        dlpk_print_json_string(stdout, field->name, strlen(field->name));
        printf(": ");
        if (field->meaning == DLPK_MEANING_IMAGE) {
            putchar('{');
            print_json_size(&l->values[i].image);
            putchar('}');
        } else if (field->meaning == DLPK_MEANING_MASK && !value->is_null && value->ndim == 2) {
            printf("{\"width\": %" PRId64 ", \"height\": %" PRId64 "}", value->shape[1],
                   value->shape[0]);
        } else {
            dlpk_print_json_value(stdout, field, value);
        }
    }
    printf("}\n");
}

static void print_cell(const dlpk_schema *schema, const dlpk_field *field,
                       const dlpk_record_value *cell)
{
    const dlpk_value *value = &cell->value;
    if (value->is_null || cell->image.is_null) {
        putchar('-');
    } else if (field->meaning == DLPK_MEANING_IMAGE) {
        printf("%dx%d", dlpk_upright_width(&cell->image.info),
               dlpk_upright_height(&cell->image.info));
    } else if (value->size > LARGEST_SHOWN || field->meaning == DLPK_MEANING_BYTES) {
        printf("(%s)", dlpk_words_size(value->size).text);
    } else {
        dlpk_print_json_value(stdout, field, value);
        const char *name = dlpk_class_name_of(schema, field, value);
        if (name) {
            putchar(' ');
            dlpk_print_text(stdout, name, strlen(name));
        }
    }
}

static void print_table_line(const dlpk_schema *schema, const line *l)
{
    printf("%" PRIu64 "\t", l->index);
    dlpk_print_text(stdout, l->key, strlen(l->key));
    for (size_t i = 0; i < schema->field_count; i++) {
        putchar('\t');
        print_cell(schema, &schema->fields[i], &l->values[i]);
    }
    putchar('\n');
}

static dlpk_status list(dlpk_dataset *dataset, const char *filter, bool json, dlpk_error *error)
{
    const dlpk_schema *schema = dlpk_dataset_schema(dataset);
    line l = {.values = dlpk_alloc_zeroed(schema->field_count, sizeof *l.values, error)};
    if (!l.values)
        return DLPK_ERR_MEMORY;
    dlpk_cursor *cursor = NULL;
    dlpk_subset subset;
    dlpk_status status = dlpk_subset_choose(dataset, filter, &subset, error);
    if (status == DLPK_OK)
        status = dlpk_cursor_create(dataset, &cursor, error);
    for (uint64_t i = 0; status == DLPK_OK && i < subset.count && !ferror(stdout); i++) {
        l.index = dlpk_subset_at(&subset, i);
        status = read_line(cursor, schema, &l, error);
        if (status == DLPK_OK)
            (json ? print_json_line : print_table_line)(schema, &l);
    }
    dlpk_cursor_destroy(cursor);
    free(subset.indices);
    free(l.values);
    return status;
}

int dlpk_cli_ls(dlpk_call *call)
{
    const char *filter = NULL;
    bool json = false;
    const dlpk_option options[] = {
        DLPK_FILTER_OPTION(&filter),
        {"json", .help = "print a JSON object for each sample, one a line", .flag = &json},
    };
    const dlpk_usage usage = {
        .command = "ls",
        .synopsis = "DATASET",
        .operand = "DATASET",
        .about = "Prints a line for each sample: its number, its key and its fields, with tabs "
                 "between them. An image shows as its upright size." DLPK_DATASET_HELP,
        .example = "dlpack ls train.dlpk | head\ndlpack ls train.dlpk --json | jq .label",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_open_options access;
    if (!dlpk_cli_parse_dataset(&usage, call, &access, &exit_status))
        return exit_status;
    dlpk_dataset *dataset;
    dlpk_error error;
    if (dlpk_cli_open(call, access, &dataset, &error) != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (list(dataset, filter, json, &error) != DLPK_OK)
        exit_status = dlpk_cli_fail(&error);
    dlpk_cli_close_dataset(dataset);
    return exit_status;
}
