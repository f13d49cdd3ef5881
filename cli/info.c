#include <inttypes.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "codec/codec.h"
#include "format/volume.h"
#include "unpack/json.h"

enum { CLASSES_SHOWN = 10 };

static void print_string(const char *text)
{
    dlpk_print_json_string(stdout, text, strlen(text));
}

static void print_json_schema(const dlpk_schema *schema)
{
    printf("  \"fields\": [");
    for (size_t i = 0; i < schema->field_count; i++) {
        printf("%s{\"name\": ", i ? ", " : "");
        print_string(schema->fields[i].name);
        printf(", \"type\": ");
        print_string(schema->fields[i].type);
        if (schema->fields[i].group) {
            printf(", \"group\": ");
            print_string(schema->fields[i].group);
        }
        printf("}");
    }
    printf("],\n  \"classes\": [");
    for (size_t i = 0; i < schema->class_count; i++) {
        printf("%s", i ? ", " : "");
        print_string(schema->classes[i]);
    }
    printf("],\n  \"class_ids\": [");
    for (size_t i = 0; i < schema->class_count; i++)
        printf("%s%" PRId64, i ? ", " : "", schema->class_ids[i]);
    printf("]\n");
}

static size_t count_parts(const dlpk_dataset *dataset)
{
    size_t count = 0;
    for (size_t i = 0; i < dlpk_dataset_file_count(dataset); i++)
        count += dlpk_dataset_file_part(dataset, i).count > 0;
    return count;
}

static bool is_lone_part(const dlpk_dataset *dataset)
{
    return dlpk_dataset_file_count(dataset) < dlpk_dataset_file_part(dataset, 0).count;
}

static void print_json(const dlpk_dataset *dataset)
{
    const dlpk_summary *summary = dlpk_dataset_summary(dataset);
    printf("{\n  \"format_version\": %d,\n  \"files\": [", DLPK_FORMAT_VERSION);
    for (size_t i = 0; i < dlpk_dataset_file_count(dataset); i++) {
        printf("%s", i ? ", " : "");
        print_string(dlpk_dataset_file_name(dataset, i));
    }
    printf("],\n  \"content_id\": \"%016" PRIx64 "\",\n", summary->content_id);
    printf("  \"parts\": %zu,\n", count_parts(dataset));
    dlpk_part part = dlpk_dataset_file_part(dataset, 0);
    if (is_lone_part(dataset))
        printf("  \"part\": {\"number\": %u, \"count\": %u, \"set\": \"%016" PRIx64 "\"},\n",
               part.number, part.count, part.set);
    printf("  \"samples\": %" PRIu64 ",\n", summary->samples);
    printf("  \"bytes\": %" PRIu64 ",\n", summary->bytes);
    printf("  \"chunks\": %" PRIu64 ",\n", summary->chunks);
    printf("  \"images\": {");
    for (int format = 0; format < DLPK_IMAGE_FORMAT_COUNT; format++)
        printf("%s\"%s\": %" PRIu64, format ? ", " : "", dlpk_image_format_name(format),
               summary->totals.images[format]);
    printf("},\n  \"image_bytes\": %" PRIu64 ",\n", summary->totals.image_bytes);
    printf("  \"source_images\": %" PRIu64 ",\n", summary->totals.source_images);
    printf("  \"fast_path\": %" PRIu64 ",\n", summary->totals.indexed_images);
    printf("  \"index_bytes\": %" PRIu64 ",\n", summary->totals.index_bytes);
    print_json_schema(dlpk_dataset_schema(dataset));
    printf("}\n");
}

static void print_name(const char *before, const char *name)
{
    fputs(before, stdout);
    dlpk_print_text(stdout, name, strlen(name));
}

