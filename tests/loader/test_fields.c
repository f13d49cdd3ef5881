/* How each kind of field comes out in a batch, or why it does not. */
#include <math.h>

#include "tests/loader/fixtures.h"

enum { SAMPLES = 3 };

static const char *pack;

#define VALUE(array) ((dlpk_value){.data = (array), .size = sizeof(array)})
#define TEXT(text) ((dlpk_value){.data = (text), .size = strlen(text)})
#define NULL_VALUE ((dlpk_value){.is_null = true})
#define INTEGERS(...) VALUE(((const int64_t[]){__VA_ARGS__}))
#define FLOATS(...) VALUE(((const float[]){__VA_ARGS__}))
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ASSERT_HOLDS(pointer, type, ...)                                                           \
    assert_memory_equal(pointer, ((const type[]){__VA_ARGS__}), sizeof((const type[]){__VA_ARGS__}))

static dlpk_value pixels(const uint8_t *data)
{
    return (dlpk_value){.data = data, .size = 6, .ndim = 3, .shape = {1, 2, 3}};
}

static dlpk_value texts(const char *joined, const uint64_t *offsets, uint64_t count)
{
    return (dlpk_value){
        .data = joined, .size = strlen(joined), .length = count, .offsets = {offsets}};
}

static const char *write_pack(const char *name, const dlpk_field_spec *fields, size_t field_count,
                              const dlpk_value *values, size_t sample_count)
{
    const char *path = test_scratch_path(name);
    dlpk_writer *writer = start_pack(path, fields, field_count);
    for (size_t i = 0; i < sample_count; i++) {
        const char key[] = {'k', (char)('0' + i), '\0'};
        CHECK_OK(dlpk_writer_add(writer, key, values + i * field_count, field_count, TEST_ERROR));
    }
    finish_pack(writer);
    return path;
}

static const uint8_t dark[6] = {1, 2, 3, 4, 5, 6}, bright[6] = {200, 201, 202, 203, 204, 205};

static int set_up(void **state)
{
    (void)state;
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL},         {"label", "class?", NULL},
        {"multi_label", "classes", NULL}, {"pose", "float32[2,2]?", NULL},
        {"text", "text?", NULL},          {"captions", "texts", NULL},
        {"blob", "bytes", NULL},          {"boxes", "boxes", NULL},
        {"box_labels", "classes", NULL},  {"ragged", "float32[?]", NULL},
    };
    const dlpk_value box = FLOATS(0, 0, 1, 1), none = {0};
    const dlpk_value ragged = {.data = box.data, .size = box.size, .ndim = 1, .shape = {4}};
    const dlpk_value values[SAMPLES][DLPK_COUNT(fields)] = {
        {pixels(dark), INTEGERS(4), INTEGERS(0, 3), FLOATS(1, 2, 3, 4), TEXT("größe"),
         texts("onetwo", (const uint64_t[]){0, 3, 3, 6}, 3), VALUE(dark), box, INTEGERS(1), ragged},
        {pixels(bright), NULL_VALUE, none, NULL_VALUE, NULL_VALUE,
         texts("", (const uint64_t[]){0}, 0), none, none, none, ragged},
        {pixels(dark), INTEGERS(0), INTEGERS(4), FLOATS(5, 6, 7, 8), TEXT("b"),
         texts("three", (const uint64_t[]){0, 5}, 1), TEXT("xy"), box, INTEGERS(2), ragged},
    };
    pack = write_pack("fields.dlpk", fields, DLPK_COUNT(fields), &values[0][0], SAMPLES);
    return 0;
}

/* The first batch with the fields in `names`, or the default ones if that is NULL. */
static dlpk_status try_fields(const char *path, const char *const *names, dlpk_batch **out)
{
    dlpk_loader_options options = options_for(NULL, SAMPLES);
    options.layout = DLPK_LAYOUT_NHWC;
    options.fields = names;
    while (names && names[options.field_count])
        options.field_count++;
    dlpk_loader *loader;
    DLPK_TRY(try_loader(path, DLPK_IO_PREAD, &options, &loader));
    dlpk_status status = dlpk_loader_next(loader, out, TEST_ERROR);
    dlpk_loader_destroy(loader);
    return status;
}

static dlpk_batch *load_fields(const char *path, const char *const *names)
{
    dlpk_batch *batch;
    CHECK_OK(try_fields(path, names, &batch));
    return batch;
}

