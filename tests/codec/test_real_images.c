/* The test data's files against the libraries. test_pillow.py compares them with Pillow. */
#include "tests/codec/oracles.h"

static void expect_rewrite(const char *path, const dlpk_buffer *file, const dlpk_buffer *pixels)
{
    dlpk_buffer baseline = {0}, again;
    if (dlpk_jpeg_to_baseline(file->data, file->size, &baseline, TEST_ERROR) == DLPK_OK) {
        CHECK(oracle_jpeg(&baseline, &again) && again.size == pixels->size &&
                  memcmp(again.data, pixels->data, again.size) == 0,
              "%s: the baseline copy has other pixels", path);
        dlpk_buffer_free(&again);
    } else {
        CHECK(strstr(test_error.message, "keep it as it is"), "%s: %s", path, test_error.message);
    }
    dlpk_buffer_free(&baseline);
}

static void visit(const char *path, const uint8_t *data, size_t size, void *context)
{
    (void)context;
    if (strstr(path, "LICENSE"))
        return;
    dlpk_image_format format;
    CHECK(dlpk_image_sniff(data, size, &format), "%s is of no known format", path);
    dlpk_buffer file = new_bytes(data, size), pixels = {0};
    if (format == DLPK_IMAGE_PNG)
        pixels = decode_file(&file);
    else if (format == DLPK_IMAGE_WEBP)
        pixels = oracle_webp(&file);
    else if (oracle_jpeg(&file, &pixels))
        expect_rewrite(path, &file, &pixels);

    if (pixels.data)
        expect_pixels(path, &file, &pixels, pixels.size > 1000000 ? 1 : 4);
    else
        CHECK(verdict(&file) == DLPK_ERR_CONTENT && strstr(test_error.message, "not supported"),
              "%s: not refused by name: %s", path, test_error.message);
    dlpk_buffer_free(&pixels);
    dlpk_buffer_free(&file);
}

static void visit_folder(const char *folder)
{
    assert_true(test_visit_files(test_data_path(folder), visit, NULL) > 0);
}

static void test_jpegs_decode_as_the_library_does_or_are_refused_by_name(void **state)
{
    (void)state;
    visit_folder("formats/jpeg");
    visit_folder("formats/exif_orientation");
    visit_folder("camera");
}

static void test_png_windows_equal_the_whole(void **state)
{
    (void)state;
    visit_folder("formats/pngsuite");
    visit_folder("formats/apng");
}

static void test_webps_decode_as_the_library_does(void **state)
{
    (void)state;
    visit_folder("formats/webp");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jpegs_decode_as_the_library_does_or_are_refused_by_name),
        cmocka_unit_test(test_png_windows_equal_the_whole),
        cmocka_unit_test(test_webps_decode_as_the_library_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
