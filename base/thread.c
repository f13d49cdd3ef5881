#include "base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"

dlpk_status dlpk_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                              void *argument, dlpk_error *error)
{
    /* Faults stay unblocked, so that the program's crash handler still sees them. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < DLPK_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        return dlpk_fail(error, DLPK_ERR_MEMORY,
                         "the system cannot start another thread; ask for fewer threads");
    pthread_setname_np(*thread, name);
    return DLPK_OK;
}

/* Reads up to two numbers from a control-group file. What is absent or "max" comes out as 0. */
static void read_numbers(const char *path, long numbers[2])
{
    char line[64] = "", *rest;
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

uint32_t dlpk_usable_processors(void)
{
    cpu_set_t set;
    long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    long quota[2], period[2];
    read_numbers("/sys/fs/cgroup/cpu.max", quota);
    if (quota[0] <= 0) {
        read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota);
        read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    if (quota[0] > 0 && quota[1] > 0)
        count = DLPK_MIN(count, DLPK_DIV_UP(quota[0], quota[1]));
    return (uint32_t)DLPK_CLAMP(count, 1, DLPK_MAX_THREADS);
}

uint64_t dlpk_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}
