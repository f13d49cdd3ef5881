/* What the renderer promises besides the right pixels, which test_pillow.py checks. */
#include <malloc.h>

#include "tests/transform/pixels.h"

static const dlpk_pixel_format planar = {DLPK_UINT8, 3, false};

static uint8_t *random_bytes(uint64_t seed, size_t size)
{
    uint8_t *bytes = dlpk_alloc_aligned(64, size, TEST_ERROR);
    CHECK(bytes, "out of memory");
    test_fill_random(&(dlpk_random){seed}, bytes, size);
    return bytes;
}

static size_t image_size(const dlpk_image_info *image)
{
    return (size_t)image->width * image->height * image->channels;
}

/* Renders with gaps between the rows, checks that they stay untouched, and closes them. */
static uint8_t *render_with_gaps(dlpk_renderer *renderer, const dlpk_pipeline *pipeline,
                                 const dlpk_plan *plan, const dlpk_image_info *image,
                                 const uint8_t *pixels, uint8_t background)
{
    enum { GAP = 64 };
    dlpk_target target = dlpk_pipeline_target(pipeline, plan, NULL);
    size_t row = target.row_stride, rows = output_size(plan, target.format) / row;
    size_t size = GAP + rows * (row + GAP);
    uint8_t *memory = memset(random_bytes(0, size), background, size), gap[GAP];
    memset(gap, background, GAP);
    target.data = memory + GAP;
    target.row_stride += GAP;
    target.plane_stride = target.row_stride * plan->height;
    render_pixels(renderer, plan, image, pixels, &target);
    for (size_t y = 0; y <= rows; y++) {
        const uint8_t *at = memory + y * target.row_stride;
        CHECK(memcmp(at, gap, GAP) == 0, "a write before row %zu", y);
        if (y < rows)
            memmove(memory + y * row, at + GAP, row);
    }
    return memory;
}

/* Each level starts from another background, so an element that is left out shows too. */
static void compare_levels(dlpk_renderer *renderers[], const char *text, uint64_t key)
{
    static const dlpk_dtype dtypes[] = {DLPK_UINT8,   DLPK_UINT8,   DLPK_UINT8,
                                        DLPK_FLOAT32, DLPK_FLOAT16, DLPK_BFLOAT16};
    dlpk_random random = {dlpk_derive(key, 0)};
    uint64_t side = 2 << dlpk_random_below(&random, 8), bits = dlpk_random_bits(&random);
    dlpk_image_info image = {1 + (int32_t)dlpk_random_below(&random, side),
                             1 + (int32_t)dlpk_random_below(&random, side),
                             .channels = bits & 3 ? 3 : 1, .orientation = 1 + (bits >> 2 & 7)};
    dlpk_pixel_format format = {dtypes[(bits >> 8) % 6], bits >> 5 & 3 ? 3 : 1, bits >> 7 & 1};
    dlpk_pipeline *pipeline;
    dlpk_plan plan;
    CHECK_OK(dlpk_pipeline_create(text, format, &pipeline, TEST_ERROR));
    CHECK_OK(dlpk_pipeline_plan(pipeline, key, &image, &plan, TEST_ERROR));
    uint8_t *pixels = random_bytes(key, image_size(&image));
    uint8_t *want = render_with_gaps(renderers[DLPK_CPU_C], pipeline, &plan, &image, pixels, 0xEE);
    FOR_EACH_CPU (level) {
        uint8_t *got = render_with_gaps(renderers[level], pipeline, &plan, &image, pixels, level);
        CHECK(memcmp(got, want, output_size(&plan, format)) == 0, "level %d, key %llu: %s", level,
              (unsigned long long)key, text);
        free(got);
    }
    free(want);
    free(pixels);
    dlpk_pipeline_destroy(pipeline);
}

static void test_all_levels_write_the_same_sample_and_nothing_else(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        "random_resized_crop(160) | hflip | vflip",
        "one_of(resize(33, bicubic), resize(20, nearest), resize(9, antialias=false),"
        " resize(40, bicubic, antialias=false)) | center_crop(37) | hflip",
        "random_crop(32, 4, true, 9) | hflip | random_crop((9, 70), 20, true, (1, 2, 3)) | vflip",
        "random_crop(50, 30, true, 0, reflect) | hflip | random_crop(60, 9, true, 0, edge)"
        " | random_resized_crop(31, p=0.7) | random_crop(40, 40, true, 0, symmetric)",
        "random_resized_crop(5) | random_crop(9, 9) | hflip | random_resized_crop(3, (0, 1))"
        " | random_crop(4, 2) | vflip | random_resized_crop(70, (0, 0.2), interpolation=bicubic)",
    };
    dlpk_renderer *renderers[DLPK_CPU_AVX512 + 1] = {0};
    FOR_EACH_CPU (level)
        CHECK_OK(dlpk_renderer_create(level, &renderers[level], TEST_ERROR));
    for (uint64_t key = 0; key < 1200; key++)
        compare_levels(renderers, texts[key % DLPK_COUNT(texts)], key);
    FOR_EACH_CPU (level)
        dlpk_renderer_destroy(renderers[level]);
}

