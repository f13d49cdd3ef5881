/* Several files as one dataset. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/verify.h"
#include "format/volume.h"
#include "tests/support/packs.h"

static const test_pack from_zero = {0};

static const char *make_folder(const char *name)
{
    const char *path = test_scratch_path(name);
    assert_int_equal(mkdir(path, 0700), 0);
    return path;
}

static const char *write_part(const char *name, test_pack pack, dlpk_part part)
{
    pack.options.part = part;
    return test_pack_write(name, &pack);
}

/* Sample i must be the one at positions[i], or at i without them. Closes the dataset. */
static void check_numbering(dlpk_dataset *dataset, uint64_t count, const uint64_t *positions)
{
    dlpk_cursor *cursor;
    assert_int_equal(dlpk_sample_count(dataset), count);
    CHECK_OK(dlpk_verify(dataset, NULL, TEST_ERROR));
    CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
    for (uint64_t i = 0, number; i < count; i++) {
        dlpk_cursor_prefetch(cursor, i);
        CHECK_OK(test_sample_compare(cursor, i, &from_zero, positions ? positions[i] : i));
        const dlpk_volume *volume = dlpk_dataset_locate(dataset, i, &number);
        size_t file = 0;
        while (dlpk_dataset_volume(dataset, file) != volume)
            file++;
        assert_int_equal(dlpk_dataset_index(dataset, file, number), i);
    }
    dlpk_cursor_destroy(cursor);
    dlpk_close(dataset);
}

static void test_files_folders_and_patterns_follow_one_another(void **state)
{
    (void)state;
    const char *folder = make_folder("grown");
    const char *paths[] = {
        test_pack_write("grown/day2.dlpk", &(test_pack){.count = 3}),
        test_pack_write("grown/day9.dlpk", &(test_pack){.count = 0}),
        test_pack_write("grown/day10.dlpk", &(test_pack){4, .first = 3}),
    };
    test_write_file(test_scratch_path("grown/._day2.dlpk"), "junk", 4);
    test_write_file(test_scratch_path("grown/notes.txt"), "junk", 4);
    dlpk_dataset *dataset;
    CHECK_OK(dlpk_open_many(paths, 3, NULL, &dataset, TEST_ERROR));
    uint64_t content_id = dlpk_dataset_summary(dataset)->content_id;
    check_numbering(dataset, 7, NULL);
    CHECK_OK(dlpk_open(folder, &dataset, TEST_ERROR));
    assert_int_equal(dlpk_dataset_summary(dataset)->content_id, content_id);
    check_numbering(dataset, 7, NULL);
    CHECK_OK(dlpk_open(test_scratch_path("grown/day*"), &dataset, TEST_ERROR));
    check_numbering(dataset, 7, NULL);

    CHECK_OK(dlpk_open_many((const char *[]){paths[2], paths[1], paths[0]}, 3, NULL, &dataset,
                            TEST_ERROR));
    assert_int_not_equal(dlpk_dataset_summary(dataset)->content_id, content_id);
    check_numbering(dataset, 7, (const uint64_t[]){3, 4, 5, 6, 0, 1, 2});
}

