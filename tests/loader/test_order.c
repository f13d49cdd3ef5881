/* Which samples come when, and that nothing but the seed and the epoch decides it. */
#include "tests/loader/fixtures.h"

enum { SAMPLES = 61 };

static const char *pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("order.dlpk", SAMPLES, 0);
    return 0;
}

static dlpk_loader_options shuffled(uint32_t batch_size)
{
    dlpk_loader_options options = options_for(TRAINING, batch_size);
    options.shuffle = DLPK_SHUFFLE_ON;
    options.seed = 11;
    return options;
}

static size_t read_indices(dlpk_loader *loader, int64_t indices[SAMPLES])
{
    size_t count = 0;
    for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch)) {
        for (size_t row = 0; row < dlpk_batch_rows(batch); row++) {
            CHECK(count < SAMPLES, "the epoch is too long");
            int64_t index = indices[count++] = int_at(batch, "index", row);
            assert_int_equal(int_at(batch, "label", row), label_of(index));
            assert_true(int_at(batch, "valid", row));
        }
    }
    return count;
}

static void test_without_shuffle_samples_come_in_source_order(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, 8);
    dlpk_loader *loader = open_loader(pack, &options);
    int64_t indices[SAMPLES] = {0};
    assert_int_equal(dlpk_loader_steps(loader), 8);
    assert_int_equal(read_indices(loader, indices), SAMPLES);
    for (int64_t i = 0; i < SAMPLES; i++)
        assert_int_equal(indices[i], i);
    dlpk_loader_destroy(loader);
}

static void test_each_epoch_has_every_sample_once_in_a_new_order(void **state)
{
    (void)state;
    static const uint32_t batch_sizes[] = {1, 7, SAMPLES, 1000};
    for (size_t i = 0; i < DLPK_COUNT(batch_sizes); i++) {
        dlpk_loader_options options = shuffled(batch_sizes[i]);
        dlpk_loader *loader = open_loader(pack, &options);
        int64_t before[SAMPLES] = {0}, indices[SAMPLES] = {0};
        for (uint64_t epoch = 0; epoch < 3; epoch++) {
            assert_int_equal(dlpk_loader_epoch(loader), epoch);
            assert_int_equal(read_indices(loader, indices), SAMPLES);
            uint64_t seen = 0;
            for (size_t at = 0; at < SAMPLES; at++)
                seen |= 1ULL << indices[at];
            assert_int_equal(seen, (1ULL << SAMPLES) - 1);
            assert_memory_not_equal(indices, before, sizeof before);
            memcpy(before, indices, sizeof before);
        }
        dlpk_loader_destroy(loader);
    }
}

static void test_drop_last_leaves_out_only_the_tail(void **state)
{
    (void)state;
    int64_t all[SAMPLES], kept[SAMPLES];
    dlpk_loader_options options = shuffled(8);
    dlpk_loader *whole = open_loader(pack, &options);
    options.drop_last = true;
    dlpk_loader *dropping = open_loader(pack, &options);
    assert_int_equal(dlpk_loader_steps(dropping), 7);
    for (int epoch = 0; epoch < 2; epoch++) {
        read_indices(whole, all);
        assert_int_equal(read_indices(dropping, kept), 56);
        assert_memory_equal(kept, all, 56 * sizeof *all);
    }
    dlpk_loader_destroy(whole);
    dlpk_loader_destroy(dropping);
}

static void test_threads_batch_size_prefetch_and_io_change_nothing(void **state)
{
    (void)state;
    static const struct {
        uint32_t threads, batch_size, prefetch;
        dlpk_io io;
    } cases[] = {
        {1, 1, 1, DLPK_IO_MMAP},  {2, 5, 0, DLPK_IO_PREAD},  {7, 16, 9, DLPK_IO_MMAP},
        {64, 3, 0, DLPK_IO_MMAP}, {5, 99, 2, DLPK_IO_PREAD}, {0, 0, 0, DLPK_IO_AUTO},
    };
    dlpk_loader_options options = shuffled(8);
    dlpk_buffer wanted = record_first_epoch(pack, &options);
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        options.threads = cases[i].threads;
        options.batch_size = cases[i].batch_size;
        options.prefetch = cases[i].prefetch;
        dlpk_loader *loader;
        CHECK_OK(try_loader(pack, cases[i].io, &options, &loader));
        CHECK(matches(&wanted, record_epoch(loader)), "case %zu differs", i);
        dlpk_loader_destroy(loader);
    }
    options.seed++;
    assert_false(matches(&wanted, record_first_epoch(pack, &options)));
    dlpk_buffer_free(&wanted);
}

