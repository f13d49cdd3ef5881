#include "tests/support/testing.h"
#include "transform/pipeline.h"

static dlpk_pipeline *pipeline_of(const char *text)
{
    dlpk_pipeline *pipeline;
    CHECK_OK(dlpk_pipeline_create(text, (dlpk_pixel_format){0}, &pipeline, TEST_ERROR));
    return pipeline;
}

static void test_labels_that_would_be_wrong_are_refused(void **state)
{
    (void)state;
    /* The refusal for each dlpk_label_kind, or NULL. */
    static const struct {
        const char *text, *refusals[4];
    } cases[] = {
        {"pad(4) | rotate90 | affine(9) | erase | hflip(p=0)", {0}},
        {"resize(9) | vflip", {NULL, NULL, "position 13: vflip: the dataset does not say"}},
        {"one_of(pad(4, padding_mode=edge), pad(1))", {NULL, "repeats objects", "repeats objects"}},
        {"random_crop(9, 4, padding_mode=reflect)", {NULL, "padding_mode=constant", "repeats"}},
        {"mixup", {NULL, "so 'field' would be wrong", "mixes images", "mixes images"}},
        {"cutmix(p=0.1)", {NULL, "mixes images", "mixes images", "mixes images"}},
        {"mosaic(9)", {"joins four images"}},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_pipeline *pipeline = pipeline_of(cases[i].text);
        for (dlpk_label_kind kind = 0; kind < DLPK_COUNT(cases[i].refusals); kind++) {
            dlpk_status status = dlpk_pipeline_check_field(pipeline, kind, "field", TEST_ERROR);
            if (cases[i].refusals[kind])
                CHECK_FAILS(status, DLPK_ERR_ARGUMENT, cases[i].refusals[kind]);
            else
                CHECK_OK(status);
        }
        dlpk_pipeline_destroy(pipeline);
    }
}

static void test_sizes_are_known_ahead_where_they_are_fixed(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int32_t width, height;
    } cases[] = {
        {"letterbox((30, 40)) | pad((1, 2, 3, 4))", 44, 36},
        {"letterbox((30, 40)) | rotate90(-1)", 30, 40},
        {"letterbox((30, 40)) | rotate90", 0, 0},
        {"letterbox(30) | rotate90", 30, 30},
        {"letterbox(30) | scale_jitter(30)", 0, 0},
        {"letterbox(30) | random_resize(3, 9)", 0, 0},
        {"pad(1)", 0, 0},
        {"mosaic((30, 40))", 80, 60},
        {"letterbox(30) | mosaic(30, p=0.5)", 0, 0},
        {"mosaic(30, p=0.5) | center_crop(30)", 30, 30},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_pipeline *pipeline = pipeline_of(cases[i].text);
        int32_t width = 0, height = 0;
        dlpk_pipeline_fixed_size(pipeline, &width, &height);
        CHECK(width == cases[i].width && height == cases[i].height, "%s gives %dx%d", cases[i].text,
              width, height);
        dlpk_pipeline_destroy(pipeline);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_labels_that_would_be_wrong_are_refused),
        cmocka_unit_test(test_sizes_are_known_ahead_where_they_are_fixed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