static void assert_names(const dlpk_batch *batch, const char *const *names)
{
    size_t i = 0;
    for (; names[i]; i++) {
        CHECK(dlpk_batch_at(batch, i), "no tensor for '%s'", names[i]);
        assert_string_equal(dlpk_batch_at(batch, i)->name, names[i]);
    }
    assert_null(dlpk_batch_at(batch, i));
    assert_int_equal(dlpk_batch_tensor_count(batch), i);
}

static void test_the_default_is_every_field_that_can_be_delivered(void **state)
{
    (void)state;
    dlpk_batch *batch = load_fields(pack, NULL);
    assert_names(batch,
                 NAMES("image", "label", "has_label", "multi_label", "pose", "has_pose", "text",
                       "has_text", "captions", "blob", "boxes", "box_labels", "box_count", "index",
                       "valid", "matrix", "original_size", "image_size"));
    assert_memory_equal((uint8_t *)tensor_of(batch, "image")->data + 6, bright, 6);
    dlpk_batch_release(batch);
}

static void test_named_fields_come_alone_and_in_their_order(void **state)
{
    (void)state;
    const char *const *names = NAMES("key", "image_size", "multi_label");
    dlpk_batch *batch = load_fields(pack, names);
    assert_names(batch, names);
    assert_memory_equal(tensor_of(batch, "key")->data, "k0k1k2", 6);
    ASSERT_HOLDS(tensor_of(batch, "key")->offsets, uint64_t, 0, 2, 4, 6);
    ASSERT_HOLDS(tensor_of(batch, "image_size")->data, int64_t, 1, 2, 1, 2, 1, 2);
    dlpk_batch_release(batch);
}

