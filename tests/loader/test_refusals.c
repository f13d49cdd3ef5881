/* Damaged packs and wrong options. */
#include "loader/provider.h"
#include "tests/loader/fixtures.h"

enum { SAMPLES = 24, SIDE = 48 };

#define WHOLE "resize((16, 16))"

static const char *pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("sound.dlpk", SAMPLES, SIDE);
    return 0;
}

/* A copy of the pack, with a bit flipped near the end of each image whose bit is in `samples`. */
static const char *damage_images(const char *path, int32_t side, uint64_t samples)
{
    dlpk_buffer bytes = test_read_file(path);
    for (uint64_t i = 0; i < SAMPLES; i++) {
        if (!(samples >> i & 1))
            continue;
        dlpk_buffer file = make_sample_picture(i, side);
        uint8_t *found = memmem(bytes.data, bytes.size, file.data, file.size);
        CHECK(found, "sample %d is not in the pack as it came", (int)i);
        found[file.size - 20] ^= 4;
        dlpk_buffer_free(&file);
    }
    const char *damaged = test_scratch_path("damaged.dlpk");
    test_write_file(damaged, bytes.data, bytes.size);
    dlpk_buffer_free(&bytes);
    return damaged;
}

static void test_damage_fails_its_own_batch_and_names_file_and_sample(void **state)
{
    (void)state;
    const char *damaged = damage_images(pack, SIDE, 1 << 10 | 1 << 14 | 1 << 23);
    dlpk_loader_options options = options_for(WHOLE, 8);
    for (dlpk_io io = DLPK_IO_MMAP; io <= DLPK_IO_PREAD; io++) {
        dlpk_loader *loader;
        CHECK_OK(try_loader(damaged, io, &options, &loader));
        for (int epoch = 0; epoch < 2; epoch++) {
            dlpk_batch *batch;
            dlpk_batch_release(next_batch(loader));
            CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT,
                        "damaged.dlpk: sample 10 (picture-10)");
            assert_null(batch);
            CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT,
                        "sample 23");
            assert_null(next_or_end(loader));
        }
        dlpk_loader_destroy(loader);
    }
}

static void test_skip_replaces_damaged_samples_with_sound_ones(void **state)
{
    (void)state;
    const uint64_t bad = 0x8C31A5;
    const char *damaged = damage_images(pack, SIDE, bad);
    dlpk_loader_options options = options_for(WHOLE, SAMPLES);
    dlpk_loader *sound = open_loader(pack, &options);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_loader(damaged, &options);
    dlpk_batch *wanted = next_batch(sound), *batch = next_batch(loader);
    const dlpk_tensor *image = tensor_of(batch, "image");
    size_t size = (size_t)image->strides[0];
    for (size_t row = 0; row < SAMPLES; row++) {
        int64_t index = int_at(batch, "index", row);
        assert_int_equal(int_at(batch, "valid", row), !(bad >> row & 1));
        assert_int_equal(int_at(batch, "valid", row), index == (int64_t)row);
        assert_int_equal(int_at(batch, "label", row), label_of(index));
        assert_memory_equal((uint8_t *)image->data + row * size,
                            (uint8_t *)tensor_of(wanted, "image")->data + index * size, size);
    }
    dlpk_buffer recorded = {0};
    record_batch(batch, &recorded);
    options.batch_size = options.threads = 1;
    assert_true(matches(&recorded, record_first_epoch(damaged, &options)));
    dlpk_buffer_free(&recorded);
    dlpk_batch_release(batch);
    dlpk_batch_release(wanted);
    dlpk_loader_destroy(loader);
    dlpk_loader_destroy(sound);
}

static void test_skip_gives_up_when_nothing_is_readable(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(WHOLE, 8);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_loader(damage_images(pack, SIDE, UINT64_MAX), &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT, "gave up");
    assert_non_null(strstr(test_error.message, "damaged.dlpk"));
    dlpk_loader_destroy(loader);
}

static dlpk_status load_one(const char *path, bool use_seek_index, dlpk_buffer *out)
{
    dlpk_dataset *dataset = open_pack(path, DLPK_IO_AUTO);
    dlpk_loader_options options = options_for("center_crop(40)", 1);
    dlpk_provider provider;
    dlpk_loader *loader;
    CHECK_OK(dlpk_pack_provider(dataset, use_seek_index, &provider, TEST_ERROR));
    CHECK_OK(dlpk_loader_create_from(&provider, &options, &loader, TEST_ERROR));
    dlpk_batch *batch;
    dlpk_status status = dlpk_loader_next(loader, &batch, TEST_ERROR);
    if (status == DLPK_OK)
        record_batch(batch, out);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
    return status;
}

