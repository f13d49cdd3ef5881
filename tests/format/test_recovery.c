/* Resuming and repairing. DLPK_TEST_LONG=1 tries every byte and every length. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/columns.h"
#include "format/repair.h"
#include "format/verify.h"
#include "tests/support/packs.h"

enum { COUNT = 9, CHUNK_SIZE = 1500 };

static const test_pack small = {COUNT, .options = {DLPK_WRITE_LISTED, .chunk_size = CHUNK_SIZE}};

/* Stands in for the C library's, as hundreds of files would each wait for the disk. */
int fsync(int fd)
{
    (void)fd;
    return 0;
}

static size_t step(size_t usual)
{
    return getenv("DLPK_TEST_LONG") ? 1 : usual;
}

static void check_file_is(const char *path, const dlpk_buffer *wanted, size_t at)
{
    dlpk_buffer found = test_read_file(path);
    CHECK(found.size == wanted->size && memcmp(found.data, wanted->data, found.size) == 0,
          "byte %zu: %s is not the original", at, path);
    dlpk_buffer_free(&found);
}

/* A sound pack, and where its samples lie. */
typedef struct original {
    dlpk_buffer bytes;
    uint64_t header_size, sections_offset, chunk_count;
    dlpk_range records[COUNT]; /* by number */
    uint64_t head_ends[COUNT]; /* likewise */
    dlpk_chunk_entry chunks[COUNT + 1];
} original;

static original study(const char *path)
{
    original pack = {.bytes = test_read_file(path)};
    dlpk_dataset *dataset;
    dlpk_page_cache pages = {0};
    CHECK_OK(dlpk_dataset_open_alone(path, NULL, &dataset, TEST_ERROR));
    const dlpk_volume *volume = dlpk_dataset_volume(dataset, 0);
    pack.header_size = volume->header.size;
    pack.sections_offset = volume->sections_offset;
    pack.chunk_count = volume->summary.chunks;
    CHECK_OK(dlpk_section_read(volume, &pages, dlpk_section_slot(DLPK_SECTION_CHUNKS, 0), 0,
                               pack.chunk_count + 1, sizeof *pack.chunks, pack.chunks, TEST_ERROR));
    for (uint64_t i = 0, place, checksum; i < volume->summary.samples; i++) {
        dlpk_range *record = &pack.records[i];
        dlpk_frame frame;
        CHECK_OK(dlpk_map_read(volume, &pages, DLPK_SECTION_PLACES, i, &place, TEST_ERROR));
        CHECK_OK(dlpk_locator_read(volume, &pages, place, record, &checksum, TEST_ERROR));
        for (uint64_t chunk = 1; chunk < pack.chunk_count; chunk++) {
            if (pack.chunks[chunk].first_place == place + 1)
                record->size -= sizeof(dlpk_chunk_header);
        }
        memcpy(&frame, pack.bytes.data + record->offset, sizeof frame);
        pack.head_ends[i] = record->offset + frame.size;
    }
    dlpk_page_cache_free(&pages);
    dlpk_close(dataset);
    return pack;
}

/* ---- Resuming -------------------------------------------------------------------------------- */

static bool refuse(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    (void)done;
    (void)total;
    return false;
}

/* Leaves out two positions, as a filter would. Gives the number of samples that were kept. */
static uint64_t build(const char *path, bool finishes)
{
    dlpk_format_writer_options options = small.options;
    options.listing_count = COUNT + 2;
    options.resumable = options.resume = true;
    dlpk_schema *schema = test_schema();
    dlpk_format_writer *writer;
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    CHECK_OK(dlpk_format_writer_create(path, schema, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, options.cpu, &builder, TEST_ERROR));
    for (uint64_t turn = 0; turn < options.listing_count; turn++) {
        uint64_t position = dlpk_format_writer_position(writer, turn);
        if (position % 5 == 3 || dlpk_format_writer_kept(writer, position))
            continue;
        test_sample sample;
        test_sample_make(&(test_pack){.image_size = position == 6 ? CHUNK_SIZE : 0}, position,
                         &sample);
        CHECK_OK(dlpk_record_build(builder, sample.key, sample.values, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, position, &record, TEST_ERROR));
        test_sample_free(&sample);
    }
    assert_int_equal(dlpk_format_writer_finish(writer, finishes ? NULL : refuse, NULL, NULL, NULL),
                     finishes ? DLPK_OK : DLPK_ERR_CANCELLED);
    uint64_t kept = dlpk_format_writer_kept_count(writer);
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
    return kept;
}

