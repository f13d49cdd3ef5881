#include "loader/ring.h"

#include "loader/readahead.h"
#include "loader/scout.h"

/* Padded, as each thread keeps writing to its own. */
typedef struct thread_state {
    _Alignas(DLPK_CACHE_LINE) dlpk_tools tools;
    dlpk_io_watch watch;
} thread_state;

struct dlpk_ring {
    const dlpk_recipe *recipe;
    dlpk_workers *workers;
    thread_state *threads;
    dlpk_draft *drafts;
    uint32_t thread_count, draft_count; /* made so far; in the end those of the recipe */
    dlpk_readahead readahead;           /* for a loader without a scout */
    dlpk_scout *scout;
    _Atomic uint64_t first_wanted; /* drafts with a lower serial number are given up */

    _Alignas(
        DLPK_CACHE_LINE) uint32_t oldest; /* the open drafts follow one another from this one */
    uint32_t open_count;
    uint64_t serial;
    uint64_t batches, samples, skipped, mixing_ns, gpu_wait_ns;
};

static bool is_wanted(const dlpk_ring *ring, const dlpk_draft *draft)
{
    return draft->serial >= ring->first_wanted;
}

typedef struct errand {
    const dlpk_ring *ring;
    const dlpk_draft *draft;
} errand;

static bool is_given_up(void *context)
{
    const errand *current = context;
    return !is_wanted(current->ring, current->draft);
}

static void load_run(void *context, const dlpk_run *run)
{
    dlpk_ring *ring = context;
    dlpk_draft *draft = &ring->drafts[run->slot];
    thread_state *thread = &ring->threads[run->thread];
    errand current = {ring, draft};
    dlpk_set_wait_check(is_given_up, &current);
    dlpk_meter_start_run(&thread->tools.meter, run->start_ns);
    if (ring->scout)
        dlpk_scout_await(ring->scout, dlpk_order_place(&ring->recipe->order, draft->turn,
                                                       run->first_row + run->row_count - 1));
    else if (!ring->recipe->provider.remote && !ring->recipe->order.rounds)
        dlpk_readahead_before(&ring->readahead, &thread->watch, thread->tools.cursors[0],
                              draft->turn, draft->serial, run);
    for (uint32_t i = 0; i < run->row_count && is_wanted(ring, draft); i++)
        dlpk_draft_load_row(draft, &thread->tools, run->first_row + i);
    dlpk_meter_end_run(&thread->tools.meter);
    if (ring->recipe->trace)
        dlpk_trace_note_run(ring->recipe->trace, run->thread + 1, &thread->tools.meter,
                            draft->serial, run->row_count);
    dlpk_readahead_after(&ring->readahead, &thread->watch, draft->serial, run);
    dlpk_set_wait_check(NULL, NULL);
}

static dlpk_trace_span start_span(const dlpk_ring *ring, dlpk_span_kind kind, uint32_t slot)
{
    return (dlpk_trace_span){.start_ns = ring->recipe->trace ? dlpk_now_ns() : 0,
                             .batch = ring->drafts[slot].serial,
                             .kind = kind};
}

static bool end_sweep(void *context, const dlpk_run *last)
{
    dlpk_ring *ring = context;
    dlpk_draft *draft = &ring->drafts[last->slot];
    dlpk_trace_span span = start_span(ring, DLPK_SPAN_FINISH, last->slot);
    bool again = is_wanted(ring, draft) && dlpk_draft_end_sweep(draft);
    if (ring->recipe->trace)
        dlpk_trace_note(ring->recipe->trace, last->thread + 1, span);
    return again;
}

static uint32_t slot_at(const dlpk_ring *ring, uint32_t from_oldest)
{
    return (ring->oldest + from_oldest) % ring->draft_count;
}

static void start_round(dlpk_ring *ring, uint32_t slot)
{
    dlpk_draft_begin(&ring->drafts[slot]);
    dlpk_workers_post(ring->workers, slot, ring->drafts[slot].row_count);
}

/* Tells the scout that the batches from `first` to `last` are in the making. */
static void aim_scout(dlpk_ring *ring, dlpk_turn first, dlpk_turn last, bool across_epochs)
{
    const dlpk_order *order = &ring->recipe->order;
    if (!ring->scout)
        return;
    dlpk_place end = dlpk_route_end_for(
        ring->recipe, dlpk_order_place(order, last, dlpk_order_rows(order, last) - 1));
    uint64_t last_epoch = DLPK_MAX(last.epoch, first.epoch + across_epochs);
    dlpk_scout_aim(ring->scout, &(dlpk_aim){first, end, first.epoch, last_epoch});
}

