/* Who owns a batch's memory, and for how long. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/loader/fixtures.h"

enum { SAMPLES = 40, BATCH = 4, STEPS = SAMPLES / BATCH };

static const char *pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("lifetime.dlpk", SAMPLES, 32);
    return 0;
}

static void test_held_batches_stay_intact_and_outlive_the_loader(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, BATCH);
    options.prefetch = 1;
    dlpk_buffer wanted = record_first_epoch(pack, &options), got = {0};
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_batch *held[STEPS];
    for (int i = 0; i < STEPS; i++)
        held[i] = next_batch(loader);
    assert_null(next_or_end(loader));
    assert_false(matches(&wanted, record_epoch(loader)));
    dlpk_loader_destroy(loader);
    for (int i = 0; i < STEPS; i++) {
        for (size_t at = 0; at < dlpk_batch_tensor_count(held[i]); at++)
            assert_int_equal((uintptr_t)dlpk_batch_at(held[i], at)->data % 256, 0);
        record_batch(held[i], &got);
        dlpk_batch_release(held[i]);
    }
    assert_true(matches(&wanted, got));
    dlpk_buffer_free(&wanted);
}

static void test_a_retained_tensor_outlives_its_batch(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, BATCH);
    dlpk_loader *loader = open_loader(pack, &options);
    const dlpk_tensor *kept[STEPS];
    for (int i = 0; i < STEPS; i++) {
        dlpk_batch *batch = next_batch(loader);
        dlpk_tensor_retain(kept[i] = tensor_of(batch, "label"));
        dlpk_batch_release(batch);
    }
    dlpk_loader_destroy(loader);
    for (int i = 0; i < STEPS; i++) {
        assert_string_equal(kept[i]->name, "label");
        for (int row = 0; row < BATCH; row++)
            assert_int_equal(((const int64_t *)kept[i]->data)[row], label_of(i * BATCH + row));
        dlpk_tensor_release(kept[i]);
    }
    dlpk_tensor_release(NULL);
    dlpk_batch_release(NULL);
    dlpk_loader_destroy(NULL);
}

static void *scribble_and_release(void *batch)
{
    const dlpk_tensor *image = dlpk_batch_get(batch, "image");
    memset(image->data, 0, (size_t)(image->shape[0] * image->strides[0]));
    dlpk_batch_release(batch);
    return NULL;
}

static void test_batches_may_be_written_and_released_on_other_threads(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, BATCH);
    options.prefetch = 2;
    dlpk_buffer wanted = record_first_epoch(pack, &options);
    for (int repeat = 0; repeat < 20; repeat++) {
        dlpk_loader *loader = open_loader(pack, &options);
        dlpk_buffer got = {0};
        pthread_t threads[STEPS];
        for (int i = 0; i < STEPS; i++) {
            dlpk_batch *batch = next_batch(loader);
            record_batch(batch, &got);
            assert_int_equal(pthread_create(&threads[i], NULL, scribble_and_release, batch), 0);
        }
        dlpk_loader_destroy(loader);
        for (int i = 0; i < STEPS; i++)
            pthread_join(threads[i], NULL);
        assert_true(matches(&wanted, got));
    }
    dlpk_buffer_free(&wanted);
}

/* Nothing in here is atomic, so the thread sanitizer also sees a call from the wrong thread. */
typedef struct ledger {
    pthread_t owner;
    int live, most; /* blocks */
    size_t offset;  /* of the memory that it hands out within a block */
    bool misused;
} ledger;

static void *ledger_allocate(void *context, const dlpk_tensor *tensor, size_t size, void **handle)
{
    ledger *book = context;
    size_t dense = (size_t)(tensor->shape[0] * tensor->strides[0]) * dlpk_dtype_size(tensor->dtype);
    book->misused |= !pthread_equal(pthread_self(), book->owner) || size != dense ||
                     strcmp(tensor->name, "image") != 0;
    if (book->live == book->most)
        return NULL;
    book->live++;
    *handle = malloc(size + book->offset);
    return (uint8_t *)*handle + book->offset;
}

static void ledger_release(void *context, void *data, void *handle)
{
    ledger *book = context;
    book->misused |=
        !pthread_equal(pthread_self(), book->owner) || data != (uint8_t *)handle + book->offset;
    book->live--;
    free(handle);
}

static dlpk_loader *open_with_ledger(dlpk_loader_options options, ledger *book)
{
    book->owner = pthread_self();
    options.allocator = &(dlpk_allocator){book, ledger_allocate, ledger_release};
    return open_loader(pack, &options);
}