static uint64_t samples_in_chunks_before(const original *pack, uint64_t offset)
{
    uint64_t chunk = 0;
    while (chunk < pack->chunk_count && pack->chunks[chunk + 1].offset <= offset)
        chunk++;
    return pack->chunks[chunk].first_place;
}

static void test_a_build_goes_on_from_any_length_and_past_any_torn_byte(void **state)
{
    (void)state;
    const char *path = test_scratch_path("a.dlpk"), *partial = test_scratch_path("a.dlpk.partial");
    build(path, false);
    assert_int_equal(access(path, F_OK), -1);
    dlpk_buffer stopped = test_read_file(partial);
    assert_int_equal(unlink(partial), 0);
    assert_int_equal(build(path, true), 0);
    original pack = study(path);
    assert_true(pack.chunk_count > 3);

    /* The file as it is before its last write. */
    const size_t stamped = offsetof(dlpk_header, size);
    dlpk_buffer bytes = test_read_file(path);
    memcpy(bytes.data, stopped.data, stamped);
    assert_memory_equal(bytes.data, stopped.data, stopped.size);
    for (size_t at = bytes.size; at <= bytes.size; at -= step(67)) {
        for (int is_torn = 0; is_torn <= (at >= pack.header_size && at < bytes.size); is_torn++) {
            assert_int_equal(unlink(path), 0);
            if (is_torn)
                bytes.data[at] ^= 0x10;
            test_write_file(partial, bytes.data, is_torn ? bytes.size : at);
            if (is_torn)
                bytes.data[at] ^= 0x10;
            CHECK(build(path, true) == samples_in_chunks_before(&pack, at), "byte %zu", at);
            check_file_is(path, &pack.bytes, at);
            assert_int_equal(access(partial, F_OK), -1);
        }
    }
    /* And as it is after that write, but before it has its name. */
    assert_int_equal(rename(path, partial), 0);
    build(path, true);
    check_file_is(path, &pack.bytes, 0);
    dlpk_buffer_free(&bytes);
    dlpk_buffer_free(&stopped);
    dlpk_buffer_free(&pack.bytes);
}

static void test_a_build_does_not_go_on_from_a_chunk_that_misstates_itself(void **state)
{
    (void)state;
    const char *path = test_scratch_path("m.dlpk"), *partial = test_scratch_path("m.dlpk.partial");
    build(path, false);
    dlpk_buffer stopped = test_read_file(partial);
    build(path, true);
    original pack = study(path);
    uint64_t at = pack.chunks[1].offset;
    uint8_t *chunk = stopped.data + at;
    for (size_t word = sizeof(dlpk_frame); word < sizeof(dlpk_chunk_header); word += 8) {
        chunk[word] ^= 1;
        dlpk_frame_seal(chunk, sizeof(dlpk_chunk_header), DLPK_TAG_CHUNK, at);
        test_write_file(partial, stopped.data, stopped.size);
        chunk[word] ^= 1;
        assert_int_equal(unlink(path), 0);
        assert_int_equal(build(path, true), pack.chunks[1].first_place);
        check_file_is(path, &pack.bytes, word);
    }
    dlpk_buffer_free(&stopped);
    dlpk_buffer_free(&pack.bytes);
}

/* ---- Repairing ------------------------------------------------------------------------------- */

typedef struct outcome {
    dlpk_status status;
    dlpk_repair_report report;
    char said[4096];
} outcome;

static const char *repaired;

static void hear(void *context, const char *line)
{
    char *said = ((outcome *)context)->said;
    snprintf(said + strlen(said), sizeof((outcome *)0)->said - strlen(said), "%s\n", line);
}

static outcome repair(const char *path, const char *like)
{
    outcome got = {0};
    dlpk_listener listener = {&got, .note = hear};
    repaired = repaired ? repaired : test_scratch_path("repaired.dlpk");
    unlink(repaired);
    dlpk_repair_options options = {&path,          1, repaired, like, .listener = &listener,
                                   .on_loss = hear};
    got.status = dlpk_repair(&options, &got.report, TEST_ERROR);
    return got;
}

