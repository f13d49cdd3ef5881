/* Leaving and restarting passes, the setters, and the statistics. */
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "loader/provider.h"
#include "tests/loader/chance.h"
#include "tests/loader/passes.h"

enum { SAMPLES = 10 };

#define WHOLE "0 1 2 3|4 5 6 7|8 9"

static const char *pack;
static dlpk_provider_ops pack_ops;
static atomic_uint seeks;
static uint64_t damaged; /* a bit for each sample */

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("passes.dlpk", SAMPLES, 16);
    return 0;
}

static dlpk_status watched_seek(void *cursor, uint64_t *sample, dlpk_error *error)
{
    seeks++;
    if (damaged >> *sample & 1)
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "damaged");
    return pack_ops.seek(cursor, sample, error);
}

/* Batches of four, three of them ahead, from a pack whose reads are counted. */
static dlpk_loader *open_watched(dlpk_on_error on_error, uint64_t damaged_samples)
{
    static dlpk_provider_ops ops;
    dlpk_dataset *dataset = open_pack(pack, DLPK_IO_AUTO);
    dlpk_provider provider;
    CHECK_OK(dlpk_pack_provider(dataset, true, &provider, TEST_ERROR));
    dlpk_close(dataset);
    ops = pack_ops = *provider.ops;
    ops.seek = watched_seek;
    provider.ops = &ops;
    seeks = 0;
    damaged = damaged_samples;
    dlpk_loader_options options = options_for(TRAINING, 4);
    options.prefetch = 3;
    options.on_error = on_error;
    dlpk_loader *loader;
    CHECK_OK(dlpk_loader_create_from(&provider, &options, &loader, TEST_ERROR));
    return loader;
}

static dlpk_loader *open_sound(void)
{
    return open_watched(DLPK_ON_ERROR_RAISE, 0);
}

static void await_seeks(unsigned count)
{
    for (int patience = 0; seeks < count && patience < 60000; patience++)
        usleep(1000);
    assert_int_equal(seeks, count);
}

static void test_end_pass_leaves_only_a_pass_that_is_under_way(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    for (uint64_t taken = 1; taken <= 3; taken++) {
        uint64_t epoch = dlpk_loader_epoch(loader);
        CHECK_OK(dlpk_loader_end_pass(loader, TEST_ERROR));
        skip_batches(loader, taken);
        assert_int_equal(dlpk_loader_epoch(loader), epoch);
        CHECK_OK(dlpk_loader_end_pass(loader, TEST_ERROR));
        CHECK_OK(dlpk_loader_end_pass(loader, TEST_ERROR));
        assert_int_equal(dlpk_loader_epoch(loader), epoch + 1);
        CHECK_PASS(loader, WHOLE);
    }
    dlpk_loader_destroy(loader);
}

static void test_naming_an_epoch_that_was_left_restarts_it(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    dlpk_buffer wanted = record_epoch(loader);
    for (uint64_t taken = 1; taken <= 3; taken++) {
        CHECK_OK(dlpk_loader_set_epoch(loader, 0, TEST_ERROR));
        skip_batches(loader, taken);
        CHECK_OK(dlpk_loader_set_epoch(loader, 0, TEST_ERROR));
        CHECK_OK(dlpk_loader_end_pass(loader, TEST_ERROR));
        assert_true(matches(&wanted, record_epoch(loader)));
    }
    dlpk_buffer_free(&wanted);
    dlpk_loader_destroy(loader);
}

static void test_going_to_the_prefetched_epoch_reads_nothing_twice(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    dlpk_buffer first = record_epoch(loader), second = record_epoch(loader);
    dlpk_loader_destroy(loader);
    for (unsigned taken = 1; taken <= 3; taken++) {
        loader = open_sound();
        skip_batches(loader, taken);
        await_seeks(SAMPLES + DLPK_MIN(4 * taken, SAMPLES));
        CHECK_OK(dlpk_loader_set_epoch(loader, 1, TEST_ERROR));
        assert_true(matches(&second, record_epoch(loader)));
        await_seeks(3 * SAMPLES);
        dlpk_loader_destroy(loader);
    }
    dlpk_buffer_free(&first);
    dlpk_buffer_free(&second);
}

