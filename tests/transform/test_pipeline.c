/* The pipeline language: what it accepts, what it refuses and what it knows in advance. */
#include <stdio.h>

#include "base/lexer.h"
#include "tests/support/testing.h"
#include "transform/pipeline.h"

static const dlpk_pixel_format automatic = {0};
static const dlpk_image_info photo = {500, 375, .channels = 3, .orientation = 1};

static dlpk_pipeline *create(const char *text)
{
    dlpk_pipeline *pipeline;
    CHECK(dlpk_pipeline_create(text, automatic, &pipeline, TEST_ERROR) == DLPK_OK, "%s: %s", text,
          test_error.message);
    return pipeline;
}

static dlpk_status try_plan(const char *text, uint64_t key, dlpk_image_info image, dlpk_plan *out)
{
    dlpk_pipeline *pipeline = create(text);
    dlpk_status status = dlpk_pipeline_plan(pipeline, key, &image, out, TEST_ERROR);
    dlpk_pipeline_destroy(pipeline);
    return status;
}

static dlpk_tile plan_photo(const char *text, uint64_t key)
{
    dlpk_plan plan;
    CHECK_OK(try_plan(text, key, photo, &plan));
    return plan.tiles[0];
}

static void test_mistakes_are_located_and_explained(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"resize(9) | hflp", "position 13: there is no step 'hflp'; did you mean 'hflip'?"},
        {"RandomResizedCrop(9)", "did you mean 'random_resized_crop'?"},
        {"xyzzy", "only resize, random_resize,"},
        {"random_crop(9, paddin=4)", "position 16: random_crop has no argument 'paddin'"},
        {"random_crop(9, paddin=4)", "padding_mode, p; did you mean 'padding'?"},
        {"resize(9, bicubi)", "must be bilinear, bicubic or nearest; did you mean 'bicubic'?"},
        {"resize(224, 320)", "two sides go in brackets"},
        {"center_crop(224, 320)", "too many arguments; two sides go in brackets"},
        {"center_crop", "position 1: center_crop needs a size"},
        {"resize()", "resize: it needs a size or a max_size"},
        {"resize(0)", "position 8: resize: size must be a whole number from 1 to 32768"},
        {"resize(32769)", "from 1 to 32768"},
        {"resize(2.5)", "whole number"},
        {"resize((1, 2, 3, 4, 5, 6))", "(height, width)"},
        {"resize(())", "expected a number, but found ')'"},
        {"resize(9, max_size=9)", "max_size needs a single size that is smaller"},
        {"resize((9, 9), max_size=99)", "max_size needs a single size"},
        {"resize(9, size=9)", "size is given twice"},
        {"resize(size=9, bicubic)", "expected name=value or ')', but found 'bicubic'"},
        {"resize(9", "position 9: expected ',' or ')', but the text ends"},
        {"resize(", "but the text ends"},
        {"resize([9, 9))", "expected ',' or ']'"},
        {"resize(224x224)", "'224x224' is not a number"},
        {"resize(0x10)", "'0x10' is not a number"},
        {"resize(1e999)", "1e999 is too large"},
        {"resize(9, 'bicubic)", "lacks its closing '"},
        {"hflip vflip", "position 7: expected '|' before the next step, but found 'vflip'"},
        {"hflip |", "expected the name of a step"},
        {"hflip | \x1b", "found '\\x1b'"},
        {"hflip(p=1.5)", "p must be a number from 0 to 1"},
        {"hflip(1/0)", "a number to divide by"},
        {"random_resized_crop(9, scale=(1, 0.5))", "scale must be (low, high)"},
        {"random_resized_crop(9, ratio=(0, 1))", "ratio must be"},
        {"random_crop(9, -1)", "padding must be"},
        {"random_crop(9, (1, 2, 3))", "one, two or four"},
        {"random_crop(9, fill=256)", "whole numbers from 0 to 255"},
        {"to_float(p=0.5) | random_crop(9, fill=0.5)", "whole numbers from 0 to 255"},
        {"center_crop(8) | random_crop(9)", "position 18: random_crop: a picture of 8x8"},
        {"normalize(std=0)", "std must be"},
        {"normalize(mean=(103.53, 116.28, 123.675), std=1)", "divide both by 255"},
        {"to_float | normalize(mean=0, std=255)", "divide both by 255"},
        {"normalize | normalize | normalize | normalize | normalize", "at most 4"},
        {"one_of", "needs steps to choose from"},
        {"one_of(hflip, 3)", "expected the name of a step, but found '3'"},
        {"resize(9) | random_crop(9, 2, padding_mode=edge) | resize(5)", "only constant padding"},
        {"normalize | center_crop(9) | resize(5)", "move to_float and normalize to the end"},
        {"center_crop(1) | center_crop(2) | center_crop(3) | center_crop(4) | center_crop(5)",
         "at most 4 steps"},
        {"center_crop((2, 8)) | resize(32768)", "more than 2^30 pixels"},
        {"color_jitter(hue=0.6)", "hue must be"},
        {"color_jitter(hue=-0.1)", "hue must be from 0 to 0.5"},
        {"color_jitter((2, 1))", "brightness must be"},
        {"normalize | grayscale", "position 13: grayscale: it works on colours"},
        {"normalize(p=0.1) | affine(9)", "move it before normalize"},
        {"solarize(0.5)", "write 128"},
        {"to_float | solarize(128)", "from 0 to 1"},
        {"to_float | affine(9, fill=114)", "from 0 to 1"},
        {"posterize(9)", "from 0 to 8"},
        {"blur(4)", "must be odd"},
        {"blur(65)", "from 1 to 63"},
        {"blur(sigma=11)", "set kernel_size=63"},
        {"erase(value=0.5)", "before to_float, value must be whole"},
        {"erase(value=randon)", "did you mean 'random'?"},
        {"normalize | erase | resize(9)", "move it before erase"},
        {"normalize | erase | random_crop(9, 2, padding_mode=edge)", "move erase after it"},
        {"affine(-3)", "degrees must be a number from 0 up"},
        {"affine(shear=(0, 1, 3, 2))", "shear must be"},
        {"rand_augment(interpolation=bicubic)", "nearest or bilinear"},
        {"rand_augment(2, 31)", "below num_magnitude_bins"},
        {"rand_augment(25)", "at most 24 colour changes"},
        {"invert | hflip | invert | hflip | invert | hflip | invert | hflip | invert", "at most 4"},
        {"erase | erase | erase | erase | erase | erase | erase | erase | erase", "at most 8"},
        {"mixup | mixup | mixup | cutmix | cutmix", "at most 4"},
        {"mixup(0)", "alpha must be"},
        {"mixup | erase", "move it before mixup and cutmix"},
        {"cutmix | normalize(p=0.5)", "move it before mixup and cutmix"},
        {"one_of(hflip, mixup)", "give each kind its own one_of"},
        {"one_hot(9) | mixup(num_classes=8)", "an earlier step says 9"},
        {"remap", "it needs a map"},
        {"remap(offset=1, p=0.5)", "takes no p"},
        {"one_of(remap(offset=1))", "no one_of"},
        {"remap(offset=1) | remap(offset=1)", "may have one of it"},
        {"mixup | remap(offset=1)", "move it before one_hot"},
        {"remap({1: 2}, source_ids=true)", "not both"},
        {"remap(offset=1, default=0)", "there is no map"},
        {"remap({})", "expected a class"},
        {"remap({1: 2.5})", "expected a class"},
        {"remap({1, 2})", "expected ':'"},
        {"remap({1: 2)", "expected ',' or '}'"},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_pipeline *pipeline = NULL;
        dlpk_status status = dlpk_pipeline_create(cases[i][0], automatic, &pipeline, TEST_ERROR);
        CHECK(status == DLPK_ERR_ARGUMENT && !pipeline && strstr(test_error.message, cases[i][1]),
              "%s: %s", cases[i][0], status == DLPK_OK ? "accepted" : test_error.message);
    }
}

