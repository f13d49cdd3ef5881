/* The C contender of rates.py: prints the images per CPU-second of one shuffled epoch. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <dlpk.h>

static void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 7)
        fail("usage: time_epoch DATASET PIPELINE BATCH_SIZE THREADS EPOCH_SIZE SEED");
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = argv[2];
    options.batch_size = strtoul(argv[3], NULL, 10);
    options.threads = strtoul(argv[4], NULL, 10);
    options.epoch_size = strtoull(argv[5], NULL, 10);
    options.seed = strtoull(argv[6], NULL, 10);
    options.shuffle = DLPK_SHUFFLE_ON;

    dlpk_error error;
    dlpk_dataset *dataset;
    dlpk_loader *loader;
    clock_t started = clock();
    if (dlpk_open(argv[1], &dataset, &error) != DLPK_OK)
        fail(error.message);
    if (dlpk_loader_create(dataset, &options, &loader, &error) != DLPK_OK)
        fail(error.message);

    dlpk_batch *batch;
    dlpk_status status;
    size_t images = 0;
    while ((status = dlpk_loader_next(loader, &batch, &error)) == DLPK_OK) {
        images += dlpk_batch_rows(batch);
        dlpk_batch_release(batch);
    }
    if (status != DLPK_END_OF_EPOCH)
        fail(error.message);
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);

    printf("%f\n", (double)images * CLOCKS_PER_SEC / (double)(clock() - started));
    return 0;
}