static void test_the_allocator_supplies_images_on_the_callers_thread(void **state)
{
    (void)state;
    static const char *const pipelines[] = {TRAINING " | normalize", "hflip | normalize"};
    for (size_t i = 0; i < DLPK_COUNT(pipelines); i++) {
        dlpk_loader_options options = options_for(pipelines[i], 7);
        dlpk_buffer wanted = record_first_epoch(pack, &options);
        ledger book = {.most = 1000, .offset = sizeof(float)};
        dlpk_loader *loader = open_with_ledger(options, &book);
        CHECK_OK(dlpk_loader_set_epoch(loader, 0, TEST_ERROR));
        assert_int_equal(book.live, 0);
        assert_true(matches(&wanted, record_epoch(loader)));

        dlpk_batch *batch = next_batch(loader);
        const dlpk_tensor *image = tensor_of(batch, "image");
        assert_ptr_equal(image->data, (uint8_t *)image->handle + book.offset);
        assert_null(tensor_of(batch, "label")->handle);
        dlpk_loader_destroy(loader);
        assert_int_equal(book.live, 1);
        dlpk_batch_release(batch);
        assert_int_equal(book.live, 0);
        assert_false(book.misused);
        dlpk_buffer_free(&wanted);
    }
}

static void test_no_batch_is_lost_when_the_allocator_runs_dry(void **state)
{
    (void)state;
    static const char *const pipelines[] = {TRAINING, "hflip"};
    for (size_t i = 0; i < DLPK_COUNT(pipelines); i++) {
        dlpk_loader_options options = options_for(pipelines[i], BATCH);
        dlpk_buffer wanted = record_first_epoch(pack, &options), got = {0};
        ledger book = {.most = 1};
        dlpk_loader *loader = open_with_ledger(options, &book);
        for (int step = 0; step < STEPS; step++) {
            dlpk_batch *batch = next_batch(loader), *second;
            if (step + 1 < STEPS)
                CHECK_FAILS(dlpk_loader_next(loader, &second, TEST_ERROR), DLPK_ERR_MEMORY,
                            "allocator");
            record_batch(batch, &got);
            dlpk_batch_release(batch);
        }
        assert_true(matches(&wanted, got));
        dlpk_loader_destroy(loader);
        dlpk_buffer_free(&wanted);
    }
}

static void test_misaligned_memory_is_refused(void **state)
{
    (void)state;
    ledger book = {.most = 10, .offset = 1};
    dlpk_loader *loader = open_with_ledger(options_for(TRAINING " | to_float", BATCH), &book);
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(loader, &batch, TEST_ERROR), DLPK_ERR_ARGUMENT, "aligned");
    assert_int_equal(book.live, 0);
    dlpk_loader_destroy(loader);
}

/* Returns 0, or the number of the promise that was broken. */
static int use_after_fork(dlpk_dataset *dataset, dlpk_loader *inherited, dlpk_batch *held)
{
    dlpk_error error;
    dlpk_batch *batch;
    alarm(60);
    if (dlpk_loader_next(inherited, &batch, &error) != DLPK_ERR_STATE ||
        !strstr(error.message, "fork") ||
        dlpk_loader_next_within(inherited, 1, &batch, NULL) != DLPK_ERR_STATE ||
        dlpk_loader_set_epoch(inherited, 3, NULL) != DLPK_ERR_STATE)
        return 1;
    dlpk_loader_destroy(inherited);
    if (int_at(held, "index", 1) != 1)
        return 2;
        /* The sanitizers' own locks do not survive a fork among running threads. */
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
    dlpk_batch_release(held);
    if (getenv("DLPK_EMULATED"))
        return 0; /* qemu 7 aborts when the child of a threaded process starts a thread */
    dlpk_loader *fresh;
    if (dlpk_loader_create(dataset, NULL, &fresh, NULL) != DLPK_OK ||
        dlpk_loader_next(fresh, &batch, NULL) != DLPK_OK)
        return 3;
    dlpk_loader_destroy(fresh);
#endif
    return dlpk_sample_count(dataset) == SAMPLES ? 0 : 4;
}

