/* Threads and clocks. */
#ifndef DLPK_BASE_THREAD_H
#define DLPK_BASE_THREAD_H

#include <pthread.h>

#include "dlpk.h"

#define DLPK_MAX_THREADS 1024

/* Starts a thread that takes none of the program's signals. `name` has at most 15 bytes. */
dlpk_status dlpk_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                              void *argument, dlpk_error *error);

/* The processors that this process may use: its affinity, capped by its container's quota. */
uint32_t dlpk_usable_processors(void);

/* CLOCK_MONOTONIC. */
uint64_t dlpk_now_ns(void);

#endif
