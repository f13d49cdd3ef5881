/* A progress bar on stderr, drawn only if that is a terminal, and orderly interruption. */
#ifndef DLPK_CLI_PROGRESS_H
#define DLPK_CLI_PROGRESS_H

#include "base/listener.h"

typedef struct dlpk_progress {
    dlpk_listener listener; /* prints notes, draws the bar and cancels after a signal */
    const char *verb, *noun;
    bool quiet, terminal, drawn;
    uint64_t started_ns, drawn_ns;
} dlpk_progress;

/* As in (&progress, "Packing", "image", false). It must not be moved afterwards. */
void dlpk_progress_start(dlpk_progress *progress, const char *verb, const char *noun, bool quiet);

/* Erases the bar, so that something else can be printed. */
void dlpk_progress_clear(dlpk_progress *progress);
double dlpk_progress_seconds(const dlpk_progress *progress);

/* From now on SIGINT, SIGTERM and SIGHUP only ask the work to stop, so that it can clean up.
 * When the command has returned, main() ends the process by that signal. */
void dlpk_cli_catch_signals(void);

/* The signal that was caught, or 0. */
int dlpk_cli_caught_signal(void);

#endif
