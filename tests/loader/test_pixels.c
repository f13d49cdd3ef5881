/* Pixels in batches and single samples, against libjpeg-turbo and the pictures that were packed. */
#include <math.h>

#include "tests/loader/fixtures.h"

enum { SAMPLES = 16 };

static const char *pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("pixels.dlpk", SAMPLES, 0);
    return 0;
}

/* H×W×3, without the pack, the seek index or the renderer. */
static dlpk_buffer true_pixels(uint64_t sample, dlpk_image_info *info)
{
    dlpk_buffer file = make_sample_picture(sample, 0), pixels = {0};
    CHECK_OK(dlpk_image_probe(file.data, file.size, DLPK_DEFAULT_MAX_PIXELS, info, TEST_ERROR));
    if (info->format == DLPK_IMAGE_JPEG) {
        dlpk_decoder *decoder;
        CHECK_OK(dlpk_decoder_create(DLPK_CPU_C, &decoder, TEST_ERROR));
        CHECK_OK(dlpk_decoder_yardstick(decoder, file.data, file.size, &pixels, TEST_ERROR));
        dlpk_decoder_destroy(decoder);
    } else {
        pixels = make_picture(sample, info->width, info->height, DLPK_IMAGE_RAW);
    }
    dlpk_buffer_free(&file);
    return pixels;
}

/* An element as a level from 0 to 255. */
static double level_at(const dlpk_tensor *image, int64_t at)
{
    if (image->dtype == DLPK_UINT8)
        return ((const uint8_t *)image->data)[at];
    if (image->dtype == DLPK_FLOAT32)
        return 255.0 * ((const float *)image->data)[at];
    int bits = ((const uint16_t *)image->data)[at];
    int width = image->dtype == DLPK_FLOAT16 ? 10 : 7, bias = width == 10 ? 15 : 127;
    int significand = (1 << width) + bits % (1 << width);
    return bits == 0 ? 0 : 255 * ldexp(significand, (bits >> width) - bias - width);
}

/* Follows "matrix" back from each output pixel to the one that it must show. */
static void check_crop(const dlpk_batch *batch, size_t row, const dlpk_loader_options *options)
{
    dlpk_image_info info;
    dlpk_buffer source = true_pixels(int_at(batch, "index", row), &info);
    assert_int_equal(int_at(batch, "original_size", 2 * row), info.height);
    assert_int_equal(int_at(batch, "original_size", 2 * row + 1), info.width);
    const float *m = (const float *)tensor_of(batch, "matrix")->data + 6 * row;
    const dlpk_tensor *image = tensor_of(batch, "image");
    bool nhwc = options->layout == DLPK_LAYOUT_NHWC;
    int c_axis = nhwc ? 3 : 1, y_axis = nhwc ? 1 : 2, x_axis = y_axis + 1;
    assert_int_equal(image->shape[c_axis], options->channels);
    assert_int_equal(image->shape[y_axis], int_at(batch, "image_size", 2 * row));
    assert_int_equal(image->shape[x_axis], int_at(batch, "image_size", 2 * row + 1));

    /* Half a level for bfloat16's eight bits, and another for rounding to grey. */
    double tolerance = options->channels == 1 ? 1.01 : 0.5;
    for (int64_t y = 0; y < image->shape[y_axis]; y++) {
        for (int64_t x = 0; x < image->shape[x_axis]; x++) {
            int64_t from_x = (int64_t)((x + 0.5 - m[2]) / m[0]);
            int64_t from_y = (int64_t)((y + 0.5 - m[5]) / m[4]);
            const uint8_t *rgb = source.data + (from_y * info.width + from_x) * 3;
            double grey = 0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2];
            for (int64_t c = 0; c < options->channels; c++) {
                int64_t at = (int64_t)row * image->strides[0] + c * image->strides[c_axis] +
                             y * image->strides[y_axis] + x * image->strides[x_axis];
                double wanted = options->channels == 1 ? grey : rgb[c];
                CHECK(fabs(level_at(image, at) - wanted) <= tolerance, "element %d", (int)at);
            }
        }
    }
    dlpk_buffer_free(&source);
}

static void check_epoch(const dlpk_loader_options *options)
{
    dlpk_loader *loader = open_loader(pack, options);
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        const dlpk_tensor *image = tensor_of(batch, "image");
        assert_int_equal(image->dtype, options->dtype);
        assert_int_equal(image->ndim, 4);
        assert_int_equal(image->shape[0], dlpk_batch_rows(batch));
        assert_int_equal(image->device.type, DLPK_DEVICE_CPU);
        assert_int_equal(image->strides[options->layout == DLPK_LAYOUT_CHANNELS_LAST ? 1 : 3], 1);
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
            check_crop(batch, row, options);
    }
    dlpk_loader_destroy(loader);
}

