/* The loader over a provider in memory, which can stall, stream and hand out bad images. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "loader/provider.h"
#include "tests/loader/fixtures.h"

enum { SAMPLES = 48, SIDE = 8 };

typedef struct shelf {
    dlpk_buffer files[SAMPLES];
    uint64_t undecodable, unreadable; /* a bit for each sample */
    dlpk_status read_failure;
    bool streams, slow;
    pthread_rwlock_t gate; /* the test stalls all reading by holding it */
    atomic_uint seeks, destroyed;
    _Atomic uint64_t hinted;
} shelf;

typedef struct hand {
    shelf *from;
    int32_t sample;
} hand;

static dlpk_status cursor_create(void *context, void **cursor, dlpk_error *error)
{
    hand *made = dlpk_alloc(1, sizeof *made, error);
    if (!made)
        return DLPK_ERR_MEMORY;
    made->from = context;
    *cursor = made;
    return DLPK_OK;
}

static dlpk_status seek(void *cursor, uint64_t *sample, dlpk_error *error)
{
    hand *at = cursor;
    pthread_rwlock_rdlock(&at->from->gate);
    pthread_rwlock_unlock(&at->from->gate);
    if (at->from->slow)
        usleep(200);
    unsigned turn = at->from->seeks++;
    if (at->from->streams)
        *sample = SAMPLES - 1 - turn % SAMPLES;
    at->sample = (int32_t)*sample;
    if (at->from->unreadable >> *sample & 1)
        return dlpk_fail(error, at->from->read_failure, "file %d: unreadable", at->sample);
    return DLPK_OK;
}

static dlpk_status image_info(void *cursor, size_t field, dlpk_image_info *out, dlpk_error *error)
{
    (void)field;
    const hand *at = cursor;
    const dlpk_buffer *file = &at->from->files[at->sample];
    return dlpk_image_probe(file->data, file->size, DLPK_DEFAULT_MAX_PIXELS, out, error);
}

static dlpk_status image_read(void *cursor, size_t field, dlpk_rect window, dlpk_image *out,
                              dlpk_error *error)
{
    (void)window;
    const hand *at = cursor;
    const dlpk_buffer *file = &at->from->files[at->sample];
    bool cut = at->from->undecodable >> at->sample & 1;
    *out = (dlpk_image){.data = file->data, .size = cut ? 50 : file->size};
    return image_info(cursor, field, &out->info, error);
}

static dlpk_status value(void *cursor, size_t field, dlpk_value *out, dlpk_error *error)
{
    (void)field, (void)error;
    *out = (dlpk_value){.data = &((hand *)cursor)->sample, .size = sizeof(int32_t)};
    return DLPK_OK;
}

static void prefetch(void *cursor, const uint64_t *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((hand *)cursor)->from->hinted |= 1ULL << samples[i];
}

static void describe(void *context, uint64_t sample, char *out, size_t capacity)
{
    (void)context;
    snprintf(out, capacity, "file %d", (int)sample);
}

static void destroy(void *context)
{
    ((shelf *)context)->destroyed++;
}

static dlpk_status try_shelf(shelf *from, const dlpk_loader_options *options, dlpk_loader **out)
{
    static const dlpk_provider_ops ops = {cursor_create, free,    seek, image_info,
                                          image_read,    value,   NULL, prefetch,
                                          describe,      destroy, NULL};
    static const dlpk_field fields[] = {
        {.name = "image", .meaning = DLPK_MEANING_IMAGE, .dtype = DLPK_UINT8},
        {.name = "label", .meaning = DLPK_MEANING_CLASS, .dtype = DLPK_INT32},
    };
    dlpk_provider provider = {.ops = &ops,
                              .context = from,
                              .sample_count = SAMPLES,
                              .fields = fields,
                              .field_count = DLPK_COUNT(fields),
                              .class_count = SAMPLES};
    return dlpk_loader_create_from(&provider, options, out, TEST_ERROR);
}

static dlpk_loader *open_shelf(shelf *from, const dlpk_loader_options *options)
{
    dlpk_loader *loader;
    CHECK_OK(try_shelf(from, options, &loader));
    return loader;
}

