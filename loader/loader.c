/* The loader as its caller sees it. The course says which batch comes next, the ring makes it, and
 * this keeps the two in step. */
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/thread.h"
#include "format/dataset.h"
#include "loader/course.h"
#include "loader/ring.h"
#include "loader/trace_file.h"
#include "loader/workers.h"

struct dlpk_loader {
    dlpk_recipe recipe;
    pid_t process;
    dlpk_ring *ring;

    /* The threads read the recipe all the time, so what changes keeps out of its cache lines. */
    _Alignas(DLPK_CACHE_LINE) dlpk_course course;
    dlpk_renditions *waiting_pipelines; /* from a setter, or NULL */
    uint64_t first_asked_ns, waited_ns;
};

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
    *loader = (dlpk_loader){
        .process = getpid(),
        .course = {.order = &loader->recipe.order, .content_id = provider->content_id},
    };
    dlpk_status status = dlpk_recipe_init(provider, options, &loader->recipe, error);
    if (status == DLPK_OK)
        status = dlpk_ring_create(&loader->recipe, &loader->ring, error);
    if (status == DLPK_OK)
        *out = loader;
    else
        dlpk_loader_destroy(loader);
    return status;
}

void dlpk_loader_destroy(dlpk_loader *loader)
{
    /* A fork may have caught the threads in the middle of anything, so a child frees nothing. */
    if (!loader || loader->process != getpid())
        return;
    dlpk_ring_destroy(loader->ring);
    dlpk_course_free(&loader->course);
    dlpk_renditions_destroy(loader->waiting_pipelines);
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

/* Puts in force what the setters left for the pass that the next batch belongs to. */
static void apply_changes(dlpk_loader *loader)
{
    if (dlpk_course_change_is_due(&loader->course)) {
        dlpk_ring_clear(loader->ring);
        dlpk_course_adopt(&loader->course);
    }
    /* Unlike the order, the pipelines may also change where a restored pass goes on. */
    if (loader->waiting_pipelines && (!loader->course.started || loader->course.ended)) {
        dlpk_ring_clear(loader->ring);
        dlpk_recipe_apply(&loader->recipe, loader->waiting_pipelines);
        loader->waiting_pipelines = NULL;
    }
}

/* While a change waits, the next epoch's batches would only be made to be thrown away. */
static dlpk_status fill_ring(dlpk_loader *loader, dlpk_error *error)
{
    if (loader->course.ended && loader->recipe.provider.remote) {
        dlpk_ring_rest(loader->ring, loader->course.epoch + 1);
        return DLPK_OK;
    }
    bool change_waits = dlpk_course_has_waiting(&loader->course) || loader->waiting_pipelines;
    return dlpk_ring_fill(loader->ring, dlpk_course_turn(&loader->course), !change_waits, error);
}

static dlpk_status take_next(dlpk_loader *loader, uint64_t deadline_ns, dlpk_batch **out,
                             dlpk_error *error)
{
    dlpk_course *course = &loader->course;
    if (loader->recipe.cuda)
        DLPK_TRY(dlpk_cuda_check_stream(loader->recipe.cuda, error));
    apply_changes(loader);
    DLPK_TRY(dlpk_course_approach(course, error));
    DLPK_TRY(fill_ring(loader, error));
    bool taken;
    dlpk_status status = dlpk_ring_take(loader->ring, deadline_ns, out, &taken, error);
    if (taken) {
        dlpk_course_step(course);
        apply_changes(loader);
        (void)fill_ring(loader, NULL);
    }
    return status;
}

static dlpk_status next_until(dlpk_loader *loader, uint64_t deadline_ns, dlpk_batch **out,
                              dlpk_error *error)
{
    *out = NULL;
    DLPK_TRY(check_process(loader, error));
    uint64_t start_ns = dlpk_now_ns();
    if (!loader->first_asked_ns)
        loader->first_asked_ns = start_ns;
    dlpk_status status = take_next(loader, deadline_ns, out, error);
    loader->waited_ns += dlpk_now_ns() - start_ns;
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
    return dlpk_order_steps(dlpk_course_upcoming(&loader->course));
}

uint64_t dlpk_loader_epoch(const dlpk_loader *loader)
{
    return loader->course.epoch;
}

static void enter_epoch(dlpk_loader *loader, uint64_t epoch)
{
    dlpk_course_enter(&loader->course, epoch);
    dlpk_ring_skip_to(loader->ring, dlpk_course_turn(&loader->course));
}

dlpk_status dlpk_loader_end_pass(dlpk_loader *loader, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    if (loader->course.started)
        enter_epoch(loader, loader->course.epoch + 1);
    return DLPK_OK;
}

dlpk_status dlpk_loader_set_epoch(dlpk_loader *loader, uint64_t epoch, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    /* A pass that has not started stands at its epoch's start, or where a state put it. */
    if (loader->course.started || epoch != loader->course.epoch)
        enter_epoch(loader, epoch);
    return DLPK_OK;
}

static dlpk_status set_pipelines(dlpk_loader *loader, const char *const *pipelines, size_t count,
                                 bool as_views, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    dlpk_renditions *made;
    DLPK_TRY(dlpk_recipe_prepare(&loader->recipe, pipelines, count, as_views, &made, error));
    dlpk_renditions_destroy(loader->waiting_pipelines);
    loader->waiting_pipelines = made;
    return DLPK_OK;
}

dlpk_status dlpk_loader_set_pipeline(dlpk_loader *loader, const char *pipeline, dlpk_error *error)
{
    return set_pipelines(loader, &pipeline, 1, false, error);
}

dlpk_status dlpk_loader_set_pipelines(dlpk_loader *loader, const char *const *pipelines,
                                      size_t count, dlpk_error *error)
{
    return set_pipelines(loader, pipelines, count, true, error);
}

dlpk_status dlpk_loader_set_indices(dlpk_loader *loader, const uint64_t *indices, size_t count,
                                    dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    const dlpk_selection *old = dlpk_course_upcoming(&loader->course)->selection;
    dlpk_selection *made;
    DLPK_TRY(
        dlpk_selection_with_indices(&loader->recipe.provider, old, indices, count, &made, error));
    return dlpk_course_choose(&loader->course, DLPK_CHOICE_INDICES, made, error);
}

dlpk_status dlpk_loader_set_weights(dlpk_loader *loader, dlpk_weighting weighting,
                                    const double *weights, size_t count, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    const dlpk_selection *old = dlpk_course_upcoming(&loader->course)->selection;
    dlpk_weights given = {weighting, weights, count};
    dlpk_selection *made;
    DLPK_TRY(dlpk_selection_with_weights(&loader->recipe.provider, old, &given, &made, error));
    return dlpk_course_choose(&loader->course, DLPK_CHOICE_WEIGHTS, made, error);
}

dlpk_status dlpk_loader_save(const dlpk_loader *loader, dlpk_state *out, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    dlpk_course_save(&loader->course, out);
    return DLPK_OK;
}

dlpk_status dlpk_loader_restore(dlpk_loader *loader, const char *text, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    if (!text)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the state is NULL; pass a saved state's text");
    dlpk_ring_clear(loader->ring);
    DLPK_TRY(dlpk_course_restore(&loader->course, text, error));
    dlpk_order_warn(&loader->recipe.order, &loader->recipe.warnings);
    return DLPK_OK;
}

dlpk_status dlpk_loader_stats(const dlpk_loader *loader, dlpk_stats *out, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    enum { LARGEST = 4096 };
    size_t size = out->struct_size;
    if (size < sizeof size || size > LARGEST)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the stats are not initialised; start them from DLPK_STATS_INIT");
    dlpk_stats stats = {.struct_size = size, .wait_seconds = (double)loader->waited_ns * 1e-9};
    if (loader->first_asked_ns)
        stats.elapsed_seconds = (double)(dlpk_now_ns() - loader->first_asked_ns) * 1e-9;
    dlpk_ring_count(loader->ring, &stats);
    if (loader->recipe.provider.dataset)
        dlpk_dataset_count_traffic(loader->recipe.provider.dataset, &stats);
    memcpy(out, &stats, DLPK_MIN(size, sizeof stats));
    return DLPK_OK;
}

dlpk_trace *dlpk_loader_trace(const dlpk_loader *loader)
{
    return loader->recipe.trace;
}

dlpk_status dlpk_loader_write_trace(dlpk_loader *loader, const char *path, bool overwrite,
                                    dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    if (!loader->recipe.trace)
        return dlpk_fail(error, DLPK_ERR_STATE,
                         "this loader keeps no timeline; make it with the option trace");
    if (!path)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the trace's path is NULL; name a file");
    dlpk_atomic_file output = {0};
    dlpk_status status = dlpk_atomic_file_create(path, overwrite, &output, error);
    if (status == DLPK_OK)
        status = dlpk_trace_file_add(&output.file, loader->recipe.trace, 1, "dlpk", error);
    if (status == DLPK_OK)
        status = dlpk_trace_file_end(&output.file, error);
    if (status == DLPK_OK)
        status = dlpk_atomic_file_commit(&output, error);
    dlpk_atomic_file_close(&output);
    return status;
}

const char *dlpk_loader_warning(dlpk_loader *loader)
{
    return dlpk_warnings_take(&loader->recipe.warnings);
}

dlpk_status dlpk_loader_set_stream(dlpk_loader *loader, void *stream, dlpk_error *error)
{
    DLPK_TRY(check_process(loader, error));
    if (loader->recipe.cuda)
        dlpk_cuda_set_stream(loader->recipe.cuda, stream);
    return DLPK_OK;
}

bool dlpk_loader_kernel_time(const dlpk_loader *loader, size_t position, dlpk_kernel_time *out)
{
    return loader->recipe.cuda && dlpk_cuda_kernel_time(loader->recipe.cuda, position, out);
}
