#include "loader/trace.h"

#include <string.h>

/* Its thread alone takes the mutex, but for the moment of a copy. */
typedef struct track_state {
    _Alignas(DLPK_CACHE_LINE) pthread_mutex_t mutex;
    uint64_t count; /* of the spans ever noted */
} track_state;

struct dlpk_trace {
    uint64_t origin_ns;
    uint32_t track_count;
    size_t capacity; /* of a track */
    dlpk_trace_span *spans;
    track_state tracks[];
};

dlpk_status dlpk_trace_create(uint32_t threads, dlpk_trace **out, dlpk_error *error)
{
    uint32_t count = threads + 1;
    dlpk_trace *trace = dlpk_alloc_aligned(_Alignof(dlpk_trace),
                                           sizeof *trace + count * sizeof(track_state), error);
    dlpk_trace_span *spans = dlpk_alloc(DLPK_TRACE_SPANS, sizeof *spans, error);
    if (!trace || !spans) {
        free(trace);
        free(spans);
        return DLPK_ERR_MEMORY;
    }
    *trace = (dlpk_trace){dlpk_now_ns(), count, DLPK_TRACE_SPANS / count, spans};
    for (uint32_t i = 0; i < count; i++) {
        pthread_mutex_init(&trace->tracks[i].mutex, NULL);
        trace->tracks[i].count = 0;
    }
    *out = trace;
    return DLPK_OK;
}

void dlpk_trace_destroy(dlpk_trace *trace)
{
    if (!trace)
        return;
    for (uint32_t i = 0; i < trace->track_count; i++)
        pthread_mutex_destroy(&trace->tracks[i].mutex);
    free(trace->spans);
    free(trace);
}

uint32_t dlpk_trace_tracks(const dlpk_trace *trace)
{
    return trace->track_count;
}

uint64_t dlpk_trace_origin_ns(const dlpk_trace *trace)
{
    return trace->origin_ns;
}

void dlpk_trace_note(dlpk_trace *trace, uint32_t track, dlpk_trace_span span)
{
    track_state *state = &trace->tracks[track];
    span.end_ns = dlpk_now_ns();
    pthread_mutex_lock(&state->mutex);
    trace->spans[track * trace->capacity + state->count++ % trace->capacity] = span;
    pthread_mutex_unlock(&state->mutex);
}

void dlpk_trace_note_run(dlpk_trace *trace, uint32_t track, const dlpk_meter *meter, uint64_t batch,
                         uint32_t rows)
{
    dlpk_trace_span span = {meter->run_start_ns, .batch = batch, .rows = rows,
                            .kind = DLPK_SPAN_RUN};
    uint64_t whole = meter->stage_start_ns - meter->run_start_ns, sum = 0;
    for (int stage = 0; stage < DLPK_STAGE_COUNT; stage++) {
        sum += meter->first_row_ns[stage];
        span.shares[stage] = whole ? (float)sum / (float)whole : 1;
    }
    dlpk_trace_note(trace, track, span);
}

dlpk_status dlpk_trace_copy(dlpk_trace *trace, uint32_t track, dlpk_buffer *spans,
                            uint64_t *dropped, dlpk_error *error)
{
    track_state *state = &trace->tracks[track];
    const dlpk_trace_span *ring = trace->spans + track * trace->capacity;
    DLPK_TRY(dlpk_buffer_reserve(spans, trace->capacity * sizeof *ring, error));
    pthread_mutex_lock(&state->mutex);
    size_t kept = DLPK_MIN(state->count, trace->capacity);
    *dropped = state->count - kept;
    size_t oldest = *dropped % trace->capacity;
    memcpy(spans->data, ring + oldest, (kept - oldest) * sizeof *ring);
    memcpy(spans->data + (kept - oldest) * sizeof *ring, ring, oldest * sizeof *ring);
    pthread_mutex_unlock(&state->mutex);
    spans->size = kept * sizeof *ring;
    return DLPK_OK;
}
