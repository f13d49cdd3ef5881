/* Mixup and cutmix, in place and in pieces, against whole rows mixed out of place in plain C. */
#include <math.h>

#include "tests/support/testing.h"
#include "transform/ops/kernels.h"
#include "transform/ops/mix.h"

enum { ROUNDS = 240 };

typedef struct batch {
    dlpk_pixel_format format;
    int32_t size[2];
    size_t element, row_size, stride, count, bytes;
    uint8_t *before, *want, *got;
} batch;

static batch make_batch(dlpk_random *random, int round)
{
    const dlpk_dtype dtypes[] = {DLPK_UINT8, DLPK_FLOAT16, DLPK_BFLOAT16, DLPK_FLOAT32};
    batch made = {.format = {dtypes[round % 4], round / 4 % 3 ? 3 : 1, round / 12 % 2}};
    for (int axis = 0; axis < 2; axis++)
        made.size[axis] = round < 24 ? 1 : 1 + (int32_t)dlpk_random_below(random, 100);
    made.element = dlpk_dtype_size(made.format.dtype);
    made.row_size = made.element * made.size[0] * made.size[1] * made.format.channels;
    made.stride = made.row_size + made.element * dlpk_random_below(random, 3);
    made.count = 1 + dlpk_random_below(random, 4);
    made.bytes = (made.count - 1) * made.stride + made.row_size;
    made.before = dlpk_alloc(made.bytes, 1, TEST_ERROR);
    made.want = dlpk_alloc(made.bytes, 1, TEST_ERROR);
    made.got = dlpk_alloc(made.bytes, 1, TEST_ERROR);
    CHECK(made.before && made.want && made.got, "out of memory");
    test_fill_random(random, made.before, made.bytes);
    /* Clearing one bit of an exponent that may be full leaves finite floats, subnormal ones too. */
    for (size_t at = made.element - 1; made.element > 1 && at < made.bytes; at += made.element)
        if ((made.before[at] & 0x7C) == 0x7C)
            made.before[at] ^= 4;
    memcpy(made.want, made.before, made.bytes);
    return made;
}

static void free_batch(const batch *rows)
{
    free(rows->before);
    free(rows->want);
    free(rows->got);
}

static const uint8_t *row_before(const batch *rows, size_t row)
{
    return rows->before + (row + rows->count - 1) % rows->count * rows->stride;
}

/* Starts from the unmixed batch, cut in two at a random element. */
static void cut(dlpk_random *random, const batch *rows, dlpk_mix_rows parts[2])
{
    memcpy(rows->got, rows->before, rows->bytes);
    size_t at = dlpk_random_below(random, rows->row_size / rows->element + 1) * rows->element;
    parts[0] = (dlpk_mix_rows){rows->got, rows->stride, rows->count, at, rows->row_size};
    parts[1] = (dlpk_mix_rows){rows->got, rows->stride, rows->count, 0, at};
}

static void test_mixup_matches_c_in_any_pieces(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        dlpk_random random = {dlpk_derive(1, round)};
        batch rows = make_batch(&random, round);
        double lambda = (double)(1 + dlpk_random_below(&random, 32768)) / 32768;
        dlpk_mixture mixture = {lambda, 1 - lambda, (1 - lambda) * 32768};
        for (size_t row = 0; row < rows.count; row++)
            dlpk_blend_c(rows.want + row * rows.stride, row_before(&rows, row), rows.row_size,
                         rows.format.dtype, &mixture);
        FOR_EACH_CPU (cpu) {
            dlpk_mix_rows parts[2];
            cut(&random, &rows, parts);
            for (int i = 0; i < 2; i++)
                dlpk_mixup(cpu, &parts[i], rows.format.dtype, lambda);
            CHECK(memcmp(rows.got, rows.want, rows.bytes) == 0, "%s, round %d", dlpk_cpu_name(cpu),
                  round);
        }
        free_batch(&rows);
    }
}

static void test_mixed_levels_are_rounded_to_the_nearest(void **state)
{
    (void)state;
    for (int hundredths = 0; hundredths <= 100; hundredths++) {
        double lambda = hundredths / 100.0;
        uint8_t rows[2][256];
        for (int i = 0; i < 256; i++) {
            rows[0][i] = (uint8_t)i;
            rows[1][i] = (uint8_t)(255 - i);
        }
        dlpk_mixup(dlpk_cpu_detect(), &(dlpk_mix_rows){rows, 256, 2, 0, 256}, DLPK_UINT8, lambda);
        for (int i = 0; i < 256; i++)
            CHECK(fabs(rows[0][i] - (i * lambda + (255 - i) * (1 - lambda))) < 0.505,
                  "level %d at %g", i, lambda);
    }
}

static bool is_inside(const batch *rows, dlpk_rect rect, size_t byte)
{
    size_t pixel = byte / rows->element / (rows->format.interleaved ? rows->format.channels : 1);
    int32_t x = (int32_t)(pixel % rows->size[0]) - rect.x;
    int32_t y = (int32_t)(pixel / rows->size[0] % rows->size[1]) - rect.y;
    return x >= 0 && x < rect.width && y >= 0 && y < rect.height;
}

static void test_cutmix_takes_the_rectangle_from_the_row_before(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        dlpk_random random = {dlpk_derive(2, round)};
        batch rows = make_batch(&random, round);
        dlpk_rect rect = {.width = dlpk_random_below(&random, rows.size[0] + 1)};
        rect.height = (int32_t)dlpk_random_below(&random, rows.size[1] + 1);
        rect.x = (int32_t)dlpk_random_below(&random, rows.size[0] - rect.width + 1);
        rect.y = (int32_t)dlpk_random_below(&random, rows.size[1] - rect.height + 1);
        for (size_t byte = 0; byte < rows.row_size; byte++)
            for (size_t row = 0; row < rows.count && is_inside(&rows, rect, byte); row++)
                rows.want[row * rows.stride + byte] = row_before(&rows, row)[byte];
        dlpk_mix_rows parts[2];
        cut(&random, &rows, parts);
        for (int i = 0; i < 2; i++)
            dlpk_cutmix(&parts[i], rows.format, rows.size, rect);
        CHECK(memcmp(rows.got, rows.want, rows.bytes) == 0, "round %d", round);
        free_batch(&rows);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_mixup_matches_c_in_any_pieces),
        cmocka_unit_test(test_mixed_levels_are_rounded_to_the_nearest),
        cmocka_unit_test(test_cutmix_takes_the_rectangle_from_the_row_before),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
