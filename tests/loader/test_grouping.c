/* group_by: like shapes together, and every promise of the order kept. */
#include "tests/loader/passes.h"

/* More than two windows, and no multiple of any step below. */
enum { SAMPLES = 4999, WINDOW = 2048 };

static const char *pack;

static int32_t width_of(int64_t sample)
{
    return 1 + (int32_t)(dlpk_mix(sample) % 7);
}

static const char *make_strips(void)
{
    static const dlpk_field_spec fields[] = {{"image", "image", NULL}};
    static const uint8_t pixels[4 * 7];
    const char *path = test_scratch_path("strips.dlpk");
    dlpk_writer *writer = start_pack(path, fields, 1);
    for (int64_t i = 0; i < SAMPLES; i++) {
        dlpk_value value = {pixels, 4 * (size_t)width_of(i), .shape = {4, width_of(i)}, .ndim = 2};
        CHECK_OK(dlpk_writer_add(writer, "strip", &value, 1, TEST_ERROR));
    }
    finish_pack(writer);
    return path;
}

static dlpk_loader_options grouped(uint32_t batch_size)
{
    static const char *const fields[] = {"index", "valid"};
    dlpk_loader_options options = options_for(NULL, batch_size);
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.shuffle = DLPK_SHUFFLE_ON;
    options.group_by = DLPK_GROUP_BY_ASPECT;
    return options;
}

/* Takes up to `steps` steps on each rank, from `state` unless that is empty, and then updates it.
 * Notes each position's sample. */
static void run_ranks(dlpk_loader_options options, uint64_t steps, dlpk_state *state,
                      uint64_t start, int64_t *sequence)
{
    dlpk_state from = *state;
    uint64_t ranks = DLPK_MAX(options.world_size, 1), first_taken = 0;
    for (options.rank = 0; options.rank < ranks; options.rank++) {
        dlpk_loader *loader = open_loader(pack, &options);
        if (from.text[0])
            CHECK_OK(dlpk_loader_restore(loader, from.text, TEST_ERROR));
        uint64_t taken = 0, position = start + (options.rank + ranks - start % ranks) % ranks;
        for (dlpk_batch *batch; taken < steps && (batch = next_or_end(loader)); taken++) {
            for (size_t row = 0; row < dlpk_batch_rows(batch); row++, position += ranks)
                if (int_at(batch, "valid", row))
                    sequence[position] = int_at(batch, "index", row);
            dlpk_batch_release(batch);
        }
        first_taken = options.rank == 0 ? taken : first_taken;
        assert_int_equal(taken, first_taken);
        *state = saved_state(loader);
        dlpk_loader_destroy(loader);
    }
}

static void run_epoch(dlpk_loader_options options, int64_t *sequence)
{
    run_ranks(options, UINT64_MAX, &(dlpk_state){""}, 0, sequence);
}

static void test_samples_stay_in_their_window_and_meet_their_like(void **state)
{
    (void)state;
    static int64_t plain[SAMPLES], sequence[SAMPLES], window_of[SAMPLES];
    dlpk_loader_options options = grouped(64);
    run_epoch(options, sequence);
    options.group_by = DLPK_GROUP_BY_NONE;
    run_epoch(options, plain);
    for (int64_t at = 0; at < SAMPLES; at++)
        window_of[plain[at]] = at / WINDOW;
    int changes = 0;
    for (int64_t at = 0; at < SAMPLES; at++) {
        assert_int_equal(window_of[sequence[at]], at / WINDOW);
        window_of[sequence[at]] = -1; /* so that a second visit fails */
        int step = at % WINDOW ? abs(width_of(sequence[at]) - width_of(sequence[at - 1])) : 0;
        assert_in_range(step, 0, 1);
        changes += step;
    }
    assert_in_range(changes, 3 * 11, 3 * 12); /* there and back through seven widths */
}

