/* The public writer, read back through the public reader. */
#include "tests/support/testing.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codec/codec.h"

#define VALUE(type, ...) .data = (const type[]){__VA_ARGS__}, .size = sizeof((type[]){__VA_ARGS__})
#define OFFSETS(...) ((const uint64_t[]){__VA_ARGS__})

enum { WIDTH = 40, HEIGHT = 30 };

static const dlpk_field_spec labelled[] = {{.name = "image", .type = "image"},
                                           {.name = "label", .type = "class"}};
static const char *const classes[] = {"cat", "dog"};
static uint8_t noise[HEIGHT * WIDTH * 3];
static const dlpk_value pixels = {
    .data = noise, .size = sizeof noise, .shape = {HEIGHT, WIDTH, 3}, .ndim = 3};

static dlpk_writer_options options_for(const dlpk_field_spec *fields, size_t count)
{
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = count;
    options.classes = classes;
    options.class_count = DLPK_COUNT(classes);
    options.overwrite = true;
    return options;
}

static dlpk_writer *create(const char *path, const dlpk_writer_options *options)
{
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, options, &writer, TEST_ERROR));
    return writer;
}

/* Writes a pack of one sample, and opens that. */
static dlpk_sample *round_trip(const dlpk_writer_options *options, const dlpk_value *values)
{
    const char *path = test_scratch_path("one.dlpk");
    dlpk_writer *writer = create(path, options);
    CHECK_OK(dlpk_writer_add(writer, "key", values, options->field_count, TEST_ERROR));
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
    dlpk_dataset *dataset;
    dlpk_sample *sample;
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    CHECK_OK(dlpk_sample_open(dataset, 0, &sample, TEST_ERROR));
    dlpk_close(dataset);
    return sample;
}

static dlpk_buffer noise_as_jpeg(uint8_t orientation)
{
    dlpk_buffer file = {0};
    dlpk_encoding encoding = {DLPK_IMAGE_JPEG, 90, .orientation = orientation};
    CHECK_OK(dlpk_image_encode(noise, WIDTH, HEIGHT, 3, &encoding, &file, TEST_ERROR));
    return file;
}

static void test_every_kind_of_field_comes_back(void **state)
{
    (void)state;
    dlpk_buffer jpeg = noise_as_jpeg(1);
    const struct {
        const char *type;
        dlpk_value value;
    } table[] = {
        {"image", {.data = jpeg.data, .size = jpeg.size}},
        {"image", pixels},
        {"image?", {.is_null = true}},
        {"class", {VALUE(int64_t, 1)}},
        {"classes", {VALUE(int64_t, 1, 0)}},
        {"int", {VALUE(int64_t, -7)}},
        {"float", {VALUE(double, 0.25)}},
        {"bool", {VALUE(uint8_t, 1)}},
        {"text", {.data = "caf\xC3\xA9", .size = 5}},
        {"text?", {.is_null = true}},
        {"texts", {.data = "abc", .size = 3, .length = 2, .offsets = {OFFSETS(0, 1, 3)}}},
        {"bytes", {VALUE(uint8_t, 0, 255)}},
        {"boxes", {VALUE(float, 1, 2, 3, 4)}},
        {"keypoints[1]", {VALUE(float, 1, 2, 2)}},
        {"polygons",
         {VALUE(float, 0, 0, 4, 0, 4, 4), .length = 1, .offsets = {OFFSETS(0, 1), OFFSETS(0, 3)}}},
        {"run_lengths", {VALUE(uint32_t, 200, 1000), .length = 1, .offsets = {OFFSETS(0, 2)}}},
        {"mask", {.data = noise, .size = HEIGHT * WIDTH, .shape = {HEIGHT, WIDTH}, .ndim = 2}},
        {"float32[2,?]", {VALUE(float, 1, 2, 3, 4, 5, 6), .shape = {2, 3}, .ndim = 2}},
    };
    char names[DLPK_COUNT(table)][16];
    dlpk_field_spec fields[DLPK_COUNT(table)];
    dlpk_value values[DLPK_COUNT(table)];
    for (size_t i = 0; i < DLPK_COUNT(table); i++) {
        snprintf(names[i], sizeof names[i], "field%zu", i);
        fields[i] = (dlpk_field_spec){.name = names[i], .type = table[i].type};
        values[i] = table[i].value;
    }
    dlpk_writer_options options = options_for(fields, DLPK_COUNT(table));
    dlpk_sample *sample = round_trip(&options, values);
    for (size_t i = 0; i < DLPK_COUNT(table); i++) {
        const dlpk_value *want = &values[i];
        dlpk_value got;
        CHECK_OK(dlpk_sample_get(sample, names[i], &got, TEST_ERROR));
        CHECK(got.is_null == want->is_null && got.size == want->size, "%s", table[i].type);
        assert_memory_equal(got.data, want->data, want->size);
        assert_memory_equal(got.shape, want->shape, want->ndim * sizeof(int64_t));
        if (want->offsets[0])
            assert_memory_equal(got.offsets[0], want->offsets[0], (want->length + 1) * 8);
    }
    dlpk_sample_release(sample);
    dlpk_buffer_free(&jpeg);
}

