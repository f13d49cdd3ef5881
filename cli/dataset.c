#include "cli/dataset.h"

#include <string.h>

#include "base/memory.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "format/dataset.h"

bool dlpk_cli_parse_dataset(const dlpk_usage *usage, dlpk_call *call, dlpk_open_options *out,
                            int *exit_status)
{
    *out = (dlpk_open_options)DLPK_OPEN_OPTIONS_INIT;
    const char *size = NULL;
    const dlpk_option cache_options[] = {
        {"cache-dir", 0, "DIR", "keep what is fetched from a URL in this folder", .written = true,
         .text = &out->cache_dir},
        {"cache-size", 0, "SIZE",
         "that folder's limit, such as 50G; default: what the disk can spare", .text = &size},
    };
    dlpk_error error;
    dlpk_usage all = *usage;
    all.option_count += DLPK_COUNT(cache_options);
    dlpk_option *options = dlpk_alloc(all.option_count, sizeof *options, &error);
    if (!options) {
        *exit_status = dlpk_cli_fail(&error);
        return false;
    }
    all.options = memcpy(options, usage->options, usage->option_count * sizeof *options);
    memcpy(options + usage->option_count, cache_options, sizeof cache_options);
    bool parsed = dlpk_cli_parse(&all, call, exit_status);
    free(options);
    if (!parsed || !size)
        return parsed;
    if (!out->cache_dir)
        *exit_status = dlpk_cli_misuse(usage->command, "--cache-size needs --cache-dir");
    else if (dlpk_parse_size(size, &out->cache_size, &error) != DLPK_OK)
        *exit_status = dlpk_cli_misuse(usage->command, "--cache-size: %s", error.message);
    return *exit_status == DLPK_EXIT_DONE;
}

/* A failing disk is what these commands are run on, and under a mapping that is a crash. */
dlpk_status dlpk_cli_open(const dlpk_call *call, dlpk_open_options options, dlpk_dataset **out,
                          dlpk_error *error)
{
    options.io = DLPK_IO_PREAD;
    return dlpk_open_many((const char *const *)call->arguments, (size_t)call->count, &options, out,
                          error);
}

dlpk_status dlpk_cli_open_or_part(const dlpk_call *call, dlpk_open_options options,
                                  dlpk_dataset **out, dlpk_error *error)
{
    options.io = DLPK_IO_PREAD;
    return call->count == 1 ? dlpk_dataset_open_alone(call->arguments[0], &options, out, error)
                            : dlpk_cli_open(call, options, out, error);
}

void dlpk_cli_close_dataset(dlpk_dataset *dataset)
{
    const char *warning = dlpk_cache_warning(dataset);
    if (warning)
        dlpk_cli_say("Warning: %s", warning);
    dlpk_close(dataset);
}
