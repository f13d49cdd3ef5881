/* States that a release has saved must resume the same samples and crops for ever. */
#include "tests/loader/passes.h"

#define FOLDER "tests/golden/states/"

/* A line for the rest of the pass: each row's sample, and the shift that its crop and flip give. */
static void record_pass(dlpk_loader *loader, FILE *out)
{
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        const float *matrix = tensor_of(batch, "matrix")->data;
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++, matrix += 6)
            fprintf(out, " %d@%d,%d", (int)int_at(batch, "index", row), (int)matrix[2],
                    (int)matrix[5]);
    }
    fputc('\n', out);
}

/* The file holds the state, the rest of its pass, and the pass after that. */
static void check_golden(const char *path, dlpk_loader_options options)
{
    dlpk_buffer file = test_read_file(path);
    CHECK_OK(dlpk_buffer_append(&file, "", 1, TEST_ERROR));
    char *text = (char *)file.data, *wanted = strchr(text, '\n');
    CHECK(wanted, "%s has no passes", path);
    *wanted++ = '\0';

    options.struct_size = sizeof options;
    options.pipeline = "random_crop(2) | hflip";
    options.fields = (const char *[]){"index", "matrix"};
    options.field_count = 2;
    options.batch_size = 4;
    dlpk_loader *loader = open_loader(FOLDER "samples.dlpk", &options);
    CHECK_OK(dlpk_loader_restore(loader, text, TEST_ERROR));
    char got[2048] = "";
    FILE *out = fmemopen(got, sizeof got, "w");
    CHECK(out, "out of memory");
    record_pass(loader, out);
    record_pass(loader, out);
    assert_int_equal(fclose(out), 0);
    assert_string_equal(got, wanted);
    dlpk_loader_destroy(loader);
    dlpk_buffer_free(&file);
}

static void test_version_1_shuffled(void **state)
{
    (void)state;
    check_golden(FOLDER "v1-shuffled.txt",
                 (dlpk_loader_options){.seed = 7, .shuffle = DLPK_SHUFFLE_ON});
}

static void test_version_1_with_a_subset_repeats_and_a_long_epoch(void **state)
{
    (void)state;
    check_golden(FOLDER "v1-subset.txt",
                 (dlpk_loader_options){.seed = UINT64_MAX,
                                       .shuffle = DLPK_SHUFFLE_ON,
                                       .filter = "label != 'ant'",
                                       .indices = INDICES(22, 3, 5, 3, 11, 0, 8, 14, 17),
                                       .repeats = 2,
                                       .epoch_size = 37});
}

static void test_version_1_with_short_epochs_in_source_order(void **state)
{
    (void)state;
    check_golden(FOLDER "v1-rotating.txt", (dlpk_loader_options){.epoch_size = 10});
}

static void test_version_1_with_weights(void **state)
{
    (void)state;
    check_golden(FOLDER "v1-weighted.txt",
                 (dlpk_loader_options){.weighting = DLPK_WEIGHTS_CLASSES,
                                       .weights = (double[CLASS_COUNT]){0.1, 0, 0.7, 1e-3, 0.3},
                                       .weight_count = CLASS_COUNT});
    check_golden(FOLDER "v1-balanced.txt",
                 (dlpk_loader_options){.weighting = DLPK_WEIGHTS_BALANCED});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_version_1_shuffled),
        cmocka_unit_test(test_version_1_with_a_subset_repeats_and_a_long_epoch),
        cmocka_unit_test(test_version_1_with_short_epochs_in_source_order),
        cmocka_unit_test(test_version_1_with_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
