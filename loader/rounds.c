/* Saved states rely on these lists as on the sequence, so what is computed here must not change. */
#include "loader/rounds.h"

#include <pthread.h>

#include "base/random.h"

/* Threads work on both sides of a round's end, and reading ahead goes further. */
enum { KEPT_ROUNDS = 3 };

enum { FOR_ORDER = 1, FOR_TICKETS = 2, FOR_OFFSET = 3, FOR_START = 4 };

struct dlpk_rounds {
    dlpk_deck deck;
    dlpk_round kept[KEPT_ROUNDS];
    size_t oldest;
    _Alignas(DLPK_CACHE_LINE) pthread_rwlock_t lock;
};

dlpk_status dlpk_rounds_create(dlpk_dataset *dataset, const dlpk_selection *selection,
                               dlpk_rounds **out, dlpk_error *error)
{
    dlpk_rounds *rounds = dlpk_alloc_aligned(_Alignof(dlpk_rounds), sizeof *rounds, error);
    if (!rounds)
        return DLPK_ERR_MEMORY;
    *rounds = (dlpk_rounds){0};
    /* Else many readers of one round could keep the thread that needs the next waiting. */
    pthread_rwlockattr_t fair;
    pthread_rwlockattr_init(&fair);
#ifdef __GLIBC__
    pthread_rwlockattr_setkind_np(&fair, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
    pthread_rwlock_init(&rounds->lock, &fair);
    pthread_rwlockattr_destroy(&fair);

    dlpk_status status = dlpk_deck_init(dataset, selection, &rounds->deck, error);
    for (size_t i = 0; i < KEPT_ROUNDS && status == DLPK_OK; i++) {
        /* One card may be cut in two, and the end takes an entry. */
        rounds->kept[i].stretches =
            dlpk_alloc(rounds->deck.card_count + 2, sizeof(dlpk_stretch), error);
        status = rounds->kept[i].stretches ? DLPK_OK : DLPK_ERR_MEMORY;
    }
    if (status == DLPK_OK)
        *out = rounds;
    else
        dlpk_rounds_destroy(rounds);
    return status;
}

void dlpk_rounds_destroy(dlpk_rounds *rounds)
{
    if (!rounds)
        return;
    for (size_t i = 0; i < KEPT_ROUNDS; i++)
        free(rounds->kept[i].stretches);
    dlpk_deck_free(&rounds->deck);
    pthread_rwlock_destroy(&rounds->lock);
    free(rounds);
}

const dlpk_deck *dlpk_rounds_deck(const dlpk_rounds *rounds)
{
    return &rounds->deck;
}

/* Adds what a card's samples, from `start` up to `end` in a list of all, have in common with
 * `wanted`. Until the round is shuffled, a stretch has its length in place of its start. */
static void add_overlap(dlpk_round *round, uint64_t card, uint64_t start, uint64_t end,
                        dlpk_range wanted)
{
    uint64_t from = DLPK_MAX(start, wanted.offset), to = DLPK_MIN(end, wanted.offset + wanted.size);
    if (from < to)
        round->stretches[round->count++] = (dlpk_stretch){card, from - start, to - from};
}

/* Lays all cards in a ring, and takes the round's samples from one place on. With weights, the
 * draws lie evenly spaced over the cards' tickets from a random offset, which gives each card the
 * number that it should have on average, give or take one. */
static void choose(const dlpk_deck *deck, dlpk_round *round)
{
    const dlpk_round_name *name = &round->name;
    uint64_t all = deck->samples.count, key = name->cycle_key, first = name->first, offset = 0;
    if (deck->tickets) {
        key = dlpk_derive(name->key, FOR_TICKETS);
        offset = dlpk_random_below(&(dlpk_random){dlpk_derive(key, FOR_OFFSET)}, deck->tickets);
        first = dlpk_random_below(&(dlpk_random){dlpk_derive(key, FOR_START)}, all);
    }
    bool is_whole = name->size == all;
    dlpk_range head = {is_whole ? 0 : first, name->size};
    dlpk_range wrapped = {0, DLPK_MAX(head.offset + head.size, all) - all};
    round->count = 0;
    for (uint64_t i = 0, start = 0, tickets = 0; i < deck->card_count; i++) {
        uint64_t card = is_whole && !deck->tickets ? i : dlpk_permute(key, deck->card_count, i);
        tickets += deck->cards[card].tickets;
        uint64_t end = deck->tickets
                           ? (uint64_t)(((__uint128_t)tickets * all + offset) / deck->tickets)
                           : start + deck->cards[card].count;
        add_overlap(round, card, start, end, head);
        add_overlap(round, card, start, end, wrapped);
        start = end;
    }
}

static void shuffle(dlpk_round *round)
{
    dlpk_random random = {dlpk_derive(round->name.key, FOR_ORDER)};
    dlpk_stretch *stretches = round->stretches;
    uint64_t start = 0;
    for (uint64_t i = 0; i < round->count; i++) {
        dlpk_stretch *other = &stretches[i + dlpk_random_below(&random, round->count - i)];
        dlpk_stretch drawn = *other;
        *other = stretches[i];
        stretches[i] = (dlpk_stretch){drawn.card, drawn.skip, start};
        start += drawn.start;
    }
    stretches[round->count] = (dlpk_stretch){.start = start};
}

static const dlpk_round *find_kept(const dlpk_rounds *rounds, const dlpk_round_name *name)
{
    for (size_t i = 0; i < KEPT_ROUNDS; i++)
        if (memcmp(&rounds->kept[i].name, name, sizeof *name) == 0)
            return &rounds->kept[i];
    return NULL;
}

const dlpk_round *dlpk_rounds_borrow(dlpk_rounds *rounds, const dlpk_round_name *name)
{
    pthread_rwlock_rdlock(&rounds->lock);
    const dlpk_round *found = find_kept(rounds, name);
    if (found)
        return found;
    pthread_rwlock_unlock(&rounds->lock);
    pthread_rwlock_wrlock(&rounds->lock);
    found = find_kept(rounds, name);
    if (found)
        return found;
    dlpk_round *made = &rounds->kept[rounds->oldest++ % KEPT_ROUNDS];
    made->name = *name;
    choose(&rounds->deck, made);
    shuffle(made);
    return made;
}

void dlpk_rounds_give_back(dlpk_rounds *rounds)
{
    pthread_rwlock_unlock(&rounds->lock);
}

uint64_t dlpk_round_find(const dlpk_round *round, uint64_t at)
{
    uint64_t first = 0;
    for (uint64_t count = round->count; count > 1; count -= count / 2) {
        if (round->stretches[first + count / 2].start <= at)
            first += count / 2;
    }
    return first;
}