static void test_numbers_are_stacked_and_their_nulls_marked(void **state)
{
    (void)state;
    dlpk_batch *batch = load_fields(pack, NULL);
    ASSERT_HOLDS(tensor_of(batch, "label")->data, int64_t, 4, -1, 0);
    ASSERT_HOLDS(tensor_of(batch, "has_label")->data, bool, true, false, true);

    const dlpk_tensor *hot = tensor_of(batch, "multi_label"), *pose = tensor_of(batch, "pose");
    ASSERT_HOLDS(hot->shape, int64_t, SAMPLES, CLASS_COUNT);
    ASSERT_HOLDS(hot->data, float, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
    assert_int_equal(pose->ndim, 3);
    ASSERT_HOLDS(pose->shape, int64_t, SAMPLES, 2, 2);
    ASSERT_HOLDS(pose->strides, int64_t, 4, 2, 1);
    ASSERT_HOLDS(pose->data, float, 1, 2, 3, 4, NAN, NAN, NAN, NAN, 5, 6, 7, 8);
    assert_null(pose->offsets);
    dlpk_batch_release(batch);
}

static void test_text_bytes_and_lists_come_through_offsets(void **state)
{
    (void)state;
    dlpk_batch *batch = load_fields(pack, NULL);
    const dlpk_tensor *text = tensor_of(batch, "text"), *blob = tensor_of(batch, "blob");
    assert_int_equal(text->meaning, DLPK_MEANING_TEXT);
    assert_int_equal(text->shape[0], 8);
    assert_int_equal(text->entry_count, SAMPLES);
    assert_memory_equal(text->data, "größeb", 8);
    ASSERT_HOLDS(text->offsets, uint64_t, 0, 7, 7, 8);
    assert_null(text->row_offsets);
    assert_int_equal(blob->meaning, DLPK_MEANING_BYTES);
    ASSERT_HOLDS(blob->data, uint8_t, 1, 2, 3, 4, 5, 6, 'x', 'y');
    ASSERT_HOLDS(blob->offsets, uint64_t, 0, 6, 6, 8);

    const dlpk_tensor *captions = tensor_of(batch, "captions");
    assert_int_equal(captions->entry_count, 4);
    assert_memory_equal(captions->data, "onetwothree", 11);
    ASSERT_HOLDS(captions->offsets, uint64_t, 0, 3, 3, 6, 11);
    ASSERT_HOLDS(captions->row_offsets, uint64_t, 0, 3, 3, 4);
    dlpk_batch_release(batch);
}

static void test_a_null_without_its_mark_is_an_error(void **state)
{
    (void)state;
    dlpk_batch *batch;
    CHECK_FAILS(try_fields(pack, NAMES("image", "label"), &batch), DLPK_ERR_CONTENT,
                "(k1): it has no 'label'; add 'has_label'");
    CHECK_FAILS(try_fields(pack, NAMES("has_label", "text"), &batch), DLPK_ERR_CONTENT, "has_text");
}

static void test_a_mark_gives_way_to_fields_of_its_name(void **state)
{
    (void)state;
    static const dlpk_field_spec fields[] = {
        {"hat", "int64?", NULL}, {"has_hat", "int64?", NULL}, {"_has_hat", "int64", NULL}};
    const dlpk_value values[] = {INTEGERS(1), NULL_VALUE,  INTEGERS(3),
                                 NULL_VALUE,  INTEGERS(5), INTEGERS(6)};
    const char *path = write_pack("hats.dlpk", fields, 3, values, 2);
    dlpk_batch *batch = load_fields(path, NULL);
    assert_names(batch,
                 NAMES("hat", "__has_hat", "has_hat", "has_has_hat", "_has_hat", "index", "valid"));
    ASSERT_HOLDS(tensor_of(batch, "has_hat")->data, int64_t, 0, 5);
    ASSERT_HOLDS(tensor_of(batch, "has_has_hat")->data, bool, false, true);
    ASSERT_HOLDS(tensor_of(batch, "__has_hat")->data, bool, true, false);
    dlpk_batch_release(batch);

    CHECK_FAILS(try_fields(path, NAMES("hat", "_has_hat"), &batch), DLPK_ERR_CONTENT,
                "(k1): it has no 'hat'; add '__has_hat'");
    batch = load_fields(path, NAMES("hat", "__has_hat"));
    ASSERT_HOLDS(tensor_of(batch, "__has_hat")->data, bool, true, false);
    dlpk_batch_release(batch);
    CHECK_FAILS(try_fields(path, NAMES("___has_hat"), &batch), DLPK_ERR_RANGE, "has no field");
    CHECK_FAILS(try_fields(pack, NAMES("_has_label"), &batch), DLPK_ERR_RANGE, "has no field");
}

static void test_fields_that_cannot_be_delivered_are_refused_by_name(void **state)
{
    (void)state;
    dlpk_batch *batch;
    CHECK_FAILS(try_fields(pack, NAMES("instance_masks"), &batch), DLPK_ERR_ARGUMENT, "neither");
    CHECK_FAILS(try_fields(pack, NAMES("ragged"), &batch), DLPK_ERR_ARGUMENT, "shape differs");
    CHECK_FAILS(try_fields(pack, NAMES("lable"), &batch), DLPK_ERR_RANGE, "did you mean 'label'");
}

static void test_of_several_images_one_may_be_chosen(void **state)
{
    (void)state;
    static const dlpk_field_spec fields[] = {{"left", "image?", NULL}, {"right", "image", NULL}};
    const dlpk_value values[] = {NULL_VALUE, pixels(bright)};
    const char *path = write_pack("stereo.dlpk", fields, 2, values, 1);
    dlpk_batch *batch;
    CHECK_FAILS(try_fields(path, NAMES("left"), &batch), DLPK_ERR_CONTENT, "(k0): it has no image");
    batch = load_fields(path, NAMES("right", "matrix"));
    assert_memory_equal(tensor_of(batch, "right")->data, bright, 6);
    dlpk_batch_release(batch);
}

static void test_a_dataset_without_images_loads_without_a_pipeline(void **state)
{
    (void)state;
    static const dlpk_field_spec fields[] = {{"count", "int64", NULL}};
    const dlpk_value values[] = {INTEGERS(7), INTEGERS(-9)};
    const char *path = write_pack("numbers.dlpk", fields, 1, values, 2);
    dlpk_batch *batch = load_fields(path, NULL);
    assert_names(batch, NAMES("count", "index", "valid"));
    ASSERT_HOLDS(tensor_of(batch, "count")->data, int64_t, 7, -9);
    dlpk_batch_release(batch);

    CHECK_FAILS(try_fields(path, NAMES("matrix"), &batch), DLPK_ERR_ARGUMENT, "has none");
    dlpk_loader_options options = options_for("hflip", 1);
    dlpk_loader *loader;
    CHECK_FAILS(try_loader(path, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT, "no image");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_default_is_every_field_that_can_be_delivered),
        cmocka_unit_test(test_named_fields_come_alone_and_in_their_order),
        cmocka_unit_test(test_numbers_are_stacked_and_their_nulls_marked),
        cmocka_unit_test(test_text_bytes_and_lists_come_through_offsets),
        cmocka_unit_test(test_a_null_without_its_mark_is_an_error),
        cmocka_unit_test(test_a_mark_gives_way_to_fields_of_its_name),
        cmocka_unit_test(test_fields_that_cannot_be_delivered_are_refused_by_name),
        cmocka_unit_test(test_of_several_images_one_may_be_chosen),
        cmocka_unit_test(test_a_dataset_without_images_loads_without_a_pipeline),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
