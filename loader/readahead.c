#include "loader/readahead.h"

#include <sys/resource.h>

enum {
    DEPTH = 256,              /* samples ahead of the threads; fills the queue of any disk */
    HINTS_AT_ONCE = 32,       /* so that decoding starts while the queue still deepens */
    COLD_ROWS = 4096,         /* how long hints go on after the last wait */
    WATCH_EVERY_NS = 1000000, /* asking the kernel is a system call too */
};

static uint64_t ticket_of(const dlpk_readahead *ahead, uint64_t serial, const dlpk_run *run)
{
    return serial * ahead->order->batch_size + run->first_row;
}

/* Hints the rows from `first` on, counted from the start of the batch at `turn`. */
static void hint(const dlpk_readahead *ahead, void *cursor, dlpk_turn turn, uint64_t first)
{
    const dlpk_order *order = ahead->order;
    uint64_t samples[HINTS_AT_ONCE];
    size_t count = 0;
    for (uint64_t at = first; at < first + HINTS_AT_ONCE; at++) {
        dlpk_turn later = dlpk_order_advance(order, turn, at / order->batch_size);
        uint32_t row = (uint32_t)(at % order->batch_size);
        dlpk_place place = dlpk_order_place(order, later, row);
        dlpk_pick pick;
        if (row < dlpk_order_rows(order, later) &&
            dlpk_grouping_pick(ahead->grouping, order, cursor, place, &pick, NULL) == DLPK_OK)
            samples[count++] = pick.sample;
    }
    ahead->provider->ops->prefetch(cursor, samples, count);
}

/* Hints somewhat more rows than the run uses up, until they reach far enough ahead. */
static void deepen(dlpk_readahead *ahead, void *cursor, dlpk_turn turn, uint64_t serial,
                   const dlpk_run *run)
{
    uint64_t ticket = ticket_of(ahead, serial, run), batch_start = ticket - run->first_row;
    uint64_t goal = ticket + DEPTH + 2 * (uint64_t)ahead->thread_count * run->row_count;
    uint64_t seen = ahead->hinted_until;
    for (uint32_t given = 0; given < 2 * run->row_count && seen < goal;) {
        uint64_t first = DLPK_MAX(seen, ticket);
        if (atomic_compare_exchange_weak(&ahead->hinted_until, &seen, first + HINTS_AT_ONCE)) {
            hint(ahead, cursor, turn, first - batch_start);
            given += HINTS_AT_ONCE;
        }
    }
}

void dlpk_readahead_before(dlpk_readahead *ahead, dlpk_io_watch *watch, void *cursor,
                           dlpk_turn turn, uint64_t serial, const dlpk_run *run)
{
    if (!ahead->provider->ops->prefetch)
        return;
    if (ticket_of(ahead, serial, run) < ahead->cold_until)
        deepen(ahead, cursor, turn, serial, run);
    struct rusage usage;
    watch->watching = run->start_ns >= watch->due_ns && getrusage(RUSAGE_THREAD, &usage) == 0;
    if (watch->watching) {
        watch->due_ns = run->start_ns + WATCH_EVERY_NS;
        watch->sleeps = usage.ru_nvcsw;
    }
}

void dlpk_readahead_after(dlpk_readahead *ahead, dlpk_io_watch *watch, uint64_t serial,
                          const dlpk_run *run)
{
    struct rusage usage;
    if (!watch->watching || getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    /* Reads that our own hints started count too, which keeps the hints going while they work.
     * Some file systems count no reads; there, a thread that keeps falling asleep tells. */
    long reads = usage.ru_inblock + usage.ru_majflt;
    if (reads != watch->reads || usage.ru_nvcsw - watch->sleeps > run->row_count / 4)
        ahead->cold_until = ticket_of(ahead, serial, run) + COLD_ROWS;
    watch->reads = reads;
}
