/* Teams of real loaders, which must together deliver what a single one does, pixels included. */
#include "tests/loader/chance.h"
#include "tests/loader/passes.h"

enum { SAMPLES = 45, MOST_RANKS = 9, CASES = 60, EPOCHS = 2 };

static const char *pack, *small_pack;

static int set_up(void **state)
{
    (void)state;
    pack = make_pack("ranks.dlpk", SAMPLES, 16);
    small_pack = make_pack("small.dlpk", 7, 16);
    return 0;
}

static void test_the_tail_is_spread_padded_or_dropped(void **state)
{
    (void)state;
    static const struct {
        dlpk_loader_options options;
        const char *passes[MOST_RANKS];
    } cases[] = {
        {{.batch_size = 2, .world_size = 2}, {"0 2|4 6", "1 3|5"}},
        {{.batch_size = 2, .world_size = 3}, {"0 3|6", "1 4|(0)", "2 5|(1)"}},
        {{.batch_size = 2, .world_size = 2, .pad_last = true}, {"0 2|4 6", "1 3|5 (0)"}},
        {{.batch_size = 2, .world_size = 2, .drop_last = true}, {"0 2", "1 3"}},
        {{.batch_size = 10, .world_size = 1, .pad_last = true}, {"0 1 2 3 4 5 6 (0) (1) (2)"}},
        {{.batch_size = 4, .world_size = 9}, {"0", "1", "2", "3", "4", "5", "6", "(0)", "(1)"}},
        {{.batch_size = 9, .world_size = 2, .repeats = 2}, {"0 1 2 3 4 5 6", "0 1 2 3 4 5 6"}},
    };
    for (size_t i = 0; i < DLPK_COUNT(cases); i++) {
        dlpk_loader_options options = cases[i].options;
        options.struct_size = sizeof options;
        for (; options.rank < options.world_size; options.rank++) {
            dlpk_loader *loader = open_loader(small_pack, &options);
            CHECK_PASS(loader, cases[i].passes[options.rank]);
            CHECK_PASS(loader, cases[i].passes[options.rank]);
            dlpk_loader_destroy(loader);
        }
    }
}

static void test_repeats_are_augmented_afresh(void **state)
{
    (void)state;
    dlpk_loader_options options = options_for(TRAINING, SAMPLES);
    options.repeats = options.world_size = 2;
    dlpk_buffer first = record_first_epoch(pack, &options);
    options.rank = 1;
    assert_false(matches(&first, record_first_epoch(pack, &options)));
    dlpk_buffer_free(&first);
}

typedef struct scenario {
    int number;
    dlpk_random random;
    dlpk_loader_options options;
    uint64_t indices[SAMPLES];
    double weights[SAMPLES];

    /* What a single loader delivers: rows of `row_size` bytes, epoch after epoch. */
    dlpk_buffer wanted;
    size_t row_size;
    uint64_t epoch_size;

    uint64_t delivered; /* over all epochs */
    dlpk_state state;
} scenario;

/* Sample 1 passes every filter, and is always among the indices, with a weight. */
static void choose_options(scenario *test)
{
    static const char *const filters[] = {NULL, NULL, "label != 'ant'", "label in (2, 4)"};
    dlpk_random *random = &test->random;
    dlpk_loader_options *options = &test->options;
    options->seed = dlpk_random_bits(random);
    options->shuffle = one_in(random, 4) ? DLPK_SHUFFLE_OFF : DLPK_SHUFFLE_ON;
    options->repeats = one_in(random, 3) ? (uint32_t)some(random, 3) : 0;
    options->epoch_size = one_in(random, 3) ? some(random, 2 * (uint64_t)SAMPLES) : 0;
    options->filter = filters[dlpk_random_below(random, DLPK_COUNT(filters))];
    for (size_t i = 0; i < SAMPLES; i++) {
        test->indices[i] = i ? dlpk_random_below(random, SAMPLES) : 1;
        test->weights[i] = (double)dlpk_random_below(random, 4) + (i == 1 || i == 2);
    }
    if (one_in(random, 3)) {
        options->indices = test->indices;
        options->index_count = 1 + dlpk_random_below(random, SAMPLES);
    }
    options->weighting = one_in(random, 2) ? 1 + dlpk_random_below(random, 3) : DLPK_WEIGHTS_NONE;
    if (options->weighting == DLPK_WEIGHTS_SAMPLES || options->weighting == DLPK_WEIGHTS_CLASSES) {
        options->weights = test->weights;
        options->weight_count = options->weighting == DLPK_WEIGHTS_SAMPLES ? SAMPLES : CLASS_COUNT;
    }
}