static outcome repair_bytes(const void *data, size_t size, const char *like)
{
    static const char *path;
    path = path ? path : test_scratch_path("damaged.dlpk");
    unlink(path);
    test_write_file(path, data, size);
    return repair(path, like);
}

static bool is_named(const outcome *got, uint64_t number)
{
    test_sample sample;
    dlpk_error words; /* escapes the key as the messages do */
    test_sample_make(&small, number, &sample);
    dlpk_error_set(&words, DLPK_ERR_CORRUPT, "lost %s: ", sample.key);
    test_sample_free(&sample);
    return strstr(got->said, words.message) != NULL;
}

/* The output must hold the first `count` samples, but for those whose bit is set in `lost`. */
static void check_output(const outcome *got, uint64_t count, uint64_t lost, size_t at)
{
    dlpk_dataset *dataset;
    dlpk_cursor *cursor;
    uint64_t index = 0;
    CHECK(got->status == DLPK_OK, "byte %zu: %s", at, test_error.message);
    CHECK_OK(dlpk_open(repaired, &dataset, TEST_ERROR));
    CHECK_OK(dlpk_verify(dataset, NULL, TEST_ERROR));
    CHECK_OK(dlpk_cursor_create(dataset, &cursor, TEST_ERROR));
    for (uint64_t number = 0; number < count; number++) {
        if (lost >> number & 1)
            continue;
        CHECK_OK(test_sample_compare(cursor, index++, &small, number));
        CHECK(!is_named(got, number), "byte %zu: %s", at, got->said);
    }
    CHECK(dlpk_sample_count(dataset) == index && got->report.kept == index, "byte %zu", at);
    CHECK(got->report.may_lack_more ? got->report.lost <= count - index
                                    : got->report.lost == count - index,
          "byte %zu: %s", at, got->said);
    dlpk_cursor_destroy(cursor);
    dlpk_close(dataset);
}

static uint64_t samples_touching(const original *pack, uint64_t start, uint64_t end)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < COUNT; i++) {
        dlpk_range record = pack->records[i];
        bits |= (uint64_t)(record.offset < end && start < record.offset + record.size) << i;
    }
    return bits;
}

static void test_a_changed_byte_costs_at_most_its_own_sample(void **state)
{
    (void)state;
    original pack = study(test_pack_write("b.dlpk", &small));
    test_pack usual = small;
    usual.options.chunk_size = 0;
    dlpk_buffer restored = test_read_file(test_pack_write("usual.dlpk", &usual));
    for (size_t at = 0; at < pack.bytes.size; at += step(at < 64 ? 7 : 53)) {
        pack.bytes.data[at] ^= (uint8_t)(1 << at % 8);
        outcome got = repair_bytes(pack.bytes.data, pack.bytes.size, NULL);
        pack.bytes.data[at] ^= (uint8_t)(1 << at % 8);
        uint64_t lost = samples_touching(&pack, at, at + 1);
        check_output(&got, COUNT, lost, at);
        CHECK(!got.report.may_lack_more, "byte %zu: %s", at, got.said);
        if (lost)
            CHECK(is_named(&got, (uint64_t)__builtin_ctzll(lost)), "byte %zu: %s", at, got.said);
        else
            check_file_is(repaired, &restored, at);
    }
    dlpk_buffer_free(&restored);
    dlpk_buffer_free(&pack.bytes);
}

static void test_a_cut_file_keeps_all_before_the_cut(void **state)
{
    (void)state;
    original pack = study(test_pack_write("c.dlpk", &small));
    for (size_t size = 0; size < pack.bytes.size; size += step(71)) {
        outcome got = repair_bytes(pack.bytes.data, size, NULL);
        uint64_t lost = samples_touching(&pack, size, UINT64_MAX);
        if (lost == (1 << COUNT) - 1) {
            CHECK(got.status == DLPK_ERR_CORRUPT && access(repaired, F_OK) != 0, "size %zu", size);
            continue;
        }
        check_output(&got, COUNT, lost, size);
        CHECK(got.report.may_lack_more == (size < pack.sections_offset), "size %zu", size);
        for (size_t i = 0; i < COUNT; i++)
            CHECK(is_named(&got, i) == (lost >> i & 1 && pack.head_ends[i] <= size), "size %zu: %s",
                  size, got.said);
    }
    dlpk_buffer_free(&pack.bytes);
}

