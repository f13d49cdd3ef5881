/* The steps that change labels: remap, one_hot, mixup and cutmix. */
#include "tests/loader/fixtures.h"

enum { SAMPLES = 10, SIDE = 12, PIXELS = 3 * SIDE * SIDE };

static const char *listed, *unlisted;

/* Sample i has label_of(i), and the tags i % 2 and 4. The last has no label. */
static const char *make_labelled(const char *name, size_t class_count)
{
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL}, {"label", "class?", NULL}, {"tags", "classes", NULL}};
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = class_count ? 3 : 2;
    if (class_count) {
        static const char *const names[] = {"ant", "bee", "cat", "dog", "sea \"eel\""};
        static const int64_t ids[] = {1, 2, 9, 4, 7};
        options.classes = names;
        options.class_ids = ids;
        options.class_count = class_count;
    }
    dlpk_writer *writer;
    const char *path = test_scratch_path(name);
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    for (int64_t i = 0; i < SAMPLES; i++) {
        dlpk_buffer file = make_sample_picture(i, SIDE);
        int64_t label = label_of(i), tags[] = {i % 2, 4};
        dlpk_value values[] = {{.data = file.data, .size = file.size},
                               {.data = &label, .size = sizeof label},
                               {.data = tags, .size = sizeof tags}};
        if (i == SAMPLES - 1)
            values[1] = (dlpk_value){.is_null = true};
        CHECK_OK(dlpk_writer_add(writer, "picture", values, options.field_count, TEST_ERROR));
        dlpk_buffer_free(&file);
    }
    finish_pack(writer);
    return path;
}

static dlpk_status try_batch(const char *path, const char *pipeline, uint64_t seed,
                             dlpk_batch **out)
{
    dlpk_loader_options options = options_for(pipeline, SAMPLES);
    options.seed = seed;
    options.on_error = DLPK_ON_ERROR_SKIP; /* which must not hide a mistake in the pipeline */
    dlpk_loader *loader;
    DLPK_TRY(try_loader(path, DLPK_IO_AUTO, &options, &loader));
    dlpk_status status = dlpk_loader_next(loader, out, TEST_ERROR);
    dlpk_loader_destroy(loader);
    return status;
}

static dlpk_batch *batch_of(const char *path, const char *pipeline, uint64_t seed)
{
    dlpk_batch *batch;
    CHECK_OK(try_batch(path, pipeline, seed, &batch));
    return batch;
}

static const float *floats_of(const dlpk_batch *batch, const char *name, int64_t width)
{
    const dlpk_tensor *tensor = tensor_of(batch, name);
    assert_int_equal(tensor->dtype, DLPK_FLOAT32);
    assert_int_equal(tensor->strides[0], width);
    return tensor->data;
}

static void test_remap_changes_numbers_and_columns(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int64_t width, becomes[CLASS_COUNT];
    } cases[] = {
        {"remap(offset=1)", 6, {1, 2, 3, 4, 5}},
        {"remap(source_ids)", 10, {1, 2, 9, 4, 7}},
        {"remap(source_ids=True, offset=-1)", 9, {0, 1, 8, 3, 6}},
        {"remap({'sea \"eel\"': 0, 3: 0, cat: 'bee', \"bee\": 2, 0: 2,})", 3, {2, 2, 1, 0, 0}},
        {"remap({bee: 0}, default=1, offset=1)", 3, {2, 1, 2, 2, 2}},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        const int64_t *becomes = cases[i].becomes, width = cases[i].width;
        dlpk_batch *batch = batch_of(listed, cases[i].text, 0);
        const float *tags = floats_of(batch, "tags", width);
        for (int64_t row = 0; row < SAMPLES; row++) {
            assert_int_equal(int_at(batch, "label", row),
                             row < SAMPLES - 1 ? becomes[label_of(row)] : -1);
            for (int64_t c = 0; c < width; c++)
                assert_true(tags[row * width + c] == (c == becomes[row % 2] || c == becomes[4]));
        }
        dlpk_batch_release(batch);
    }
}

static void test_one_hot_spreads_its_smoothing_evenly(void **state)
{
    (void)state;
    dlpk_batch *batch = batch_of(unlisted, "remap(offset=2) | one_hot(8, smoothing=0.2)", 0);
    const float *labels = floats_of(batch, "label", 8);
    for (int64_t row = 0; row < SAMPLES - 1; row++)
        for (int64_t c = 0; c < 8; c++)
            assert_float_equal(labels[row * 8 + c], c == label_of(row) + 2 ? 0.825 : 0.025, 1e-6);
    dlpk_batch_release(batch);
}