static void test_odd_paths(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    CHECK_OK(
        dlpk_open(test_pack_write("a[1]*.dlpk", &(test_pack){.count = 2}), &dataset, TEST_ERROR));
    check_numbering(dataset, 2, NULL);
    CHECK_FAILS(dlpk_open(test_scratch_path("b*"), &dataset, TEST_ERROR), DLPK_ERR_IO,
                "nothing matches");
    CHECK_FAILS(dlpk_open(make_folder("photos"), &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "no .dlpk files");
    CHECK_FAILS(dlpk_open("", &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT, "empty");
    CHECK_FAILS(dlpk_open_many(NULL, 0, NULL, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT, "nothing");
    const char *pipe = test_scratch_path("pipe.dlpk");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    CHECK_FAILS(dlpk_open(pipe, &dataset, TEST_ERROR), DLPK_ERR_IO, "pipe or device");
}

static void test_parts_restore_the_order_of_the_source(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    const char *paths[] = {
        write_part("c.dlpk", (test_pack){3, 2, .step = 3}, (dlpk_part){7, 2, 3, true}),
        write_part("e.dlpk", (test_pack){1, .first = 13}, (dlpk_part){8, 1, 2, false}),
        write_part("a.dlpk", (test_pack){4, 0, .step = 3}, (dlpk_part){7, 0, 3, true}),
        test_pack_write("f.dlpk", &(test_pack){2, .first = 14}),
        write_part("d.dlpk", (test_pack){2, .first = 11}, (dlpk_part){8, 0, 2, false}),
        write_part("b.dlpk", (test_pack){4, 1, .step = 3}, (dlpk_part){7, 1, 3, true}),
    };
    CHECK_OK(dlpk_open_many(paths, DLPK_COUNT(paths), NULL, &dataset, TEST_ERROR));
    check_numbering(dataset, 16, NULL);

    write_part("b.dlpk", (test_pack){1, 1, .step = 3}, (dlpk_part){7, 1, 3, true});
    CHECK_OK(dlpk_open(test_scratch_path("[abc].dlpk"), &dataset, TEST_ERROR));
    check_numbering(dataset, 8, (const uint64_t[]){0, 1, 2, 3, 6, 9, 5, 8});
}

static void test_missing_doubled_and_foreign_parts(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    const test_pack one = {.count = 1};
    const char *folder = make_folder("set");
    const char *first = write_part("set/0.dlpk", one, (dlpk_part){1, 0, 3, true});
    write_part("set/2.dlpk", one, (dlpk_part){1, 2, 3, true});
    CHECK_FAILS(dlpk_open(folder, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT, "part 1 of its 3");
    write_part("set/1.dlpk", one, (dlpk_part){2, 1, 3, true});
    CHECK_FAILS(dlpk_open(folder, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT, "another build");
    write_part("set/1.dlpk", one, (dlpk_part){1, 1, 3, true});
    CHECK_FAILS(dlpk_open_many((const char *[]){folder, first}, 2, NULL, &dataset, TEST_ERROR),
                DLPK_ERR_ARGUMENT, "part 0 is there twice");
    CHECK_FAILS(dlpk_open(first, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT, "missing");
    CHECK_OK(dlpk_open(folder, &dataset, TEST_ERROR));
    dlpk_close(dataset);
}

static const char *write_empty(const char *name, const char *type, const char *class_name,
                               const char *note)
{
    const char *path = test_scratch_path(name);
    const dlpk_field_spec field = {"label", type, NULL};
    const dlpk_metadata metadata = {"note", note};
    dlpk_schema_spec spec = {&field, 1, &class_name, NULL, 1, &metadata, 1};
    dlpk_schema *schema;
    dlpk_format_writer *writer;
    CHECK_OK(dlpk_schema_create(&spec, &schema, TEST_ERROR));
    CHECK_OK(dlpk_format_writer_create(path, schema, &(dlpk_format_writer_options){0}, &writer,
                                       TEST_ERROR));
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR));
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
    return path;
}

static void test_fields_and_classes_must_agree_but_not_metadata(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    const char *paths[] = {write_empty("base.dlpk", "class", "cat", "one"),
                           write_empty("note.dlpk", "class", "cat", "another")};
    CHECK_OK(dlpk_open_many(paths, 2, NULL, &dataset, TEST_ERROR));
    dlpk_close(dataset);
    paths[1] = write_empty("type.dlpk", "int", "cat", "one");
    CHECK_FAILS(dlpk_open_many(paths, 2, NULL, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "type.dlpk: its fields differ");
    paths[1] = write_empty("class.dlpk", "class", "dog", "one");
    CHECK_FAILS(dlpk_open_many(paths, 2, NULL, &dataset, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "class.dlpk: its classes differ");
}

static void test_more_files_than_descriptors(void **state)
{
    (void)state;
    enum { FILES = 3000, EACH = 2 };
    static uint64_t positions[FILES * EACH];
    const char *folder = make_folder("many");
    const char *pack = test_pack_write("one.dlpk", &(test_pack){.count = EACH});
    for (int i = 0; i < FILES; i++) {
        char name[32];
        snprintf(name, sizeof name, "many/%d.dlpk", i);
        assert_int_equal(link(pack, test_scratch_path(name)), 0);
        positions[i * EACH + 1] = 1;
    }
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max}), 0);
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        CHECK_OK(test_open(folder, io, &dataset));
        check_numbering(dataset, FILES * EACH, positions);
    }
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
}

enum { DESCRIPTOR_LIMIT = 512, LAZY_PARTS = 200 };

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void *read_all_parts(void *dataset)
{
    dlpk_cursor *cursor;
    dlpk_status status = dlpk_cursor_create(dataset, &cursor, NULL);
    for (uint64_t i = 0; i < LAZY_PARTS && status == DLPK_OK; i++)
        status = test_sample_compare(cursor, i, &from_zero, i);
    dlpk_cursor_destroy(cursor);
    return status == DLPK_OK ? dataset : NULL;
}

static void test_parts_take_descriptors_when_they_are_read(void **state)
{
    (void)state;
    const char *folder = make_folder("lazy"), *paths[LAZY_PARTS];
    for (uint32_t i = 0; i < LAZY_PARTS; i++) {
        char name[32];
        snprintf(name, sizeof name, "lazy/%03u.dlpk", i);
        paths[i] =
            write_part(name, (test_pack){1, .first = i}, (dlpk_part){1, i, LAZY_PARTS, true});
    }
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTOR_LIMIT, limit.rlim_max}),
                     0);
    int before = count_descriptors();
    dlpk_dataset *dataset;
    CHECK_OK(test_open(folder, DLPK_IO_PREAD, &dataset));
    assert_int_equal(count_descriptors(), before + 64);
    pthread_t threads[4];
    for (size_t i = 0; i < DLPK_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_all_parts, dataset), 0);
    for (size_t i = 0; i < DLPK_COUNT(threads); i++) {
        void *result;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
    }
    assert_int_equal(count_descriptors(), before + DESCRIPTOR_LIMIT / 4);
    dlpk_close(dataset);
    assert_int_equal(count_descriptors(), before);

    CHECK_OK(test_open(folder, DLPK_IO_PREAD, &dataset));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    int replaced = 0;
    for (uint64_t i = 0; i < LAZY_PARTS; i++) {
        dlpk_sample *sample = NULL;
        assert_int_equal(unlink(paths[i]), 0);
        test_write_file(paths[i], "other", 5);
        if (dlpk_sample_open(dataset, i, &sample, TEST_ERROR) == DLPK_ERR_IO)
            replaced += strstr(test_error.message, "it was replaced") != NULL;
        dlpk_sample_release(sample);
    }
    assert_int_equal(replaced, LAZY_PARTS - 64);
    dlpk_close(dataset);
}