static void test_holes_are_counted_with_or_without_a_footer(void **state)
{
    (void)state;
    enum { HOLE = 900 };
    const char *path = test_pack_write("d.dlpk", &small);
    original pack = study(path);
    for (size_t at = pack.header_size; at + HOLE < pack.bytes.size - HOLE; at += step(211)) {
        dlpk_buffer bytes = test_read_file(path);
        for (size_t i = at; i < at + HOLE; i++)
            bytes.data[i] ^= 0x5A;
        for (size_t cut = 0; cut < 2; cut++) {
            outcome got = repair_bytes(bytes.data, bytes.size - cut, NULL);
            check_output(&got, COUNT, samples_touching(&pack, at, at + HOLE), at);
            CHECK(!got.report.may_lack_more ||
                      (cut && at + HOLE > pack.chunks[pack.chunk_count - 1].offset),
                  "byte %zu: %s", at, got.said);
        }
        dlpk_buffer_free(&bytes);
    }
    dlpk_buffer_free(&pack.bytes);
}

static void test_a_file_without_either_header_borrows_one(void **state)
{
    (void)state;
    const char *like = test_pack_write("like.dlpk", &(test_pack){.count = 1});
    original pack = study(test_pack_write("e.dlpk", &small));
    memset(pack.bytes.data, 0, pack.header_size);
    CHECK_FAILS(repair_bytes(pack.bytes.data, pack.bytes.size - 1, NULL).status, DLPK_ERR_CORRUPT,
                "--like");
    outcome got = repair_bytes(pack.bytes.data, pack.bytes.size - 1, like);
    check_output(&got, COUNT, 0, 0);
    assert_non_null(strstr(got.said, "nothing confirms"));

    uint8_t *spare = memmem(pack.bytes.data, pack.bytes.size, DLPK_MAGIC, DLPK_MAGIC_SIZE);
    CHECK(spare, "there is no spare header");
    spare[70] ^= 1;
    got = repair_bytes(pack.bytes.data, pack.bytes.size, like);
    check_output(&got, COUNT, 0, 0);
    assert_non_null(strstr(got.said, "its footer confirms"));
    dlpk_buffer_free(&pack.bytes);
}

static void test_records_of_another_pack_are_not_taken_for_sound(void **state)
{
    (void)state;
    test_pack twin = small;
    twin.salt = 1;
    original pack = study(test_pack_write("f.dlpk", &small));
    dlpk_buffer other = test_read_file(test_pack_write("twin.dlpk", &twin));
    uint64_t end = pack.chunks[2].offset;
    memcpy(pack.bytes.data, other.data, end);
    outcome got = repair_bytes(pack.bytes.data, pack.bytes.size, NULL);
    check_output(&got, COUNT, samples_touching(&pack, 0, end), 0);
    got = repair_bytes(pack.bytes.data, pack.bytes.size - 1, NULL);
    assert_non_null(strstr(got.said, "may mix two packs"));
    dlpk_buffer_free(&other);
    dlpk_buffer_free(&pack.bytes);
}

static void test_of_two_records_for_one_position_the_first_is_kept(void **state)
{
    (void)state;
    original pack = study(test_pack_write("twice.dlpk", &small));
    uint64_t first = pack.records[2].offset < pack.records[5].offset ? 2 : 5, second = 7 - first;
    uint64_t at = pack.records[second].offset;
    pack.bytes.data[at + sizeof(dlpk_frame)] = (uint8_t)first;
    dlpk_frame_seal(pack.bytes.data + at, pack.head_ends[second] - at, DLPK_TAG_RECORD, at);
    outcome got = repair_bytes(pack.bytes.data, pack.bytes.size - 1, NULL);
    check_output(&got, COUNT, 1ULL << second, 0);
    assert_true(is_named(&got, second));
    dlpk_buffer_free(&pack.bytes);
}

