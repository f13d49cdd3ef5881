/* The subcommands. Each returns the exit status; main() flushes stdout afterwards and reports a
 * failure to write it. */
#ifndef DLPK_CLI_COMMANDS_H
#define DLPK_CLI_COMMANDS_H

#include "cli/options.h"

enum { DLPK_EXIT_DONE = 0, DLPK_EXIT_FAILED = 1, DLPK_EXIT_USAGE = 2 };

/* Each must parse its call before it does anything else. */
int dlpk_cli_build(dlpk_call *call);
int dlpk_cli_info(dlpk_call *call);
int dlpk_cli_ls(dlpk_call *call);
int dlpk_cli_verify(dlpk_call *call);
int dlpk_cli_repair(dlpk_call *call);
int dlpk_cli_unpack(dlpk_call *call);
int dlpk_cli_preview(dlpk_call *call);
int dlpk_cli_bench(dlpk_call *call);
int dlpk_cli_completion(dlpk_call *call);
int dlpk_cli_manual(dlpk_call *call);
int dlpk_cli_help(dlpk_call *call);

typedef struct dlpk_command {
    const char *name, *summary;
    int (*run)(dlpk_call *call);
} dlpk_command;

/* Both return NULL if there is none. */
const dlpk_command *dlpk_command_at(size_t position);
const dlpk_command *dlpk_command_named(const char *name);

/* Gives `print` the usage of each command in turn, and returns the exit status. */
int dlpk_commands_describe(dlpk_usage_printer *print);

#endif
