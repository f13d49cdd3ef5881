/* Seeded properties of the order's pure functions, which can stand for any number of ranks. */
#include <math.h>

#include "loader/order.h"
#include "tests/loader/chance.h"

enum { MOST_SAMPLES = 3000, CASES = 400 };

/* The filter is one digit d, and passes the samples that d does not divide. */
static bool passes(const char *filter, uint64_t sample)
{
    return !filter || sample % (uint64_t)(filter[0] - '0') != 0;
}

static dlpk_status select_samples(void *context, const char *filter, uint64_t **samples,
                                  uint64_t *count, dlpk_error *error)
{
    uint64_t all = *(const uint64_t *)context;
    *samples = dlpk_alloc(all, sizeof **samples, error);
    CHECK(*samples, "out of memory");
    *count = 0;
    for (uint64_t i = 0; i < all; i++)
        if (passes(filter, i))
            (*samples)[(*count)++] = i;
    return DLPK_OK;
}

static dlpk_order make_order(uint64_t sample_count, const dlpk_loader_options *options)
{
    static const dlpk_provider_ops ops = {.select = select_samples};
    dlpk_provider provider = {.ops = &ops, .context = &sample_count, .sample_count = sample_count};
    dlpk_order order;
    CHECK_OK(dlpk_order_init(&provider, options, &order, TEST_ERROR));
    return order;
}

static uint64_t sample_at(const dlpk_order *order, uint64_t epoch, uint64_t position)
{
    return dlpk_order_pick(order, (dlpk_place){epoch, position}).sample;
}

typedef struct scenario {
    int number;
    dlpk_random random;
    dlpk_loader_options options;
    uint64_t sample_count, selected_count;
    uint64_t indices[MOST_SAMPLES], selected[MOST_SAMPLES];
    uint64_t entries[MOST_SAMPLES]; /* how often each sample is in the selection */
    double weights[MOST_SAMPLES];
    dlpk_order order;
} scenario;

/* Sample 1 passes every filter and is always among the indices, with a weight. */
static void choose_selection(scenario *test)
{
    static const char *const filters[] = {NULL, NULL, "2", "7"};
    dlpk_random *random = &test->random;
    dlpk_loader_options *options = &test->options;
    test->sample_count = 1 + some(random, MOST_SAMPLES - 1);
    options->filter = filters[dlpk_random_below(random, DLPK_COUNT(filters))];
    if (one_in(random, 3)) {
        options->indices = test->indices;
        options->index_count = some(random, MOST_SAMPLES);
        for (size_t i = 0; i < options->index_count; i++)
            test->indices[i] = i ? dlpk_random_below(random, test->sample_count) : 1;
    }
    if (one_in(random, 4)) {
        options->weighting = DLPK_WEIGHTS_SAMPLES;
        options->weights = test->weights;
        options->weight_count = test->sample_count;
        for (size_t i = 0; i < test->sample_count; i++)
            test->weights[i] = i == 1 || one_in(random, 2) ? (double)some(random, 1000) : 0;
    }
    for (uint64_t i = 0; i < (options->indices ? options->index_count : test->sample_count); i++) {
        uint64_t sample = options->indices ? test->indices[i] : i;
        if (passes(options->filter, sample)) {
            test->selected[test->selected_count++] = sample;
            test->entries[sample]++;
        }
    }
}

static void for_each_scenario(void (*check)(scenario *))
{
    static scenario test;
    for (int number = 0; number < CASES; number++) {
        test = (scenario){.number = number, .random = {dlpk_mix((uint64_t)number)}};
        dlpk_random *random = &test.random;
        choose_selection(&test);
        test.options.seed = dlpk_random_bits(random);
        test.options.shuffle = one_in(random, 4) ? DLPK_SHUFFLE_OFF : DLPK_SHUFFLE_ON;
        test.options.repeats = one_in(random, 3) ? (uint32_t)some(random, 4) : 0;
        test.options.epoch_size = one_in(random, 2) ? some(random, 2 * (uint64_t)MOST_SAMPLES) : 0;
        test.order = make_order(test.sample_count, &test.options);
        check(&test);
        dlpk_order_free(&test.order);
    }
}

