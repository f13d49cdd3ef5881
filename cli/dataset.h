/* What the commands that read a DATASET share. */
#ifndef DLPK_CLI_DATASET_H
#define DLPK_CLI_DATASET_H

#include "cli/options.h"
#include "dlpk.h"

#define DLPK_DATASET_HELP "\n\nA DATASET is a .dlpk file, several, a folder of them or a pattern."

#define DLPK_FILTER_OPTION(into)                                                                   \
    {                                                                                              \
        "filter", 0, "EXPR",                                                                       \
            "only the samples that pass, as in 'label == \"cat\" and width >= 256'",               \
            .text = (into)                                                                         \
    }

dlpk_status dlpk_cli_open(const char *const *paths, int count, dlpk_dataset **out,
                          dlpk_error *error);

/* Parses the arguments, among them the cache's options, and opens the operands. Returns NULL when
 * the command should end with
 * `*exit_status` instead. */
dlpk_dataset *dlpk_cli_open_dataset(const dlpk_usage *usage, int count, char **arguments,
                                    int *exit_status);
/* The same, but one part of a set may be named by itself. */
dlpk_dataset *dlpk_cli_open_dataset_or_part(const dlpk_usage *usage, int count, char **arguments,
                                            int *exit_status);

/* Also tells of any trouble with the cache. Accepts NULL. */
void dlpk_cli_close_dataset(dlpk_dataset *dataset);

#endif
