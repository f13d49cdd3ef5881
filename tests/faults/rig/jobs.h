/* Users of the library, shaped like the command's subcommands. They take NAME=VALUE words, print a
 * line for each result and each failure. A wrong status is printed as a result. */
#ifndef DLPK_TESTS_FAULTS_RIG_JOBS_H
#define DLPK_TESTS_FAULTS_RIG_JOBS_H

#include "cli/options.h"

/* PATH... and the options in jobs.c: reads single samples, then batches. */
int job_load(dlpk_call *call);

/* OUT PACK and the options in jobs.c: copies a pack through the public writer. */
int job_write(dlpk_call *call);

#endif
