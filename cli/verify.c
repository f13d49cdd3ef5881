#include "format/verify.h"

#include <string.h>

#include "base/thread.h"
#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "unpack/audit.h"

static void print_damage(void *context, const dlpk_damage *damage)
{
    dlpk_progress_clear(context);
    dlpk_cli_say("%s", damage->message);
}

static dlpk_status verify(dlpk_dataset *dataset, bool deep, uint32_t threads, bool quiet,
                          dlpk_error *error)
{
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Checking", "byte", quiet);
    dlpk_verify_options options = {&progress, print_damage, progress.listener.progress};
    dlpk_status status = dlpk_verify(dataset, &options, error);
    dlpk_progress_clear(&progress);
    if (status != DLPK_OK || !deep)
        return status;
    dlpk_progress_start(&progress, "Decoding", "sample", quiet);
    status = dlpk_audit(dataset, threads, &options, error);
    dlpk_progress_clear(&progress);
    return status;
}

int dlpk_cli_verify(int count, char **arguments)
{
    bool deep = false, quiet = false;
    uint64_t threads = 0;
    const dlpk_option options[] = {
        {"deep", .help = "also decode every image and check its seek index", .flag = &deep},
        {"threads", 'j', "N", "for --deep; default: all usable processors", .number = &threads,
         .least = 1, .most = DLPK_MAX_THREADS},
        {"quiet", 'q', .help = "print only what is damaged", .flag = &quiet},
    };
    const dlpk_usage usage = {
        .command = "verify",
        .synopsis = "DATASET",
        .operand = "DATASET",
        .about = "Checks every byte against its checksum, and names each damaged sample. The exit "
                 "status is 1 if anything is damaged." DLPK_DATASET_HELP,
        .example = "dlpack verify train.dlpk --deep",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    dlpk_dataset *dataset = dlpk_cli_open_dataset(&usage, count, arguments, &exit_status);
    if (!dataset)
        return exit_status;
    dlpk_error error;
    if (verify(dataset, deep, (uint32_t)threads, quiet, &error) != DLPK_OK)
        exit_status = dlpk_cli_fail(&error);
    else if (!quiet)
        printf("OK: %s in %s; every checksum matches%s.\n",
               dlpk_words_count(dlpk_sample_count(dataset), "sample").text,
               dlpk_words_size(dlpk_dataset_summary(dataset)->bytes).text,
               deep ? " and every image decodes" : "");
    dlpk_close(dataset);
    return exit_status;
}
