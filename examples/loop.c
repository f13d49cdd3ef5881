/* The smallest use of libdlpk: one shuffled, augmented epoch.
 *
 *     cc loop.c $(pkg-config --cflags --libs dlpk) -o loop && ./loop train.dlpk
 */
#include <stdio.h>
#include <stdlib.h>

#include <dlpk.h>

static void fail(const char *message)
{
    fprintf(stderr, "%s\n", message);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("usage: loop DATASET");

    dlpk_error error;
    dlpk_dataset *dataset;
    dlpk_loader *loader;
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.batch_size = 256;
    options.shuffle = DLPK_SHUFFLE_ON;
    options.pipeline = "random_resized_crop(224) | hflip | normalize";

    if (dlpk_open(argv[1], &dataset, &error) != DLPK_OK)
        fail(error.message);
    if (dlpk_loader_create(dataset, &options, &loader, &error) != DLPK_OK)
        fail(error.message);

    dlpk_batch *batch;
    dlpk_status status;
    long long images = 0;
    while ((status = dlpk_loader_next(loader, &batch, &error)) == DLPK_OK) {
        const dlpk_tensor *image = dlpk_batch_get(batch, "image");
        if (!image)
            fail("the dataset has no field 'image'");
        images += image->shape[0]; /* a training step reads float32 pixels at image->data */
        dlpk_batch_release(batch);
    }
    if (status != DLPK_END_OF_EPOCH)
        fail(error.message);
    printf("%lld images\n", images);

    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
    return 0;
}
