/* Field types, groups, and the values that a field refuses. */
#include <math.h>

#include "tests/support/packs.h"

static dlpk_status create(const dlpk_field_spec *fields, size_t count, dlpk_schema **out)
{
    return dlpk_schema_create(&(dlpk_schema_spec){fields, .field_count = count}, out, TEST_ERROR);
}

static void test_types_have_one_usual_spelling(void **state)
{
    (void)state;
    const char *const spellings[][2] = {
        {"int", "int64"},
        {"float?", "float64?"},
        {"bool", "bool"},
        {"list<class>", "classes"},
        {" list < text > ? ", "texts?"},
        {"list<list<text>>", "list<texts>"},
        {"list<bytes>", "list<bytes>"},
        {"bfloat16[ 4 , ? ]", "bfloat16[4,?]"},
        {"list<list<list<uint8[?]>>>?", "list<list<list<uint8[?]>>>?"},
        {"keypoints[17]", "keypoints[17]"},
        {"mask<uint8>", "mask"},
        {"mask<int32>?", "mask<int32>?"},
    };
    for (size_t i = 0; i < DLPK_COUNT(spellings); i++) {
        dlpk_schema *schema;
        CHECK_OK(create(&(dlpk_field_spec){"x", spellings[i][0], NULL}, 1, &schema));
        assert_string_equal(schema->fields[0].type, spellings[i][1]);
        dlpk_schema_destroy(schema);
    }
}

static void test_wrong_fields_are_explained(void **state)
{
    (void)state;
    const struct {
        dlpk_field_spec field;
        dlpk_status status;
        const char *words;
    } cases[] = {
        {{"x", "imgae", NULL}, DLPK_ERR_ARGUMENT, "did you mean 'image'"},
        {{"x", "", NULL}, DLPK_ERR_ARGUMENT, "no such type"},
        {{"x", NULL, NULL}, DLPK_ERR_ARGUMENT, "needs a name and a type"},
        {{"x", "keypoints", NULL}, DLPK_ERR_ARGUMENT, "keypoints[17]"},
        {{"x", "float32[0]", NULL}, DLPK_ERR_ARGUMENT, "positive"},
        {{"x", "float32[4", NULL}, DLPK_ERR_ARGUMENT, "with ]"},
        {{"x", "list<int", NULL}, DLPK_ERR_ARGUMENT, "with >"},
        {{"x", "list<image>", NULL}, DLPK_ERR_ARGUMENT, "several fields"},
        {{"x", "mask<float32>", NULL}, DLPK_ERR_ARGUMENT, "mask<uint16>"},
        {{"x", "text[3]", NULL}, DLPK_ERR_ARGUMENT, "remove '[3]'"},
        {{"x", "list<list<texts>>", NULL}, DLPK_ERR_LIMIT, "3 deep"},
        {{"x", "int8[1,1,1,1,1,1,1,1,1]", NULL}, DLPK_ERR_LIMIT, "8 dimensions"},
        {{"x", "int8[4294967296,4294967296]", NULL}, DLPK_ERR_LIMIT, "16 GiB"},
        {{"width", "int", NULL}, DLPK_ERR_ARGUMENT, "choose another"},
        {{"", "int", NULL}, DLPK_ERR_ARGUMENT, "1 to 255"},
        {{"a\033[2J", "int", NULL}, DLPK_ERR_ARGUMENT, "control"},
        {{"x", "text", "objects"}, DLPK_ERR_ARGUMENT, "make it a list"},
    };
    dlpk_schema *schema;
    for (size_t i = 0; i < DLPK_COUNT(cases); i++)
        CHECK_FAILS(create(&cases[i].field, 1, &schema), cases[i].status, cases[i].words);
    const dlpk_field_spec twins[] = {{"x", "int", NULL}, {"x", "text", NULL}};
    CHECK_FAILS(create(twins, 2, &schema), DLPK_ERR_ARGUMENT, "two fields");
    CHECK_FAILS(create(twins, DLPK_MAX_FIELDS + 1, &schema), DLPK_ERR_LIMIT, "4096");
}

static void test_default_groups(void **state)
{
    (void)state;
    const dlpk_field_spec fields[] = {
        {"boxes", "boxes", NULL},       {"box_labels", "classes", NULL},
        {"pose", "keypoints[2]", NULL}, {"text_boxes", "boxes", NULL},
        {"area", "float", NULL},        {"polygons", "polygons", ""},
        {"words", "texts", "ocr"},
    };
    const char *const groups[] = {"objects", "objects", "objects", "", "", "", "ocr"};
    dlpk_schema *schema;
    size_t found;
    CHECK_OK(create(fields, DLPK_COUNT(fields), &schema));
    for (size_t i = 0; i < DLPK_COUNT(fields); i++) {
        assert_string_equal(schema->fields[i].group ? schema->fields[i].group : "", groups[i]);
        CHECK_OK(dlpk_schema_find(schema, fields[i].name, &found, TEST_ERROR));
        assert_int_equal(found, i);
    }
    CHECK_FAILS(dlpk_schema_find(schema, "boxs", &found, TEST_ERROR), DLPK_ERR_RANGE, "'boxes'");
    dlpk_schema_destroy(schema);
}