static void test_endless_nesting_is_refused(void **state)
{
    (void)state;
    static char text[7 * 10000 + 1];
    for (size_t at = 0; at + 1 < sizeof text; at++)
        text[at] = "one_of("[at % 7];
    dlpk_pipeline *pipeline;
    CHECK_FAILS(dlpk_pipeline_create(text, automatic, &pipeline, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "at most 64 steps");
}

static void test_spellings_agree(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"random_resized_crop(99)",
         " random_resized_crop ( [99,], (.08, 1e0), ratio=[3/4, 4/3], antialias=True,\n p=+1, ) "},
        {"resize(99, bicubic)", "resize(interpolation=InterpolationMode.BICUBIC, size=99)"},
        {"resize(99, nearest)", "resize(99, 'nearest-exact', None)"},
        {"resize((75, 100))", "resize(max_size=100)"},
        {"resize((75, 100))", "resize(90, max_size=100)"},
        {"random_crop(375, (1, 2))", "random_crop(375, (1, 2, 1, 2), padding_mode=\"constant\")"},
        {"hflip(1)", "one_of(hflip(p=1) | vflip(0))"},
        {"", "hflip(1) | vflip(1) | hflip(1) | vflip(1) | resize(375) | to_float()"},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_tile a = plan_photo(cases[i][0], i), b = plan_photo(cases[i][1], i);
        assert_memory_equal(&a.window, &b.window, sizeof a.window);
        assert_memory_equal(&a.place, &b.place, sizeof a.place);
        assert_memory_equal(a.after.layers[0].axis, b.after.layers[0].axis,
                            sizeof a.after.layers[0].axis);
        assert_int_equal(a.resize.interpolation, b.resize.interpolation);
    }
}

