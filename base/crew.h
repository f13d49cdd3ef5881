/* Runs one function on several threads, while the calling thread reports their progress. */
#ifndef DLPK_BASE_CREW_H
#define DLPK_BASE_CREW_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/listener.h"

typedef struct dlpk_crew {
    uint32_t size;
    uint64_t total;
    _Atomic uint64_t done;  /* workers add to this */
    atomic_bool stopped;    /* by a failure or the listener; workers should then return DLPK_OK */
    pthread_mutex_t lock;   /* these two are for the workers' own use too */
    pthread_cond_t changed; /* broadcast when `stopped` is set */
} dlpk_crew;

/* `threads` of 0 takes the usable processors. There are never more than `total`, nor none. */
void dlpk_crew_init(dlpk_crew *crew, uint32_t threads, uint64_t total);

/* Returns when every thread has, with the first failure. `work` always gets an `error`. */
dlpk_status dlpk_crew_run(dlpk_crew *crew, dlpk_status (*work)(void *context, dlpk_error *error),
                          void *context, const dlpk_listener *listener, dlpk_error *error);

#endif
