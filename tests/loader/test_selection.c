/* Filters, indices and weights on real packs, and how wrong ones are refused. */
#include <math.h>

#include "tests/loader/passes.h"

/* Samples 0 to 4 are an ant, a cat, an eel, a bee and a dog, and so it goes on. */
enum { SAMPLES = 10 };

static const char *pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("selection.dlpk", SAMPLES, 8);
    return 0;
}

static dlpk_loader *open_with(dlpk_loader_options options)
{
    options.struct_size = sizeof options;
    return open_loader(pack, &options);
}

static void test_indices_keep_their_order_and_duplicates_through_a_filter(void **state)
{
    (void)state;
    dlpk_loader *loader = open_with((dlpk_loader_options){.batch_size = 4, .filter = "label < 3"});
    CHECK_PASS(loader, "0 1 3 5|6 8");
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(8, 2, 0, 8, 9, 1, 0), TEST_ERROR));
    CHECK_PASS(loader, "8 0 8 1|0");
    CHECK_FAILS(dlpk_loader_set_indices(loader, INDICES(2, 9), TEST_ERROR), DLPK_ERR_ARGUMENT,
                "none of the 2 indices passes the filter");
    CHECK_OK(dlpk_loader_set_indices(loader, NULL, 0, TEST_ERROR));
    CHECK_PASS(loader, "0 1 3 5|6 8");
    dlpk_loader_destroy(loader);
}

static void test_short_epochs_without_shuffle_go_on_through_the_samples(void **state)
{
    (void)state;
    dlpk_loader *loader = open_with((dlpk_loader_options){.batch_size = 4, .epoch_size = 6});
    CHECK_PASS(loader, "0 1 2 3|4 5");
    CHECK_PASS(loader, "6 7 8 9|0 1");
    dlpk_loader_destroy(loader);
}

/* Each count must lie within five standard deviations of what its share gives. */
static void check_shares(dlpk_loader_options options, const double parts[SAMPLES])
{
    enum { DRAWS = 30000 };
    options.epoch_size = DRAWS;
    options.batch_size = 1000;
    options.fields = (const char *[]){"index"};
    options.field_count = 1;
    dlpk_loader *loader = open_with(options);
    double counts[SAMPLES] = {0}, whole = 0;
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch))
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
            counts[int_at(batch, "index", row)]++;
    for (int i = 0; i < SAMPLES; i++)
        whole += parts[i];
    for (int i = 0; i < SAMPLES; i++) {
        double share = parts[i] / whole;
        CHECK(fabs(counts[i] - share * DRAWS) <= 5 * sqrt(DRAWS * share * (1 - share)),
              "sample %d came %g times, not about %g", i, counts[i], share * DRAWS);
    }
    dlpk_loader_destroy(loader);
}

static void test_weights_by_sample_go_by_the_datasets_numbers(void **state)
{
    (void)state;
    check_shares((dlpk_loader_options){.weighting = DLPK_WEIGHTS_SAMPLES,
                                       .weights = (double[SAMPLES]){9, 1, 2, 0, 9, 9, 9, 9, 9, 3},
                                       .weight_count = SAMPLES,
                                       .indices = INDICES(9, 3, 1, 2, 9)},
                 (double[SAMPLES]){[1] = 1, [2] = 2, [9] = 6});
}

static void test_each_sample_gets_the_weight_of_its_class(void **state)
{
    (void)state;
    check_shares((dlpk_loader_options){.weighting = DLPK_WEIGHTS_CLASSES,
                                       .weights = (double[CLASS_COUNT]){1, 2, 0, 4, 5},
                                       .weight_count = CLASS_COUNT,
                                       .indices = INDICES(0, 1, 2, 3, 4, 5, 6)},
                 (double[SAMPLES]){1, 0, 5, 2, 4, 1, 0});
}

static void test_balancing_counts_only_the_selected_samples(void **state)
{
    (void)state;
    check_shares((dlpk_loader_options){.weighting = DLPK_WEIGHTS_BALANCED,
                                       .filter = "label != 'eel'",
                                       .indices = INDICES(0, 5, 5, 1, 6, 2, 3)},
                 (double[SAMPLES]){[0] = 2, [5] = 4, [1] = 3, [6] = 3, [3] = 6});
}