static void test_fixed_sizes_are_known(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int32_t width, height;
    } cases[] = {
        {NULL, 0, 0},
        {"resize(256)", 0, 0},
        {"resize(256) | center_crop((20, 30)) | hflip | normalize", 30, 20},
        {"center_crop((20, 30)) | resize(10)", 15, 10},
        {"random_resized_crop(9, p=0.5)", 0, 0},
        {"center_crop(9) | random_crop(9, 2, p=0.5)", 9, 9},
        {"one_of(center_crop(9), resize((9, 9)) | hflip)", 9, 9},
        {"one_of(center_crop(9), center_crop((9, 8)))", 0, 0},
        {"one_of(center_crop(9), hflip)", 0, 0},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_pipeline *pipeline = create(cases[i].text);
        int32_t width = 0, height = 0;
        bool fixed = dlpk_pipeline_fixed_size(pipeline, &width, &height);
        CHECK(fixed == (cases[i].width > 0) && width == cases[i].width && height == cases[i].height,
              "case %zu gives %dx%d", i, width, height);
        dlpk_pipeline_destroy(pipeline);
    }
}

static void test_the_format_must_suit_the_text(void **state)
{
    (void)state;
    dlpk_pipeline *pipeline = create("hflip");
    assert_int_equal(dlpk_pipeline_format(pipeline).dtype, DLPK_UINT8);
    assert_int_equal(dlpk_pipeline_format(pipeline).channels, 3);
    dlpk_pipeline_destroy(pipeline);
    pipeline = create("one_of(hflip, normalize)");
    assert_int_equal(dlpk_pipeline_format(pipeline).dtype, DLPK_FLOAT32);
    dlpk_pipeline_destroy(pipeline);

    static const struct {
        const char *text, *words;
        dlpk_pixel_format format;
    } cases[] = {
        {"to_float", "uint8 cannot hold", {.dtype = DLPK_UINT8}},
        {"", "must be uint8, float32", {.dtype = DLPK_INT32}},
        {"", "1 or 3", {.channels = 4}},
        {"normalize((1, 2, 3))", "one mean", {.channels = 1}},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++)
        CHECK_FAILS(dlpk_pipeline_create(cases[i].text, cases[i].format, &pipeline, TEST_ERROR),
                    DLPK_ERR_ARGUMENT, cases[i].words);
}