static void test_setters_wait_for_the_next_pass_wherever_they_are_called(void **state)
{
    (void)state;
    static const char *const rests[] = {"9 9 2", "4 5 6 7|8 9", "8 9", ""};
    for (uint64_t taken = 0; taken <= 3; taken++) {
        dlpk_loader *loader = open_sound();
        skip_batches(loader, taken);
        CHECK_OK(dlpk_loader_set_indices(loader, INDICES(1), TEST_ERROR));
        CHECK_OK(dlpk_loader_set_indices(loader, INDICES(9, 9, 2), TEST_ERROR));
        assert_int_equal(dlpk_loader_steps(loader), 1);
        CHECK_PASS(loader, rests[taken]);
        CHECK_PASS(loader, "9 9 2");
        assert_int_equal(dlpk_loader_epoch(loader), 2);
        dlpk_loader_destroy(loader);
    }
}

static void test_indices_and_weights_are_replaced_apart(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    const double weights[SAMPLES] = {[3] = 1, [7] = 1};
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(2, 3), TEST_ERROR));
    CHECK_OK(dlpk_loader_set_weights(loader, DLPK_WEIGHTS_SAMPLES, weights, SAMPLES, TEST_ERROR));
    CHECK_PASS(loader, "3 3");
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(5, 6, 7, 8, 9), TEST_ERROR));
    CHECK_PASS(loader, "7 7 7 7|7");
    CHECK_OK(dlpk_loader_set_weights(loader, DLPK_WEIGHTS_NONE, NULL, 0, TEST_ERROR));
    CHECK_PASS(loader, "5 6 7 8|9");
    dlpk_loader_destroy(loader);
}

static void test_a_selection_may_grow_past_its_first_size_and_not_below_a_step(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(NULL, 4);
    options.indices = (uint64_t[]){5};
    options.index_count = 1;
    dlpk_loader *loader = open_loader(pack, &options);
    CHECK_PASS(loader, "5");
    CHECK_OK(dlpk_loader_set_indices(loader, NULL, 0, TEST_ERROR));
    CHECK_PASS(loader, WHOLE);
    dlpk_loader_destroy(loader);

    options = options_for(NULL, 4);
    options.drop_last = true;
    loader = open_loader(pack, &options);
    CHECK_FAILS(dlpk_loader_set_indices(loader, INDICES(1, 2), TEST_ERROR), DLPK_ERR_ARGUMENT,
                "drop_last");
    CHECK_PASS(loader, "0 1 2 3|4 5 6 7");
    dlpk_loader_destroy(loader);
}

static int64_t width_of_next(dlpk_loader *loader)
{
    dlpk_batch *batch = next_batch(loader);
    int64_t width = tensor_of(batch, "image")->shape[3];
    dlpk_batch_release(batch);
    return width;
}

static void test_a_new_pipeline_starts_with_the_next_pass(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    CHECK_OK(dlpk_loader_set_pipeline(loader, "center_crop(4)", TEST_ERROR));
    assert_int_equal(width_of_next(loader), 4);
    CHECK_OK(dlpk_loader_set_pipeline(loader, "center_crop(6)", TEST_ERROR));
    CHECK_OK(dlpk_loader_set_pipeline(loader, "random_resized_crop(40)", TEST_ERROR));
    assert_int_equal(width_of_next(loader), 4);
    assert_int_equal(width_of_next(loader), 4);
    CHECK_PASS(loader, "");

    dlpk_loader_options options = options_for("random_resized_crop(40)", 4);
    dlpk_loader *fresh = open_loader(pack, &options);
    CHECK_OK(dlpk_loader_set_epoch(fresh, 1, TEST_ERROR));
    dlpk_buffer wanted = record_epoch(fresh);
    assert_true(matches(&wanted, record_epoch(loader)));
    dlpk_buffer_free(&wanted);
    dlpk_loader_destroy(fresh);

    CHECK_OK(dlpk_loader_set_pipelines(loader, (const char *[]){"center_crop(2)", "center_crop(8)"},
                                       2, TEST_ERROR));
    dlpk_batch *batch = next_batch(loader);
    const dlpk_tensor *second = dlpk_batch_get_view(batch, "image", 1);
    CHECK(second && second->shape[3] == 8, "the second view is wrong");
    dlpk_batch_release(batch);
    CHECK_OK(dlpk_loader_set_pipeline(loader, NULL, TEST_ERROR));
    dlpk_loader_destroy(loader);
}

