/* The input is a filter. A pack's columns must give the samples that the values themselves give,
 * as in `build`, and the filter's negation must give the others. */
#include "format/filter.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/packs.h"

enum { SAMPLES = 7 };

static dlpk_dataset *dataset;
static test_sample samples[SAMPLES];

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    const test_pack pack = {.count = SAMPLES};
    CHECK_OK(test_open(test_pack_write("filtered.dlpk", &pack), DLPK_IO_MMAP, &dataset));
    for (uint64_t i = 0; i < SAMPLES; i++)
        test_sample_make(&pack, i, &samples[i]);
    return 0;
}

static dlpk_status give_key(void *context, dlpk_value *out, dlpk_error *error)
{
    (void)error;
    const test_sample *sample = context;
    *out = (dlpk_value){.data = sample->key, .size = strlen(sample->key)};
    return DLPK_OK;
}

static dlpk_status give_value(void *context, size_t field, dlpk_value *out, dlpk_error *error)
{
    (void)error;
    *out = ((const test_sample *)context)->values[field].value;
    return DLPK_OK;
}

static dlpk_status give_image(void *context, size_t field, dlpk_stored_image *out,
                              dlpk_error *error)
{
    (void)error;
    *out = ((const test_sample *)context)->values[field].image;
    return DLPK_OK;
}

/* These give a bit for each sample that passes. */
static unsigned test_values(const dlpk_filter *filter)
{
    unsigned passed = 0;
    for (uint64_t i = 0; i < SAMPLES; i++) {
        dlpk_filter_sample sample = {&samples[i], i, give_key, give_value, give_image};
        bool passes;
        CHECK_OK(dlpk_filter_test(filter, &sample, &passes, TEST_ERROR));
        passed |= (unsigned)passes << i;
    }
    return passed;
}

static unsigned select_from_pack(const char *text)
{
    unsigned passed = 0;
    uint64_t *indices, count;
    CHECK_OK(dlpk_select(dataset, text, &indices, &count, TEST_ERROR));
    for (uint64_t i = 0; i < count; i++)
        passed |= 1u << indices[i];
    free(indices);
    return passed;
}

static void check_negation(const char *text, unsigned passed)
{
    dlpk_error error = {0};
    dlpk_filter *filter;
    char *negation = dlpk_format(&error, "not (%s\n)", text);
    if (dlpk_filter_create(negation, dlpk_dataset_schema(dataset), &filter, &error) == DLPK_OK) {
        REQUIRE((test_values(filter) ^ passed) == (1u << SAMPLES) - 1, "the negation overlaps");
        dlpk_filter_destroy(filter);
    } else {
        REQUIRE(strstr(error.message, "deep"), "%s", error.message);
    }
    free(negation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    dlpk_error error = {0};
    dlpk_filter *filter;
    char *text = fuzz_text(data, size);
    dlpk_status status = dlpk_filter_create(text, dlpk_dataset_schema(dataset), &filter, &error);
    if (fuzz_succeeded(status, &error)) {
        unsigned passed = test_values(filter);
        REQUIRE(select_from_pack(text) == passed, "the columns and the values disagree");
        check_negation(text, passed);
        dlpk_filter_destroy(filter);
    }
    free(text);
    return 0;
}