static void test_with_the_seek_index_only_the_bytes_under_the_crop_are_read(void **state)
{
    (void)state;
    const char *large = make_pack("large.dlpk", 1, 800), *damaged = damage_images(large, 800, 1);
    dlpk_buffer wanted = {0}, got = {0};
    CHECK_OK(load_one(large, false, &wanted));
    CHECK_FAILS(load_one(damaged, false, &got), DLPK_ERR_CORRUPT, "picture-0");
    CHECK_OK(load_one(damaged, true, &got));
    assert_true(matches(&wanted, got));
    dlpk_buffer_free(&wanted);
}

/* Whether the pack gives either an error that names it, or exactly the sound batch. */
static bool is_refused_or_right(const char *path, dlpk_io io, const dlpk_buffer *wanted)
{
    dlpk_open_options how = DLPK_OPEN_OPTIONS_INIT;
    how.io = io;
    dlpk_loader_options options = options_for(WHOLE, 4);
    options.threads = 1;
    dlpk_dataset *dataset = NULL;
    dlpk_loader *loader = NULL;
    dlpk_batch *batch = NULL;
    bool loaded = dlpk_open_many(&path, 1, &how, &dataset, TEST_ERROR) == DLPK_OK &&
                  dlpk_loader_create(dataset, &options, &loader, TEST_ERROR) == DLPK_OK &&
                  dlpk_loader_next(loader, &batch, TEST_ERROR) == DLPK_OK;
    dlpk_buffer got = {0};
    if (loaded)
        record_batch(batch, &got);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
    return loaded ? matches(wanted, got) : strstr(test_error.message, path) != NULL;
}

static void test_no_flipped_bit_anywhere_changes_a_batch(void **state)
{
    (void)state;
    const char *small = make_pack("small.dlpk", 4, 16), *path = test_scratch_path("flipped.dlpk");
    dlpk_loader_options options = options_for(WHOLE, 4);
    dlpk_buffer bytes = test_read_file(small), wanted = record_first_epoch(small, &options);
    for (size_t at = 0; at < bytes.size; at += 7) {
        bytes.data[at] ^= 1 << at % 8;
        remove(path);
        test_write_file(path, bytes.data, bytes.size);
        bytes.data[at] ^= 1 << at % 8;
        CHECK(is_refused_or_right(path, at % 2 ? DLPK_IO_MMAP : DLPK_IO_PREAD, &wanted),
              "byte %zu: %s", at, test_error.message);
    }
    dlpk_buffer_free(&bytes);
    dlpk_buffer_free(&wanted);
}

static void test_wrong_options_are_refused_by_name(void **state)
{
    (void)state;
    const struct {
        dlpk_loader_options options;
        const char *words;
    } cases[] = {
        {{.batch_size = UINT32_MAX}, "batch_size is -1"},
        {{.threads = 100000}, "threads"},
        {{.prefetch = 100000}, "prefetch"},
        {{.shuffle = 9}, "shuffle"},
        {{.layout = 9}, "layout"},
        {{.on_error = 9}, "on_error"},
        {{.channels = 2}, "channels"},
        {{.dtype = DLPK_INT64}, "dtype"},
        {{.dtype = DLPK_UINT8, .pipeline = "to_float"}, "uint8"},
        {{.pipeline = "hflp"}, "hflip"},
        {{.allocator = &(dlpk_allocator){0}}, "allocate and release"},
        {{.field_count = 1}, "field_count"},
        {{.fields = (const char *[]){"image"}}, "field_count"},
        {{.fields = (const char *[]){"image", NULL}, .field_count = 2}, "NULL"},
        {{.fields = (const char *[]){"index", "index"}, .field_count = 2}, "'index' twice"},
        {{.batch_size = SAMPLES + 1, .drop_last = true}, "drop_last"},
    };
    dlpk_loader *loader;
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_loader_options options = cases[i].options;
        CHECK_FAILS(try_loader(pack, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT,
                    "DLPK_LOADER_OPTIONS_INIT");
        options.struct_size = sizeof options;
        CHECK_FAILS(try_loader(pack, DLPK_IO_AUTO, &options, &loader), DLPK_ERR_ARGUMENT,
                    cases[i].words);
        assert_null(loader);
    }
    CHECK_FAILS(dlpk_loader_create(NULL, NULL, &loader, TEST_ERROR), DLPK_ERR_ARGUMENT, "NULL");
}

static void test_an_empty_dataset_is_refused(void **state)
{
    (void)state;
    dlpk_loader *loader;
    CHECK_FAILS(try_loader(make_pack("empty.dlpk", 0, SIDE), DLPK_IO_AUTO, NULL, &loader),
                DLPK_ERR_ARGUMENT, "no samples");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_damage_fails_its_own_batch_and_names_file_and_sample),
        cmocka_unit_test(test_skip_replaces_damaged_samples_with_sound_ones),
        cmocka_unit_test(test_skip_gives_up_when_nothing_is_readable),
        cmocka_unit_test(test_with_the_seek_index_only_the_bytes_under_the_crop_are_read),
        cmocka_unit_test(test_no_flipped_bit_anywhere_changes_a_batch),
        cmocka_unit_test(test_wrong_options_are_refused_by_name),
        cmocka_unit_test(test_an_empty_dataset_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