static void test_any_ranks_and_batches_resume_the_same_sequence(void **state)
{
    (void)state;
    enum { SIZE = 2 * SAMPLES - 1 };
    static int64_t whole[SIZE], pieced[SIZE];
    for (int weighted = 0; weighted < 2; weighted++) {
        static double weights[SAMPLES];
        for (int64_t i = 0; i < SAMPLES; i++)
            weights[i] = (double)(i % 3);
        dlpk_loader_options options = grouped(100);
        options.repeats = 2;
        options.epoch_size = SIZE;
        options.weighting = weighted ? DLPK_WEIGHTS_SAMPLES : DLPK_WEIGHTS_NONE;
        options.weights = weighted ? weights : NULL;
        options.weight_count = weighted ? SAMPLES : 0;
        run_epoch(options, whole);
        for (int64_t at = 1; at < SIZE; at += 2)
            assert_int_equal(whole[at], whole[at - 1]);

        memset(pieced, 0xFF, sizeof pieced);
        dlpk_state saved = {""};
        options.world_size = 3;
        options.batch_size = 37;
        run_ranks(options, 41, &saved, 0, pieced);
        options.world_size = 4;
        options.batch_size = 50;
        options.pad_last = true;
        run_ranks(options, UINT64_MAX, &saved, (uint64_t)41 * 3 * 37, pieced);
        assert_memory_equal(pieced, whole, sizeof whole);
    }
}

static void test_drop_last_prefers_no_shape(void **state)
{
    (void)state;
    dlpk_loader_options options = grouped(8);
    options.indices = (const uint64_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8};
    options.index_count = 9;
    options.drop_last = true;
    dlpk_loader *loader = open_loader(pack, &options);
    int dropped[9] = {0};
    for (int epoch = 0; epoch < 900; epoch++) {
        dlpk_batch *batch = next_batch(loader);
        int64_t missing = 8 * 9 / 2;
        for (size_t row = 0; row < 8; row++)
            missing -= int_at(batch, "index", row);
        dropped[missing]++;
        dlpk_batch_release(batch);
        assert_null(next_or_end(loader));
    }
    for (int i = 0; i < 9; i++)
        assert_in_range(dropped[i], 100 - 38, 100 + 38); /* four standard deviations */
    dlpk_loader_destroy(loader);
}

static void test_new_indices_are_grouped_afresh(void **state)
{
    (void)state;
    dlpk_loader_options options = grouped(3);
    options.shuffle = DLPK_SHUFFLE_OFF;
    dlpk_loader *loader = open_loader(pack, &options);
    skip_batches(loader, 1);
    CHECK_OK(dlpk_loader_set_indices(loader, INDICES(9, 9), TEST_ERROR));
    CHECK_OK(dlpk_loader_set_epoch(loader, 0, TEST_ERROR));
    CHECK_PASS(loader, "9 9");
    dlpk_loader_destroy(loader);
}

/* Saved states rely on this order, so it must never change. */
static void test_the_order_is_pinned_and_a_state_says_so(void **state)
{
    (void)state;
    dlpk_loader_options options = grouped(4);
    options.epoch_size = 10;
    dlpk_loader *loader = open_loader(pack, &options);
    dlpk_state with = saved_state(loader);
    CHECK_PASS(loader, "589 3855 1449 117|3332 2401 4813 3665|2161 99");
    options.group_by = DLPK_GROUP_BY_NONE;
    dlpk_loader *other = open_loader(pack, &options);
    dlpk_state without = saved_state(other);
    assert_null(strstr(without.text, "group_by"));
    CHECK_FAILS(dlpk_loader_restore(other, with.text, TEST_ERROR), DLPK_ERR_ARGUMENT, "group_by=1");
    CHECK_FAILS(dlpk_loader_restore(loader, without.text, TEST_ERROR), DLPK_ERR_ARGUMENT,
                "group_by=0");
    dlpk_loader_destroy(loader);
    dlpk_loader_destroy(other);
}

int main(void)
{
    pack = make_strips();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_samples_stay_in_their_window_and_meet_their_like),
        cmocka_unit_test(test_any_ranks_and_batches_resume_the_same_sequence),
        cmocka_unit_test(test_drop_last_prefers_no_shape),
        cmocka_unit_test(test_new_indices_are_grouped_afresh),
        cmocka_unit_test(test_the_order_is_pinned_and_a_state_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
