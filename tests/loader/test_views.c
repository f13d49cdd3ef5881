/* Several views of each sample, whole recipes, and what the stages count. */
#include "tests/loader/fixtures.h"

enum { SAMPLES = 24, BATCH = 8 };

#define FULL_RECIPE                                                                                \
    "random_resized_crop(44) | hflip | trivial_augment | normalize | erase(p=0.3, value=random) "  \
    "| "                                                                                           \
    "one_of(mixup(0.2), cutmix(1))"
#define CONTRASTIVE                                                                                \
    "random_resized_crop(24, (0.05, 0.3)) | color_jitter(0.4, 0.4, 0.2, 0.1, p=0.8) | "            \
    "grayscale(0.2) | hflip | blur | solarize(p=0.2)"

static const char *pack;

static dlpk_loader_options options_for_views(const char *const *pipelines, size_t count)
{
    dlpk_loader_options options = options_for(NULL, BATCH);
    options.pipelines = pipelines;
    options.pipeline_count = count;
    return options;
}

static const dlpk_tensor *view_of(const dlpk_batch *batch, const char *name, size_t view)
{
    const dlpk_tensor *tensor = dlpk_batch_get_view(batch, name, view);
    CHECK(tensor, "view %zu has no '%s'", view, name);
    return tensor;
}

static bool same_content(const dlpk_tensor *a, const dlpk_tensor *b)
{
    size_t size = (size_t)(a->shape[0] * a->strides[0]) * dlpk_dtype_size(a->dtype);
    return a->dtype == b->dtype && memcmp(a->shape, b->shape, sizeof a->shape) == 0 &&
           memcmp(a->data, b->data, size) == 0;
}

/* Alone, a view is decoded by itself. Among others it mostly comes from pixels that they share. */
static void check_against_single(const char *const *pipelines, size_t count, size_t view,
                                 uint32_t channels)
{
    dlpk_loader_options together = options_for_views(pipelines, count),
                        alone = options_for(pipelines[view], BATCH);
    together.channels = alone.channels = channels;
    dlpk_loader *many = open_loader(pack, &together), *one = open_loader(pack, &alone);
    for (dlpk_batch *wanted; (wanted = next_or_end(one));) {
        dlpk_batch *got = next_batch(many);
        static const char *const names[] = {"image", "matrix", "image_size"};
        for (size_t i = 0; i < DLPK_COUNT(names); i++) {
            assert_true(same_content(view_of(got, names[i], view), tensor_of(wanted, names[i])));
            assert_int_equal(view_of(got, names[i], view)->view, view);
            assert_int_equal(tensor_of(wanted, names[i])->view, -1);
            assert_null(dlpk_batch_get_view(got, names[i], count));
        }
        assert_int_equal(tensor_of(got, "index")->view, -1);
        dlpk_batch_release(got);
        dlpk_batch_release(wanted);
    }
    dlpk_loader_destroy(many);
    dlpk_loader_destroy(one);
}

static void test_a_view_equals_its_pipeline_alone(void **state)
{
    (void)state;
    const char *const overlapping[] = {FULL_RECIPE, "center_crop((20, 50)) | vflip(1)",
                                       "invert | resize((9, 33)) | to_float",
                                       "center_crop(90) | resize(31)"};
    const char *const apart[] = {"random_crop(9)", "random_crop(5)"};
    for (uint32_t channels = 1; channels <= 3; channels += 2) {
        for (size_t view = 0; view < DLPK_COUNT(overlapping); view++)
            check_against_single(overlapping, DLPK_COUNT(overlapping), view, channels);
        check_against_single(apart, DLPK_COUNT(apart), 0, channels);
    }
}