/* A word for each position up to the last would take 4 TiB. */
static void test_positions_that_lie_far_apart_cost_little_memory(void **state)
{
    (void)state;
    static const uint64_t positions[] = {1ULL << 39, 65536, 3, 65535}, numbers[] = {3, 2, 0, 1};
    const char *path = test_scratch_path("sparse.dlpk");
    dlpk_format_writer_options options = {.order = DLPK_WRITE_IN_SOURCE_ORDER};
    dlpk_schema *schema = test_schema();
    dlpk_format_writer *writer;
    dlpk_record_builder *builder;
    dlpk_record record = {0};
    CHECK_OK(dlpk_format_writer_create(path, schema, &options, &writer, TEST_ERROR));
    CHECK_OK(dlpk_record_builder_create(schema, options.cpu, &builder, TEST_ERROR));
    for (size_t i = 0; i < DLPK_COUNT(positions); i++) {
        test_sample sample;
        test_sample_make(&small, numbers[i], &sample);
        CHECK_OK(dlpk_record_build(builder, sample.key, sample.values, &record, TEST_ERROR));
        CHECK_OK(dlpk_format_writer_append(writer, positions[i], &record, TEST_ERROR));
        test_sample_free(&sample);
    }
    CHECK_OK(dlpk_format_writer_finish(writer, NULL, NULL, NULL, TEST_ERROR));
    outcome got = repair(path, NULL);
    check_output(&got, DLPK_COUNT(positions), 0, 0);
    dlpk_record_free(&record);
    dlpk_record_builder_destroy(builder);
    dlpk_format_writer_destroy(writer);
    dlpk_schema_destroy(schema);
}

static const char *write_part(uint32_t number, uint64_t set, const char *name)
{
    test_pack part = {3, number, .step = 4, .options = small.options};
    part.options.part = (dlpk_part){set, number, 4, true};
    return test_pack_write(name, &part);
}

static void test_parts_become_one_pack_in_their_sources_order(void **state)
{
    (void)state;
    const char *folder = test_scratch_path("set");
    assert_int_equal(mkdir(folder, 0700), 0);
    const char *paths[] = {write_part(0, 7, "set/0.dlpk"), write_part(1, 7, "set/1.dlpk"),
                           write_part(2, 7, "set/2.dlpk"), write_part(3, 7, "set/3.dlpk")};
    original headless = study(paths[0]), flipped = study(paths[1]);
    memset(headless.bytes.data, 0, headless.header_size);
    test_write_file(paths[0], headless.bytes.data, headless.sections_offset);
    flipped.bytes.data[flipped.records[1].offset] ^= 1;
    test_write_file(paths[1], flipped.bytes.data, flipped.bytes.size);
    outcome got = repair(folder, NULL);
    check_output(&got, 12, 1 << 5, 0);
    assert_true(is_named(&got, 5) && !got.report.may_lack_more);

    write_part(0, 7, "set/0.dlpk");
    assert_int_equal(unlink(paths[2]), 0);
    got = repair(folder, NULL);
    check_output(&got, 12, 1 << 5 | 1 << 2 | 1 << 6 | 1 << 10, 0);
    assert_true(got.report.may_lack_more && strstr(got.said, "lost part 2 of its set"));

    write_part(2, 8, "set/2.dlpk");
    CHECK_FAILS(repair(folder, NULL).status, DLPK_ERR_ARGUMENT,
                "2.dlpk: this part is from another");
    write_part(3, 7, "set/2.dlpk");
    CHECK_FAILS(repair(folder, NULL).status, DLPK_ERR_ARGUMENT, "part 3 is there twice");
    dlpk_buffer_free(&headless.bytes);
    dlpk_buffer_free(&flipped.bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_build_goes_on_from_any_length_and_past_any_torn_byte),
        cmocka_unit_test(test_a_build_does_not_go_on_from_a_chunk_that_misstates_itself),
        cmocka_unit_test(test_a_changed_byte_costs_at_most_its_own_sample),
        cmocka_unit_test(test_a_cut_file_keeps_all_before_the_cut),
        cmocka_unit_test(test_holes_are_counted_with_or_without_a_footer),
        cmocka_unit_test(test_a_file_without_either_header_borrows_one),
        cmocka_unit_test(test_records_of_another_pack_are_not_taken_for_sound),
        cmocka_unit_test(test_of_two_records_for_one_position_the_first_is_kept),
        cmocka_unit_test(test_positions_that_lie_far_apart_cost_little_memory),
        cmocka_unit_test(test_parts_become_one_pack_in_their_sources_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