static void choose_ranks(scenario *test)
{
    static const uint32_t large[] = {1024, 1024, 1000, 4099};
    dlpk_random *random = &test->random;
    dlpk_order *order = &test->order;
    order->world_size =
        one_in(random, 5) ? large[dlpk_random_below(random, 4)] : (uint32_t)some(random, 1024);
    order->batch_size = (uint32_t)some(random, 64);
    order->pad_last = one_in(random, 4);
    order->drop_last = !order->pad_last && one_in(random, 3) &&
                       order->size >= (uint64_t)order->world_size * order->batch_size;
}

/* Takes one step on every rank, and counts the positions that it delivers in `seen`. */
static void take_step(scenario *test, dlpk_turn turn, uint8_t *seen)
{
    dlpk_order *order = &test->order;
    uint32_t fewest = UINT32_MAX, most = 0;
    for (order->rank = 0; order->rank < order->world_size; order->rank++) {
        uint32_t rows = dlpk_order_rows(order, turn);
        fewest = DLPK_MIN(fewest, rows);
        most = DLPK_MAX(most, rows);
        for (uint32_t row = 0; row < rows; row++) {
            dlpk_place place = dlpk_order_place(order, turn, row);
            dlpk_pick pick = dlpk_order_pick(order, place);
            CHECK(place.position % order->world_size == order->rank, "case %d", test->number);
            CHECK(test->entries[pick.sample], "case %d: not selected", test->number);
            CHECK(pick.valid || order->pad_last || rows == 1, "case %d: padding", test->number);
            if (pick.valid)
                seen[place.position]++;
        }
    }
    bool full = order->pad_last || order->drop_last || dlpk_order_steps_from(order, turn.start) > 1;
    CHECK(fewest >= (full ? order->batch_size : 1) && most <= order->batch_size &&
              most - fewest <= 1,
          "case %d: from %u to %u rows", test->number, fewest, most);
}

/* Goes through an epoch, and after a few steps at a time goes on with other ranks and batches. */
static void check_dealing(scenario *test)
{
    const dlpk_order *order = &test->order;
    uint8_t *seen = dlpk_alloc_zeroed(order->size, 1, NULL);
    CHECK(seen, "out of memory");
    uint64_t position = 0, left;
    do {
        choose_ranks(test);
        left = dlpk_order_steps_from(order, position);
        dlpk_turn first = {7, position}, after = dlpk_order_advance(order, first, left);
        CHECK(after.epoch == 8 && after.start == 0, "case %d: the end", test->number);
        uint64_t steps = left == 0 || one_in(&test->random, 3) ? left : some(&test->random, left);
        for (uint64_t step = 0; step < steps; step++, left--) {
            dlpk_turn turn = dlpk_order_advance(order, first, step);
            take_step(test, turn, seen);
            position = dlpk_order_turn_end(order, turn);
        }
    } while (left > 0);
    uint64_t dropped = order->size - position;
    CHECK(dropped < (order->drop_last ? (uint64_t)order->world_size * order->batch_size : 1),
          "case %d: too much is dropped", test->number);
    for (uint64_t at = 0; at < order->size; at++)
        CHECK(seen[at] == (at < position), "case %d: position %d came %d times", test->number,
              (int)at, seen[at]);
    free(seen);
}

static void test_each_position_comes_once_through_any_changes_of_ranks_and_batches(void **state)
{
    (void)state;
    for_each_scenario(check_dealing);
}

static void check_size_and_repeats(scenario *test)
{
    const dlpk_order *order = &test->order;
    uint64_t repeats = DLPK_MAX(test->options.repeats, 1), size = test->options.epoch_size;
    assert_int_equal(order->size, size ? size : test->selected_count * repeats);
    for (uint64_t at = 1; at < order->size; at++) {
        if (at % repeats == 0)
            continue;
        CHECK(sample_at(order, 2, at) == sample_at(order, 2, at - 1), "case %d", test->number);
        CHECK(dlpk_order_key(order, (dlpk_place){2, at}, 0) !=
                  dlpk_order_key(order, (dlpk_place){2, at - 1}, 0),
              "case %d", test->number);
    }
}