static void test_views_draw_independently_and_share_what_they_can(void **state)
{
    (void)state;
    const char *const twice[] = {TRAINING, TRAINING};
    dlpk_loader_options options = options_for_views(twice, 2);
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_batch *batch = next_batch(loader);
    assert_false(same_content(view_of(batch, "image", 0), view_of(batch, "image", 1)));
    assert_ptr_equal(tensor_of(batch, "image"), view_of(batch, "image", 0));
    assert_int_equal(tensor_of(batch, "label")->view, -1);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);

    options.pipelines = (const char *const[]){TRAINING, TRAINING " | mixup"};
    loader = open_loader(pack, &options);
    batch = next_batch(loader);
    assert_int_equal(view_of(batch, "label", 0)->dtype, DLPK_INT64);
    assert_int_equal(view_of(batch, "label", 1)->shape[1], CLASS_COUNT);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
}

static void test_mistakes_name_their_view(void **state)
{
    (void)state;
    const char *pipelines[33] = {TRAINING, "hflp"};
    dlpk_loader_options options = options_for_views(pipelines, 2);
    dlpk_loader *loader;
    CHECK_FAILS(try_loader(pack, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT,
                "view 1: pipeline, position 1");
    pipelines[1] = "hflip | cutmix";
    loader = open_loader(pack, &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "view 1: the images of a batch must have one size");
    dlpk_loader_destroy(loader);
    for (options.pipeline_count = 0; options.pipeline_count <= 33; options.pipeline_count += 33)
        CHECK_FAILS(try_loader(pack, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT,
                    "from 1 to 32");
    options.pipeline = TRAINING;
    CHECK_FAILS(try_loader(pack, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT, "not both");
}

static void test_threads_and_processors_change_no_bit(void **state)
{
    (void)state;
    const char *const pipelines[] = {
        FULL_RECIPE, CONTRASTIVE,
        "rand_augment(3, 20, interpolation=bilinear) | erase | resize((30, 70)) | mixup"};
    static const dlpk_dtype dtypes[] = {DLPK_DTYPE_AUTO, DLPK_FLOAT16, DLPK_BFLOAT16};
    dlpk_loader_options options = options_for_views(pipelines, DLPK_COUNT(pipelines));
    for (size_t i = 0; i < DLPK_COUNT(dtypes); i++) {
        options.dtype = dtypes[i];
        options.layout = (dlpk_layout)i;
        dlpk_buffer wanted = record_first_epoch(pack, &options);
        FOR_EACH_CPU (level) {
            setenv("DLPK_CPU", dlpk_cpu_name(level), 1);
            options.threads = 1 + 3 * level;
            assert_true(matches(&wanted, record_first_epoch(pack, &options)));
        }
        unsetenv("DLPK_CPU");
        dlpk_buffer_free(&wanted);
    }
}

/* With one batch ahead, the first of the next epoch may or may not have been counted. */
static void test_an_image_is_read_once_for_all_views(void **state)
{
    (void)state;
    const char *const pipelines[] = {"resize((9, 9))", "resize((8, 8))", "resize((7, 7))"};
    dlpk_loader_options options = options_for_views(pipelines, DLPK_COUNT(pipelines));
    options.prefetch = 1;
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_buffer recorded = record_epoch(loader);
    dlpk_buffer_free(&recorded);
    size_t stored = 0;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        dlpk_buffer file = make_sample_picture(i, 0);
        stored += file.size;
        dlpk_buffer_free(&file);
    }
    dlpk_stats stats = DLPK_STATS_INIT;
    CHECK_OK(dlpk_loader_stats(loader, &stats, TEST_ERROR));
    assert_in_range(stats.bytes_read, stored * 9 / 10, stored * 3 / 2);
    assert_in_range(stats.slow_path, SAMPLES / 4, (SAMPLES + BATCH) / 4);
    assert_true(stats.read_seconds > 0 && stats.decode_seconds > 0 && stats.transform_seconds > 0);
    dlpk_loader_destroy(loader);
}

int main(void)
{
    pack = make_pack("views.dlpk", SAMPLES, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_view_equals_its_pipeline_alone),
        cmocka_unit_test(test_views_draw_independently_and_share_what_they_can),
        cmocka_unit_test(test_mistakes_name_their_view),
        cmocka_unit_test(test_threads_and_processors_change_no_bit),
        cmocka_unit_test(test_an_image_is_read_once_for_all_views),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
