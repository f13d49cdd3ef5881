/* Writes one shuffled epoch to stdout, for tests in Python to judge.
 *
 *     dump_batches DATASET PIPELINE BATCH_SIZE
 *
 * Each tensor is a line with its name, dtype and shape, and then its bytes. Images are NHWC. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dlpk.h"

static void dump(const dlpk_tensor *tensor)
{
    printf("%s %s", tensor->name, dlpk_dtype_name(tensor->dtype));
    for (int32_t i = 0; i < tensor->ndim; i++)
        printf(" %" PRId64, tensor->shape[i]);
    putchar('\n');
    size_t count = (size_t)(tensor->shape[0] * tensor->strides[0]);
    fwrite(tensor->data, dlpk_dtype_size(tensor->dtype), count, stdout);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fprintf(stderr, "usage: dump_batches DATASET PIPELINE BATCH_SIZE\n");
        return 2;
    }
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = argv[2];
    options.batch_size = (uint32_t)strtoul(argv[3], NULL, 10);
    options.shuffle = DLPK_SHUFFLE_ON;
    options.layout = DLPK_LAYOUT_NHWC;

    dlpk_error error;
    dlpk_dataset *dataset = NULL;
    dlpk_loader *loader = NULL;
    dlpk_batch *batch;
    dlpk_status status = dlpk_open(argv[1], &dataset, &error);
    if (status == DLPK_OK)
        status = dlpk_loader_create(dataset, &options, &loader, &error);
    while (status == DLPK_OK && (status = dlpk_loader_next(loader, &batch, &error)) == DLPK_OK) {
        for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++)
            dump(dlpk_batch_at(batch, i));
        dlpk_batch_release(batch);
    }
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
    if (status != DLPK_END_OF_EPOCH)
        fprintf(stderr, "%s\n", error.message);
    return status != DLPK_END_OF_EPOCH;
}
