/* Running a job in a process of its own. Its memory can then be measured, it inherits no heap that
 * an earlier job has grown, and it can be stopped at any moment. */
#ifndef DLPK_BENCH_PROCESS_H
#define DLPK_BENCH_PROCESS_H

#include <sys/types.h>

#include "base/listener.h"

typedef struct dlpk_memory_peak {
    uint64_t own_bytes;    /* anonymous pages, swapped ones included, and page tables */
    uint64_t mapped_bytes; /* pages of files, which the kernel can take back at any time */
} dlpk_memory_peak;

/* Raises `peak` to what the process uses now. */
void dlpk_memory_sample(pid_t process, dlpk_memory_peak *peak);

typedef dlpk_status dlpk_job_fn(const void *input, void *output, const dlpk_listener *listener,
                                dlpk_error *error);

typedef struct dlpk_bench_job {
    dlpk_job_fn *run;
    const void *input;
    void *output; /* plain data: it is copied to the job and back */
    size_t output_size;
} dlpk_bench_job;

/* Waits for the job, passing its notes and progress on to `listener`, which may cancel it. `peak`
 * is raised to the most memory that the job was seen to use. Both may be NULL. */
dlpk_status dlpk_job_run(const dlpk_bench_job *job, const dlpk_listener *listener,
                         dlpk_memory_peak *peak, dlpk_error *error);

#endif
