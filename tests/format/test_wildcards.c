/* Patterns, against the C library's glob(). */
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/wildcards.h"
#include "tests/support/testing.h"

static void test_patterns_match_what_glob_does(void **state)
{
    (void)state;
    static const char *const folders[] = {"a", "a/deep", "b", ".hidden", "c[1]"};
    static const char *const files[] = {"x",   "a/x",      "a/y",       "a/.z",  "a/deep/x",
                                        "b/x", "b/star*s", ".hidden/x", "c[1]/x"};
    const char *top = test_scratch_path("");
    assert_int_equal(chdir(top), 0);
    for (size_t i = 0; i < DLPK_COUNT(folders); i++)
        assert_int_equal(mkdir(folders[i], 0700), 0);
    for (size_t i = 0; i < DLPK_COUNT(files); i++)
        test_write_file(files[i], "", 0);
    assert_true(symlink("a", "link") == 0 && symlink("nowhere", "b/y") == 0);

    const char *absolute = test_scratch_path("*/x");
    const char *patterns[] = {"*",     "*/",     "*/x",    "*/y",       "*/*",        "*/*/*",
                              "a/?",   "a/.?*z", ".h*/x",  "[ab]/[!y]", "c\\[1\\]/*", "b/star\\*s",
                              "./*/x", "*/../x", "x/*",    "none/*",    "c[1]/x",     "*/deep/",
                              "[",     "a/x",    absolute, "a/.[z]"};
    for (size_t i = 0; i < DLPK_COUNT(patterns); i++) {
        glob_t wanted = {0};
        dlpk_matches got;
        bool has_any = glob(patterns[i], 0, NULL, &wanted) == 0;
        dlpk_status status = dlpk_wildcards_match(patterns[i], &got, TEST_ERROR);
        CHECK(status == (has_any ? DLPK_OK : DLPK_ERR_IO) && got.count == wanted.gl_pathc,
              "%s: %zu matches", patterns[i], got.count);
        for (size_t k = 0; k < got.count; k++)
            assert_string_equal(got.paths[k], wanted.gl_pathv[k]);
        dlpk_matches_free(&got);
        globfree(&wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_patterns_match_what_glob_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
