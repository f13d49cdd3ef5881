/* A loader on real JPEGs with labels, after a change to any byte of their pack. tests/format has
 * the same for single fields, for cuts, and for what a repair keeps. DLPK_TEST_LONG=1 tries every
 * byte. */
#include <fcntl.h>
#include <unistd.h>

#include "base/checksum.h"
#include "format/dataset.h"
#include "format/verify.h"
#include "format/writer.h"
#include "pack/prepare.h"
#include "tests/loader/fixtures.h"

enum { COUNT = 3 };

static void write_pack(const char *path)
{
    static const dlpk_field_spec fields[] = {
        {"image", "image", NULL}, {"label", "class", NULL}, {"boxes", "boxes", NULL}};
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.classes = (const char *[COUNT]){"ant", "bee", "cat"};
    options.class_count = COUNT;
    dlpk_schema *schema;
    dlpk_preparer *preparer;
    dlpk_format_writer *writer;
    dlpk_record record = {0};
    dlpk_pack_counts counts = {0};
    dlpk_format_writer_options layout = {DLPK_WRITE_IN_SOURCE_ORDER, .chunk_size = 1000};
    CHECK_OK(dlpk_prepare_schema(&options, &schema, TEST_ERROR));
    CHECK_OK(dlpk_preparer_create(schema, &options, NULL, DLPK_CPU_C, &preparer, TEST_ERROR));
    CHECK_OK(dlpk_format_writer_create(path, schema, &layout, &writer, TEST_ERROR));
    for (int64_t i = 0; i < COUNT; i++) {
        dlpk_buffer file = make_picture(i, 80, 16, DLPK_IMAGE_JPEG);
        const float box[] = {(float)i, 1, 70, 15};
        const dlpk_value values[] = {
            {file.data, .size = file.size}, {&i, .size = sizeof i}, {box, .size = sizeof box}};
        CHECK_OK(dlpk_prepare(preparer, options.classes[i], values, &(dlpk_label_frame){0}, NULL,
                              &record, &counts, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, i, &record, TEST_ERROR));
        dlpk_buffer_free(&file);
    }
    dlpk_summary summary;
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, &summary, TEST_ERROR));
    assert_true(summary.chunks == COUNT && counts.fast_path == COUNT);
    dlpk_record_free(&record);
    dlpk_format_writer_destroy(writer);
    dlpk_preparer_destroy(preparer);
    dlpk_schema_destroy(schema);
}

/* 0 for a sample that stands in for a damaged one. */
static uint64_t digest_of(const dlpk_batch *batch)
{
    static const char *const names[] = {"image", "label", "boxes"};
    const dlpk_tensor *valid = dlpk_batch_get(batch, "valid");
    uint64_t digest = 0;
    for (size_t i = 0; i < DLPK_COUNT(names) && (!valid || *(const bool *)valid->data); i++) {
        const dlpk_tensor *tensor = dlpk_batch_get(batch, names[i]);
        size_t size = dlpk_dtype_size(tensor->dtype);
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        digest = dlpk_checksum(tensor->data, size, digest);
    }
    return digest;
}

/* Leaves 0 for each sample that is refused as damaged. */
static void load(dlpk_dataset *dataset, dlpk_on_error on_error, uint64_t digests[COUNT])
{
    dlpk_loader_options options = options_for("random_crop((12, 70)) | resize(8)", 1);
    options.threads = 1;
    options.on_error = on_error;
    dlpk_loader *loader;
    CHECK_OK(dlpk_loader_create(dataset, &options, &loader, TEST_ERROR));
    for (size_t i = 0; i < COUNT; i++) {
        dlpk_batch *batch = NULL;
        dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
        CHECK(status == DLPK_OK || status == DLPK_ERR_CORRUPT, "%s", test_error.message);
        digests[i] = status == DLPK_OK ? digest_of(batch) : 0;
        dlpk_batch_release(batch);
    }
    dlpk_loader_destroy(loader);
}

static void test_a_loader_gives_the_right_sample_or_none(void **state)
{
    (void)state;
    const char *path = test_scratch_path("a.dlpk");
    write_pack(path);
    dlpk_buffer file = test_read_file(path);
    uint64_t wanted[COUNT], got[COUNT];
    dlpk_dataset *dataset = open_pack(path, DLPK_IO_AUTO);
    load(dataset, DLPK_ON_ERROR_RAISE, wanted);
    dlpk_close(dataset);

    int fd = open(path, O_WRONLY);
    size_t by_losses[COUNT + 1] = {0};
    bool is_long = getenv("DLPK_TEST_LONG") != NULL;
    for (size_t turn = 0; turn < 4 * file.size; turn += is_long ? 1 : 23) {
        size_t at = turn / 4, lost = 0;
        uint8_t changed = file.data[at] ^ 1 << dlpk_mix(turn) % 8;
        assert_int_equal(pwrite(fd, &changed, 1, (off_t)at), 1);
        dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
        options.io = turn & 1 ? DLPK_IO_PREAD : DLPK_IO_MMAP;
        dlpk_status status = dlpk_open_many(&path, 1, &options, &dataset, TEST_ERROR);
        if (status == DLPK_OK) {
            load(dataset, turn & 2 ? DLPK_ON_ERROR_SKIP : DLPK_ON_ERROR_RAISE, got);
            for (size_t i = 0; i < COUNT; i++) {
                CHECK(got[i] == wanted[i] || got[i] == 0, "byte %zu: sample %zu is wrong", at, i);
                lost += got[i] == 0;
            }
            by_losses[lost]++;
            status = dlpk_verify(dataset, NULL, TEST_ERROR);
            dlpk_close(dataset);
        }
        CHECK(status == DLPK_ERR_CORRUPT, "byte %zu: status %d", at, status);
        assert_int_equal(pwrite(fd, &file.data[at], 1, (off_t)at), 1);
    }
    /* Most bytes belong to one record, and cost no other sample. */
    assert_true(by_losses[1] > by_losses[0] + by_losses[2] + by_losses[3]);
    close(fd);
    dlpk_buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_loader_gives_the_right_sample_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
