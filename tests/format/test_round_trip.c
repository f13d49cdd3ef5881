/* What is written comes back, in every order, at every size and through both kinds of storage. */
#include <stdio.h>
#include <unistd.h>

#include "base/thread.h"
#include "format/columns.h"
#include "format/verify.h"
#include "tests/support/packs.h"

static void check_pack(const char *path, const test_pack *pack)
{
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        dlpk_cursor *cursor;
        CHECK_OK(test_open(path, io, &dataset));
        assert_int_equal(dlpk_sample_count(dataset), pack->count);
        CHECK_OK(dlpk_verify(dataset, NULL, TEST_ERROR));
        CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
        dlpk_close(dataset);
        for (uint64_t i = 0; i < pack->count; i++) {
            dlpk_cursor_prefetch(cursor, i + 1);
            CHECK_OK(test_sample_compare(cursor, i, pack, i));
        }
        CHECK_FAILS(dlpk_cursor_seek(cursor, pack->count, TEST_ERROR), DLPK_ERR_RANGE, "no sample");
        dlpk_cursor_destroy(cursor);
    }
}

static bool same_files(const char *a, const char *b)
{
    dlpk_buffer first = test_read_file(a), second = test_read_file(b);
    bool same = first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
    dlpk_buffer_free(&first);
    dlpk_buffer_free(&second);
    return same;
}

static void test_every_kind_comes_back_in_every_order(void **state)
{
    (void)state;
    const uint64_t counts[] = {0, 1, 2, 700};
    for (dlpk_write_order order = 0; order <= DLPK_WRITE_IN_SOURCE_ORDER; order++) {
        for (size_t i = 0; i < DLPK_COUNT(counts); i++) {
            test_pack pack = {counts[i], .options = {.order = order, .chunk_size = 9000}};
            check_pack(test_pack_write("all.dlpk", &pack), &pack);
        }
    }
}

static void test_samples_around_a_block_and_beyond_a_chunk(void **state)
{
    (void)state;
    const size_t sizes[] = {DLPK_BLOCK_SIZE - 3, 4 * DLPK_BLOCK_SIZE - 3, 13 << 20};
    for (size_t i = 0; i < DLPK_COUNT(sizes); i++) {
        test_pack pack = {sizes[i] > 1 << 20 ? 2 : 7, .image_size = sizes[i]};
        check_pack(test_pack_write("large.dlpk", &pack), &pack);
    }
}

static void test_header_and_totals_come_back(void **state)
{
    (void)state;
    dlpk_dataset *dataset;
    const char *path = test_pack_write("six.dlpk", &(test_pack){.count = 6});
    CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
    assert_int_equal(dlpk_field_count(dataset), TEST_FIELD_COUNT);
    assert_string_equal(dlpk_field_at(dataset, TEST_TRACKS)->type, "list<int16[2,?]>");
    assert_null(dlpk_field_at(dataset, TEST_FIELD_COUNT));
    assert_int_equal(dlpk_class_count(dataset), 3);
    assert_string_equal(dlpk_class_name(dataset, 2), "eel");
    assert_null(dlpk_class_name(dataset, 3));
    assert_int_equal(dlpk_class_id(dataset, 2), -9);
    assert_string_equal(dlpk_schema_metadata(dlpk_dataset_schema(dataset), "origin"), "tests");
    assert_null(dlpk_schema_metadata(dlpk_dataset_schema(dataset), "other"));

    const dlpk_totals *totals = &dlpk_dataset_summary(dataset)->totals;
    const uint64_t images[] = {4, 2, 2, 2};
    assert_memory_equal(totals->images, images, sizeof images);
    assert_int_equal(totals->indexed_images, 3);
    assert_int_equal(totals->index_bytes, 3 * 11);
    assert_int_equal(totals->source_images, 4);
    dlpk_close(dataset);
}

static void test_bytes_depend_on_the_seed_but_not_on_the_mode_or_cpu(void **state)
{
    (void)state;
    test_pack pack = {300, .image_size = 9000};
    const char *spooled = test_pack_write("spooled.dlpk", &pack);
    pack.options.order = DLPK_WRITE_LISTED;
    FOR_EACH_CPU (level) {
        pack.options.cpu = level;
        assert_true(same_files(spooled, test_pack_write("listed.dlpk", &pack)));
    }
    pack.options.seed = 1;
    assert_false(same_files(spooled, test_pack_write("listed.dlpk", &pack)));
}

