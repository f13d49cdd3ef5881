/* Damage by accident: flipped bits, cut files, and bytes that belong elsewhere. */
#include <fcntl.h>
#include <unistd.h>

#include "format/columns.h"
#include "format/scanner.h"
#include "format/verify.h"
#include "tests/support/packs.h"

static const test_pack small = {4, .options.chunk_size = 1100};

typedef struct findings {
    const test_pack *pack;
    uint64_t samples; /* a bit for each */
    int others;
} findings;

static void note(void *context, const dlpk_damage *damage)
{
    findings *found = context;
    assert_non_null(strstr(damage->message, damage->file));
    if (!damage->has_sample) {
        found->others++;
        return;
    }
    test_sample sample;
    test_sample_make(found->pack, damage->index, &sample);
    assert_string_equal(damage->key, sample.key);
    test_sample_free(&sample);
    assert_false(found->samples >> damage->index & 1);
    found->samples |= 1ULL << damage->index;
}

/* The samples that verifying names must be among those that cannot be read, and be all of them
 * unless a column is damaged. What can be read must be right. */
static findings examine(dlpk_dataset *dataset, const test_pack *pack)
{
    findings found = {.pack = pack};
    dlpk_verify_options options = {&found, .on_damage = note};
    CHECK_FAILS(dlpk_verify(dataset, &options, TEST_ERROR), DLPK_ERR_CORRUPT, "build the pack");
    dlpk_cursor *cursor;
    uint64_t unreadable = 0;
    CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
    for (uint64_t i = 0; i < pack->count; i++) {
        dlpk_status status = test_sample_compare(cursor, i, pack, i);
        if (status != DLPK_OK)
            CHECK_FAILS(status, DLPK_ERR_CORRUPT, ".dlpk: sample ");
        unreadable |= (uint64_t)(status != DLPK_OK) << i;
    }
    assert_int_equal(found.samples, found.others ? found.samples & unreadable : unreadable);
    dlpk_cursor_destroy(cursor);
    dlpk_close(dataset);
    return found;
}

static findings examine_file(const char *path, dlpk_io io, const test_pack *pack)
{
    dlpk_dataset *dataset;
    CHECK_OK(test_open(path, io, &dataset));
    return examine(dataset, pack);
}

static void overwrite(const char *path, uint64_t offset, const void *data, size_t size)
{
    int fd = open(path, O_WRONLY);
    CHECK(fd >= 0 && pwrite(fd, data, size, (off_t)offset) == (ssize_t)size && close(fd) == 0,
          "cannot change %s", path);
}

static dlpk_range record_of(const char *path, uint64_t number)
{
    dlpk_dataset *dataset;
    dlpk_page_cache pages = {0};
    dlpk_range extent;
    uint64_t place, checksum;
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    const dlpk_volume *volume = dlpk_dataset_volume(dataset, 0);
    CHECK_OK(dlpk_map_read(volume, &pages, DLPK_SECTION_PLACES, number, &place, TEST_ERROR));
    CHECK_OK(dlpk_locator_read(volume, &pages, place, &extent, &checksum, TEST_ERROR));
    dlpk_page_cache_free(&pages);
    dlpk_close(dataset);
    return extent;
}

static void test_a_flip_in_any_byte_is_found_once(void **state)
{
    (void)state;
    const char *path = test_pack_write("flipped.dlpk", &small);
    dlpk_buffer file = test_read_file(path);
    for (size_t at = 0; at < file.size; at++) {
        uint8_t flipped = file.data[at] ^ 1 << dlpk_mix(at) % 8;
        overwrite(path, at, &flipped, 1);
        FOR_EACH_IO (io) {
            dlpk_dataset *dataset;
            dlpk_status status = test_open(path, io, &dataset);
            if (status != DLPK_OK) {
                CHECK_FAILS(status, DLPK_ERR_CORRUPT, "flipped.dlpk: ");
                continue;
            }
            findings found = examine(dataset, &small);
            CHECK(__builtin_popcountll(found.samples) + found.others == 1, "byte %zu: %s", at,
                  test_error.message);
        }
        overwrite(path, at, &file.data[at], 1);
    }
    dlpk_buffer_free(&file);
}

static void test_a_cut_at_any_length_is_named(void **state)
{
    (void)state;
    const char *path = test_pack_write("cut.dlpk", &small);
    dlpk_buffer file = test_read_file(path);
    for (size_t size = file.size; size-- > 0;) {
        dlpk_dataset *dataset;
        assert_int_equal(truncate(path, (off_t)size), 0);
        FOR_EACH_IO (io) {
            CHECK_FAILS(test_open(path, io, &dataset), DLPK_ERR_CORRUPT,
                        size ? "cut short" : "empty");
        }
    }
    dlpk_buffer_free(&file);
}

