#include <stdlib.h>

#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "unpack/folder.h"

static int unpack(const dlpk_subset *subset, const char *folder, bool force, bool quiet)
{
    dlpk_cli_catch_signals();
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Unpacking", "sample", quiet);
    dlpk_unpack_report report;
    dlpk_error error;
    dlpk_status status =
        dlpk_unpack_folder(subset, folder, force, &progress.listener, &report, &error);
    dlpk_progress_clear(&progress);
    if (status != DLPK_OK && report.files > 0)
        dlpk_error_append(&error, " (after %s)", dlpk_words_count(report.files, "whole file").text);
    if (status != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (!quiet)
        dlpk_cli_say("Unpacked %s (%s) into %s.", dlpk_words_count(report.files, "file").text,
                     dlpk_words_size(report.bytes).text, folder);
    if (report.source_files < report.files)
        dlpk_listener_note(
            &progress.listener,
            "the pack holds no source file for %s, so what it stores was written",
            dlpk_words_count(report.files - report.source_files, "re-encoded image").text);
    return DLPK_EXIT_DONE;
}

int dlpk_cli_unpack(int count, char **arguments)
{
    static const char *const targets[] = {"folder", NULL};
    const char *folder = NULL, *filter = NULL;
    int target = 0;
    bool force = false, quiet = false;
    const dlpk_option options[] = {
        {"output", 'o', "DIR", "the folder to write into", .required = true, .text = &folder},
        {"to", .help = "the layout to write: files under their keys", .choice = &target,
         .choices = targets},
        DLPK_FILTER_OPTION(&filter),
        {"force", 'f', .help = "replace files that are there already", .flag = &force},
        {"quiet", 'q', .help = "print only errors", .flag = &quiet},
    };
    const dlpk_usage usage = {
        .command = "unpack",
        .synopsis = "DATASET -o DIR",
        .operand = "DATASET",
        .about = "Writes each image as a file under its key: the very file that was packed, unless "
                 "it was re-encoded. Nothing is written outside DIR." DLPK_DATASET_HELP,
        .example = "dlpack unpack train.dlpk -o train",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_dataset *dataset = dlpk_cli_open_dataset(&usage, count, arguments, &exit_status);
    if (!dataset)
        return exit_status;
    dlpk_subset subset;
    dlpk_error error;
    exit_status = dlpk_subset_choose(dataset, filter, &subset, &error) == DLPK_OK
                      ? unpack(&subset, folder, force, quiet)
                      : dlpk_cli_fail(&error);
    free(subset.indices);
    dlpk_close(dataset);
    return exit_status;
}