static void test_shuffling_moves_samples_and_source_order_does_not(void **state)
{
    (void)state;
    for (dlpk_write_order order = 0; order <= DLPK_WRITE_IN_SOURCE_ORDER; order++) {
        dlpk_dataset *dataset;
        dlpk_page_cache pages = {0};
        test_pack pack = {100, .options.order = order};
        CHECK_OK(dlpk_open(test_pack_write("order.dlpk", &pack), &dataset, TEST_ERROR));
        int unmoved = 0;
        for (uint64_t number = 0, place; number < pack.count; number++) {
            CHECK_OK(dlpk_map_read(dlpk_dataset_volume(dataset, 0), &pages, DLPK_SECTION_PLACES,
                                   number, &place, TEST_ERROR));
            unmoved += place == number;
        }
        assert_true(order == DLPK_WRITE_IN_SOURCE_ORDER ? unmoved == 100 : unmoved < 10);
        dlpk_page_cache_free(&pages);
        dlpk_close(dataset);
    }
}

static void test_numbers_close_up_over_skipped_entries(void **state)
{
    (void)state;
    const char *path = test_scratch_path("skipped.dlpk");
    dlpk_schema *schema = test_schema();
    dlpk_format_writer_options options = {DLPK_WRITE_LISTED, .listing_count = 90};
    dlpk_format_writer *writer;
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    CHECK_OK(dlpk_format_writer_create(path, schema, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, DLPK_CPU_C, &builder, TEST_ERROR));
    for (uint64_t turn = 0; turn < options.listing_count; turn++) {
        uint64_t position = dlpk_format_writer_position(writer, turn);
        if (position % 3 != 1)
            continue;
        test_sample sample;
        test_sample_make(&(test_pack){0}, position, &sample);
        CHECK_OK(dlpk_record_build(builder, sample.key, sample.values, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, position, &record, TEST_ERROR));
        test_sample_free(&sample);
    }
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR));
    CHECK_FAILS(dlpk_format_writer_append(writer, 0, &record, TEST_ERROR), DLPK_ERR_STATE,
                "finished");
    check_pack(path, &(test_pack){30, .first = 1, .step = 3});
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
}

static void test_any_ranges_of_an_image_hold_its_bytes(void **state)
{
    (void)state;
    test_pack pack = {1, .image_size = 100000};
    const char *path = test_pack_write("ranges.dlpk", &pack);
    dlpk_random random = {1};
    test_sample sample;
    test_sample_make(&pack, 0, &sample);
    const dlpk_stored_image *image = &sample.values[TEST_IMAGE].image;
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        dlpk_cursor *cursor;
        const uint8_t *data;
        CHECK_OK(test_open(path, io, &dataset));
        CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
        for (int round = 0; round < 300; round++) {
            dlpk_range ranges[3];
            for (size_t i = 0; i < DLPK_COUNT(ranges); i++) {
                ranges[i].offset = dlpk_random_below(&random, image->size + 1);
                ranges[i].size = dlpk_random_below(&random, image->size - ranges[i].offset + 1) / 2;
            }
            CHECK_OK(dlpk_cursor_seek(cursor, 0, TEST_ERROR));
            CHECK_OK(dlpk_cursor_image_data(cursor, TEST_IMAGE, ranges, 3, &data, TEST_ERROR));
            for (const dlpk_range *r = ranges; r < ranges + DLPK_COUNT(ranges); r++)
                assert_int_equal(memcmp(data + r->offset, image->data + r->offset, r->size), 0);
            /* The next round must not pass on what this one left behind. */
            if (io == DLPK_IO_PREAD)
                memset((void *)data, 0, image->size);
        }
        dlpk_range outside = {image->size, 1};
        CHECK_FAILS(dlpk_cursor_image_data(cursor, TEST_IMAGE, &outside, 1, &data, TEST_ERROR),
                    DLPK_ERR_CORRUPT, "outside");
        CHECK_FAILS(dlpk_cursor_image_data(cursor, TEST_TEXT, NULL, 0, &data, TEST_ERROR),
                    DLPK_ERR_ARGUMENT, "not an image");
        dlpk_cursor_destroy(cursor);
        dlpk_close(dataset);
    }
    test_sample_free(&sample);
}

enum { WIDE_SAMPLES = 600 };

static bool count_down(void *context, uint64_t done, uint64_t total)
{
    assert_true(done <= total);
    return --*(int *)context > 0;
}