static void test_pixels_take_every_encoding(void **state)
{
    (void)state;
    for (dlpk_encode encode = DLPK_ENCODE_KEEP; encode <= DLPK_ENCODE_RAW; encode++) {
        dlpk_writer_options options = options_for(labelled, 1);
        options.encode = encode;
        dlpk_sample *sample = round_trip(&options, &pixels);
        dlpk_value stored, decoded;
        CHECK_OK(dlpk_sample_get(sample, "image", &stored, TEST_ERROR));
        CHECK_OK(dlpk_sample_decode(sample, "image", 3, &decoded, TEST_ERROR));
        bool lossy = encode == DLPK_ENCODE_JPEG || encode == DLPK_ENCODE_WEBP;
        assert_int_equal(stored.ndim, lossy || encode == DLPK_ENCODE_WEBP_LOSSLESS ? 0 : 3);
        assert_int_equal(decoded.size, sizeof noise);
        assert_int_equal(memcmp(decoded.data, noise, sizeof noise) != 0, lossy);
        dlpk_sample_release(sample);
    }
}

static void test_shrinking_and_exif_decide_the_upright_size(void **state)
{
    (void)state;
    dlpk_buffer jpeg = noise_as_jpeg(6);
    const dlpk_value file = {.data = jpeg.data, .size = jpeg.size};
    const struct {
        const dlpk_value *image;
        dlpk_exif exif;
        uint32_t max_side;
        int64_t width, height;
    } cases[] = {
        {&file, DLPK_EXIF_APPLY, 0, 30, 40},    {&file, DLPK_EXIF_IGNORE, 0, 40, 30},
        {&file, DLPK_EXIF_APPLY, 20, 15, 20},   {&file, DLPK_EXIF_APPLY, 99, 30, 40},
        {&pixels, DLPK_EXIF_APPLY, 20, 20, 15},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_writer_options options = options_for(labelled, 1);
        options.exif = cases[i].exif;
        options.max_side = cases[i].max_side;
        dlpk_sample *sample = round_trip(&options, cases[i].image);
        dlpk_value decoded;
        CHECK_OK(dlpk_sample_decode(sample, "image", 3, &decoded, TEST_ERROR));
        CHECK(decoded.shape[0] == cases[i].height && decoded.shape[1] == cases[i].width, "%zu", i);
        dlpk_sample_release(sample);
    }
    dlpk_buffer_free(&jpeg);
}

