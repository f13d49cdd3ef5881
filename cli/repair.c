#include "format/repair.h"

#include <string.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/progress.h"

static void print_loss(void *context, const char *line)
{
    dlpk_progress_clear(context);
    dlpk_cli_say("%s", line);
}

static void print_summary(const char *output, const dlpk_repair_report *report)
{
    dlpk_words kept = dlpk_words_count(report->kept, "sample");
    if (report->lost == 0)
        dlpk_cli_say("Kept %s in %s; %s.", kept.text, output,
                     report->may_lack_more ? "more may be lost" : "none is lost");
    else
        dlpk_cli_say("Kept %s in %s; lost %s%s.", kept.text, output,
                     report->may_lack_more ? "at least " : "",
                     dlpk_words_number(report->lost).text);
    if (report->part.count > 0)
        dlpk_cli_say("It is part %u of %u: put it in the damaged one's place.", report->part.number,
                     report->part.count);
}

int dlpk_cli_repair(dlpk_call *call)
{
    dlpk_repair_options wanted = {.on_loss = print_loss};
    bool quiet = false;
    const dlpk_option options[] = {
        {"output", 'o', "OUT.dlpk", "the file to write", .required = true, .written = true,
         .text = &wanted.output},
        {"like", 0, "PACK",
         "a pack with the same fields and classes, for a file that has lost both copies of its "
         "header",
         .text = &wanted.like},
        {"force", 'f', .help = "replace the output, once the new one is complete",
         .flag = &wanted.overwrite},
        {"quiet", 'q', .help = "print only errors and what is lost", .flag = &quiet},
    };
    const dlpk_usage usage = {
        .command = "repair",
        .synopsis = "DAMAGED -o OUT.dlpk",
        .operand = "DAMAGED pack",
        .about =
            "Writes a new pack of every intact sample, with its key and labels, and names the "
            "lost ones. DAMAGED is a .dlpk file, several, a folder of them, a pattern or a "
            "URL, and is left as it is. Several files become one; a single part stays that part.",
        .example = "dlpack repair train.dlpk -o train-repaired.dlpk",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    if (!dlpk_cli_parse(&usage, call, &exit_status))
        return exit_status;

    dlpk_cli_catch_signals();
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Repairing", "byte", quiet);
    wanted.paths = (const char *const *)call->arguments;
    wanted.path_count = (size_t)call->count;
    wanted.listener = &progress.listener;
    dlpk_repair_report report;
    dlpk_error error;
    dlpk_status status = dlpk_repair(&wanted, &report, &error);
    dlpk_progress_clear(&progress);
    if (status == DLPK_ERR_CANCELLED)
        dlpk_error_append(&error, "; %s was not written", wanted.output);
    if (status != DLPK_OK)
        return dlpk_cli_fail(&error);
    if (!quiet)
        print_summary(wanted.output, &report);
    return DLPK_EXIT_DONE;
}