static void test_every_cpu_level_gives_the_same_batches(void **state)
{
    (void)state;
    dlpk_loader_options options = shuffled(8);
    options.pipeline = TRAINING " | normalize";
    dlpk_buffer wanted = record_first_epoch(pack, &options);
    FOR_EACH_CPU (level) {
        setenv("DLPK_CPU", dlpk_cpu_name(level), 1);
        CHECK(matches(&wanted, record_first_epoch(pack, &options)), "level %d differs", level);
    }
    unsetenv("DLPK_CPU");
    dlpk_buffer_free(&wanted);
}

static void test_crops_change_with_the_epoch_even_without_shuffle(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, 8);
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_buffer first = record_epoch(loader);
    assert_false(matches(&first, record_epoch(loader)));
    dlpk_buffer_free(&first);
    dlpk_loader_destroy(loader);
}

static void test_set_epoch_goes_to_the_start_of_another_epoch(void **state)
{
    (void)state;
    dlpk_loader_options options = shuffled(8);
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_buffer epochs[3];
    for (int i = 0; i < 3; i++)
        epochs[i] = record_epoch(loader);
    static const uint64_t jumps[] = {1, 0, 2, 2};
    for (size_t i = 0; i < DLPK_COUNT(jumps); i++) {
        CHECK_OK(dlpk_loader_set_epoch(loader, 77, TEST_ERROR));
        dlpk_batch_release(next_batch(loader));
        CHECK_OK(dlpk_loader_set_epoch(loader, jumps[i], TEST_ERROR));
        assert_int_equal(dlpk_loader_epoch(loader), jumps[i]);
        assert_true(matches(&epochs[jumps[i]], record_epoch(loader)));
    }
    for (int i = 0; i < 3; i++)
        dlpk_buffer_free(&epochs[i]);
    dlpk_loader_destroy(loader);
}

static void test_a_loop_that_counts_steps_never_meets_the_end(void **state)
{
    (void)state;
    dlpk_loader_options options = shuffled(8);
    dlpk_loader *waiting = open_loader(pack, &options), *counting = open_loader(pack, &options);
    for (uint64_t epoch = 0; epoch < 3; epoch++) {
        CHECK_OK(dlpk_loader_set_epoch(counting, epoch, TEST_ERROR));
        dlpk_buffer got = {0}, wanted = record_epoch(waiting);
        for (uint64_t step = 0; step < dlpk_loader_steps(counting); step++) {
            dlpk_batch *batch = next_batch(counting);
            record_batch(batch, &got);
            dlpk_batch_release(batch);
        }
        assert_true(matches(&wanted, got));
        dlpk_buffer_free(&wanted);
    }
    dlpk_loader_destroy(waiting);
    dlpk_loader_destroy(counting);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_without_shuffle_samples_come_in_source_order),
        cmocka_unit_test(test_each_epoch_has_every_sample_once_in_a_new_order),
        cmocka_unit_test(test_drop_last_leaves_out_only_the_tail),
        cmocka_unit_test(test_threads_batch_size_prefetch_and_io_change_nothing),
        cmocka_unit_test(test_every_cpu_level_gives_the_same_batches),
        cmocka_unit_test(test_crops_change_with_the_epoch_even_without_shuffle),
        cmocka_unit_test(test_set_epoch_goes_to_the_start_of_another_epoch),
        cmocka_unit_test(test_a_loop_that_counts_steps_never_meets_the_end),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