static void test_images_that_do_not_fit_are_refused(void **state)
{
    (void)state;
    dlpk_plan plan;
    dlpk_image_info thread = {1, 60000, .channels = 3, .orientation = 1};
    CHECK_FAILS(try_plan("random_crop(400)", 0, photo, &plan), DLPK_ERR_ARGUMENT, "pad_if_needed");
    CHECK_FAILS(try_plan("resize(256)", 0, thread, &plan), DLPK_ERR_LIMIT, "256x15360000");
    CHECK_FAILS(try_plan("resize(30000)", 0, thread, &plan), DLPK_ERR_LIMIT, "max_size");
    CHECK_FAILS(try_plan("", 0, (dlpk_image_info){0}, &plan), DLPK_ERR_LIMIT, "0x0");
    CHECK_OK(try_plan("resize(256) | center_crop(224)", 0, thread, &plan));
    assert_in_range(plan.tiles[0].window.height, 2, 3);
}

static void test_only_what_shows_is_decoded(void **state)
{
    (void)state;
    dlpk_rect window = plan_photo("center_crop((100, 600))", 0).window;
    assert_memory_equal(&window, &((dlpk_rect){0, 138, 500, 100}), sizeof window);
    /* Resized pixels 25 to 74 of 100 reach from 127.5 - 5 to 372.5 + 5. */
    window = plan_photo("resize((75, 100)) | center_crop((75, 50))", 0).window;
    assert_memory_equal(&window, &((dlpk_rect){123, 0, 255, 375}), sizeof window);
}

static void test_choices_follow_their_probabilities(void **state)
{
    (void)state;
    enum { DRAWS = 12000, MARGIN = 250 }; /* over four standard deviations */
    dlpk_pipeline *pipeline = create(
        "hflip | vflip(0.25) | one_of(center_crop(1), center_crop(2), center_crop(3), p=3/4)");
    int mirrored = 0, both = 0, by_size[4] = {0};
    for (uint64_t key = 0; key < DRAWS; key++) {
        dlpk_plan plan;
        CHECK_OK(dlpk_pipeline_plan(pipeline, key, &photo, &plan, TEST_ERROR));
        mirrored += plan.trails[0].matrix.at[0][0] < 0;
        both += plan.trails[0].matrix.at[0][0] < 0 && plan.trails[0].matrix.at[1][1] < 0;
        by_size[plan.width % photo.width]++;
    }
    assert_in_range(mirrored, DRAWS / 2 - MARGIN, DRAWS / 2 + MARGIN);
    assert_in_range(both, DRAWS / 8 - MARGIN, DRAWS / 8 + MARGIN);
    for (size_t i = 0; i < DLPK_COUNT(by_size); i++)
        assert_in_range(by_size[i], DRAWS / 4 - MARGIN, DRAWS / 4 + MARGIN);
    dlpk_pipeline_destroy(pipeline);
}

static void test_a_step_draws_the_same_whatever_the_others_do(void **state)
{
    (void)state;
    for (uint64_t key = 0; key < 50; key++) {
        dlpk_plan a, b;
        CHECK_OK(try_plan("random_resized_crop(9) | hflip", key, photo, &a));
        CHECK_OK(try_plan("center_crop(9) | hflip", key, photo, &b));
        assert_int_equal(a.trails[0].matrix.at[0][0] < 0, b.trails[0].matrix.at[0][0] < 0);
    }
}