static void test_the_packers_plans_equal_pipelines(void **state)
{
    (void)state;
    static const char *const texts[] = {NULL, "resize((7, 11), bicubic)"};
    dlpk_image_info image = {30, 20, .channels = 3, .orientation = 6};
    uint8_t *pixels = random_bytes(1, image_size(&image));
    dlpk_renderer *renderer;
    CHECK_OK(dlpk_renderer_create(dlpk_cpu_detect(), &renderer, TEST_ERROR));
    dlpk_plan direct[2], plan;
    dlpk_plan_upright(&image, &direct[0]);
    dlpk_plan_resized(&image, 11, 7, DLPK_BICUBIC, &direct[1]);
    for (size_t i = 0; i < DLPK_COUNT(texts); i++) {
        dlpk_pipeline *pipeline;
        CHECK_OK(dlpk_pipeline_create(texts[i], planar, &pipeline, TEST_ERROR));
        CHECK_OK(dlpk_pipeline_plan(pipeline, 0, &image, &plan, TEST_ERROR));
        assert_true(plan.width == direct[i].width && plan.height == direct[i].height);
        uint8_t *want = render_with_gaps(renderer, pipeline, &plan, &image, pixels, 0);
        uint8_t *got = render_with_gaps(renderer, pipeline, &direct[i], &image, pixels, 1);
        assert_memory_equal(got, want, output_size(&plan, planar));
        free(want);
        free(got);
        dlpk_pipeline_destroy(pipeline);
    }
    dlpk_renderer_destroy(renderer);
    free(pixels);
}

/* Fails once `*context` rows have been read. */
static dlpk_status read_flat(void *context, const dlpk_planes *rows, dlpk_error *error)
{
    int32_t *left = context;
    *left -= rows->height;
    if (*left < 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "the image ends early");
    for (int32_t y = 0; y < rows->height; y++)
        for (int32_t plane = 0; plane < rows->channels; plane++)
            memset(rows->plane[plane] + y * rows->stride, 200 + plane, (size_t)rows->width);
    return DLPK_OK;
}

static void test_a_failing_source_leaves_the_renderer_usable(void **state)
{
    (void)state;
    uint8_t out[3][8][8];
    dlpk_target target = dlpk_dense_target(out, 8, 8, planar);
    dlpk_plan plan;
    dlpk_plan_resized(&(dlpk_image_info){100, 100, .orientation = 1}, 8, 8, DLPK_BILINEAR, &plan);
    dlpk_renderer *renderer;
    CHECK_OK(dlpk_renderer_create(dlpk_cpu_detect(), &renderer, TEST_ERROR));
    int32_t left = 50;
    dlpk_row_source rows = {99, 100, 3, &left, read_flat};
    CHECK_FAILS(dlpk_render(renderer, plan.tiles, &rows, &target, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "do not match");
    rows.width = 100;
    CHECK_FAILS(dlpk_render(renderer, plan.tiles, &rows, &target, TEST_ERROR), DLPK_ERR_CONTENT,
                "ends early");
    left = 100;
    CHECK_OK(dlpk_render(renderer, plan.tiles, &rows, &target, TEST_ERROR));
    assert_int_equal(out[2][7][7], 202);
    dlpk_renderer_destroy(renderer);
}

static size_t allocated(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void test_100_megapixels_need_little_memory(void **state)
{
    (void)state;
    static uint8_t out[3][224][224];
    dlpk_target target = dlpk_dense_target(out, 224, 224, planar);
    dlpk_image_info image = {12000, 8400, .channels = 3, .orientation = 6};
    dlpk_plan plan;
    dlpk_plan_resized(&image, 224, 224, DLPK_BICUBIC, &plan);
    size_t before = allocated();
    dlpk_renderer *renderer;
    CHECK_OK(dlpk_renderer_create(dlpk_cpu_detect(), &renderer, TEST_ERROR));
    int32_t left = image.height;
    dlpk_row_source rows = {image.width, image.height, 3, &left, read_flat};
    CHECK_OK(dlpk_render(renderer, plan.tiles, &rows, &target, TEST_ERROR));
    assert_in_range(allocated() - before, 0, 2 << 20);
    for (int i = 0; i < 3 * 224 * 224; i++)
        CHECK(out[i / 224 / 224][i / 224 % 224][i % 224] == 200 + i / 224 / 224, "element %d", i);
    dlpk_renderer_destroy(renderer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_all_levels_write_the_same_sample_and_nothing_else),
        cmocka_unit_test(test_the_packers_plans_equal_pipelines),
        cmocka_unit_test(test_a_failing_source_leaves_the_renderer_usable),
        cmocka_unit_test(test_100_megapixels_need_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