static int set_up(void **state)
{
    shelf *made = dlpk_alloc_zeroed(1, sizeof *made, NULL);
    CHECK(made, "out of memory");
    pthread_rwlock_init(&made->gate, NULL);
    for (uint64_t i = 0; i < SAMPLES; i++)
        made->files[i] = make_picture(i, SIDE, SIDE, DLPK_IMAGE_PNG);
    *state = made;
    return 0;
}

static int tear_down(void **state)
{
    shelf *made = *state;
    for (int i = 0; i < SAMPLES; i++)
        dlpk_buffer_free(&made->files[i]);
    free(made);
    return 0;
}

/* Checks that each row's label and pixels are those of the sample that it claims to be. */
static void check_rows(const dlpk_batch *batch)
{
    const dlpk_tensor *image = tensor_of(batch, "image");
    for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
        int64_t index = int_at(batch, "index", row);
        assert_int_equal(int_at(batch, "label", row), index);
        dlpk_buffer pixels = make_picture(index, image->shape[2], image->shape[1], DLPK_IMAGE_RAW);
        assert_memory_equal((uint8_t *)image->data + row * pixels.size, pixels.data, pixels.size);
        dlpk_buffer_free(&pixels);
    }
}

static dlpk_loader_options as_stored(uint32_t batch_size)
{
    dlpk_loader_options options = options_for(NULL, batch_size);
    options.layout = DLPK_LAYOUT_NHWC;
    return options;
}

static void test_a_stream_chooses_its_own_samples(void **state)
{
    shelf *from = *state;
    from->streams = true;
    dlpk_loader_options options = as_stored(5);
    options.threads = 1;
    dlpk_loader *loader = open_shelf(from, &options);
    assert_int_equal(from->seeks, 0);
    int64_t expected = SAMPLES;
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        check_rows(batch);
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++)
            assert_int_equal(int_at(batch, "index", row), --expected);
    }
    assert_int_equal(expected, 0);
    dlpk_loader_destroy(loader);
    assert_int_equal(from->destroyed, 1);
}

static void test_a_refused_provider_is_destroyed(void **state)
{
    shelf *from = *state;
    dlpk_loader_options options = as_stored(5);
    options.fields = (const char *[]){"key"};
    options.field_count = 1;
    dlpk_loader *loader;
    CHECK_FAILS(try_shelf(from, &options, &loader), DLPK_ERR_ARGUMENT, "only for packs");
    assert_int_equal(from->destroyed, 1);
}

static void test_a_timeout_loses_nothing(void **state)
{
    shelf *from = *state;
    dlpk_loader_options options = as_stored(5);
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_batch *batch;
    pthread_rwlock_wrlock(&from->gate);
    assert_int_equal(dlpk_loader_next_within(loader, 0, &batch, NULL), DLPK_NOT_READY);
    assert_int_equal(dlpk_loader_next_within(loader, 5, &batch, NULL), DLPK_NOT_READY);
    assert_null(batch);
    pthread_rwlock_unlock(&from->gate);
    int64_t seen = 0;
    for (dlpk_status status;
         (status = dlpk_loader_next_within(loader, 0, &batch, TEST_ERROR)) != DLPK_END_OF_EPOCH;) {
        CHECK(status == DLPK_OK || status == DLPK_NOT_READY, "%s", test_error.message);
        for (size_t row = 0; batch && row < dlpk_batch_rows(batch); row++)
            assert_int_equal(int_at(batch, "index", row), seen++);
        dlpk_batch_release(batch);
    }
    assert_int_equal(seen, SAMPLES);
    dlpk_loader_destroy(loader);
}

static void test_the_next_epoch_is_prefetched_and_no_more(void **state)
{
    shelf *from = *state;
    dlpk_loader_options options = as_stored(8);
    options.prefetch = 2;
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_buffer epoch = record_epoch(loader);
    dlpk_buffer_free(&epoch);
    for (int patience = 0; from->seeks < SAMPLES + 16 && patience < 60000; patience++)
        usleep(1000);
    dlpk_loader_destroy(loader);
    assert_int_equal(from->seeks, SAMPLES + 16);
}