static void test_repeats_are_neighbours_with_random_choices_of_their_own(void **state)
{
    (void)state;
    for_each_scenario(check_size_and_repeats);
}

static void check_counts_are_even(const scenario *test, const uint64_t *counts, uint64_t draws)
{
    uint64_t fewest = draws / test->selected_count, most = DLPK_DIV_UP(draws, test->selected_count);
    for (uint64_t i = 0; i < test->sample_count; i++)
        CHECK(counts[i] >= fewest * test->entries[i] && counts[i] <= most * test->entries[i],
              "case %d: sample %d came %d times", test->number, (int)i, (int)counts[i]);
}

static void check_evenness(scenario *test)
{
    const dlpk_order *order = &test->order;
    uint64_t so_far[MOST_SAMPLES] = {0}, all_draws = 0;
    for (uint64_t epoch = 0; epoch < 9 && !test->options.weights; epoch++) {
        uint64_t counts[MOST_SAMPLES] = {0}, draws = 0;
        for (uint64_t at = 0; at < order->size; at += order->repeats, draws++, all_draws++) {
            uint64_t sample = sample_at(order, epoch, at);
            counts[sample]++;
            so_far[sample]++;
            CHECK(order->shuffle || sample == test->selected[all_draws % test->selected_count],
                  "case %d: out of order", test->number);
        }
        check_counts_are_even(test, counts, draws);
        check_counts_are_even(test, so_far, all_draws);
    }
}

static void test_samples_are_used_evenly_within_an_epoch_and_over_many(void **state)
{
    (void)state;
    for_each_scenario(check_evenness);
}

static void check_eligibility(scenario *test)
{
    const dlpk_order *order = &test->order;
    for (uint64_t at = 0; at < order->size; at++) {
        uint32_t attempt = (uint32_t)(at % dlpk_order_substitute_count(order));
        dlpk_pick stand_in = dlpk_order_substitute(order, (dlpk_place){1, at}, attempt);
        assert_false(stand_in.valid);
        const uint64_t samples[] = {stand_in.sample, sample_at(order, 1, at)};
        for (size_t i = 0; i < DLPK_COUNT(samples); i++)
            CHECK(test->entries[samples[i]] &&
                      (!test->options.weights || test->weights[samples[i]] > 0),
                  "case %d: sample %d came", test->number, (int)samples[i]);
    }
}

static void test_samples_and_stand_ins_are_selected_and_have_a_weight(void **state)
{
    (void)state;
    for_each_scenario(check_eligibility);
}

static void test_short_epochs_do_not_come_back_with_the_same_samples(void **state)
{
    (void)state;
    dlpk_order order =
        make_order(60, &(dlpk_loader_options){.shuffle = DLPK_SHUFFLE_ON, .epoch_size = 20});
    uint64_t members[12] = {0};
    for (uint64_t epoch = 0; epoch < DLPK_COUNT(members); epoch++) {
        for (uint64_t at = 0; at < order.size; at++)
            members[epoch] |= 1ULL << sample_at(&order, epoch, at);
        for (uint64_t earlier = 0; earlier < epoch; earlier++)
            assert_int_not_equal(members[epoch], members[earlier]);
    }
    dlpk_order_free(&order);
}

/* An array for each sample could not be allocated at this size. */
static void test_a_huge_dataset_takes_no_memory_and_overflows_nothing(void **state)
{
    (void)state;
    const uint64_t count = (1ULL << 60) + 3;
    dlpk_loader_options options = {
        .batch_size = 1 << 24, .world_size = UINT32_MAX, .rank = 1 << 27, .epoch_size = count - 1};
    dlpk_order order = make_order(count, &options);
    assert_int_equal(dlpk_order_steps(&order), 17);
    assert_int_equal(sample_at(&order, 1000, 0), count - 1000);
    dlpk_turn last = dlpk_order_advance(&order, (dlpk_turn){0, 0}, 16);
    dlpk_place place = dlpk_order_place(&order, last, dlpk_order_rows(&order, last) - 1);
    assert_in_range(place.position, order.size - order.world_size, order.size - 1);
    dlpk_order_free(&order);
}

