#include "loader/batch.h"

#include <string.h>

#include "base/memory.h"

dlpk_batch *dlpk_batch_create(size_t rows, size_t tensor_count, dlpk_error *error)
{
    size_t size = sizeof(dlpk_batch) + tensor_count * sizeof(dlpk_tensor *);
    dlpk_batch *batch = dlpk_alloc_zeroed(1, size, error);
    if (batch) {
        batch->rows = rows;
        batch->tensor_count = tensor_count;
    }
    return batch;
}

size_t dlpk_batch_rows(const dlpk_batch *batch)
{
    return batch->rows;
}

size_t dlpk_batch_tensor_count(const dlpk_batch *batch)
{
    return batch->tensor_count;
}

const dlpk_tensor *dlpk_batch_at(const dlpk_batch *batch, size_t position)
{
    return position < batch->tensor_count ? batch->tensors[position] : NULL;
}

const dlpk_tensor *dlpk_batch_get(const dlpk_batch *batch, const char *name)
{
    return dlpk_batch_get_view(batch, name, 0);
}

const dlpk_tensor *dlpk_batch_get_view(const dlpk_batch *batch, const char *name, size_t view)
{
    for (size_t i = 0; name && i < batch->tensor_count; i++) {
        const dlpk_tensor *tensor = batch->tensors[i];
        if ((size_t)DLPK_MAX(tensor->view, 0) == view && strcmp(tensor->name, name) == 0)
            return tensor;
    }
    return NULL;
}

void dlpk_batch_release(dlpk_batch *batch)
{
    for (size_t i = 0; batch && i < batch->tensor_count; i++)
        dlpk_tensor_release(batch->tensors[i]);
    free(batch);
}