static void test_classes_that_do_not_fit_are_errors(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {listed, "remap({catt: 0})", "position 8: remap: the dataset has no class 'catt'; did you"},
        {listed, "remap({5: 0})", "from 0 to 4, so there is no 5"},
        {listed, "remap({cat: 0, 2: 1})", "twice"},
        {listed, "remap({ant: 0, 4: 1})", "sample 1 (picture): its class 2 ('cat') is not in"},
        {listed, "one_hot(4)", "needs column 4, but the labels' columns go from 0 to 3"},
        {listed, "remap(offset=-1) | mixup", "its class 0 ('ant') needs column -1"},
        {listed, "remap(offset=1e8)", "more than 2^24 columns"},
        {unlisted, "cutmix", "set num_classes"},
        {unlisted, "remap({cat: 0})", "no class 'cat'"},
        {unlisted, "mixup(num_classes=3)", "sample 2 (picture): its class 4 needs column 4"},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_batch *batch;
        CHECK_FAILS(try_batch(cases[i][0], cases[i][1], 0, &batch), DLPK_ERR_ARGUMENT, cases[i][2]);
    }
}

static void check_blend(const dlpk_batch *plain, const dlpk_batch *mixed, const char *name,
                        int64_t width, double share)
{
    const float *before = floats_of(plain, name, width), *after = floats_of(mixed, name, width);
    for (int64_t i = 0, size = SAMPLES * width; i < size; i++)
        assert_float_equal(
            after[i], before[i] * share + before[(i + size - width) % size] * (1 - share), 1e-5);
}

/* The share of pixels that stayed, where all others must be the row before's. */
static double share_left_by_cut(const dlpk_batch *plain, const dlpk_batch *mixed)
{
    const float *before = floats_of(plain, "image", PIXELS),
                *after = floats_of(mixed, "image", PIXELS);
    int kept = 0;
    for (int at = 0; at < PIXELS; at++) {
        bool stayed = true, came = true;
        for (int row = 0; row < SAMPLES; row++) {
            stayed &= after[row * PIXELS + at] == before[row * PIXELS + at];
            came &= after[row * PIXELS + at] == before[(row + SAMPLES - 1) % SAMPLES * PIXELS + at];
        }
        assert_true(stayed || came);
        kept += stayed;
    }
    return (double)kept / PIXELS;
}

static void test_labels_are_mixed_as_the_pixels_are(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        bool cuts = seed % 2;
        dlpk_batch *plain = batch_of(listed, "hflip | one_hot(smoothing=0.5) | normalize", seed);
        dlpk_batch *mixed = batch_of(listed,
                                     cuts ? "hflip | cutmix | one_hot(smoothing=0.5) | normalize"
                                          : "hflip | one_hot(smoothing=0.5) | normalize | mixup",
                                     seed);
        double share = (floats_of(mixed, "label", CLASS_COUNT)[0] - 0.1) / 0.5;
        check_blend(plain, mixed, "label", CLASS_COUNT, share);
        check_blend(plain, mixed, "tags", CLASS_COUNT, share);
        if (cuts)
            assert_float_equal(share_left_by_cut(plain, mixed), share, 1e-5);
        else
            check_blend(plain, mixed, "image", PIXELS, share);
        dlpk_batch_release(plain);
        dlpk_batch_release(mixed);
    }
}

static void test_each_batch_rank_and_epoch_draws_its_own_share(void **state)
{
    (void)state;
    enum { DRAWS = 8 };
    float shares[DRAWS];
    size_t count = 0;
    dlpk_loader_options options = options_for("mixup(5)", 2);
    options.world_size = 2;
    options.drop_last = true;
    for (; options.rank < 2; options.rank++) {
        dlpk_loader *loader = open_loader(listed, &options);
        for (int epoch = 0; epoch < 2; epoch++) {
            for (dlpk_batch *batch; count < DRAWS && (batch = next_or_end(loader));) {
                int64_t label = label_of(int_at(batch, "index", 0));
                shares[count++] = floats_of(batch, "label", CLASS_COUNT)[label];
                dlpk_batch_release(batch);
            }
        }
        dlpk_loader_destroy(loader);
    }
    assert_int_equal(count, DRAWS);
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; other < i; other++)
            assert_true(shares[i] != shares[other]);
}

static void test_a_single_row_stays_as_it_is(void **state)
{
    (void)state;
    dlpk_loader_options plain = options_for("one_hot", 1), mixed = options_for("mixup | cutmix", 1);
    dlpk_loader *loaders[] = {open_loader(listed, &plain), open_loader(listed, &mixed)};
    dlpk_batch *before = next_batch(loaders[0]), *after = next_batch(loaders[1]);
    assert_memory_equal(tensor_of(before, "image")->data, tensor_of(after, "image")->data, PIXELS);
    assert_float_equal(floats_of(after, "label", CLASS_COUNT)[0], 1, 1e-6);
    dlpk_batch_release(before);
    dlpk_batch_release(after);
    for (size_t i = 0; i < DLPK_COUNT(loaders); i++)
        dlpk_loader_destroy(loaders[i]);
}

int main(void)
{
    listed = make_labelled("listed.dlpk", CLASS_COUNT);
    unlisted = make_labelled("unlisted.dlpk", 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_remap_changes_numbers_and_columns),
        cmocka_unit_test(test_one_hot_spreads_its_smoothing_evenly),
        cmocka_unit_test(test_classes_that_do_not_fit_are_errors),
        cmocka_unit_test(test_labels_are_mixed_as_the_pixels_are),
        cmocka_unit_test(test_each_batch_rank_and_epoch_draws_its_own_share),
        cmocka_unit_test(test_a_single_row_stays_as_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