static void test_opening_reads_neither_samples_nor_columns(void **state)
{
    (void)state;
    const char *path = test_pack_write("hollow.dlpk", &(test_pack){.count = 50});
    dlpk_buffer file = test_read_file(path);
    uint64_t start = dlpk_load_u64(file.data + offsetof(dlpk_header, size));
    uint64_t end = dlpk_load_u64(file.data + file.size - sizeof(dlpk_trailer));
    memset(file.data + start, 0xFF, end - start);
    test_write_file(path, file.data, file.size);
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        CHECK_OK(test_open(path, io, &dataset));
        assert_int_equal(dlpk_sample_count(dataset), 50);
        dlpk_close(dataset);
    }
    dlpk_buffer_free(&file);
}

/* So many are opened on several threads. */
static void test_among_many_files_the_first_bad_one_is_named(void **state)
{
    (void)state;
    const char *folder = make_folder("crowd");
    const char *pack = test_pack_write("sound.dlpk", &(test_pack){.count = 1});
    for (int i = 0; i < 300; i++) {
        char name[32];
        snprintf(name, sizeof name, "crowd/%d.dlpk", i);
        if (i < 200)
            assert_int_equal(link(pack, test_scratch_path(name)), 0);
        else
            test_write_file(test_scratch_path(name), "junk", 4);
    }
    dlpk_dataset *dataset;
    for (int i = 0; i < 5; i++)
        CHECK_FAILS(dlpk_open(folder, &dataset, TEST_ERROR), DLPK_ERR_CORRUPT, "/200.dlpk");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_folders_and_patterns_follow_one_another),
        cmocka_unit_test(test_odd_paths),
        cmocka_unit_test(test_parts_restore_the_order_of_the_source),
        cmocka_unit_test(test_missing_doubled_and_foreign_parts),
        cmocka_unit_test(test_fields_and_classes_must_agree_but_not_metadata),
        cmocka_unit_test(test_more_files_than_descriptors),
        cmocka_unit_test(test_parts_take_descriptors_when_they_are_read),
        cmocka_unit_test(test_opening_reads_neither_samples_nor_columns),
        cmocka_unit_test(test_among_many_files_the_first_bad_one_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