static void test_every_rank_gets_the_classes_of_a_sorted_source_mixed(void **state)
{
    (void)state;
    enum { CLASSES = 10, EACH = 1000 };
    dlpk_loader_options options = {.shuffle = DLPK_SHUFFLE_ON, .batch_size = 50, .world_size = 8};
    for (; options.epoch_size <= 4000; options.epoch_size += 4000) {
        dlpk_order order = make_order((uint64_t)CLASSES * EACH, &options);
        for (uint64_t step = 0; step < dlpk_order_steps(&order); step++) {
            dlpk_turn turn = dlpk_order_advance(&order, (dlpk_turn){0, 0}, step);
            order.rank = (uint32_t)(step % order.world_size);
            unsigned classes = 0;
            for (uint32_t row = 0; row < order.batch_size; row++)
                classes |=
                    1U << dlpk_order_pick(&order, dlpk_order_place(&order, turn, row)).sample /
                              EACH;
            assert_in_range(__builtin_popcount(classes), CLASSES - 2, CLASSES);
        }
        dlpk_order_free(&order);
    }
}

/* Pearson's statistic has the mean `cells` - 1 and twice that variance. Five deviations are
 * allowed on either side, as draws that are too regular would be wrong as well. */
static void check_fit(const uint64_t *counts, const double *shares, size_t cells, double draws)
{
    double statistic = 0, freedom = (double)cells - 1;
    for (size_t i = 0; i < cells; i++)
        statistic += pow((double)counts[i] - shares[i] * draws, 2) / (shares[i] * draws);
    CHECK(fabs(statistic - freedom) < 5 * sqrt(2 * freedom), "chi-square is %g for %g", statistic,
          freedom);
}

static void test_draws_follow_the_weights_at_any_scale_and_are_independent(void **state)
{
    (void)state;
    enum { COUNT = 20, PAIRS = COUNT * COUNT, DRAWS = 200000 };
    static const double scales[] = {1, 1e-300, 8e306};
    const double sum = COUNT * (COUNT + 1) / 2.0;
    for (size_t scale = 0; scale < DLPK_COUNT(scales); scale++) {
        double weights[COUNT], shares[COUNT][COUNT];
        for (int i = 0; i < COUNT; i++) {
            weights[i] = (i + 1) * scales[scale];
            for (int j = 0; j < COUNT; j++)
                shares[i][j] = (i + 1) / sum * (j + 1) / sum;
        }
        dlpk_order order = make_order(COUNT, &(dlpk_loader_options){
                                                 .seed = scale,
                                                 .weighting = DLPK_WEIGHTS_SAMPLES,
                                                 .weights = weights,
                                                 .weight_count = COUNT,
                                                 .epoch_size = 2 * (uint64_t)DRAWS,
                                             });
        uint64_t neighbours[PAIRS] = {0}, epochs[PAIRS] = {0};
        for (uint64_t at = 0; at < order.size; at += 2) {
            uint64_t first = sample_at(&order, 0, at);
            neighbours[first * COUNT + sample_at(&order, 0, at + 1)]++;
            epochs[first * COUNT + sample_at(&order, 1, at)]++;
        }
        check_fit(neighbours, (const double *)shares, PAIRS, DRAWS);
        check_fit(epochs, (const double *)shares, PAIRS, DRAWS);
        dlpk_order_free(&order);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_position_comes_once_through_any_changes_of_ranks_and_batches),
        cmocka_unit_test(test_repeats_are_neighbours_with_random_choices_of_their_own),
        cmocka_unit_test(test_samples_are_used_evenly_within_an_epoch_and_over_many),
        cmocka_unit_test(test_samples_and_stand_ins_are_selected_and_have_a_weight),
        cmocka_unit_test(test_short_epochs_do_not_come_back_with_the_same_samples),
        cmocka_unit_test(test_a_huge_dataset_takes_no_memory_and_overflows_nothing),
        cmocka_unit_test(test_every_rank_gets_the_classes_of_a_sorted_source_mixed),
        cmocka_unit_test(test_draws_follow_the_weights_at_any_scale_and_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
