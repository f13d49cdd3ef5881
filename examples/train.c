/* Trains a small convolutional network on a pack that has classes.
 *
 *     train TRAIN.dlpk [VALIDATION.dlpk]
 *
 * Without a validation pack, every fifth sample is held out. The network is one convolution,
 * max pooling, ReLU and a linear classifier, trained by plain gradient descent. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dlpk.h>

#define TRAIN_PIPELINE "random_resized_crop(28, scale=(0.6, 1)) | hflip | normalize"
#define VALIDATION_PIPELINE "resize(32) | center_crop(28) | normalize"
#define LEARNING_RATE 0.004f
#define EXIT_NOTHING_TO_LEARN 3

enum {
    SIDE = 28,
    ROW = SIDE * 3,
    KERNEL = 5,
    STRIDE = 2,
    POOL = 3,
    GRID = 4, /* pooled cells along each side */
    FILTERS = 32,
    FEATURES = GRID * GRID * FILTERS,
    BATCH_SIZE = 64,
    /* These bound the run at a few seconds, however large the pack is. */
    ROUNDS = 10,
    EPOCHS_PER_ROUND = 2,
    MAX_SAMPLES_PER_PASS = 2000,
};

typedef struct network {
    float filters[KERNEL][KERNEL * 3][FILTERS];
    size_t classes;
    float (*weights)[FEATURES]; /* a row for each class */
    /* What the forward pass leaves for the backward pass. */
    float features[FEATURES];
    const float *strongest_patch[FEATURES];
    float *probabilities;
} network;

typedef enum split { ALL_SAMPLES, TRAINING_SAMPLES, HELD_OUT_SAMPLES } split;

typedef struct score {
    size_t samples, correct;
    double loss;
} score;

static _Noreturn void fail(const char *message)
{
    fprintf(stderr, "train: %s\n", message);
    exit(1);
}

static void network_init(network *net, size_t classes)
{
    net->classes = classes;
    net->weights = calloc(classes, sizeof *net->weights);
    net->probabilities = calloc(classes, sizeof *net->probabilities);
    if (!net->weights || !net->probabilities)
        fail("out of memory");
    for (int y = 0; y < KERNEL; y++)
        for (int x = 0; x < KERNEL * 3; x++)
            for (int f = 0; f < FILTERS; f++)
                net->filters[y][x][f] = 0.2f * ((float)rand() / (float)RAND_MAX - 0.5f);
}

/* Applies every filter to one patch, and keeps the responses that are their cell's strongest. */
static void convolve_and_pool(network *net, const float *patch, int cell)
{
    float response[FILTERS] = {0};
    for (int y = 0; y < KERNEL; y++)
        for (int x = 0; x < KERNEL * 3; x++)
#pragma GCC unroll 8
            for (int f = 0; f < FILTERS; f++)
                response[f] += patch[y * ROW + x] * net->filters[y][x][f];
    for (int f = 0; f < FILTERS; f++) {
        if (response[f] > net->features[cell * FILTERS + f]) {
            net->features[cell * FILTERS + f] = response[f];
            net->strongest_patch[cell * FILTERS + f] = patch;
        }
    }
}

/* Returns the most likely class. */
static size_t forward(network *net, const float *image)
{
    /* Starting each maximum from zero is the ReLU. */
    memset(net->features, 0, sizeof net->features);
    for (int y = 0; y < GRID * POOL; y++)
        for (int x = 0; x < GRID * POOL; x++)
            convolve_and_pool(net, image + (y * ROW + x * 3) * STRIDE, y / POOL * GRID + x / POOL);

    float *p = net->probabilities;
    size_t best = 0;
    for (size_t c = 0; c < net->classes; c++) {
        p[c] = 0;
        for (int i = 0; i < FEATURES; i++)
            p[c] += net->weights[c][i] * net->features[i];
        best = p[c] > p[best] ? c : best;
    }
    float top = p[best], sum = 0;
    for (size_t c = 0; c < net->classes; c++)
        sum += p[c] = expf(p[c] - top);
    for (size_t c = 0; c < net->classes; c++)
        p[c] /= sum;
    return best;
}

/* One step down the gradient of the cross-entropy, for the image that forward() saw last. */
static void backward(network *net, size_t label, float rate)
{
    float gradient[FEATURES] = {0};
    for (size_t c = 0; c < net->classes; c++) {
        float step = rate * (net->probabilities[c] - (c == label));
        for (int i = 0; i < FEATURES; i++) {
            gradient[i] += step * net->weights[c][i];
            net->weights[c][i] -= step * net->features[i];
        }
    }
    for (int i = 0; i < FEATURES; i++) {
        if (net->features[i] == 0)
            continue;
        for (int y = 0; y < KERNEL; y++)
            for (int x = 0; x < KERNEL * 3; x++)
                net->filters[y][x][i % FILTERS] -=
                    gradient[i] * net->strongest_patch[i][y * ROW + x];
    }
}