void dlpk_ring_rest(dlpk_ring *ring, uint64_t next_epoch)
{
    dlpk_aim aim = {{next_epoch, 0}, {next_epoch, 0}, next_epoch - 1, next_epoch};
    dlpk_scout_aim(ring->scout, &aim);
}

dlpk_status dlpk_ring_fill(dlpk_ring *ring, dlpk_turn first, bool across_epochs, dlpk_error *error)
{
    for (; ring->open_count < ring->draft_count; ring->open_count++, ring->serial++) {
        dlpk_turn turn = dlpk_order_advance(&ring->recipe->order, first, ring->open_count);
        bool may_cross = across_epochs && !ring->recipe->provider.remote;
        if (turn.epoch != first.epoch && !may_cross) {
            aim_scout(ring, first, ring->drafts[slot_at(ring, ring->open_count - 1)].turn,
                      across_epochs);
            break;
        }
        aim_scout(ring, first, turn, across_epochs);
        uint32_t slot = slot_at(ring, ring->open_count);
        dlpk_status status = dlpk_draft_open(&ring->drafts[slot], turn, ring->serial, error);
        if (status != DLPK_OK)
            return ring->open_count > 0 ? DLPK_OK : status;
        start_round(ring, slot);
    }
    return DLPK_OK;
}

static void retire_oldest(dlpk_ring *ring)
{
    dlpk_draft_drop(&ring->drafts[ring->oldest]);
    ring->oldest = slot_at(ring, 1);
    ring->open_count--;
    dlpk_workers_set_oldest(ring->workers, ring->oldest);
}

/* False if the deadline passes first. */
static bool await_gpu(dlpk_ring *ring, uint64_t deadline_ns)
{
    uint64_t start_ns = dlpk_now_ns();
    bool is_decoded = dlpk_cuda_await(ring->drafts[ring->oldest].flight, deadline_ns);
    ring->gpu_wait_ns += dlpk_now_ns() - start_ns;
    return is_decoded;
}

static dlpk_status await_oldest(dlpk_ring *ring, uint64_t deadline_ns, dlpk_error *error)
{
    while (dlpk_workers_wait(ring->workers, ring->oldest, deadline_ns)) {
        if (ring->recipe->cuda && !await_gpu(ring, deadline_ns))
            break;
        dlpk_status status = dlpk_draft_judge(&ring->drafts[ring->oldest], error);
        if (status != DLPK_NOT_READY)
            return status;
        start_round(ring, ring->oldest);
    }
    return DLPK_NOT_READY;
}

dlpk_status dlpk_ring_take(dlpk_ring *ring, uint64_t deadline_ns, dlpk_batch **out, bool *taken,
                           dlpk_error *error)
{
    *taken = false;
    dlpk_trace_span span = start_span(ring, DLPK_SPAN_WAIT, ring->oldest);
    dlpk_status status = await_oldest(ring, deadline_ns, error);
    if (ring->recipe->trace)
        dlpk_trace_note(ring->recipe->trace, 0, span);
    if (status == DLPK_NOT_READY)
        return status;
    if (status == DLPK_OK) {
        dlpk_draft *draft = &ring->drafts[ring->oldest];
        DLPK_TRY(dlpk_draft_deliver(draft, out, error));
        ring->batches++;
        ring->mixing_ns += draft->mixing_ns;
        ring->samples += draft->row_count;
        if (ring->recipe->on_error == DLPK_ON_ERROR_SKIP)
            for (uint32_t row = 0; row < draft->row_count; row++)
                ring->skipped += draft->rows[row].substitutes > 0;
    }
    retire_oldest(ring);
    *taken = true;
    return status;
}

static void give_up_oldest(dlpk_ring *ring, uint32_t count)
{
    if (count == 0)
        return;
    ring->first_wanted = ring->drafts[ring->oldest].serial + count;
    dlpk_workers_cancel(ring->workers, ring->oldest, count);
    for (uint32_t i = 0; i < count; i++) {
        ring->recipe->backend.ops->finish(ring->drafts[ring->oldest].flight);
        retire_oldest(ring);
    }
    if (ring->open_count == 0)
        ring->readahead.hinted_until = 0;
}