static void test_labels_follow_a_shrunk_pair_of_images(void **state)
{
    (void)state;
    const dlpk_field_spec fields[] = {{"left", "image", NULL},
                                      {"right", "image", NULL},
                                      {"boxes", "boxes", NULL},
                                      {"mask", "mask<int32>", NULL}};
    dlpk_writer_options options = options_for(fields, DLPK_COUNT(fields));
    options.max_side = WIDTH / 2;
    int32_t mask[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        mask[i] = i;
    dlpk_value values[] = {pixels,
                           pixels,
                           {VALUE(float, 2, 4, 40, 9)},
                           {mask, sizeof mask, .shape = {HEIGHT, WIDTH}, .ndim = 2}};
    dlpk_sample *sample = round_trip(&options, values);
    dlpk_value got;
    CHECK_OK(dlpk_sample_decode(sample, "right", 3, &got, TEST_ERROR));
    assert_int_equal(got.shape[1], WIDTH / 2);
    CHECK_OK(dlpk_sample_get(sample, "boxes", &got, TEST_ERROR));
    const float halved[] = {1, 2, 20, 4.5F};
    assert_memory_equal(got.data, halved, sizeof halved);
    CHECK_OK(dlpk_sample_get(sample, "mask", &got, TEST_ERROR));
    assert_int_equal(got.size, sizeof mask / 4);
    assert_int_equal(((const int32_t *)got.data)[1], WIDTH + 3);
    dlpk_sample_release(sample);

    values[3].shape[0] = WIDTH;
    values[3].shape[1] = HEIGHT;
    dlpk_writer *writer = create(test_scratch_path("never.dlpk"), &options);
    CHECK_FAILS(dlpk_writer_add(writer, "key", values, 4, TEST_ERROR), DLPK_ERR_CONTENT,
                "its mask is 30x40");
    dlpk_writer_destroy(writer);
}

static void test_metadata_comes_back(void **state)
{
    (void)state;
    const char *path = test_scratch_path("described.dlpk");
    dlpk_writer_options options = options_for(labelled, 1);
    options.metadata = (const dlpk_metadata[]){{"licence", "CC0"}, {"flip_pairs", ""}};
    options.metadata_count = 2;
    dlpk_writer *writer = create(path, &options);
    CHECK_OK(dlpk_writer_add(writer, "key", &pixels, 1, TEST_ERROR));
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
    dlpk_dataset *dataset;
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    assert_string_equal(dlpk_metadata_get(dataset, "licence"), "CC0");
    assert_string_equal(dlpk_metadata_get(dataset, "flip_pairs"), "");
    assert_null(dlpk_metadata_get(dataset, "skeleton"));
    dlpk_close(dataset);
}

static void test_flip_pairs_and_runs_must_fit_their_fields(void **state)
{
    (void)state;
    const char *path = test_scratch_path("unfit.dlpk");
    const dlpk_field_spec posed[] = {labelled[0], {"keypoints", "keypoints[2]", NULL}};
    dlpk_writer_options options = options_for(posed, 2);
    options.metadata = &(const dlpk_metadata){"flip_pairs", "1-2"};
    options.metadata_count = 1;
    dlpk_writer *writer;
    CHECK_FAILS(dlpk_writer_create(path, &options, &writer, TEST_ERROR), DLPK_ERR_CONTENT,
                "each number below 2");

    const dlpk_field_spec drawn[] = {labelled[0], {"run_lengths", "run_lengths", NULL}};
    options = options_for(drawn, 2);
    writer = create(path, &options);
    const dlpk_value values[] = {
        pixels, {VALUE(uint32_t, 200, 999), .length = 2, .offsets = {OFFSETS(0, 0, 2)}}};
    CHECK_FAILS(dlpk_writer_add(writer, "key", values, 2, TEST_ERROR), DLPK_ERR_CONTENT,
                "cover 1199 pixels, but the image is 40x30");
    dlpk_writer_destroy(writer);
}

static void test_wrong_options_are_refused(void **state)
{
    (void)state;
    const char *path = test_scratch_path("never.dlpk");
    dlpk_writer *writer;
    dlpk_writer_options options = options_for(labelled, 1);
    options.quality = 101;
    CHECK_FAILS(dlpk_writer_create(path, &options, &writer, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "quality");
    assert_int_not_equal(access(path, F_OK), 0);
}

static void test_a_bad_sample_is_left_out_and_the_writer_goes_on(void **state)
{
    (void)state;
    const char *path = test_scratch_path("gaps.dlpk");
    dlpk_writer_options options = options_for(labelled, 2);
    options.max_pixels = WIDTH * HEIGHT;
    dlpk_writer *writer = create(path, &options);
    const dlpk_value dog = {VALUE(int64_t, 1)};
    const struct {
        dlpk_value values[2];
        dlpk_status status;
    } cases[] = {
        {{{.data = "no image", .size = 8}, dog}, DLPK_ERR_CONTENT},
        {{{0}, dog}, DLPK_ERR_CONTENT},
        {{{.is_null = true}, dog}, DLPK_ERR_ARGUMENT},
        {{{.data = noise, .size = 5, .shape = {2, 2}, .ndim = 2}, dog}, DLPK_ERR_ARGUMENT},
        {{{.data = noise, .size = 16, .shape = {2, 2, 4}, .ndim = 3}, dog}, DLPK_ERR_ARGUMENT},
        {{{.data = noise, .size = 2500, .shape = {50, 50}, .ndim = 2}, dog}, DLPK_ERR_LIMIT},
        {{pixels, {VALUE(int64_t, 2)}}, DLPK_ERR_CONTENT},
    };
    const dlpk_value good[] = {pixels, dog};
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        CHECK_FAILS(dlpk_writer_add(writer, "bad", cases[i].values, 2, TEST_ERROR), cases[i].status,
                    "(bad)");
        CHECK_OK(dlpk_writer_add(writer, "good", good, 2, TEST_ERROR));
    }
    CHECK_FAILS(dlpk_writer_add(writer, "few", good, 1, TEST_ERROR), DLPK_ERR_ARGUMENT, "2 values");
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    CHECK_FAILS(dlpk_writer_add(writer, "late", good, 2, TEST_ERROR), DLPK_ERR_STATE, "finished");
    dlpk_writer_destroy(writer);

    dlpk_dataset *dataset;
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    assert_int_equal(dlpk_sample_count(dataset), DLPK_COUNT(cases));
    dlpk_close(dataset);
}

static void test_only_a_finished_file_appears_and_none_is_replaced_unasked(void **state)
{
    (void)state;
    const char *path = test_scratch_path("once.dlpk");
    dlpk_writer_options options = options_for(labelled, 1);
    options.overwrite = false;
    dlpk_writer *writer = create(path, &options);
    CHECK_OK(dlpk_writer_add(writer, "key", &pixels, 1, TEST_ERROR));
    dlpk_writer_destroy(writer);
    assert_int_not_equal(access(path, F_OK), 0);

    writer = create(path, &options);
    test_write_file(path, "mine", 4);
    CHECK_FAILS(dlpk_writer_finish(writer, TEST_ERROR), DLPK_ERR_EXISTS, "once.dlpk");
    CHECK_FAILS(dlpk_writer_finish(writer, TEST_ERROR), DLPK_ERR_STATE, "failed");
    dlpk_writer_destroy(writer);
    CHECK_FAILS(dlpk_writer_create(path, &options, &writer, TEST_ERROR), DLPK_ERR_EXISTS,
                "once.dlpk");
}

static void test_a_forked_child_cannot_disturb_the_writer(void **state)
{
    (void)state;
    dlpk_writer_options options = options_for(labelled, 1);
    dlpk_writer *writer = create(test_scratch_path("forked.dlpk"), &options);
    pid_t child = fork();
    if (child == 0) {
        bool refused = dlpk_writer_add(writer, "key", &pixels, 1, NULL) == DLPK_ERR_STATE &&
                       dlpk_writer_finish(writer, NULL) == DLPK_ERR_STATE;
        dlpk_writer_destroy(writer);
        _exit(!refused);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0, "the child was not refused");
    CHECK_OK(dlpk_writer_add(writer, "key", &pixels, 1, TEST_ERROR));
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
}

int main(void)
{
    test_fill_random(&(dlpk_random){1}, noise, sizeof noise);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_of_field_comes_back),
        cmocka_unit_test(test_pixels_take_every_encoding),
        cmocka_unit_test(test_shrinking_and_exif_decide_the_upright_size),
        cmocka_unit_test(test_labels_follow_a_shrunk_pair_of_images),
        cmocka_unit_test(test_metadata_comes_back),
        cmocka_unit_test(test_flip_pairs_and_runs_must_fit_their_fields),
        cmocka_unit_test(test_wrong_options_are_refused),
        cmocka_unit_test(test_a_bad_sample_is_left_out_and_the_writer_goes_on),
        cmocka_unit_test(test_only_a_finished_file_appears_and_none_is_replaced_unasked),
        cmocka_unit_test(test_a_forked_child_cannot_disturb_the_writer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