static void test_a_setter_that_fails_changes_nothing(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(4, 2), TEST_ERROR));
    CHECK_OK(dlpk_loader_set_pipeline(loader, "center_crop(4)", TEST_ERROR));
    dlpk_state before = saved_state(loader);
    CHECK_FAILS(dlpk_loader_set_indices(loader, INDICES(10), TEST_ERROR), DLPK_ERR_RANGE, "is 10");
    CHECK_FAILS(dlpk_loader_set_weights(loader, DLPK_WEIGHTS_SAMPLES, (double[SAMPLES]){1}, SAMPLES,
                                        TEST_ERROR),
                DLPK_ERR_ARGUMENT, "all zero");
    CHECK_FAILS(dlpk_loader_set_pipeline(loader, "hflap", TEST_ERROR), DLPK_ERR_ARGUMENT, "hflip");
    assert_string_equal(saved_state(loader).text, before.text);
    CHECK_PASS(loader, "4 2");
    assert_int_equal(width_of_next(loader), 4);
    dlpk_loader_destroy(loader);
}

/* What the documented rules say that a loader does. */
typedef struct model {
    dlpk_loader_options latest, in_force;
    uint64_t epoch, taken;
} model;

/* The oracle is a loader that is made for this one batch, and so has never been changed. */
static void check_next_batch(dlpk_loader *loader, model *rules)
{
    if (rules->taken == 0)
        rules->in_force = rules->latest;
    dlpk_loader *fresh = open_loader(pack, &rules->in_force);
    CHECK_OK(dlpk_loader_set_epoch(fresh, rules->epoch, TEST_ERROR));
    skip_batches(fresh, rules->taken);
    dlpk_batch *wanted = next_or_end(fresh), *got = next_or_end(loader);
    CHECK(!wanted == !got, "the end is out of place");
    if (wanted && got) {
        dlpk_buffer wanted_rows = {0}, got_rows = {0};
        record_batch(wanted, &wanted_rows);
        record_batch(got, &got_rows);
        assert_true(matches(&wanted_rows, got_rows));
        dlpk_buffer_free(&wanted_rows);
    }
    rules->epoch += !wanted;
    rules->taken = wanted ? rules->taken + 1 : 0;
    dlpk_batch_release(wanted);
    dlpk_batch_release(got);
    dlpk_loader_destroy(fresh);
}

static void make_random_call(dlpk_loader *loader, model *rules, dlpk_random *random)
{
    static const uint64_t indices[SAMPLES] = {7, 1, 1, 9, 4, 0, 3, 8, 2, 2};
    dlpk_loader_options *latest = &rules->latest;
    switch (dlpk_random_below(random, 12)) {
    case 0:
        latest->indices = indices;
        latest->index_count = 1 + dlpk_random_below(random, SAMPLES);
        CHECK_OK(dlpk_loader_set_indices(loader, indices, latest->index_count, TEST_ERROR));
        break;
    case 1:
        latest->weighting = one_in(random, 2) ? DLPK_WEIGHTS_BALANCED : DLPK_WEIGHTS_NONE;
        CHECK_OK(dlpk_loader_set_weights(loader, latest->weighting, NULL, 0, TEST_ERROR));
        break;
    case 2:
        latest->pipeline = one_in(random, 2) ? TRAINING : "random_crop(5)";
        CHECK_OK(dlpk_loader_set_pipeline(loader, latest->pipeline, TEST_ERROR));
        break;
    case 3:
        rules->epoch += dlpk_random_below(random, 3);
        rules->taken = 0;
        CHECK_OK(dlpk_loader_set_epoch(loader, rules->epoch, TEST_ERROR));
        break;
    case 4:
        rules->epoch += rules->taken > 0;
        rules->taken = 0;
        CHECK_OK(dlpk_loader_end_pass(loader, TEST_ERROR));
        break;
    default:
        check_next_batch(loader, rules);
    }
}