void dlpk_ring_skip_to(dlpk_ring *ring, dlpk_turn turn)
{
    uint32_t before = 0;
    for (; before < ring->open_count; before++) {
        dlpk_turn open = ring->drafts[slot_at(ring, before)].turn;
        if (open.epoch == turn.epoch && open.start == turn.start)
            break;
    }
    give_up_oldest(ring, before);
}

void dlpk_ring_clear(dlpk_ring *ring)
{
    give_up_oldest(ring, ring->open_count);
    dlpk_scout_recall(ring->scout);
}

void dlpk_ring_count(const dlpk_ring *ring, dlpk_stats *stats)
{
    stats->batches = ring->batches;
    stats->samples = ring->samples;
    stats->skipped = ring->skipped;
    stats->threads = ring->thread_count;
    stats->bytes_uploaded = ring->recipe->cuda ? dlpk_cuda_bytes_uploaded(ring->recipe->cuda) : 0;
    stats->gpu_wait_seconds = (double)ring->gpu_wait_ns * 1e-9;
    stats->transform_seconds = (double)ring->mixing_ns * 1e-9;
    for (uint32_t i = 0; i < ring->thread_count; i++)
        dlpk_meter_add_stats(&ring->threads[i].tools.meter, stats);
}

static dlpk_status create_drafts(dlpk_ring *ring, dlpk_error *error)
{
    ring->drafts = dlpk_alloc(ring->recipe->prefetch, sizeof(dlpk_draft), error);
    if (!ring->drafts)
        return DLPK_ERR_MEMORY;
    while (ring->draft_count < ring->recipe->prefetch)
        DLPK_TRY(dlpk_draft_init(ring->recipe, &ring->drafts[ring->draft_count++], error));
    return DLPK_OK;
}

static dlpk_status create_threads(dlpk_ring *ring, dlpk_error *error)
{
    const dlpk_recipe *recipe = ring->recipe;
    ring->threads =
        dlpk_alloc_aligned(_Alignof(thread_state), recipe->threads * sizeof(thread_state), error);
    if (!ring->threads)
        return DLPK_ERR_MEMORY;
    while (ring->thread_count < recipe->threads) {
        thread_state *thread = &ring->threads[ring->thread_count++];
        *thread = (thread_state){0};
        DLPK_TRY(dlpk_tools_init(recipe, &thread->tools, error));
    }
    ring->readahead.provider = &recipe->provider;
    ring->readahead.order = &recipe->order;
    ring->readahead.grouping = recipe->grouping;
    ring->readahead.thread_count = recipe->threads;
    DLPK_TRY(dlpk_scout_create(recipe, &ring->scout, error));
    /* A GPU needs every batch that it can get to be under way. */
    dlpk_work work = {ring, load_run, end_sweep, .in_bursts = !recipe->cuda};
    return dlpk_workers_create(&work, recipe->threads, recipe->prefetch, &ring->workers, error);
}

dlpk_status dlpk_ring_create(const dlpk_recipe *recipe, dlpk_ring **out, dlpk_error *error)
{
    dlpk_ring *ring = dlpk_alloc_aligned(_Alignof(dlpk_ring), sizeof *ring, error);
    if (!ring)
        return DLPK_ERR_MEMORY;
    *ring = (dlpk_ring){.recipe = recipe};
    dlpk_status status = create_drafts(ring, error);
    if (status == DLPK_OK)
        status = create_threads(ring, error);
    if (status == DLPK_OK)
        *out = ring;
    else
        dlpk_ring_destroy(ring);
    return status;
}

void dlpk_ring_destroy(dlpk_ring *ring)
{
    if (!ring)
        return;
    dlpk_ring_clear(ring);
    dlpk_workers_destroy(ring->workers);
    dlpk_scout_destroy(ring->scout);
    for (uint32_t i = 0; i < ring->thread_count; i++)
        dlpk_tools_free(ring->recipe, &ring->threads[i].tools);
    for (uint32_t i = 0; i < ring->draft_count; i++)
        dlpk_draft_free(&ring->drafts[i]);
    free(ring->drafts);
    free(ring->threads);
    free(ring);
}