static void record_single_loader(scenario *test)
{
    dlpk_loader *loader = open_loader(pack, &test->options);
    test->epoch_size = dlpk_loader_steps(loader);
    test->state = saved_state(loader);
    for (int epoch = 0; epoch < EPOCHS; epoch++)
        for (dlpk_batch *batch; (batch = next_or_end(loader)); dlpk_batch_release(batch))
            record_batch(batch, &test->wanted);
    test->row_size = test->wanted.size / (EPOCHS * test->epoch_size);
    dlpk_loader_destroy(loader);
}

/* Compares the valid rows of a rank's batch with the single loader's, and counts them. */
static uint64_t check_batch(const scenario *test, const dlpk_batch *batch, uint32_t rank,
                            uint32_t ranks)
{
    dlpk_buffer got = {0};
    record_batch(batch, &got);
    uint64_t at = test->delivered, valid = 0;
    for (uint64_t position = at % test->epoch_size; position % ranks != rank; position++)
        at++;
    for (size_t row = 0; row < dlpk_batch_rows(batch); row++, at += ranks) {
        if (!int_at(batch, "valid", row))
            continue;
        CHECK(got.data && test->wanted.data && (at + 1) * test->row_size <= test->wanted.size &&
                  memcmp(got.data + row * test->row_size, test->wanted.data + at * test->row_size,
                         test->row_size) == 0,
              "case %d: place %d differs", test->number, (int)at);
        valid++;
    }
    dlpk_buffer_free(&got);
    return valid;
}

/* One call on every rank, which must all give a batch or all report the end. */
static void take_step(scenario *test, dlpk_loader **team, uint32_t ranks)
{
    uint64_t valid = 0, ends = 0;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        dlpk_batch *batch = next_or_end(team[rank]);
        valid += batch ? check_batch(test, batch, rank, ranks) : 0;
        ends += !batch;
        dlpk_batch_release(batch);
        assert_string_equal(saved_state(team[rank]).text, saved_state(team[0]).text);
    }
    test->delivered += valid;
    CHECK(ends == 0 || (ends == ranks && test->delivered % test->epoch_size == 0),
          "case %d: the epoch ended out of step", test->number);
}

/* Restores the state into a new team, takes a few steps, and saves. */
static void run_job(scenario *test)
{
    dlpk_random *random = &test->random;
    dlpk_loader *team[MOST_RANKS] = {0};
    dlpk_loader_options options = test->options;
    options.world_size = (uint32_t)some(random, MOST_RANKS);
    options.batch_size = (uint32_t)some(random, 8);
    options.pad_last = one_in(random, 4);
    for (; options.rank < options.world_size; options.rank++) {
        options.threads = (uint32_t)some(random, 3);
        dlpk_loader *loader = team[options.rank] = open_loader(pack, &options);
        CHECK_OK(dlpk_loader_restore(loader, test->state.text, TEST_ERROR));
        assert_string_equal(saved_state(loader).text, test->state.text);
        CHECK_OK(dlpk_loader_set_epoch(loader, dlpk_loader_epoch(loader), TEST_ERROR));
    }
    for (uint64_t steps = some(random, 8); steps > 0 && dlpk_loader_epoch(team[0]) < EPOCHS;
         steps--)
        take_step(test, team, options.world_size);
    test->state = saved_state(team[0]);
    for (uint32_t rank = 0; rank < options.world_size; rank++)
        dlpk_loader_destroy(team[rank]);
}

static void test_jobs_of_any_shape_resume_each_other_exactly(void **state)
{
    (void)state;
    for (int number = 0; number < CASES; number++) {
        scenario test = {.number = number,
                         .random = {dlpk_mix((uint64_t)number)},
                         .options = options_for("random_resized_crop(8) | hflip", 1)};
        choose_options(&test);
        record_single_loader(&test);
        while (test.delivered < EPOCHS * test.epoch_size)
            run_job(&test);
        assert_int_equal(test.delivered, EPOCHS * test.epoch_size);
        dlpk_buffer_free(&test.wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_tail_is_spread_padded_or_dropped),
        cmocka_unit_test(test_repeats_are_augmented_afresh),
        cmocka_unit_test(test_jobs_of_any_shape_resume_each_other_exactly),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
