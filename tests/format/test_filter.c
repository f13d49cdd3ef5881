/* Filters against the same conditions written in C. */
#include <math.h>
#include <stdio.h>

#include "tests/support/testing.h"

enum { SAMPLES = 1300, FIRST_FILE = 700 };

static const char *const classes[] = {"cat", "dog", "crane", "truck", "crane"};

static int label(uint64_t i)
{
    return i * 7 % 5;
}

static int width(uint64_t i)
{
    return 1 + i % 9;
}

static int height(uint64_t i)
{
    return 1 + i % 4;
}

/* Box n has class (i + n) % 5. */
static int boxes(uint64_t i)
{
    return i / 5 % 3;
}

static bool has_box(uint64_t i, int class)
{
    return (class + 5 - (int)(i % 5)) % 5 < boxes(i);
}

static float score(uint64_t i)
{
    return i % 11 == 10 ? NAN : (float)(i % 11 / 10.0);
}

static void add_sample(dlpk_writer *writer, uint64_t i)
{
    static const uint8_t pixels[9 * 4];
    static const float corners[8];
    static const uint64_t caption_offsets[] = {0, 5, 10};
    char key[40];
    snprintf(key, sizeof key, "%s/%s%zu.jpg", classes[label(i)], i % 6 ? "" : "thumb_", i);
    int64_t class = label(i), box_labels[] = {i % 5, (i + 1) % 5};
    uint64_t id = UINT64_MAX - i;
    uint16_t half = i % 2 ? 0x2E66 : 0xC000; /* 0.1 and -2 */
    float value = score(i);
    bool hard = i % 3 == 0;
    const dlpk_value values[] = {
        {.data = pixels, .size = width(i) * height(i), .ndim = 2, .shape = {height(i), width(i)}},
        {.data = &class, .size = 8},
        {.data = corners, .size = 16 * boxes(i)},
        {.data = box_labels, .size = 8 * boxes(i)},
        {.data = "caf\xc3\xa9", .size = i % 4 == 1 ? 0 : 5, .is_null = i % 4 == 0},
        {.data = "a cata dog", .size = 5 * (i % 3), .length = i % 3, .offsets = {caption_offsets}},
        {.data = &id, .size = 8},
        {.data = &value, .size = 4},
        {.data = &half, .size = 2},
        {.data = &hard, .size = 1},
        {.data = "x", .size = 1, .is_null = i % 2},
    };
    CHECK_OK(dlpk_writer_add(writer, key, values, DLPK_COUNT(values), TEST_ERROR));
}

static const char *write_pack(const char *name, uint64_t first, uint64_t end)
{
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL},        {"label", "class", NULL},   {"boxes", "boxes", NULL},
        {"box_labels", "classes", NULL}, {"text", "text?", NULL},    {"captions", "texts", NULL},
        {"id", "uint64", NULL},          {"score", "float32", NULL}, {"half size", "float16", NULL},
        {"hard", "bool", NULL},          {"blob", "bytes?", NULL},
    };
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.classes = classes;
    options.class_count = DLPK_COUNT(classes);
    const char *path = test_scratch_path(name);
    dlpk_writer *writer;
    CHECK_OK(dlpk_writer_create(path, &options, &writer, TEST_ERROR));
    for (uint64_t i = first; i < end; i++)
        add_sample(writer, i);
    CHECK_OK(dlpk_writer_finish(writer, TEST_ERROR));
    dlpk_writer_destroy(writer);
    return path;
}

static const char *paths[2];
static dlpk_dataset *datasets[2];

static int open_datasets(void **state)
{
    (void)state;
    paths[0] = write_pack("a.dlpk", 0, FIRST_FILE);
    paths[1] = write_pack("b.dlpk", FIRST_FILE, SAMPLES);
    for (int i = 0; i < 2; i++) {
        dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
        options.io = i ? DLPK_IO_PREAD : DLPK_IO_MMAP;
        CHECK_OK(dlpk_open_many(paths, 2, &options, &datasets[i], TEST_ERROR));
    }
    return 0;
}

