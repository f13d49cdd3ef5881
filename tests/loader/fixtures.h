/* Small packs, and ways to look at what a loader makes of them. */
#ifndef DLPK_TESTS_LOADER_FIXTURES_H
#define DLPK_TESTS_LOADER_FIXTURES_H

#include <stdio.h>

#include "codec/codec.h"
#include "tests/support/testing.h"

enum { CLASS_COUNT = 5 };

#define TRAINING "random_resized_crop(24) | hflip"

static inline int64_t label_of(int64_t sample)
{
    return sample * 7 % CLASS_COUNT;
}

/* A picture that is unlike any other sample's, as a file or as raw pixels. */
static inline dlpk_buffer make_picture(uint64_t sample, int32_t width, int32_t height,
                                       dlpk_image_format format)
{
    dlpk_buffer pixels = {0}, file = {0};
    CHECK_OK(dlpk_buffer_append(&pixels, NULL, (size_t)width * height * 3, TEST_ERROR));
    test_fill_random(&(dlpk_random){dlpk_mix(sample)}, pixels.data, pixels.size);
    if (format == DLPK_IMAGE_RAW)
        return pixels;
    dlpk_encoding encoding = {.format = format, .quality = 85, .lossless = true};
    CHECK_OK(dlpk_image_encode(pixels.data, width, height, 3, &encoding, &file, TEST_ERROR));
    dlpk_buffer_free(&pixels);
    return file;
}

static inline dlpk_writer *start_pack(const char *path, const dlpk_field_spec *fields, size_t count)
{
    static const char *const classes[CLASS_COUNT] = {"ant", "bee", "cat", "dog", "eel"};
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = count;
    options.classes = classes;
    options.class_count = CLASS_COUNT;
    options.overwrite = true;
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    return writer;
}

static inline void finish_pack(dlpk_writer *writer)
{
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
}

/* Where `side` is 0 every sample has a size of its own. Most are JPEGs. */
static inline dlpk_buffer make_sample_picture(uint64_t sample, int32_t side)
{
    dlpk_image_format format = sample % 8 == 6   ? DLPK_IMAGE_PNG
                               : sample % 8 == 7 ? DLPK_IMAGE_WEBP
                                                 : DLPK_IMAGE_JPEG;
    int32_t width = side ? side : 40 + (int32_t)(sample * 37 % 131);
    int32_t height = side ? side : 30 + (int32_t)(sample * 23 % 67);
    return make_picture(sample, width, height, format);
}

/* Samples with an image, a label, and the key "picture-N". */
static inline const char *make_pack(const char *name, uint64_t count, int32_t side)
{
    static const dlpk_field_spec fields[] = {{"image", "image", NULL}, {"label", "class", NULL}};
    const char *path = test_scratch_path(name);
    dlpk_writer *writer = start_pack(path, fields, DLPK_COUNT(fields));
    for (uint64_t i = 0; i < count; i++) {
        char key[32];
        snprintf(key, sizeof key, "picture-%d", (int)i);
        dlpk_buffer file = make_sample_picture(i, side);
        int64_t label = label_of((int64_t)i);
        dlpk_value values[] = {{.data = file.data, .size = file.size},
                               {.data = &label, .size = sizeof label}};
        CHECK_OK(dlpk_writer_add(writer, key, values, DLPK_COUNT(values), TEST_ERROR));
        dlpk_buffer_free(&file);
    }
    finish_pack(writer);
    return path;
}

static inline dlpk_dataset *open_pack(const char *path, dlpk_io io)
{
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = io;
    dlpk_dataset *dataset;
    CHECK_OK(dlpk_open_many(&path, 1, &options, &dataset, TEST_ERROR));
    return dataset;
}

static inline dlpk_loader_options options_for(const char *pipeline, uint32_t batch_size)
{
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipeline = pipeline;
    options.batch_size = batch_size;
    options.threads = 3;
    return options;
}

/* Closes the dataset at once, so every test shows that a loader keeps it alive. */
static inline dlpk_status try_loader(const char *path, dlpk_io io,
                                     const dlpk_loader_options *options, dlpk_loader **out)
{
    dlpk_dataset *dataset = open_pack(path, io);
    dlpk_status status = dlpk_loader_create(dataset, options, out, TEST_ERROR);
    dlpk_close(dataset);
    return status;
}

static inline dlpk_loader *open_loader(const char *path, const dlpk_loader_options *options)
{
    dlpk_loader *loader;
    CHECK_OK(try_loader(path, DLPK_IO_AUTO, options, &loader));
    return loader;
}

/* NULL at the end of an epoch. */
static inline dlpk_batch *next_or_end(dlpk_loader *loader)
{
    dlpk_batch *batch;
    dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
    CHECK(status == DLPK_OK || status == DLPK_END_OF_EPOCH, "%s", test_error.message);
    return batch;
}

static inline dlpk_batch *next_batch(dlpk_loader *loader)
{
    dlpk_batch *batch = next_or_end(loader);
    CHECK(batch, "the epoch ended early");
    return batch;
}

static inline const dlpk_tensor *tensor_of(const dlpk_batch *batch, const char *name)
{
    const dlpk_tensor *tensor = dlpk_batch_get(batch, name);
    CHECK(tensor, "the batch has no '%s'", name);
    return tensor;
}

static inline int64_t int_at(const dlpk_batch *batch, const char *name, size_t at)
{
    const dlpk_tensor *tensor = tensor_of(batch, name);
    if (tensor->dtype == DLPK_BOOL)
        return ((const uint8_t *)tensor->data)[at];
    CHECK(tensor->dtype == DLPK_INT64, "'%s' is not int64", name);
    return ((const int64_t *)tensor->data)[at];
}

/* Appends all that a batch of numbers holds, row by row, so that the batch size leaves no trace. */
static inline void record_batch(const dlpk_batch *batch, dlpk_buffer *out)
{
    for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
        for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++) {
            const dlpk_tensor *tensor = dlpk_batch_at(batch, i);
            size_t size = (size_t)tensor->strides[0] * dlpk_dtype_size(tensor->dtype);
            const uint8_t *data = (const uint8_t *)tensor->data + row * size;
            CHECK_OK(dlpk_buffer_append(out, data, size, TEST_ERROR));
        }
    }
}

/* The rest of the epoch. */
static inline dlpk_buffer record_epoch(dlpk_loader *loader)
{
    dlpk_buffer all = {0};
    for (dlpk_batch *batch; (batch = next_or_end(loader));) {
        record_batch(batch, &all);
        dlpk_batch_release(batch);
    }
    return all;
}

static inline dlpk_buffer record_first_epoch(const char *path, const dlpk_loader_options *options)
{
    dlpk_loader *loader = open_loader(path, options);
    dlpk_buffer all = record_epoch(loader);
    dlpk_loader_destroy(loader);
    return all;
}

/* Frees `got`. */
static inline bool matches(const dlpk_buffer *wanted, dlpk_buffer got)
{
    CHECK(wanted->data && got.data, "nothing was recorded");
    bool same = wanted->size == got.size && memcmp(wanted->data, got.data, got.size) == 0;
    dlpk_buffer_free(&got);
    return same;
}

#endif