static void test_crops_are_right_in_every_dtype_layout_and_channel_count(void **state)
{
    (void)state;
    static const dlpk_dtype dtypes[] = {DLPK_UINT8, DLPK_FLOAT32, DLPK_FLOAT16, DLPK_BFLOAT16};
    dlpk_loader_options options = options_for(NULL, 6);
    options.shuffle = DLPK_SHUFFLE_ON;
    for (size_t i = 0; i < DLPK_COUNT(dtypes); i++) {
        options.dtype = dtypes[i];
        options.pipeline = i == 0 ? "random_crop((19, 27)) | hflip | vflip"
                                  : "random_crop((19, 27)) | hflip | vflip | to_float";
        for (options.layout = 0; options.layout <= DLPK_LAYOUT_CHANNELS_LAST; options.layout++)
            for (options.channels = 1; options.channels <= 3; options.channels += 2, options.seed++)
                check_epoch(&options);
    }
}

static void test_images_of_any_size_load_one_at_a_time(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for("hflip", 1);
    options.dtype = DLPK_UINT8;
    options.channels = 3;
    check_epoch(&options);
}

static void test_a_batch_of_mixed_sizes_names_two_samples_and_the_remedy(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(NULL, 8);
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "(picture-0) comes out as 40x30");
    assert_non_null(strstr(test_error.message, "(picture-1) as 77x53"));
    assert_non_null(strstr(test_error.message, "center_crop"));
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_ARGUMENT, "picture-9");
    assert_null(next_or_end(loader));
    dlpk_loader_destroy(loader);
}

static void test_a_crop_larger_than_the_image_is_not_skipped(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for("random_crop(35)", 8);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_ARGUMENT, "picture-0");
    dlpk_loader_destroy(loader);
}

static void check_sample(dlpk_sample *sample, uint64_t index)
{
    dlpk_value file, label, colour, grey, again;
    CHECK_OK(dlpk_sample_get(sample, "image", &file, TEST_ERROR));
    CHECK_OK(dlpk_sample_decode(sample, "image", 3, &colour, TEST_ERROR));
    CHECK_OK(dlpk_sample_get(sample, "label", &label, TEST_ERROR));
    CHECK_OK(dlpk_sample_decode(sample, "image", 1, &grey, TEST_ERROR));
    CHECK_OK(dlpk_sample_decode(sample, "image", 3, &again, TEST_ERROR));
    assert_ptr_equal(again.data, colour.data);

    dlpk_image_info info;
    dlpk_buffer pixels = true_pixels(index, &info), packed = make_sample_picture(index, 0);
    const int64_t shape[] = {info.height, info.width, 3};
    assert_memory_equal(colour.shape, shape, sizeof shape);
    assert_int_equal(colour.size, pixels.size);
    assert_memory_equal(colour.data, pixels.data, pixels.size);
    assert_int_equal(grey.size * 3, pixels.size);
    assert_int_equal(file.size, packed.size);
    assert_memory_equal(file.data, packed.data, packed.size);
    assert_int_equal(*(const int64_t *)label.data, label_of((int64_t)index));
    assert_int_equal(strtoul(dlpk_sample_key(sample) + strlen("picture-"), NULL, 10), index);
    dlpk_buffer_free(&pixels);
    dlpk_buffer_free(&packed);
}

static void test_single_samples_give_files_and_pixels_after_the_dataset_closes(void **state)
{
    (void)state;
    for (dlpk_io io = DLPK_IO_MMAP; io <= DLPK_IO_PREAD; io++) {
        dlpk_dataset *dataset = open_pack(pack, io);
        dlpk_sample *samples[SAMPLES];
        for (uint64_t i = 0; i < SAMPLES; i++)
            CHECK_OK(dlpk_sample_open(dataset, i, &samples[i], TEST_ERROR));
        dlpk_close(dataset);
        for (uint64_t i = 0; i < SAMPLES; i++) {
            check_sample(samples[i], i);
            dlpk_sample_release(samples[i]);
        }
    }
}

static void test_wrong_requests_of_a_sample_are_refused(void **state)
{
    (void)state;
    dlpk_dataset *dataset = open_pack(pack, DLPK_IO_AUTO);
    dlpk_sample *sample;
    dlpk_value value;
    CHECK_FAILS(dlpk_sample_open(dataset, SAMPLES, &sample, TEST_ERROR), DLPK_ERR_RANGE, "16");
    dlpk_sample_release(sample);
    CHECK_OK(dlpk_sample_open(dataset, 0, &sample, TEST_ERROR));
    CHECK_FAILS(dlpk_sample_get(sample, "lable", &value, TEST_ERROR), DLPK_ERR_RANGE, "label");
    CHECK_FAILS(dlpk_sample_get(sample, NULL, &value, TEST_ERROR), DLPK_ERR_ARGUMENT, "NULL");
    CHECK_FAILS(dlpk_sample_decode(sample, "label", 3, &value, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "no image");
    CHECK_FAILS(dlpk_sample_decode(sample, "image", 4, &value, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "1 or 3");
    dlpk_sample_release(sample);
    dlpk_close(dataset);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_crops_are_right_in_every_dtype_layout_and_channel_count),
        cmocka_unit_test(test_images_of_any_size_load_one_at_a_time),
        cmocka_unit_test(test_a_batch_of_mixed_sizes_names_two_samples_and_the_remedy),
        cmocka_unit_test(test_a_crop_larger_than_the_image_is_not_skipped),
        cmocka_unit_test(test_single_samples_give_files_and_pixels_after_the_dataset_closes),
        cmocka_unit_test(test_wrong_requests_of_a_sample_are_refused),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