static int close_datasets(void **state)
{
    (void)state;
    dlpk_close(datasets[0]);
    dlpk_close(datasets[1]);
    return 0;
}

static void expect_selection(const char *filter, const bool *wanted)
{
    for (int io = 0; io < 2; io++) {
        uint64_t *indices, count, next = 0;
        CHECK_OK(dlpk_select(datasets[io], filter, &indices, &count, TEST_ERROR));
        for (uint64_t i = 0; i < SAMPLES; i++) {
            bool got = next < count && indices[next] == i;
            CHECK(got == wanted[i], "%s: sample %zu should %s", filter, i, got ? "fail" : "pass");
            next += got;
        }
        assert_int_equal(next, count);
        free(indices);
    }
}

#define EXPECT(filter, condition)                                                                  \
    do {                                                                                           \
        bool wanted[SAMPLES];                                                                      \
        for (uint64_t i = 0; i < SAMPLES; i++)                                                     \
            wanted[i] = (condition);                                                               \
        expect_selection(filter, wanted);                                                          \
    } while (0)

static void test_classes_by_name_and_number(void **state)
{
    (void)state;
    EXPECT("label in (\"dog\", \"truck\") and width >= 6", label(i) % 2 == 1 && width(i) >= 6);
    EXPECT("label == 'crane'", label(i) == 2 || label(i) == 4);
    EXPECT("label != 'crane'", label(i) != 2 && label(i) != 4);
    EXPECT("label not in [3, 'cat',]", label(i) != 0 && label(i) != 3);
    EXPECT("label in ()", false);
    EXPECT("label < 100 and 2 <= label", label(i) >= 2);
    EXPECT("label > 0.5 and label <= 3 and not label < -1", label(i) >= 1 && label(i) <= 3);
    EXPECT("label like 'c*'", label(i) % 2 == 0);
    EXPECT("label NOT LIKE \"???\"", label(i) >= 2);
}

static void test_a_list_passes_when_any_element_does(void **state)
{
    (void)state;
    EXPECT("box_labels in ('cat', 'truck')", has_box(i, 0) || has_box(i, 3));
    EXPECT("box_labels != 'dog'", boxes(i) > has_box(i, 1));
    EXPECT("'dog' in box_labels", has_box(i, 1));
    EXPECT("'dog' not in box_labels", !has_box(i, 1));
    EXPECT("box_count > 0", boxes(i) > 0);
    EXPECT("has(boxes)", boxes(i) > 0);
    EXPECT("box_labels == label", has_box(i, label(i)));
    EXPECT("count(captions) == 2", i % 3 == 2);
    EXPECT("captions like '*dog'", i % 3 == 2);
    EXPECT("captions == 'a cat'", i % 3 > 0);
}

static void test_text_and_nulls(void **state)
{
    (void)state;
    EXPECT("has(text) and not key like \"*/thumb_*\"", i % 4 >= 2 && i % 6 != 0);
    EXPECT("text like 'caf?'", i % 4 >= 2);
    EXPECT("text != 'caf\xc3\xa9'", i % 4 == 1);
    EXPECT("not text == ''", i % 4 != 1);
    EXPECT("key in ('dog/3.jpg', 'crane/1.jpg', 'cat/5.jpg', 'none')", i == 1 || i == 3 || i == 5);
    EXPECT("key >= 'd'", label(i) % 2 == 1);
    EXPECT("key like '*1*1?.*g'", i / 10 % 10 == 1 && (i / 100 == 1 || i >= 1000));
    EXPECT("has(blob) and has(image)", i % 2 == 0);
}

static void test_numbers_compare_as_they_are_stored(void **state)
{
    (void)state;
    EXPECT("id == 18446744073709551614", i == 1);
    EXPECT("id > 18446744073709551610 and id > -1", i < 5);
    EXPECT("score == 0.3", i % 11 == 3);
    EXPECT("score <= 0.3 or score in (0.9, 0.7)", i % 11 <= 3 || i % 11 == 7 || i % 11 == 9);
    EXPECT("score != 0.3", i % 11 != 3);
    EXPECT("`half size` == 0.1", i % 2 == 1);
    EXPECT("`half size` < -1.5", i % 2 == 0);
    EXPECT("width > height and index < 999.5", width(i) > height(i) && i < 1000);
    EXPECT("hard", i % 3 == 0);
    EXPECT("hard == False", i % 3 != 0);
}

