/* The loader as its caller sees it: a ring of drafts that are opened, posted to the workers and
 * handed over in order. All of that happens on the caller's thread, so it needs no lock. */
#include <unistd.h>

#include "base/thread.h"
#include "loader/draft.h"
#include "loader/readahead.h"

/* Padded, as each thread keeps writing to its own. */
typedef struct thread_state {
    _Alignas(64) dlpk_tools tools;
    dlpk_io_watch watch;
} thread_state;

struct dlpk_loader {
    dlpk_recipe recipe;
    pid_t process;
    dlpk_workers *workers;
    thread_state *threads;
    dlpk_draft *drafts;
    uint32_t thread_count, draft_count; /* made so far; in the end those of the recipe */
    dlpk_readahead readahead;
    atomic_bool abandoning;

    _Alignas(64) dlpk_step next; /* of the batch that the caller gets next */
    bool end_due;                /* an epoch is over, and the caller has not been told */
    uint32_t oldest, open_count; /* the open drafts follow one another from the oldest */
    uint64_t serial;
};

static void load_run(void *context, const dlpk_run *run)
{
    dlpk_loader *loader = context;
    dlpk_draft *draft = &loader->drafts[run->slot];
    thread_state *thread = &loader->threads[run->thread];
    dlpk_readahead_before(&loader->readahead, &thread->watch, thread->tools.cursor, draft->step,
                          draft->serial, run);
    for (uint32_t i = 0; i < run->row_count && !loader->abandoning; i++)
        dlpk_draft_load_row(draft, &thread->tools, run->first_row + i);
    dlpk_readahead_after(&loader->readahead, &thread->watch, draft->serial, run);
}

static void submit(void *context, uint32_t slot)
{
    dlpk_loader *loader = context;
    if (!loader->abandoning)
        dlpk_draft_submit(&loader->drafts[slot]);
}

static void start_round(dlpk_loader *loader, uint32_t slot)
{
    dlpk_draft_begin(&loader->drafts[slot]);
    dlpk_workers_post(loader->workers, slot, loader->drafts[slot].row_count);
}

/* Opens every free draft, going on into the next epoch. */
static dlpk_status fill_ring(dlpk_loader *loader, dlpk_error *error)
{
    for (; loader->open_count < loader->draft_count; loader->open_count++, loader->serial++) {
        uint32_t slot = (loader->oldest + loader->open_count) % loader->draft_count;
        dlpk_step step =
            dlpk_order_advance(&loader->recipe.order, loader->next, loader->open_count);
        DLPK_TRY(dlpk_draft_open(&loader->drafts[slot], step, loader->serial, error));
        start_round(loader, slot);
    }
    return DLPK_OK;
}

static void retire_oldest(dlpk_loader *loader)
{
    dlpk_draft_drop(&loader->drafts[loader->oldest]);
    loader->oldest = (loader->oldest + 1) % loader->draft_count;
    loader->open_count--;
    dlpk_workers_set_oldest(loader->workers, loader->oldest);
}

static void abandon_ring(dlpk_loader *loader)
{
    if (loader->open_count == 0)
        return;
    loader->abandoning = true;
    dlpk_workers_cancel(loader->workers);
    loader->abandoning = false;
    while (loader->open_count > 0) {
        loader->recipe.backend.ops->finish(loader->drafts[loader->oldest].flight);
        retire_oldest(loader);
    }
    loader->readahead.hinted_until = 0;
}

static dlpk_status create_threads(dlpk_loader *loader, dlpk_error *error)
{
    const dlpk_recipe *recipe = &loader->recipe;
    const dlpk_provider *provider = &recipe->provider;
    const dlpk_backend *backend = &recipe->backend;
    loader->threads =
        dlpk_alloc_aligned(_Alignof(thread_state), recipe->threads * sizeof(thread_state), error);
    if (!loader->threads)
        return DLPK_ERR_MEMORY;
    while (loader->thread_count < recipe->threads) {
        thread_state *thread = &loader->threads[loader->thread_count++];
        *thread = (thread_state){0};
        DLPK_TRY(provider->ops->cursor_create(provider->context, &thread->tools.cursor, error));
        DLPK_TRY(
            backend->ops->worker_create(backend->context, &thread->tools.backend_worker, error));
    }
    loader->readahead.provider = provider;
    loader->readahead.order = &recipe->order;
    loader->readahead.thread_count = recipe->threads;
    dlpk_work work = {loader, load_run, submit};
    return dlpk_workers_create(&work, recipe->threads, recipe->prefetch, &loader->workers, error);
}