/* Field f of sample i is i * DLPK_MAX_FIELDS + f. Finishing stops after `patience` reports. */
static dlpk_status write_numbers(const char *path, size_t field_count, int patience)
{
    static char names[DLPK_MAX_FIELDS][8];
    static dlpk_field_spec fields[DLPK_MAX_FIELDS];
    static dlpk_record_value values[DLPK_MAX_FIELDS];
    static uint64_t numbers[DLPK_MAX_FIELDS];
    for (size_t f = 0; f < field_count; f++) {
        snprintf(names[f], sizeof names[f], "f%u", (unsigned)(f % DLPK_MAX_FIELDS));
        fields[f] = (dlpk_field_spec){names[f], "int", NULL};
        values[f].value = (dlpk_value){&numbers[f], .size = 8};
    }
    dlpk_schema *schema;
    dlpk_format_writer *writer;
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    dlpk_schema_spec spec = {fields, .field_count = field_count};
    dlpk_format_writer_options options = {.chunk_size = 5000};
    CHECK_OK(dlpk_schema_create(&spec, &schema, TEST_ERROR));
    CHECK_OK(dlpk_format_writer_create(path, schema, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, DLPK_CPU_C, &builder, TEST_ERROR));
    for (uint64_t i = 0; i < WIDE_SAMPLES; i++) {
        for (size_t f = 0; f < field_count; f++)
            numbers[f] = i * DLPK_MAX_FIELDS + f;
        CHECK_OK(dlpk_record_build(builder, "", values, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, i, &record, TEST_ERROR));
    }
    dlpk_status status = dlpk_format_writer_finish(writer, count_down, &patience, NULL, TEST_ERROR);
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
    return status;
}

static void test_no_fields_and_the_most_fields(void **state)
{
    (void)state;
    for (size_t field_count = 0; field_count <= DLPK_MAX_FIELDS; field_count += DLPK_MAX_FIELDS) {
        const char *path = test_scratch_path(field_count ? "wide.dlpk" : "bare.dlpk");
        dlpk_dataset *dataset;
        dlpk_cursor *cursor;
        CHECK_OK(write_numbers(path, field_count, INT32_MAX));
        CHECK_OK(dlpk_open(path, &dataset, TEST_ERROR));
        CHECK_OK(dlpk_verify(dataset, NULL, TEST_ERROR));
        CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
        for (uint64_t i = 0; i < WIDE_SAMPLES; i += 37) {
            CHECK_OK(dlpk_cursor_seek(cursor, i, TEST_ERROR));
            for (size_t f = 0; f < field_count; f++) {
                dlpk_value value;
                CHECK_OK(dlpk_cursor_value(cursor, f, &value, TEST_ERROR));
                assert_int_equal(*(const uint64_t *)value.data, i * DLPK_MAX_FIELDS + f);
            }
        }
        dlpk_cursor_destroy(cursor);
        dlpk_close(dataset);
    }
}

static void test_finishing_can_be_cancelled_at_any_report(void **state)
{
    (void)state;
    const char *path = test_scratch_path("cancelled.dlpk");
    int patience = 1;
    for (; write_numbers(path, 1, patience) != DLPK_OK; patience++) {
        assert_int_equal(test_error.status, DLPK_ERR_CANCELLED);
        assert_int_equal(access(path, F_OK), -1);
    }
    assert_true(patience > 5);
}

static const test_pack shared_pack = {.count = 500};

static void *read_everything(void *dataset)
{
    dlpk_cursor *cursor;
    CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
    for (uint64_t i = 0; i < shared_pack.count; i++)
        CHECK_OK(test_sample_compare(cursor, i, &shared_pack, i));
    dlpk_cursor_destroy(cursor);
    dlpk_close(dataset);
    return NULL;
}

static void test_threads_share_a_dataset(void **state)
{
    (void)state;
    const char *path = test_pack_write("shared.dlpk", &shared_pack);
    FOR_EACH_IO (io) {
        dlpk_dataset *dataset;
        pthread_t threads[4];
        CHECK_OK(test_open(path, io, &dataset));
        for (size_t i = 0; i < DLPK_COUNT(threads); i++)
            CHECK_OK(dlpk_thread_start(&threads[i], "reader", read_everything,
                                       dlpk_dataset_retain(dataset), TEST_ERROR));
        dlpk_close(dataset);
        for (size_t i = 0; i < DLPK_COUNT(threads); i++)
            assert_int_equal(pthread_join(threads[i], NULL), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_kind_comes_back_in_every_order),
        cmocka_unit_test(test_samples_around_a_block_and_beyond_a_chunk),
        cmocka_unit_test(test_header_and_totals_come_back),
        cmocka_unit_test(test_bytes_depend_on_the_seed_but_not_on_the_mode_or_cpu),
        cmocka_unit_test(test_shuffling_moves_samples_and_source_order_does_not),
        cmocka_unit_test(test_numbers_close_up_over_skipped_entries),
        cmocka_unit_test(test_any_ranges_of_an_image_hold_its_bytes),
        cmocka_unit_test(test_no_fields_and_the_most_fields),
        cmocka_unit_test(test_finishing_can_be_cancelled_at_any_report),
        cmocka_unit_test(test_threads_share_a_dataset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