static void test_precedence(void **state)
{
    (void)state;
    EXPECT("hard or label = 1 and width < 3", i % 3 == 0 || (label(i) == 1 && width(i) < 3));
    EXPECT("(hard or label = 1) and width < 3", (i % 3 == 0 || label(i) == 1) && width(i) < 3);
    EXPECT("not hard and not (not (label == 1) or not not width < 3)",
           i % 3 != 0 && label(i) == 1 && width(i) >= 3);
}

static void test_mistakes_say_where_and_what(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "position 1: expected a field's name"},
        {"hard and lable == 1", "position 10: there is no field 'lable'; did you mean 'label'?"},
        {"label == giraffe", "put a class or text in quotes"},
        {"label == 'dgo g'", "there is no class 'dgo g'"},
        {"label in ('Dog')", "did you mean \"dog\"?"},
        {"label like 'x*'", "there is no class 'x*'"},
        {"label == 5", "numbered 0 to 4"},
        {"label in (1.5)", "numbered 0 to 4"},
        {"label < 'dog'", "has no order"},
        {"width == 'wide'", "width is a number"},
        {"key == 3", "put 3 in quotes"},
        {"key like 'cat/%'", "write * for any"},
        {"key == width", "text cannot be compared"},
        {"'cat' in key", "is no list"},
        {"boxes == box_labels", "two lists"},
        {"blob == 1", "has(blob) works"},
        {"count(text) > 1", "needs a list"},
        {"label", "expected ==, !="},
        {"hard && hard", "expected 'and' or 'or'"},
        {"1 < width < 5", "expected 'and' or 'or'"},
        {"(hard", "or ')'"},
        {"label in (1 2)", "expected ',' or ')'"},
        {"label in 1", "a list such as"},
        {"key == 'open", "lacks its closing"},
        {"`half size == 1", "lacks its closing"},
    };
    uint64_t *indices, count;
    for (size_t i = 0; i < DLPK_COUNT(cases); i++)
        CHECK_FAILS(dlpk_select(datasets[0], cases[i][0], &indices, &count, TEST_ERROR),
                    DLPK_ERR_ARGUMENT, cases[i][1]);
    static char deep[100000];
    memset(deep, '(', sizeof deep - 1);
    CHECK_FAILS(dlpk_select(datasets[0], deep, &indices, &count, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "deep");
}

static void test_only_columns_are_read_and_they_are_checked(void **state)
{
    (void)state;
    const char *path = test_scratch_path("damaged.dlpk");
    dlpk_buffer file = test_read_file(paths[0]);
    const char key[] = "dog/3.jpg";
    for (int in_column = 0; in_column < 2; in_column++) {
        uint8_t *at = memmem(file.data, file.size, key, strlen(key));
        CHECK(at, "the key is not in the pack twice");
        *at = 'f';
        test_write_file(path, file.data, file.size);
        dlpk_dataset *dataset;
        uint64_t *indices, count;
        CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
        dlpk_status status =
            dlpk_select(dataset, "key == 'dog/3.jpg'", &indices, &count, TEST_ERROR);
        if (in_column)
            CHECK_FAILS(status, DLPK_ERR_CORRUPT, "damaged.dlpk");
        else
            assert_true(status == DLPK_OK && count == 1 && indices[0] == 3);
        free(indices);
        dlpk_close(dataset);
    }
    dlpk_buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_classes_by_name_and_number),
        cmocka_unit_test(test_a_list_passes_when_any_element_does),
        cmocka_unit_test(test_text_and_nulls),
        cmocka_unit_test(test_numbers_compare_as_they_are_stored),
        cmocka_unit_test(test_precedence),
        cmocka_unit_test(test_mistakes_say_where_and_what),
        cmocka_unit_test(test_only_columns_are_read_and_they_are_checked),
    };
    return cmocka_run_group_tests(tests, open_datasets, close_datasets);
}
