#include "loader/backend.h"

#include <string.h>

#include "transform/render.h"

typedef struct cpu_backend {
    const dlpk_pipeline *pipeline;
    dlpk_cpu level;
} cpu_backend;

typedef struct cpu_worker {
    const dlpk_pipeline *pipeline;
    dlpk_decoder *decoder;
    dlpk_renderer *renderer;
} cpu_worker;

typedef struct cpu_flight {
    dlpk_failure first;
    dlpk_status statuses[];
} cpu_flight;

static void worker_destroy(void *opaque)
{
    cpu_worker *worker = opaque;
    dlpk_decoder_destroy(worker->decoder);
    dlpk_renderer_destroy(worker->renderer);
    free(worker);
}

static dlpk_status worker_create(void *context, void **out, dlpk_error *error)
{
    const cpu_backend *backend = context;
    cpu_worker *worker = dlpk_alloc_zeroed(1, sizeof *worker, error);
    if (!worker)
        return DLPK_ERR_MEMORY;
    worker->pipeline = backend->pipeline;
    dlpk_status status = dlpk_decoder_create(backend->level, &worker->decoder, error);
    if (status == DLPK_OK)
        status = dlpk_renderer_create(backend->level, &worker->renderer, error);
    if (status != DLPK_OK) {
        worker_destroy(worker);
        return status;
    }
    *out = worker;
    return DLPK_OK;
}

static dlpk_status flight_create(void *context, uint32_t max_rows, void **out, dlpk_error *error)
{
    (void)context;
    cpu_flight *flight = dlpk_alloc(1, sizeof *flight + max_rows * sizeof(dlpk_status), error);
    if (!flight)
        return DLPK_ERR_MEMORY;
    dlpk_failure_init(&flight->first);
    *out = flight;
    return DLPK_OK;
}

static void begin(void *opaque, uint32_t rows)
{
    cpu_flight *flight = opaque;
    flight->first.row = DLPK_NO_ROW;
    memset(flight->statuses, DLPK_OK, rows * sizeof(dlpk_status));
}

static dlpk_status render_job(const cpu_worker *worker, const dlpk_job *job, dlpk_error *error)
{
    dlpk_target target = dlpk_pipeline_target(worker->pipeline, job->plan, job->output);
    for (int32_t i = 0; i < job->plan->tile_count; i++) {
        const dlpk_tile *tile = &job->plan->tiles[i];
        dlpk_row_source rows;
        DLPK_TRY(dlpk_decoder_start(worker->decoder, &job->images[i], tile->window, &rows, error));
        DLPK_TRY(dlpk_render(worker->renderer, tile, &rows, &target, error));
    }
    return DLPK_OK;
}

static void stage(void *worker, void *opaque, const dlpk_job *job)
{
    cpu_flight *flight = opaque;
    dlpk_error error;
    dlpk_status status = render_job(worker, job, &error);
    if (status != DLPK_OK) {
        flight->statuses[job->row] = status;
        dlpk_failure_record(&flight->first, job->row, &error);
    }
}

static dlpk_outcome finish(void *opaque)
{
    const cpu_flight *flight = opaque;
    return (dlpk_outcome){flight->statuses, &flight->first};
}

dlpk_status dlpk_cpu_backend(const dlpk_pipeline *pipeline, dlpk_backend *out, dlpk_error *error)
{
    static const dlpk_backend_ops ops = {
        .worker_create = worker_create,
        .worker_destroy = worker_destroy,
        .flight_create = flight_create,
        .flight_destroy = free,
        .begin = begin,
        .stage = stage,
        .finish = finish,
        .destroy = free,
    };
    dlpk_cpu level;
    DLPK_TRY(dlpk_cpu_choose(&level, error));
    cpu_backend *backend = dlpk_alloc(1, sizeof *backend, error);
    if (!backend)
        return DLPK_ERR_MEMORY;
    *backend = (cpu_backend){pipeline, level};
    *out = (dlpk_backend){&ops, backend};
    return DLPK_OK;
}