static void test_wrong_values_are_explained(void **state)
{
    (void)state;
    static const int64_t three = 3, negative = -1;
    static const float not_finite[12] = {NAN};
    static const uint64_t falling[] = {0, 2, 1}, split[] = {0, 1, 2}, beyond[] = {0, 1, 9};
    const struct {
        size_t field;
        dlpk_value value;
        dlpk_status status;
        const char *words;
    } cases[] = {
        {TEST_LABEL, {&three, .size = 8}, DLPK_ERR_CONTENT, "'label': there is no class 3"},
        {TEST_LABEL, {&negative, .size = 8}, DLPK_ERR_CONTENT, "no class -1"},
        {TEST_LABEL, {&three, .size = 4}, DLPK_ERR_ARGUMENT, "4 bytes"},
        {TEST_LABEL, {.size = 8}, DLPK_ERR_ARGUMENT, "no data"},
        {TEST_LABEL, {.is_null = true}, DLPK_ERR_ARGUMENT, "'class?'"},
        {TEST_TEXT, {"caf\xE9", .size = 4}, DLPK_ERR_CONTENT, "UTF-8"},
        {TEST_CAPTIONS, {"\xC3\xA9", 2, 2, .offsets = {split}}, DLPK_ERR_CONTENT, "UTF-8"},
        {TEST_CAPTIONS, {"ab", 2, 2, .offsets = {falling}}, DLPK_ERR_ARGUMENT, "never fall"},
        {TEST_CAPTIONS, {"ab", 2, 2, .offsets = {beyond}}, DLPK_ERR_ARGUMENT, "2 bytes"},
        {TEST_CAPTIONS, {"ab", 2, .length = 2}, DLPK_ERR_ARGUMENT, "offsets[0]"},
        {TEST_BOXES, {not_finite, .size = 48}, DLPK_ERR_CONTENT, "not a number"},
        {TEST_BOXES, {not_finite, .size = 20}, DLPK_ERR_ARGUMENT, "20 bytes"},
        {TEST_BOXES, {"", .size = (DLPK_MAX_OBJECTS + 1) * 16}, DLPK_ERR_LIMIT, "objects"},
        {TEST_ISCROWD, {"\1\1", .size = 2}, DLPK_ERR_CONTENT, "2 rows"},
        {TEST_ISCROWD, {"\1\1\2", .size = 3}, DLPK_ERR_CONTENT, "0 or 1"},
        {TEST_MASK, {"ab", .size = 2}, DLPK_ERR_ARGUMENT, "2 dimensions"},
        {TEST_TRACKS, {"ab", 2, .shape = {1, 1}, .ndim = 2}, DLPK_ERR_ARGUMENT, "dimension 0"},
        {TEST_PAYLOAD, {"", .size = DLPK_MAX_SAMPLE_SIZE + 1}, DLPK_ERR_LIMIT, "16 GiB"},
    };
    dlpk_schema *schema = test_schema();
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    test_sample sample;
    test_sample_make(&(test_pack){0}, 3, &sample);
    CHECK_OK(dlpk_record_builder_create(schema, DLPK_CPU_C, &builder, TEST_ERROR));
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_value *value = &sample.values[cases[i].field].value, sound = *value;
        *value = cases[i].value;
        CHECK_FAILS(dlpk_record_build(builder, "", sample.values, &record, TEST_ERROR),
                    cases[i].status, cases[i].words);
        *value = sound;
        CHECK_OK(dlpk_record_build(builder, "", sample.values, &record, TEST_ERROR));
    }

    static char key[DLPK_MAX_KEY_SIZE + 2];
    memset(key, 'k', DLPK_MAX_KEY_SIZE + 1);
    CHECK_OK(dlpk_record_build(builder, key + 1, sample.values, &record, TEST_ERROR));
    CHECK_FAILS(dlpk_record_build(builder, key, sample.values, &record, TEST_ERROR), DLPK_ERR_LIMIT,
                "64 KiB");
    sample.values[TEST_PIXELS].image.size--;
    CHECK_FAILS(dlpk_record_build(builder, "", sample.values, &record, TEST_ERROR),
                DLPK_ERR_ARGUMENT, "4 x 8 x 3");
    test_sample_free(&sample);
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_schema_destroy(schema);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_types_have_one_usual_spelling),
        cmocka_unit_test(test_wrong_fields_are_explained),
        cmocka_unit_test(test_default_groups),
        cmocka_unit_test(test_wrong_values_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
