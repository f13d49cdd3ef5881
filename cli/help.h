/* What --help and --version print. */
#ifndef DLPK_CLI_HELP_H
#define DLPK_CLI_HELP_H

#include <stdio.h>

#include "cli/options.h"

#define DLPK_ABOUT "Packs image datasets into indexed files that load fast for training."

void dlpk_cli_print_overview(FILE *stream);
dlpk_usage_printer dlpk_cli_print_usage;

/* Starts the GPU driver, if there is one, but makes no context on any GPU. */
void dlpk_cli_print_version(void);

#endif
