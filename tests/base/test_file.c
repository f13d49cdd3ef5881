/* Output files and checksums. Three calls of the C library are replaced here, so that the scratch
 * folder can act like file systems that lack them. */
#undef _FORTIFY_SOURCE /* it defines openat inline */

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "tests/support/testing.h"

/* Each lacks what those before it lack. */
static enum { LOCAL, NO_UNNAMED_FILES, NO_RENAME_FLAGS, NO_HARD_LINKS, KINDS } file_system;

static int unsupported(void)
{
    errno = EOPNOTSUPP;
    return -1;
}

/* The parameters have glibc's names, less its underscores. */
int openat(int fd, const char *file, int oflag, ...)
{
    bool unnamed = (oflag & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, oflag);
    int mode = unnamed || (oflag & O_CREAT) ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (unnamed && file_system >= NO_UNNAMED_FILES)
        return unsupported();
    return (int)syscall(SYS_openat, fd, file, oflag, mode);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    if (file_system >= NO_RENAME_FLAGS)
        return unsupported();
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, flags);
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    if (file_system >= NO_HARD_LINKS)
        return unsupported();
    return (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags);
}

static const char *fresh_path(const char *test)
{
    char *name = dlpk_format(TEST_ERROR, "%s%d/out", test, file_system);
    CHECK(name, "out of memory");
    const char *path = test_scratch_path(name);
    *strchr(name, '/') = 0;
    assert_int_equal(mkdir(test_scratch_path(name), 0700), 0);
    free(name);
    return path;
}

/* The file must hold `text`, or be absent for NULL, and nothing else may be in its folder. */
static void check_folder(const char *path, const char *text)
{
    char *name = dlpk_format(TEST_ERROR, "%.*s", (int)(strrchr(path, '/') - path), path);
    DIR *folder = name ? opendir(name) : NULL;
    CHECK(folder, "cannot list the folder of %s", path);
    int entries = 0;
    while (readdir(folder))
        entries++;
    closedir(folder);
    free(name);
    assert_int_equal(entries, text ? 3 : 2);
    if (text) {
        dlpk_buffer content = {0};
        CHECK_OK(dlpk_file_read_all(path, 100, &content, TEST_ERROR));
        assert_string_equal((char *)content.data, text);
        dlpk_buffer_free(&content);
    }
}

static dlpk_atomic_file start(const char *path, bool overwrite, const char *text)
{
    dlpk_atomic_file output;
    CHECK_OK(dlpk_atomic_file_create(path, overwrite, &output, TEST_ERROR));
    CHECK_OK(dlpk_file_write_at(&output.file, text, strlen(text), 0, TEST_ERROR));
    return output;
}

static void test_an_output_appears_or_replaces_only_on_commit(void **state)
{
    (void)state;
    for (file_system = LOCAL; file_system < KINDS; file_system++) {
        const char *path = fresh_path("commit"), *current = NULL;
        const char *const texts[] = {"first", "second"};
        for (int overwrite = 0; overwrite < 2; overwrite++) {
            dlpk_atomic_file output = start(path, overwrite, "abandoned");
            dlpk_atomic_file_close(&output);
            check_folder(path, current);
            output = start(path, overwrite, current = texts[overwrite]);
            CHECK_OK(dlpk_atomic_file_commit(&output, TEST_ERROR));
            dlpk_atomic_file_close(&output);
            check_folder(path, current);
        }
    }
}

static void test_a_file_that_came_first_or_meanwhile_is_kept(void **state)
{
    (void)state;
    for (file_system = LOCAL; file_system < KINDS; file_system++) {
        const char *path = fresh_path("race");
        dlpk_atomic_file output = start(path, false, "ours");
        test_write_file(path, "theirs", 6);
        CHECK_FAILS(dlpk_atomic_file_commit(&output, TEST_ERROR), DLPK_ERR_EXISTS,
                    "exists already");
        dlpk_atomic_file_close(&output);
        CHECK_FAILS(dlpk_atomic_file_create(path, false, &output, TEST_ERROR), DLPK_ERR_EXISTS,
                    "--force");
        check_folder(path, "theirs");
    }
}

static void test_a_scratch_file_has_no_name(void **state)
{
    (void)state;
    for (file_system = LOCAL; file_system < KINDS; file_system++) {
        const char *path = fresh_path("scratch");
        dlpk_file file;
        char text[4];
        CHECK_OK(dlpk_file_create_scratch(path, &file, TEST_ERROR));
        CHECK_OK(dlpk_file_write_at(&file, "abc", 4, 10, TEST_ERROR));
        CHECK_OK(dlpk_file_read_at(&file, text, 4, 10, TEST_ERROR));
        assert_string_equal(text, "abc");
        check_folder(path, NULL);
        dlpk_file_close(&file);
    }
}

static void test_impossible_outputs_and_refused_writes(void **state)
{
    (void)state;
    file_system = LOCAL;
    dlpk_atomic_file output;
    CHECK_FAILS(dlpk_atomic_file_create(test_scratch_path("no/such"), true, &output, TEST_ERROR),
                DLPK_ERR_IO, "cannot open its folder");
    CHECK_FAILS(dlpk_atomic_file_create(test_scratch_path(""), true, &output, TEST_ERROR),
                DLPK_ERR_EXISTS, "is a folder");

    const char *path = fresh_path("full");
    struct rlimit before;
    output = start(path, false, "");
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, before.rlim_max}), 0);
    dlpk_status status = dlpk_file_write_at(&output.file, "abcd", 4, 0, TEST_ERROR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    CHECK_FAILS(status, DLPK_ERR_IO, "another disk");
    dlpk_atomic_file_close(&output);
    check_folder(path, NULL);
}

static void test_checksums_are_xxh3_at_every_level(void **state)
{
    (void)state;
    static uint8_t data[9000];
    test_fill_random(&(dlpk_random){1}, data, sizeof data);
    assert_int_equal(dlpk_checksum("", 0, 0), 0x2D06800538D394C2);
    FOR_EACH_CPU (level) {
        for (size_t size = 0; size <= sizeof data; size++) {
            const uint8_t *from = data + sizeof data - size;
            assert_int_equal(dlpk_checksum_for(level)(from, size, size % 3 * size),
                             dlpk_checksum(from, size, size % 3 * size));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_output_appears_or_replaces_only_on_commit),
        cmocka_unit_test(test_a_file_that_came_first_or_meanwhile_is_kept),
        cmocka_unit_test(test_a_scratch_file_has_no_name),
        cmocka_unit_test(test_impossible_outputs_and_refused_writes),
        cmocka_unit_test(test_checksums_are_xxh3_at_every_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