static void run_batch(network *net, const dlpk_batch *batch, split wanted, float rate, score *total)
{
    const float *images = dlpk_batch_get(batch, "image")->data;
    const int64_t *labels = dlpk_batch_get(batch, "label")->data;
    const int64_t *indices = dlpk_batch_get(batch, "index")->data;
    for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
        split actual = indices[row] % 5 == 0 ? HELD_OUT_SAMPLES : TRAINING_SAMPLES;
        size_t label = (size_t)labels[row];
        if ((wanted != ALL_SAMPLES && wanted != actual) || label >= net->classes)
            continue;
        total->samples++;
        total->correct += forward(net, images + row * SIDE * ROW) == label;
        total->loss -= log(net->probabilities[label] + 1e-9);
        if (rate > 0)
            backward(net, label, rate);
    }
}

/* Goes through one epoch, or the first part of a long one. A rate of 0 only evaluates. */
static score run_pass(network *net, dlpk_loader *loader, split wanted, float rate)
{
    score total = {0};
    dlpk_error error;
    while (total.samples < MAX_SAMPLES_PER_PASS) {
        dlpk_batch *batch;
        dlpk_status status = dlpk_loader_next(loader, &batch, &error);
        if (status == DLPK_END_OF_EPOCH)
            return total;
        if (status != DLPK_OK)
            fail(error.message);
        run_batch(net, batch, wanted, rate, &total);
        dlpk_batch_release(batch);
    }
    if (dlpk_loader_set_epoch(loader, dlpk_loader_epoch(loader) + 1, &error) != DLPK_OK)
        fail(error.message);
    return total;
}

static dlpk_dataset *open_dataset(const char *path)
{
    dlpk_error error;
    dlpk_dataset *dataset;
    if (dlpk_open(path, &dataset, &error) != DLPK_OK)
        fail(error.message);
    if (dlpk_class_count(dataset) < 2 || dlpk_sample_count(dataset) < 2) {
        fprintf(stderr, "train: nothing to learn; pack a folder with a subfolder for each class\n");
        exit(EXIT_NOTHING_TO_LEARN);
    }
    return dataset;
}

static void check_same_classes(const dlpk_dataset *a, const dlpk_dataset *b)
{
    bool same = dlpk_class_count(a) == dlpk_class_count(b);
    for (size_t c = 0; same && c < dlpk_class_count(a); c++)
        same = strcmp(dlpk_class_name(a, c), dlpk_class_name(b, c)) == 0;
    if (!same)
        fail("the packs have different classes; build the second with --classes FIRST.dlpk");
}

static dlpk_loader *create_loader(dlpk_dataset *dataset, const char *pipeline)
{
    static const char *const fields[] = {"image", "label", "index"};
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = pipeline;
    options.batch_size = BATCH_SIZE;
    options.shuffle = DLPK_SHUFFLE_ON;
    options.layout = DLPK_LAYOUT_NHWC;
    options.fields = fields;
    options.field_count = sizeof fields / sizeof fields[0];

    dlpk_error error;
    dlpk_loader *loader;
    if (dlpk_loader_create(dataset, &options, &loader, &error) != DLPK_OK)
        fail(error.message);
    return loader;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "usage: train TRAIN.dlpk [VALIDATION.dlpk]\n");
        return 2;
    }
    bool hold_out = argc == 2;
    dlpk_dataset *train_set = open_dataset(argv[1]);
    dlpk_dataset *validation_set = open_dataset(argv[argc - 1]);
    check_same_classes(train_set, validation_set);
    dlpk_loader *train = create_loader(train_set, TRAIN_PIPELINE);
    dlpk_loader *validation = create_loader(validation_set, VALIDATION_PIPELINE);

    static network net;
    network_init(&net, dlpk_class_count(train_set));
    double accuracy = 0;
    for (int round = 0; round < ROUNDS; round++) {
        float rate = LEARNING_RATE * (float)(ROUNDS - round) / ROUNDS;
        score trained = {0};
        for (int epoch = 0; epoch < EPOCHS_PER_ROUND; epoch++)
            trained = run_pass(&net, train, hold_out ? TRAINING_SAMPLES : ALL_SAMPLES, rate);
        score tested = run_pass(&net, validation, hold_out ? HELD_OUT_SAMPLES : ALL_SAMPLES, 0);
        accuracy = 100.0 * (double)tested.correct / (double)tested.samples;
        printf("epoch %2d  loss %.3f  held out %.1f%%\n", (round + 1) * EPOCHS_PER_ROUND,
               trained.loss / (double)trained.samples, accuracy);
        fflush(stdout);
    }
    printf("held-out accuracy: %.1f%% (chance is %.1f%%)\n", accuracy, 100.0 / (double)net.classes);

    free(net.weights);
    free(net.probabilities);
    dlpk_loader_destroy(train);
    dlpk_loader_destroy(validation);
    dlpk_close(train_set);
    dlpk_close(validation_set);
    return 0;
}