static void test_slow_storage_is_asked_for_samples_ahead(void **state)
{
    shelf *from = *state;
    from->slow = true;
    dlpk_loader_options options = as_stored(4);
    options.threads = options.prefetch = 1;
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_batch_release(next_batch(loader));
    assert_int_equal(from->hinted, (1ULL << SAMPLES) - 1);
    dlpk_loader_destroy(loader);
}

static void test_raise_reports_the_first_bad_row_and_goes_on(void **state)
{
    shelf *from = *state;
    from->read_failure = DLPK_ERR_CORRUPT;
    from->undecodable = 1 << 3 | 1 << 7 | 1 << 14 | 1 << 20 | 1 << 22;
    from->unreadable = 1 << 5 | 1 << 12 | 1 << 15;
    dlpk_loader_options options = as_stored(8);
    for (options.threads = 1; options.threads < 30; options.threads += 4) {
        dlpk_loader *loader = open_shelf(from, &options);
        dlpk_batch *batch;
        CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CONTENT, "file 3: ");
        CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CORRUPT, "file 12: ");
        assert_int_equal(dlpk_loader_next(loader, &batch, NULL), DLPK_ERR_CONTENT);
        batch = next_batch(loader);
        assert_int_equal(int_at(batch, "index", 0), 24);
        check_rows(batch);
        dlpk_batch_release(batch);
        dlpk_loader_destroy(loader);
    }
}

static void test_skip_replaces_images_that_fail_late_or_early(void **state)
{
    shelf *from = *state;
    from->read_failure = DLPK_ERR_CORRUPT;
    from->undecodable = 0x0000F0F00333;
    from->unreadable = 0x5555000FF000;
    dlpk_loader_options options = as_stored(6);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_shelf(from, &options);
    uint64_t bad = from->undecodable | from->unreadable, position = 0;
    dlpk_buffer wanted = {0};
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        check_rows(batch);
        record_batch(batch, &wanted);
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++, position++) {
            assert_int_equal(int_at(batch, "valid", row), !(bad >> position & 1));
            assert_false(bad >> int_at(batch, "index", row) & 1);
        }
    }
    assert_int_equal(position, SAMPLES);
    dlpk_loader_destroy(loader);

    options.threads = options.batch_size = 11;
    loader = open_shelf(from, &options);
    assert_true(matches(&wanted, record_epoch(loader)));
    dlpk_loader_destroy(loader);
    dlpk_buffer_free(&wanted);
}

static void test_a_stand_in_may_have_another_size(void **state)
{
    shelf *from = *state;
    dlpk_buffer_free(&from->files[0]);
    from->files[0] = make_picture(0, 3, 20, DLPK_IMAGE_PNG);
    from->undecodable = 1;
    dlpk_loader_options options = as_stored(1);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_batch *batch = next_batch(loader);
    assert_int_equal(tensor_of(batch, "image")->shape[1], SIDE);
    check_rows(batch);
    dlpk_batch_release(batch);
    dlpk_loader_destroy(loader);
}

static void test_skip_gives_up_when_nothing_decodes(void **state)
{
    shelf *from = *state;
    from->undecodable = UINT64_MAX;
    dlpk_loader_options options = as_stored(4);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_CONTENT, "none of 48");
    dlpk_loader_destroy(loader);
}

static void test_skip_does_not_hide_a_failing_disk(void **state)
{
    shelf *from = *state;
    from->read_failure = DLPK_ERR_IO;
    from->unreadable = 1 << 2;
    dlpk_loader_options options = as_stored(4);
    options.on_error = DLPK_ON_ERROR_SKIP;
    dlpk_loader *loader = open_shelf(from, &options);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_IO, "file 2: ");
    dlpk_loader_destroy(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_stream_chooses_its_own_samples, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_refused_provider_is_destroyed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_timeout_loses_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_the_next_epoch_is_prefetched_and_no_more, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_slow_storage_is_asked_for_samples_ahead, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_raise_reports_the_first_bad_row_and_goes_on, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_skip_replaces_images_that_fail_late_or_early, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_a_stand_in_may_have_another_size, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_skip_gives_up_when_nothing_decodes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_skip_does_not_hide_a_failing_disk, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