static void test_other_things_than_packs_are_named(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    const char *path = test_scratch_path("photo.dlpk");
    CHECK_FAILS(dlpk_open(path, &dataset, TEST_ERROR), DLPK_ERR_IO, "check the path");
    test_write_file(path, "\xFF\xD8\xFF\xE0", 4);
    CHECK_FAILS(dlpk_open(path, &dataset, TEST_ERROR), DLPK_ERR_CORRUPT, "not a dlpack file");
    assert_null(dataset);
}

static void test_verifying_goes_on_after_a_hole(void **state)
{
    (void)state;
    static const uint8_t zeroes[5000];
    const test_pack pack = {60, .options = {DLPK_WRITE_IN_SOURCE_ORDER, .chunk_size = 2000}};
    const char *path = test_pack_write("hole.dlpk", &pack);
    uint64_t start = record_of(path, 10).offset, end = record_of(path, 17).offset + 1;
    uint64_t late = record_of(path, 59).offset;
    assert_true(end - start <= sizeof zeroes);
    overwrite(path, start, zeroes, end - start);
    overwrite(path, late, zeroes, 8);
    FOR_EACH_IO (io) {
        assert_int_equal(examine_file(path, io, &pack).samples, 0xFF << 10 | 1ULL << 59);
    }
}

static void test_only_the_blocks_that_are_asked_for_matter(void **state)
{
    (void)state;
    const test_pack pack = {1, .image_size = 10 * DLPK_BLOCK_SIZE};
    const char *path = test_pack_write("block.dlpk", &pack);
    overwrite(path, record_of(path, 0).offset + 11 * DLPK_BLOCK_SIZE / 2, "damage", 6);
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        dlpk_cursor *cursor;
        const uint8_t *data;
        CHECK_OK(test_open(path, io, &dataset));
        CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
        CHECK_OK(dlpk_cursor_seek(cursor, 0, TEST_ERROR));
        dlpk_range around[] = {{0, 5 * DLPK_BLOCK_SIZE}, {6 * DLPK_BLOCK_SIZE, 100}};
        CHECK_OK(dlpk_cursor_image_data(cursor, TEST_IMAGE, around, 2, &data, TEST_ERROR));
        around[1].offset--;
        CHECK_FAILS(dlpk_cursor_image_data(cursor, TEST_IMAGE, around, 2, &data, TEST_ERROR),
                    DLPK_ERR_CORRUPT, "sample 0 (dir/\\xe90.jpg): field 'image'");
        dlpk_cursor_destroy(cursor);
        dlpk_close(dataset);
    }
}

/* The twin has the same layout to the byte, and other images. */
static void test_bytes_of_another_pack_fail(void **state)
{
    (void)state;
    test_pack pack = {8, .image_size = 3 * DLPK_BLOCK_SIZE}, twin_pack = pack;
    twin_pack.salt = 1;
    dlpk_buffer twin = test_read_file(test_pack_write("twin.dlpk", &twin_pack));
    const char *path = test_pack_write("mixed.dlpk", &pack);
    dlpk_dataset *dataset;
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    const dlpk_volume *volume = dlpk_dataset_volume(dataset, 0);
    assert_int_equal(volume->summary.bytes, twin.size);
    const dlpk_section *keys = &volume->sections[dlpk_section_slot(DLPK_SECTION_CELLS, 0)];
    dlpk_range record = record_of(path, 5);
    const struct {
        dlpk_range range;
        uint64_t samples;
    } grafts[] = {
        {record, 1 << 5},
        {{record.offset + DLPK_BLOCK_SIZE, DLPK_BLOCK_SIZE}, 1 << 5},
        {{keys->offset, DLPK_ROUND_UP(keys->entry.size, 8) + DLPK_CHECKSUM_SIZE}, 0},
        {{volume->sections_offset, twin.size - volume->sections_offset}, 0xFF},
    };
    dlpk_close(dataset);
    for (size_t i = 0; i < DLPK_COUNT(grafts); i++) {
        test_pack_write("mixed.dlpk", &pack);
        overwrite(path, grafts[i].range.offset, twin.data + grafts[i].range.offset,
                  grafts[i].range.size);
        FOR_EACH_IO (io) {
            assert_int_equal(examine_file(path, io, &pack).samples, grafts[i].samples);
        }
    }
    dlpk_buffer_free(&twin);
}

static void test_a_record_at_another_offset_fails(void **state)
{
    (void)state;
    const test_pack pack = {6, .options.order = DLPK_WRITE_IN_SOURCE_ORDER};
    const char *path = test_pack_write("moved.dlpk", &pack);
    dlpk_buffer file = test_read_file(path);
    dlpk_range from = record_of(path, 0), to = record_of(path, 3);
    assert_true(from.size <= to.size);
    overwrite(path, to.offset, file.data + from.offset, from.size);
    FOR_EACH_IO (io) {
        assert_int_equal(examine_file(path, io, &pack).samples, 1 << 3);
    }
    dlpk_buffer_free(&file);
}

