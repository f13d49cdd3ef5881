#include <stdlib.h>

#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "unpack/unpack.h"

static int unpack(const dlpk_subset *subset, const dlpk_unpack_options *options, bool quiet)
{
    dlpk_cli_catch_signals();
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Unpacking", "sample", quiet);
    dlpk_unpack_report report;
    dlpk_error error;
    dlpk_status status = dlpk_unpack(subset, options, &progress.listener, &report, &error);
    dlpk_progress_clear(&progress);
    if (status != DLPK_OK && report.files > 0)
        dlpk_error_append(&error, " (after %s)", dlpk_words_count(report.files, "whole file").text);
    if (status != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (!quiet)
        dlpk_cli_say("Unpacked %s (%s) into %s.", dlpk_words_count(report.files, "file").text,
                     dlpk_words_size(report.bytes).text, options->folder);
    return DLPK_EXIT_DONE;
}

int dlpk_cli_unpack(dlpk_call *call)
{
    /* In the order of dlpk_unpack_target. */
    static const char *const targets[] = {"folder", "webdataset", "coco", "voc", "yolo", NULL};
    dlpk_unpack_options wanted = {0};
    const char *filter = NULL;
    int target = 0;
    bool quiet = false;
    const dlpk_option options[] = {
        {"output", 'o', "DIR", "the folder to write into", .required = true, .written = true,
         .text = &wanted.folder},
        {"to", .help = "the layout to write; folder (the default) has images alone",
         .choice = &target, .choices = targets},
        DLPK_FILTER_OPTION(&filter),
        {"shard-samples", 0, "N",
         "samples in each WebDataset shard; default: about 256 MB, and at most 10,000",
         .number = &wanted.shard_samples, .least = 1, .most = INT64_MAX},
        {"force", 'f', .help = "replace files that are there already", .flag = &wanted.overwrite},
        {"quiet", 'q', .help = "print only errors", .flag = &quiet},
    };
    const dlpk_usage usage = {
        .command = "unpack",
        .synopsis = "DATASET -o DIR",
        .operand = "DATASET",
        .about = "Writes each image as a file under its key: the very file that was packed, unless "
                 "it was re-encoded. --to writes the labels too, in another tool's format, and "
                 "says what that cannot hold. Nothing is written outside DIR." DLPK_DATASET_HELP,
        .example =
            "dlpack unpack train.dlpk -o train\n"
            "dlpack unpack coco.dlpk -o pets --to yolo --filter 'box_labels in (\"cat\", \"dog\")'",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_open_options access;
    if (!dlpk_cli_parse_dataset(&usage, call, &access, &exit_status))
        return exit_status;
    wanted.target = (dlpk_unpack_target)target;
    if (wanted.shard_samples && wanted.target != DLPK_TO_WEBDATASET)
        return dlpk_cli_misuse("unpack", "--shard-samples needs --to webdataset");
    dlpk_dataset *dataset;
    dlpk_error error;
    if (dlpk_cli_open(call, access, &dataset, &error) != DLPK_OK)
        return dlpk_cli_fail(&error);
    dlpk_subset subset;
    exit_status = dlpk_subset_choose(dataset, filter, &subset, &error) == DLPK_OK
                      ? unpack(&subset, &wanted, quiet)
                      : dlpk_cli_fail(&error);
    free(subset.indices);
    dlpk_cli_close_dataset(dataset);
    return exit_status;
}