static void test_usual_recipes_take_one_pass_at_most(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int32_t most_passes;
    } cases[] = {
        {"random_resized_crop(9) | hflip | normalize | erase | hflip | cutmix | normalize", 0},
        {"random_resized_crop(9) | trivial_augment | hflip | normalize | erase | mixup", 1},
        {"random_resized_crop(9) | color_jitter(0.4, 0.4, 0.2, 0.1, p=0.8) | grayscale(0.2) | "
         "one_of(blur, sharpness(2) | invert, p=0.5) | solarize(p=0.2) | equalize(0.1) | "
         "posterize(p=0.1) | to_float",
         1},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_pipeline *pipeline = create(cases[i].text);
        for (uint64_t key = 0; key < 100; key++) {
            dlpk_plan plan;
            CHECK_OK(dlpk_pipeline_plan(pipeline, key, &photo, &plan, TEST_ERROR));
            assert_in_range(plan.pass_count, 0, cases[i].most_passes);
        }
        dlpk_pipeline_destroy(pipeline);
    }
}

/* The planner trusts the checks, so they must hold whichever steps chance leaves out. */
static void test_whatever_is_accepted_fits_its_plan(void **state)
{
    (void)state;
    static const char *const steps[] = {
        "hflip",
        "vflip(1)",
        "invert",
        "invert(0.5)",
        "erase",
        "erase(1)",
        "rand_augment(5)",
        "resize(50, p=0.5)",
        "one_of(erase(1), blur | hflip, equalize)",
        "to_float(p=0.5)",
        "erase(value=random)",
    };
    dlpk_random random = {0};
    int32_t most_passes = 0;
    for (int trial = 0; trial < 2000; trial++) {
        char text[1024] = "hflip";
        for (size_t i = 0, size = strlen(text); i < 10; i++, size = strlen(text))
            snprintf(text + size, sizeof text - size, " | %s",
                     steps[dlpk_random_below(&random, DLPK_COUNT(steps))]);
        dlpk_pipeline *pipeline;
        if (dlpk_pipeline_create(text, automatic, &pipeline, NULL) != DLPK_OK)
            continue;
        for (uint64_t key = 0; key < 50; key++) {
            dlpk_plan plan;
            CHECK_OK(dlpk_pipeline_plan(pipeline, key, &photo, &plan, TEST_ERROR));
            CHECK(plan.pass_count <= DLPK_MAX_PASSES && plan.patch_count <= DLPK_MAX_PATCHES, "%s",
                  text);
            most_passes = DLPK_MAX(most_passes, plan.pass_count);
        }
        dlpk_pipeline_destroy(pipeline);
    }
    assert_int_equal(most_passes, DLPK_MAX_PASSES);
}

static void test_the_lexer_splits_text(void **state)
{
    (void)state;
    static const char *const wanted[] = {"a_1", ">=", "-1.5e2", "é\"x", "é", "<", "("};
    dlpk_lexer lexer;
    CHECK_OK(dlpk_lexer_start(&lexer, "filter", "a_1>=-1.5e2\t\"é\\\"x\" é<(", TEST_ERROR));
    for (size_t i = 0; i < DLPK_COUNT(wanted); i++) {
        char text[16];
        dlpk_token_copy(&lexer.token, text, sizeof text);
        assert_string_equal(text, wanted[i]);
        assert_true(lexer.token.number == (i == 2 ? -150 : 0));
        CHECK_OK(dlpk_lexer_next(&lexer));
    }
    CHECK_FAILS(dlpk_lexer_unexpected(&lexer, "more"), DLPK_ERR_ARGUMENT,
                "filter, position 23: expected more, but the text ends");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mistakes_are_located_and_explained),
        cmocka_unit_test(test_endless_nesting_is_refused),
        cmocka_unit_test(test_spellings_agree),
        cmocka_unit_test(test_fixed_sizes_are_known),
        cmocka_unit_test(test_the_format_must_suit_the_text),
        cmocka_unit_test(test_images_that_do_not_fit_are_refused),
        cmocka_unit_test(test_only_what_shows_is_decoded),
        cmocka_unit_test(test_choices_follow_their_probabilities),
        cmocka_unit_test(test_a_step_draws_the_same_whatever_the_others_do),
        cmocka_unit_test(test_usual_recipes_take_one_pass_at_most),
        cmocka_unit_test(test_whatever_is_accepted_fits_its_plan),
        cmocka_unit_test(test_the_lexer_splits_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
