#include "base/abi.h"
#include "base/text.h"
#include "tests/support/testing.h"

static void test_permutation_is_a_bijection_with_an_inverse(void **state)
{
    (void)state;
    for (uint64_t count = 1; count < 1100; count += 1 + count / 8) {
        bool seen[1100] = {false};
        for (uint64_t at = 0; at < count; at++) {
            uint64_t to = dlpk_permute(7, count, at);
            CHECK(to < count && !seen[to], "count %zu", count);
            seen[to] = true;
        }
    }
    assert_int_not_equal(dlpk_permute(1, UINT64_MAX, 5), dlpk_permute(1, UINT64_MAX, 6));
}

static void test_every_order_of_four_is_equally_likely(void **state)
{
    (void)state;
    enum { EACH = 500 };
    int counts[256] = {0}, orders = 0;
    for (uint64_t key = 0; key < 24 * EACH; key++) {
        uint64_t order = 0;
        for (uint64_t at = 0; at < 4; at++)
            order = order * 4 + dlpk_permute(key, 4, at);
        counts[order]++;
    }
    for (int i = 0; i < 256; i++) {
        orders += counts[i] > 0;
        /* Five standard deviations. */
        CHECK(counts[i] == 0 || abs(counts[i] - EACH) < 110, "order %d: %d", i, counts[i]);
    }
    assert_int_equal(orders, 24);
}

static void test_messages_escape_what_a_terminal_would_act_on(void **state)
{
    (void)state;
    dlpk_error error;
    dlpk_error_set(&error, DLPK_ERR_CONTENT, "%s", "a\033[2J\n\xc2\x9b\xff caf\xc3\xa9");
    dlpk_error_prepend(&error, "%s: ", "x\t");
    assert_string_equal(error.message, "x\\x09: a\\x1b[2J\\x0a\\xc2\\x9b\\xff caf\xc3\xa9");
}

static void test_long_messages_keep_both_ends(void **state)
{
    (void)state;
    static char name[70001];
    for (size_t i = 0; i + 1 < sizeof name; i += 2)
        name[i] = '\xc3', name[i + 1] = '\xa9';
    dlpk_error error;
    dlpk_error_set(&error, DLPK_ERR_CONTENT, "the remedy");
    dlpk_error_prepend(&error, "file %s: ", name);
    size_t size = strlen(error.message);
    assert_memory_equal(error.message, "file ", 5);
    assert_string_equal(error.message + size - 10, "the remedy");
    assert_true(dlpk_utf8_valid(error.message, size));
}

static void test_nearest_name(void **state)
{
    (void)state;
    dlpk_nearest near = {.word = "HFlp", .size = 4}, far = {.word = "blur", .size = 4};
    const char *names[] = {"vflip", "hflip", "resize"};
    for (size_t i = 0; i < DLPK_COUNT(names); i++) {
        dlpk_nearest_offer(&near, names[i]);
        dlpk_nearest_offer(&far, names[i]);
    }
    assert_string_equal(near.best, "hflip");
    assert_null(far.best);
    dlpk_nearest swapped = {.word = "dgo", .size = 3};
    dlpk_nearest_offer(&swapped, "dog");
    assert_string_equal(swapped.best, "dog");
}

static void test_options_of_other_versions(void **state)
{
    (void)state;
    size_t ours[3], older[2] = {sizeof older, 5}, newer[4] = {sizeof newer, 5, 6, 0}, blank = 0;
    CHECK_OK(dlpk_options_copy(ours, sizeof ours, newer, "INIT", TEST_ERROR));
    assert_int_equal(ours[2], 6);
    CHECK_OK(dlpk_options_copy(ours, sizeof ours, older, "INIT", TEST_ERROR));
    assert_true(ours[1] == 5 && ours[2] == 0);
    newer[3] = 1;
    CHECK_FAILS(dlpk_options_copy(ours, sizeof ours, newer, "INIT", TEST_ERROR), DLPK_ERR_VERSION,
                "newer");
    CHECK_FAILS(dlpk_options_copy(ours, sizeof ours, &blank, "INIT", TEST_ERROR), DLPK_ERR_ARGUMENT,
                "INIT");
}

static void test_cpu_cap(void **state)
{
    (void)state;
    dlpk_cpu level;
    setenv("DLPK_CPU", "c", 1);
    CHECK_OK(dlpk_cpu_choose(&level, TEST_ERROR));
    assert_int_equal(level, DLPK_CPU_C);
    setenv("DLPK_CPU", "sse2", 1);
    CHECK_FAILS(dlpk_cpu_choose(&level, TEST_ERROR), DLPK_ERR_ARGUMENT, "'sse2'");
    unsetenv("DLPK_CPU");
}

static void test_overflowing_sizes_are_refused(void **state)
{
    (void)state;
    assert_null(dlpk_alloc(SIZE_MAX / 2 + 2, 2, TEST_ERROR));
    assert_int_equal(test_error.status, DLPK_ERR_MEMORY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_permutation_is_a_bijection_with_an_inverse),
        cmocka_unit_test(test_every_order_of_four_is_equally_likely),
        cmocka_unit_test(test_messages_escape_what_a_terminal_would_act_on),
        cmocka_unit_test(test_long_messages_keep_both_ends),
        cmocka_unit_test(test_nearest_name),
        cmocka_unit_test(test_options_of_other_versions),
        cmocka_unit_test(test_cpu_cap),
        cmocka_unit_test(test_overflowing_sizes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
