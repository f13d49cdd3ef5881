#include "codec/split.h"
#include "tests/support/testing.h"

static void test_split_is_right_at_every_width_and_level(void **state)
{
    (void)state;
    enum { MAX_WIDTH = 200, GUARD = 64 };
    dlpk_random random = {1};
    uint8_t rgb[3 * MAX_WIDTH], want[3][MAX_WIDTH + GUARD], got[3][MAX_WIDTH + GUARD];
    FOR_EACH_CPU (cpu) {
        for (size_t width = 1; width <= MAX_WIDTH; width++) {
            /* The row ends where the array does, so the sanitizer sees any read past it. */
            const uint8_t *row = rgb + sizeof rgb - 3 * width;
            test_fill_random(&random, rgb, sizeof rgb);
            test_fill_random(&random, want, sizeof want);
            memcpy(got, want, sizeof got);
            for (size_t i = 0; i < 3 * width; i++)
                want[i % 3][i / 3] = row[i];
            dlpk_split_choose(cpu)(got[0], got[1], got[2], row, width);
            CHECK(memcmp(got, want, sizeof got) == 0, "width %zu, %s", width, dlpk_cpu_name(cpu));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_split_is_right_at_every_width_and_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