static void test_no_mix_of_calls_lets_a_stale_prefetched_batch_through(void **state)
{
    (void)state;
    for (uint32_t prefetch = 1; prefetch <= 9; prefetch += 4) {
        model rules = {.latest = options_for(TRAINING, 2)};
        rules.latest.shuffle = DLPK_SHUFFLE_ON;
        rules.latest.prefetch = prefetch;
        dlpk_loader *loader = open_loader(pack, &rules.latest);
        dlpk_random random = {prefetch};
        for (int call = 0; call < 400; call++) {
            make_random_call(loader, &rules, &random);
            assert_int_equal(dlpk_loader_epoch(loader), rules.epoch);
        }
        dlpk_loader_destroy(loader);
    }
}

static dlpk_stats stats_of(const dlpk_loader *loader)
{
    dlpk_stats stats = DLPK_STATS_INIT;
    CHECK_OK(dlpk_loader_stats(loader, &stats, TEST_ERROR));
    return stats;
}

static void test_stand_ins_come_from_the_selection_and_are_counted(void **state)
{
    (void)state;
    dlpk_loader *loader = open_watched(DLPK_ON_ERROR_SKIP, 1 << 2 | 1 << 8);
    assert_true(stats_of(loader).elapsed_seconds == 0);
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(8, 2, 5, 2, 8), TEST_ERROR));
    CHECK_PASS(loader, "(5) (5) 5 (5)|(5)");
    dlpk_stats stats = stats_of(loader);
    assert_int_equal(stats.batches, 2);
    assert_int_equal(stats.samples, 5);
    assert_int_equal(stats.skipped, 4);
    assert_int_equal(stats.threads, 3);
    assert_true(stats.bytes_read > 0);
    assert_true(stats.wait_seconds > 0 && stats.wait_seconds <= stats.elapsed_seconds);
    dlpk_loader_destroy(loader);
}

static void test_stats_fill_no_more_than_the_callers_struct(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    skip_batches(loader, 1);
    dlpk_stats stats = {.samples = 77};
    CHECK_FAILS(dlpk_loader_stats(loader, &stats, TEST_ERROR), DLPK_ERR_ARGUMENT, "STATS_INIT");
    stats.struct_size = offsetof(dlpk_stats, samples);
    CHECK_OK(dlpk_loader_stats(loader, &stats, TEST_ERROR));
    assert_int_equal(stats.batches, 1);
    assert_int_equal(stats.samples, 77);
    dlpk_loader_destroy(loader);
}

static void test_a_child_process_is_refused_every_change(void **state)
{
    (void)state;
    dlpk_loader *loader = open_sound();
    skip_batches(loader, 1);
    dlpk_state saved = saved_state(loader);
    pid_t child = fork();
    if (child == 0)
        _exit(dlpk_loader_end_pass(loader, NULL) != DLPK_ERR_STATE ||
              dlpk_loader_set_indices(loader, NULL, 0, NULL) != DLPK_ERR_STATE ||
              dlpk_loader_set_weights(loader, 0, NULL, 0, NULL) != DLPK_ERR_STATE ||
              dlpk_loader_set_pipeline(loader, NULL, NULL) != DLPK_ERR_STATE ||
              dlpk_loader_restore(loader, saved.text, NULL) != DLPK_ERR_STATE);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    dlpk_loader_destroy(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_end_pass_leaves_only_a_pass_that_is_under_way),
        cmocka_unit_test(test_naming_an_epoch_that_was_left_restarts_it),
        cmocka_unit_test(test_going_to_the_prefetched_epoch_reads_nothing_twice),
        cmocka_unit_test(test_setters_wait_for_the_next_pass_wherever_they_are_called),
        cmocka_unit_test(test_indices_and_weights_are_replaced_apart),
        cmocka_unit_test(test_a_selection_may_grow_past_its_first_size_and_not_below_a_step),
        cmocka_unit_test(test_a_new_pipeline_starts_with_the_next_pass),
        cmocka_unit_test(test_a_setter_that_fails_changes_nothing),
        cmocka_unit_test(test_no_mix_of_calls_lets_a_stale_prefetched_batch_through),
        cmocka_unit_test(test_stand_ins_come_from_the_selection_and_are_counted),
        cmocka_unit_test(test_stats_fill_no_more_than_the_callers_struct),
        cmocka_unit_test(test_a_child_process_is_refused_every_change),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