static void test_after_fork_the_old_loader_fails_and_a_new_one_works(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, BATCH);
    dlpk_dataset *dataset = open_pack(pack, DLPK_IO_AUTO);
    dlpk_loader *loader;
    CHECK_OK(dlpk_loader_create(dataset, &options, &loader, TEST_ERROR));
    dlpk_batch *held = next_batch(loader);
    for (int step = 1; step < STEPS; step++) {
        pid_t child = fork();
        if (child == 0)
            _exit(use_after_fork(dataset, loader, held));
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        dlpk_batch *batch = next_batch(loader);
        assert_int_equal(int_at(batch, "index", 0), step * BATCH);
        dlpk_batch_release(batch);
    }
    dlpk_batch_release(held);
    dlpk_loader_destroy(loader);
    dlpk_close(dataset);
}

static size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    CHECK(listing, "cannot list %s", folder);
    size_t count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

/* Under the sanitizers this is always 0, and the leak checker takes over. */
static size_t bytes_in_use(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void test_abandoned_epochs_and_loaders_leave_nothing_behind(void **state)
{
    (void)state;
    enum { SLACK = 256 << 10 };
    dlpk_loader_options options = options_for("resize((96, 96))", BATCH);
    options.threads = 2;
    options.prefetch = 3;
    dlpk_loader *loader = open_loader(pack, &options);
    size_t bytes = 0, files = count_entries("/proc/self/fd");
    for (uint64_t epoch = 0; epoch < 1000; epoch++) {
        CHECK_OK(dlpk_loader_set_epoch(loader, epoch, TEST_ERROR));
        dlpk_batch *batch = next_batch(loader);
        assert_int_equal(int_at(batch, "index", 0), 0);
        dlpk_batch_release(batch);
        if (epoch % 10 == 0) {
            dlpk_loader *other = open_loader(pack, &options);
            dlpk_batch_release(next_batch(other));
            dlpk_loader_destroy(other);
        }
        if (epoch == 100)
            bytes = bytes_in_use();
    }
    assert_in_range(bytes_in_use(), 0, bytes + SLACK);
    assert_int_equal(count_entries("/proc/self/fd"), files);
    dlpk_loader_destroy(loader);
}

static void test_memory_of_many_held_batches_is_given_back(void **state)
{
    (void)state;
    enum { BATCH_BYTES = 3 * 512 * 512 };
    dlpk_loader_options options = options_for("resize((512, 512))", 1);
    options.threads = options.prefetch = 1;
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_batch *held[SAMPLES] = {next_batch(loader)};
    size_t bytes = bytes_in_use();
    for (int i = 1; i < SAMPLES; i++)
        held[i] = next_batch(loader);
    for (int i = 0; i < SAMPLES; i++)
        dlpk_batch_release(held[i]);
    assert_in_range(bytes_in_use(), 0, bytes + 3 * (size_t)BATCH_BYTES);
    dlpk_loader_destroy(loader);
}

static void add_photo(const char *path, const uint8_t *data, size_t size, void *writer)
{
    CHECK_OK(
        dlpk_writer_add(writer, path, &(dlpk_value){.data = data, .size = size}, 1, TEST_ERROR));
}

static void test_a_thread_keeps_little_memory_for_camera_photos(void **state)
{
    (void)state;
    const char *photos = test_data_path("camera"), *path = test_scratch_path("camera.dlpk");
    dlpk_writer *writer = start_pack(path, &(dlpk_field_spec){"image", "image", NULL}, 1);
    assert_int_equal(test_visit_files(photos, add_photo, writer), 2);
    finish_pack(writer);

    size_t bytes = bytes_in_use();
    dlpk_loader_options options = options_for("resize((224, 224))", 2);
    options.threads = 1;
    dlpk_loader *loader = open_loader(path, &options);
    dlpk_batch_release(next_batch(loader));
    assert_in_range(bytes_in_use(), 0, bytes + (32 << 20));
    dlpk_loader_destroy(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_held_batches_stay_intact_and_outlive_the_loader),
        cmocka_unit_test(test_a_retained_tensor_outlives_its_batch),
        cmocka_unit_test(test_batches_may_be_written_and_released_on_other_threads),
        cmocka_unit_test(test_the_allocator_supplies_images_on_the_callers_thread),
        cmocka_unit_test(test_no_batch_is_lost_when_the_allocator_runs_dry),
        cmocka_unit_test(test_misaligned_memory_is_refused),
        cmocka_unit_test(test_after_fork_the_old_loader_fails_and_a_new_one_works),
        cmocka_unit_test(test_abandoned_epochs_and_loaders_leave_nothing_behind),
        cmocka_unit_test(test_memory_of_many_held_batches_is_given_back),
        cmocka_unit_test(test_a_thread_keeps_little_memory_for_camera_photos),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
