/* A finished batch: one reference to each of its tensors. */
#ifndef DLPK_LOADER_BATCH_H
#define DLPK_LOADER_BATCH_H

#include "dlpk.h"

struct dlpk_batch {
    size_t rows, tensor_count;
    dlpk_tensor *tensors[];
};

/* The tensors start as NULL, and the batch may be released before all are set. */
dlpk_batch *dlpk_batch_create(size_t rows, size_t tensor_count, dlpk_error *error);

#endif
