#include "cli/dataset.h"

#include "cli/print.h"

dlpk_status dlpk_cli_open(const char *const *paths, int count, dlpk_dataset **out,
                          dlpk_error *error)
{
    /* A failing disk is what these commands are run on, and under a mapping that is a crash. */
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = DLPK_IO_PREAD;
    return dlpk_open_many(paths, (size_t)count, &options, out, error);
}

dlpk_dataset *dlpk_cli_open_dataset(const dlpk_usage *usage, int count, char **arguments,
                                    int *exit_status)
{
    if (!dlpk_cli_parse(usage, &count, arguments, exit_status))
        return NULL;
    dlpk_dataset *dataset;
    dlpk_error error;
    if (dlpk_cli_open((const char *const *)arguments, count, &dataset, &error) == DLPK_OK)
        return dataset;
    *exit_status = dlpk_cli_fail(&error);
    return NULL;
}