static void test_wrong_options_are_refused_with_the_reason(void **state)
{
    (void)state;
#define BY_CLASS(...)                                                                              \
    .weighting = DLPK_WEIGHTS_CLASSES, .weights = (double[]){__VA_ARGS__}, .weight_count = 5
    const struct {
        dlpk_loader_options options;
        const char *words;
    } cases[] = {
        {{.rank = 1}, "rank is 1, but world_size is 1"},
        {{.rank = 4, .world_size = 4}, "counted from 0"},
        {{.drop_last = true, .pad_last = true}, "choose one"},
        {{.drop_last = true, .batch_size = 4, .world_size = 3}, "10 samples for each of 3 ranks"},
        {{.drop_last = true, .batch_size = 4, .filter = "label == 1"}, "batch of 4 from 2 samples"},
        {{.drop_last = true, .batch_size = 4, .epoch_size = 3}, "batch of 4 from 3 samples"},
        {{.epoch_size = UINT64_MAX}, "lower epoch_size"},
        {{.filter = "width > 100"}, "none of the 10 samples passes the filter 'width > 100'"},
        {{.filter = "lable == 1"}, "lable"},
        {{.indices = INDICES(3, 10)}, "indices[1] is 10, but the dataset has 10 samples"},
        {{.indices = INDICES(UINT64_MAX)}, "indices[0] is -1"},
        {{.indices = (uint64_t[]){0}}, "indices is empty"},
        {{.index_count = 2}, "indices is NULL"},
        {{.weighting = 4}, "weighting is 4"},
        {{.weights = (double[]){1}, .weight_count = 1}, "takes none"},
        {{.weighting = DLPK_WEIGHTS_CLASSES, .weight_count = 5}, "there are 0 weights"},
        {{.weighting = DLPK_WEIGHTS_SAMPLES, .weights = (double[]){1}, .weight_count = 1},
         "there are 1 weights, but the dataset has 10 samples"},
        {{BY_CLASS(1, -1, 1, 1, 1)}, "weights[1] is negative"},
        {{BY_CLASS(1, 1, NAN, 1, 1)}, "weights[2] is NaN"},
        {{BY_CLASS(1, 1, 1, INFINITY, 1)}, "weights[3] is infinite"},
        {{BY_CLASS(0, 0, 0, 0, 0)}, "all zero"},
        {{BY_CLASS(0, 1, 1, 1, 1), .indices = INDICES(0, 5)}, "all zero"},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_loader_options options = cases[i].options;
        options.struct_size = sizeof options;
        dlpk_loader *loader;
        CHECK(try_loader(pack, DLPK_IO_AUTO, &options, &loader) != DLPK_OK &&
                  strstr(test_error.message, cases[i].words),
              "wanted '%s', not '%s'", cases[i].words, test_error.message);
    }
}

/* Two samples of class 1, the second of which is null if the type allows it. */
static const char *make_labels(const char *name, const char *type)
{
    const char *path = test_scratch_path("labels.dlpk");
    dlpk_writer *writer = start_pack(path, &(dlpk_field_spec){name, type, NULL}, 1);
    dlpk_value value = {.data = &(int64_t){1}, .size = sizeof(int64_t)};
    CHECK_OK(dlpk_writer_add(writer, "first", &value, 1, TEST_ERROR));
    value.is_null = strchr(type, '?') != NULL;
    CHECK_OK(dlpk_writer_add(writer, "second", &value, 1, TEST_ERROR));
    finish_pack(writer);
    return path;
}

static void test_balancing_needs_one_class_for_each_sample(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(NULL, 2);
    options.weighting = DLPK_WEIGHTS_BALANCED;
    dlpk_loader *loader;
    CHECK_FAILS(try_loader(make_labels("multi_label", "classes"), DLPK_IO_AUTO, &options, &loader),
                DLPK_ERR_ARGUMENT, "one class a sample");
    const char *path = make_labels("species", "class?");
    CHECK_FAILS(try_loader(path, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT,
                "(second): it has no class to be weighted by");
    options.filter = "has(species)";
    loader = open_loader(path, &options);
    CHECK_PASS(loader, "0");
    dlpk_loader_destroy(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_indices_keep_their_order_and_duplicates_through_a_filter),
        cmocka_unit_test(test_short_epochs_without_shuffle_go_on_through_the_samples),
        cmocka_unit_test(test_weights_by_sample_go_by_the_datasets_numbers),
        cmocka_unit_test(test_each_sample_gets_the_weight_of_its_class),
        cmocka_unit_test(test_balancing_counts_only_the_selected_samples),
        cmocka_unit_test(test_wrong_options_are_refused_with_the_reason),
        cmocka_unit_test(test_balancing_needs_one_class_for_each_sample),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
