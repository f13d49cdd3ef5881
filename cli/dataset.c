#include "cli/dataset.h"

#include <string.h>

#include "base/memory.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "format/dataset.h"

static dlpk_status open_with(dlpk_open_options *options, const char *const *paths, int count,
                             bool takes_part, dlpk_dataset **out, dlpk_error *error)
{
    /* A failing disk is what these commands are run on, and under a mapping that is a crash. */
    options->io = DLPK_IO_PREAD;
    if (takes_part && count == 1)
        return dlpk_dataset_open_alone(paths[0], options, out, error);
    return dlpk_open_many(paths, (size_t)count, options, out, error);
}

dlpk_status dlpk_cli_open(const char *const *paths, int count, dlpk_dataset **out,
                          dlpk_error *error)
{
    return open_with(&(dlpk_open_options)DLPK_OPEN_OPTIONS_INIT, paths, count, false, out, error);
}

/* Parses the command's own options and those of the cache. */
static bool parse(const dlpk_usage *usage, int *count, char **arguments, dlpk_open_options *out,
                  int *exit_status)
{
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
    bool parsed = dlpk_cli_parse(&all, count, arguments, exit_status);
    free(options);
    if (!parsed || !size)
        return parsed;
    if (!out->cache_dir)
        *exit_status = dlpk_cli_misuse(usage->command, "--cache-size needs --cache-dir");
    else if (dlpk_parse_size(size, &out->cache_size, &error) != DLPK_OK)
        *exit_status = dlpk_cli_misuse(usage->command, "--cache-size: %s", error.message);
    return *exit_status == DLPK_EXIT_DONE;
}

static dlpk_dataset *parse_and_open(const dlpk_usage *usage, int count, char **arguments,
                                    bool takes_part, int *exit_status)
{
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    if (!parse(usage, &count, arguments, &options, exit_status))
        return NULL;
    dlpk_dataset *dataset;
    dlpk_error error;
    if (open_with(&options, (const char *const *)arguments, count, takes_part, &dataset, &error) ==
        DLPK_OK)
        return dataset;
    *exit_status = dlpk_cli_fail(&error);
    return NULL;
}

dlpk_dataset *dlpk_cli_open_dataset(const dlpk_usage *usage, int count, char **arguments,
                                    int *exit_status)
{
    return parse_and_open(usage, count, arguments, false, exit_status);
}

dlpk_dataset *dlpk_cli_open_dataset_or_part(const dlpk_usage *usage, int count, char **arguments,
                                            int *exit_status)
{
    return parse_and_open(usage, count, arguments, true, exit_status);
}

void dlpk_cli_close_dataset(dlpk_dataset *dataset)
{
    const char *warning = dlpk_cache_warning(dataset);
    if (warning)
        dlpk_cli_say("Warning: %s", warning);
    dlpk_close(dataset);
}
