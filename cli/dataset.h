/* What the commands that read a DATASET share. */
#ifndef DLPK_CLI_DATASET_H
#define DLPK_CLI_DATASET_H

#include "cli/options.h"
#include "dlpk.h"

#define DLPK_DATASET_HELP                                                                          \
    "\n\nA DATASET is a .dlpk file, several, a folder of them or a pattern, on disk or at an "     \
    "http://, https:// or s3:// URL."

#define DLPK_FILTER_OPTION(into)                                                                   \
    {                                                                                              \
        "filter", 0, "EXPR",                                                                       \
            "only the samples that pass, as in 'label == \"cat\" and width >= 256'",               \
            .once = true, .text = (into)                                                           \
    }

/* Parses as dlpk_cli_parse does, with the cache's options added to the command's own. */
bool dlpk_cli_parse_dataset(const dlpk_usage *usage, dlpk_call *call, dlpk_open_options *out,
                            int *exit_status);

/* These open the operands. With the second, one part of a set may be named by itself. */
dlpk_status dlpk_cli_open(const dlpk_call *call, dlpk_open_options options, dlpk_dataset **out,
                          dlpk_error *error);
dlpk_status dlpk_cli_open_or_part(const dlpk_call *call, dlpk_open_options options,
                                  dlpk_dataset **out, dlpk_error *error);

/* Also tells of any trouble with the cache. Accepts NULL. */
void dlpk_cli_close_dataset(dlpk_dataset *dataset);

#endif