static void print_images(const dlpk_totals *totals)
{
    uint64_t count = 0;
    for (int format = 0; format < DLPK_IMAGE_FORMAT_COUNT; format++) {
        if (totals->images[format] > 0)
            printf("%s%s %s", count ? ", " : "images     ",
                   dlpk_words_number(totals->images[format]).text, dlpk_image_format_name(format));
        count += totals->images[format];
    }
    if (count == 0)
        return;
    printf("; %s as they came\n", dlpk_words_number(totals->source_images).text);
    printf("fast path  %s of %s (seek indexes: %s)\n",
           dlpk_words_number(totals->indexed_images).text, dlpk_words_count(count, "image").text,
           dlpk_words_size(totals->index_bytes).text);
}

/* The parts of a set lie together, from part 0 on. */
static void print_sets(const dlpk_dataset *dataset)
{
    for (size_t first = 0, count; first < dlpk_dataset_file_count(dataset); first += count) {
        dlpk_part part = dlpk_dataset_file_part(dataset, first);
        uint64_t least = UINT64_MAX, most = 0;
        count = DLPK_MAX(part.count, 1);
        if (part.count == 0)
            continue;
        for (size_t i = first; i < first + count; i++) {
            least = DLPK_MIN(least, dlpk_dataset_volume(dataset, i)->summary.samples);
            most = DLPK_MAX(most, dlpk_dataset_volume(dataset, i)->summary.samples);
        }
        printf("parts      %s, of %s%s%s each; set %016" PRIx64 "\n", dlpk_words_number(count).text,
               least < most ? dlpk_words_number(least).text : "", least < most ? " to " : "",
               dlpk_words_count(most, "sample").text, part.set);
    }
}

static void print_table(const dlpk_dataset *dataset)
{
    const dlpk_summary *summary = dlpk_dataset_summary(dataset);
    const dlpk_schema *schema = dlpk_dataset_schema(dataset);
    print_name("dataset    ", dlpk_dataset_file_name(dataset, 0));
    if (dlpk_dataset_file_count(dataset) > 1)
        printf(" and %s", dlpk_words_count(dlpk_dataset_file_count(dataset) - 1, "more file").text);
    printf("\nsamples    %s\n", dlpk_words_number(summary->samples).text);
    printf("size       %s in %s\n", dlpk_words_size(summary->bytes).text,
           dlpk_words_count(summary->chunks, "chunk").text);
    dlpk_part part = dlpk_dataset_file_part(dataset, 0);
    if (is_lone_part(dataset))
        printf("part       %u/%u of set %016" PRIx64 "; the figures are for this part alone\n",
               part.number, part.count, part.set);
    else
        print_sets(dataset);
    print_images(&summary->totals);
    for (size_t i = 0; i < schema->field_count; i++) {
        print_name(i ? "\n           " : "fields     ", schema->fields[i].name);
        print_name(": ", schema->fields[i].type);
    }
    printf("\nclasses    %s", dlpk_words_number(schema->class_count).text);
    for (size_t i = 0; i < DLPK_MIN(schema->class_count, CLASSES_SHOWN); i++)
        print_name(i ? ", " : ": ", schema->classes[i]);
    printf("%s\n", schema->class_count > CLASSES_SHOWN ? ", ... (--json lists all)" : "");
    printf("format     version %d, content id %016" PRIx64 "\n", DLPK_FORMAT_VERSION,
           summary->content_id);
}

int dlpk_cli_info(dlpk_call *call)
{
    bool json = false;
    const dlpk_option options[] = {{"json", .help = "print one JSON object", .flag = &json}};
    const dlpk_usage usage = {
        .command = "info",
        .synopsis = "DATASET",
        .operand = "DATASET",
        .about = "Shows a dataset's size, fields and classes, or those of one part of a "
                 "set." DLPK_DATASET_HELP,
        .example = "dlpack info train.dlpk",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_open_options access;
    if (!dlpk_cli_parse_dataset(&usage, call, &access, &exit_status))
        return exit_status;
    dlpk_dataset *dataset;
    dlpk_error error;
    if (dlpk_cli_open_or_part(call, access, &dataset, &error) != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (json)
        print_json(dataset);
    else
        print_table(dataset);
    dlpk_cli_close_dataset(dataset);
    return exit_status;
}
