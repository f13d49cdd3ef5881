/* The failure of a batch's earliest row, whichever thread met it and whenever. */
#ifndef DLPK_LOADER_FAILURE_H
#define DLPK_LOADER_FAILURE_H

#include <pthread.h>
#include <stdatomic.h>

#include "dlpk.h"

#define DLPK_NO_ROW UINT32_MAX

typedef struct dlpk_failure {
    pthread_mutex_t lock;
    _Atomic uint32_t row; /* DLPK_NO_ROW while none has failed */
    dlpk_error error;
} dlpk_failure;

static inline void dlpk_failure_init(dlpk_failure *failure)
{
    failure->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_init(&failure->row, DLPK_NO_ROW);
}

static inline void dlpk_failure_record(dlpk_failure *failure, uint32_t row, const dlpk_error *error)
{
    pthread_mutex_lock(&failure->lock);
    if (row < failure->row) {
        failure->row = row;
        failure->error = *error;
    }
    pthread_mutex_unlock(&failure->lock);
}

#endif
