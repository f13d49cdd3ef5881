#include "tests/support/testing.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

_Thread_local dlpk_error test_error;

static dlpk_buffer kept_paths;
static char *scratch;
static pid_t scratch_owner;

void test_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void test_fill_random(dlpk_random *random, void *out, size_t size)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t bits = dlpk_random_bits(random);
        memcpy((uint8_t *)out + at, &bits, DLPK_MIN(size - at, 8));
    }
}

static char *keep_path(const char *folder, const char *name)
{
    char *path = dlpk_format(TEST_ERROR, "%s/%s", folder, name);
    CHECK(path, "out of memory");
    CHECK_OK(dlpk_buffer_append(&kept_paths, &path, sizeof path, TEST_ERROR));
    return path;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner)
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_scratch_path(const char *name)
{
    if (!scratch) {
        const char *base = getenv("TMPDIR");
        scratch = keep_path(base ? base : "/tmp", "dlpk-test-XXXXXX");
        CHECK(mkdtemp(scratch), "cannot make %s", scratch);
        scratch_owner = getpid();
        atexit(remove_scratch);
    }
    return keep_path(scratch, name);
}

const char *test_data_path(const char *name)
{
    const char *root = getenv("DLPK_TEST_DATA");
    const char *path = keep_path(root ? root : "../shared/data", name);
    if (access(path, R_OK) != 0) {
        CHECK(!getenv("CI"), "the test data %s is absent", path);
        print_message("skipped: the test data %s is absent\n", path);
        skip();
    }
    return path;
}

size_t test_visit_files(const char *folder, test_visitor *visit, void *context)
{
    struct dirent **entries;
    size_t visited = 0;
    int count = scandir(folder, &entries, NULL, alphasort);
    CHECK(count >= 0, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        struct stat info;
        const char *path = keep_path(folder, entries[i]->d_name);
        bool hidden = entries[i]->d_name[0] == '.';
        free(entries[i]);
        if (hidden)
            continue;
        CHECK(stat(path, &info) == 0, "cannot find %s", path);
        if (S_ISDIR(info.st_mode)) {
            visited += test_visit_files(path, visit, context);
            continue;
        }
        dlpk_buffer file = test_read_file(path);
        visit(path, file.data, file.size, context);
        dlpk_buffer_free(&file);
        visited++;
    }
    free(entries);
    return visited;
}

dlpk_buffer test_read_file(const char *path)
{
    struct stat info;
    FILE *file = fopen(path, "rb");
    CHECK(file && fstat(fileno(file), &info) == 0, "cannot open %s", path);
    size_t size = (size_t)info.st_size;
    dlpk_buffer out = {dlpk_alloc(size, 1, TEST_ERROR), size, size};
    CHECK(out.data && fread(out.data, 1, size, file) == size, "cannot read %s", path);
    fclose(file);
    return out;
}

void test_write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0, "cannot write %s",
          path);
}