static dlpk_status set_up(dlpk_loader *loader, const dlpk_provider *provider,
                          const dlpk_loader_options *options, dlpk_error *error)
{
    DLPK_TRY(dlpk_recipe_init(provider, options, &loader->recipe, error));
    loader->drafts = dlpk_alloc(loader->recipe.prefetch, sizeof(dlpk_draft), error);
    if (!loader->drafts)
        return DLPK_ERR_MEMORY;
    while (loader->draft_count < loader->recipe.prefetch)
        DLPK_TRY(dlpk_draft_init(&loader->recipe, &loader->drafts[loader->draft_count++], error));
    return create_threads(loader, error);
}

dlpk_status dlpk_loader_create_from(const dlpk_provider *provider,
                                    const dlpk_loader_options *options, dlpk_loader **out,
                                    dlpk_error *error)
{
    *out = NULL;
    dlpk_loader *loader = dlpk_alloc_aligned(_Alignof(dlpk_loader), sizeof *loader, error);
    if (!loader) {
        dlpk_recipe_free(&(dlpk_recipe){.provider = *provider});
        return DLPK_ERR_MEMORY;
    }
    *loader = (dlpk_loader){.process = getpid()};
    dlpk_status status = set_up(loader, provider, options, error);
    if (status != DLPK_OK) {
        dlpk_loader_destroy(loader);
        return status;
    }
    *out = loader;
    return DLPK_OK;
}

void dlpk_loader_destroy(dlpk_loader *loader)
{
    /* A fork may have caught the threads in the middle of anything, so a child frees nothing. */
    if (!loader || loader->process != getpid())
        return;
    abandon_ring(loader);
    dlpk_workers_destroy(loader->workers);
    for (uint32_t i = 0; i < loader->thread_count; i++) {
        const dlpk_tools *tools = &loader->threads[i].tools;
        if (tools->backend_worker)
            loader->recipe.backend.ops->worker_destroy(tools->backend_worker);
        if (tools->cursor)
            loader->recipe.provider.ops->cursor_destroy(tools->cursor);
    }
    for (uint32_t i = 0; i < loader->draft_count; i++)
        dlpk_draft_free(&loader->drafts[i]);
    free(loader->drafts);
    free(loader->threads);
    dlpk_recipe_free(&loader->recipe);
    free(loader);
}

static dlpk_status check_process(const dlpk_loader *loader, dlpk_error *error)
{
    if (loader->process == getpid())
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_STATE,
                     "this loader's threads did not survive fork(); create a loader in the child");
}

static dlpk_status await_oldest(dlpk_loader *loader, uint64_t deadline_ns, dlpk_error *error)
{
    while (dlpk_workers_wait(loader->workers, loader->oldest, deadline_ns)) {
        dlpk_status status = dlpk_draft_judge(&loader->drafts[loader->oldest], error);
        if (status != DLPK_NOT_READY)
            return status;
        start_round(loader, loader->oldest);
    }
    return DLPK_NOT_READY;
}

static dlpk_status next_until(dlpk_loader *loader, uint64_t deadline_ns, dlpk_batch **out,
                              dlpk_error *error)
{
    *out = NULL;
    DLPK_TRY(check_process(loader, error));
    if (loader->end_due) {
        loader->end_due = false;
        return DLPK_END_OF_EPOCH;
    }
    /* Short of memory, the loader only works less far ahead, until it cannot make even one. */
    dlpk_status status = fill_ring(loader, error);
    if (loader->open_count == 0)
        return status;

    status = await_oldest(loader, deadline_ns, error);
    if (status == DLPK_NOT_READY)
        return status;
    /* A batch that is only short of the allocator's memory stays for the next call. */
    if (status == DLPK_OK)
        DLPK_TRY(dlpk_draft_deliver(&loader->drafts[loader->oldest], out, error));
    retire_oldest(loader);
    loader->next = dlpk_order_advance(&loader->recipe.order, loader->next, 1);
    loader->end_due = loader->next.number == 0;
    (void)fill_ring(loader, NULL);
    return status;
}

dlpk_status dlpk_loader_next(dlpk_loader *loader, dlpk_batch **out, dlpk_error *error)
{
    return next_until(loader, DLPK_NO_DEADLINE, out, error);
}

dlpk_status dlpk_loader_next_within(dlpk_loader *loader, uint32_t timeout_ms, dlpk_batch **out,
                                    dlpk_error *error)
{
    return next_until(loader, dlpk_now_ns() + (uint64_t)timeout_ms * 1000000, out, error);
}

uint64_t dlpk_loader_steps(const dlpk_loader *loader)
{
    return dlpk_order_steps(&loader->recipe.order);
}

uint64_t dlpk_loader_epoch(const dlpk_loader *loader)
{
    return loader->next.epoch;
}

dlpk_status dlpk_loader_set_epoch(dlpk_loader *loader, uint64_t epoch, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    /* Whoever counts steps instead of waiting for the end has moved on without it. */
    loader->end_due = false;
    if (epoch != loader->next.epoch) {
        abandon_ring(loader);
        loader->next = (dlpk_step){epoch, 0};
    }
    return DLPK_OK;
}