static void test_a_cut_file_keeps_its_keys_and_labels(void **state)
{
    (void)state;
    const test_pack pack = {30, .options = {DLPK_WRITE_IN_SOURCE_ORDER, .chunk_size = 2000}};
    const char *path = test_pack_write("front.dlpk", &pack);
    assert_int_equal(truncate(path, (off_t)record_of(path, 21).offset + 30), 0);

    dlpk_storage *storage;
    dlpk_header header;
    dlpk_span bytes = {0};
    dlpk_schema *schema;
    dlpk_scanner scanner;
    CHECK_OK(dlpk_storage_open(path, &storage, TEST_ERROR));
    CHECK_OK(dlpk_header_read(storage, &header, &bytes, TEST_ERROR));
    CHECK_OK(dlpk_schema_decode(bytes.data + sizeof header, header.size - sizeof header, &schema,
                                TEST_ERROR));
    CHECK_OK(dlpk_scanner_init(&scanner, storage,
                               (dlpk_range){header.size, storage->size - header.size}, schema,
                               dlpk_checksum, TEST_ERROR));
    uint64_t found = 0;
    for (dlpk_scan_item item = {0}; item.kind != DLPK_SCAN_END;) {
        CHECK_OK(dlpk_scanner_next(&scanner, &item, TEST_ERROR));
        if (item.kind != DLPK_SCAN_RECORD)
            continue;
        test_sample sample;
        test_sample_make(&pack, found, &sample);
        const dlpk_head_entry *columns = scanner.reader.head.columns;
        CHECK_OK(dlpk_reader_check_all(&scanner.reader, TEST_ERROR));
        assert_int_equal(scanner.reader.position, found++);
        assert_memory_equal(columns[DLPK_KEY_COLUMN].cell.data, sample.key, strlen(sample.key));
        assert_int_equal(dlpk_load_u64(columns[1 + TEST_LABEL].cell.data), sample.numbers[0]);
        test_sample_free(&sample);
    }
    assert_int_equal(found, 21);
    dlpk_scanner_free(&scanner);
    dlpk_schema_destroy(schema);
    dlpk_span_release(&bytes);
    dlpk_storage_close(storage);
}

static void test_a_file_cut_while_open_is_an_error_with_pread(void **state)
{
    (void)state;
    const char *path = test_pack_write("shrinking.dlpk", &small);
    dlpk_dataset *dataset;
    CHECK_OK(test_open(path, DLPK_IO_PREAD, &dataset));
    assert_int_equal(truncate(path, 100), 0);
    CHECK_FAILS(dlpk_verify(dataset, NULL, TEST_ERROR), DLPK_ERR_IO, "became shorter");
    dlpk_close(dataset);
}

static void test_threads_find_the_same_damage(void **state)
{
    (void)state;
    const test_pack pack = {12, .options.chunk_size = 1100};
    const char *path = test_pack_write("threads.dlpk", &pack);
    dlpk_buffer file = test_read_file(path);
    dlpk_dataset *dataset;
    CHECK_OK(test_open(path, DLPK_IO_PREAD, &dataset));
    CHECK_OK(dlpk_verify(dataset, &(dlpk_verify_options){.threads = 3}, TEST_ERROR));
    const dlpk_volume *volume = dlpk_dataset_volume(dataset, 0);
    size_t step = getenv("DLPK_TEST_LONG") ? 1 : 37;
    for (size_t at = volume->header.size; at < volume->sections_offset; at += step) {
        dlpk_error alone;
        overwrite(path, at, &(uint8_t){file.data[at] ^ 4}, 1);
        assert_int_equal(dlpk_verify(dataset, NULL, &alone), DLPK_ERR_CORRUPT);
        CHECK_FAILS(dlpk_verify(dataset, &(dlpk_verify_options){.threads = 3}, TEST_ERROR),
                    DLPK_ERR_CORRUPT, alone.message);
        overwrite(path, at, &file.data[at], 1);
    }
    dlpk_close(dataset);
    dlpk_buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_find_the_same_damage),
        cmocka_unit_test(test_a_flip_in_any_byte_is_found_once),
        cmocka_unit_test(test_a_cut_at_any_length_is_named),
        cmocka_unit_test(test_other_things_than_packs_are_named),
        cmocka_unit_test(test_verifying_goes_on_after_a_hole),
        cmocka_unit_test(test_only_the_blocks_that_are_asked_for_matter),
        cmocka_unit_test(test_bytes_of_another_pack_fail),
        cmocka_unit_test(test_a_record_at_another_offset_fails),
        cmocka_unit_test(test_a_cut_file_keeps_its_keys_and_labels),
        cmocka_unit_test(test_a_file_cut_while_open_is_an_error_with_pread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
