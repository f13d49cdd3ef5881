/* Streams, the schedules by which their work runs, and graph capture. */
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/standin/standin.h"

enum { NON_BLOCKING = 1, LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2 };
enum { CAPTURE_NONE, CAPTURE_ACTIVE, CAPTURE_SPOILT };
enum { MODE_GLOBAL, MODE_THREAD_LOCAL, MODE_RELAXED };

/* Never freed, so that marks stay valid and a use after destruction is seen. */
struct CUstream_st {
    cu_stream next;
    cu_context context;
    work *first, *last;
    uint64_t queued, finished, resets;
    bool is_blocking, is_destroyed, produces;
    int capture, capture_mode;
    const void *capturing_thread;
};

static cu_stream streams;
static _Thread_local cu_stream per_thread_streams[MAX_DEVICES];
static _Thread_local int thread_mode;

static cu_stream make_stream(bool is_blocking)
{
    cu_stream stream = zeroed(sizeof *stream);
    stream->next = streams;
    stream->context = current_context();
    stream->resets = stream->context->resets;
    stream->is_blocking = is_blocking;
    return streams = stream;
}

static int resolve(cu_stream handle, cu_stream *out)
{
    if ((uintptr_t)handle > PER_THREAD_HANDLE) {
        *out = handle;
        for (cu_stream stream = streams; stream; stream = stream->next)
            if (stream == handle && !stream->is_destroyed &&
                stream->resets == stream->context->resets)
                return stream->context->fault;
        return broken_rule(CUDA_INVALID_HANDLE, "the stream was destroyed, or never made");
    }
    cu_context context = current_context();
    if (!context)
        return broken_rule(CUDA_INVALID_CONTEXT, "a default stream needs a current context");
    bool is_legacy = (uintptr_t)handle <= LEGACY_HANDLE;
    cu_stream *own = is_legacy ? &context->legacy_stream : &per_thread_streams[context - contexts];
    if (!*own)
        *own = make_stream(!is_legacy);
    *out = *own;
    return context->fault;
}

/* The legacy stream waits for the blocking ones, so it is unusable while one is captured. */
static cu_stream find_implicit_capture(cu_stream stream)
{
    for (cu_stream other = streams; other && stream == stream->context->legacy_stream;
         other = other->next)
        if (other->is_blocking && other->context == stream->context && is_capturing(other))
            return other;
    return NULL;
}

int find_stream(cu_stream handle, cu_stream *out)
{
    int status = resolve(handle, out);
    cu_stream captured = status ? NULL : find_implicit_capture(*out);
    if (!captured)
        return status;
    captured->capture = CAPTURE_SPOILT;
    return CUDA_STREAM_CAPTURE_IMPLICIT;
}

cu_context stream_context(const struct CUstream_st *stream)
{
    return stream->context;
}

bool is_capturing(const struct CUstream_st *stream)
{
    return stream->capture != CAPTURE_NONE;
}

static mark end_of(cu_stream stream)
{
    return (mark){stream, stream->queued};
}

bool is_passed(mark point)
{
    return !point.stream || point.stream->finished >= point.position;
}

/* Runs no more than `point` depends on. */
void run_until(mark point)
{
    while (!is_passed(point)) {
        work *piece = point.stream->first;
        if (!piece)
            abort();
        run_until(piece->after);
        if (piece->run && !point.stream->context->fault)
            piece->run(piece);
        point.stream->first = piece->next;
        point.stream->finished++;
        free(piece);
    }
}

void run_everything(const struct CUctx_st *context)
{
    for (cu_stream stream = streams; stream; stream = stream->next)
        if (!context || stream->context == context)
            run_until(end_of(stream));
}

void run_at_random(void)
{
    if (strcmp(settings.schedule, "random") != 0)
        return;
    for (cu_stream stream = streams; stream; stream = stream->next) {
        if (!stream->first || dlpk_random_below(&dice, 8) != 0)
            continue;
        uint64_t steps = 1 + dlpk_random_below(&dice, stream->queued - stream->finished);
        while (steps-- && is_passed(stream->first->after))
            run_until((mark){stream, stream->finished + 1});
    }
}

bool is_in_use(const void *start, size_t size)
{
    for (cu_stream stream = streams; stream; stream = stream->next)
        for (const work *piece = stream->first; piece; piece = piece->next)
            for (size_t i = 0; i < MAX_TOUCHES; i++)
                if ((uintptr_t)piece->touches[i] - (uintptr_t)start < size)
                    return true;
    return false;
}

static void append(cu_stream stream, work *piece)
{
    *(stream->first ? &stream->last->next : &stream->first) = piece;
    stream->last = piece;
    stream->queued++;
}

/* The legacy default stream and the blocking streams wait for each other. */
static void join_legacy_stream(cu_stream stream)
{
    cu_stream legacy = stream->context->legacy_stream;
    for (cu_stream other = streams; other; other = other->next) {
        bool is_joined = stream == legacy ? other->is_blocking && other->context == stream->context
                                          : stream->is_blocking && other == legacy;
        if (is_joined && other->first) {
            work *wait = zeroed(sizeof *wait);
            wait->after = end_of(other);
            append(stream, wait);
        }
    }
}

mark queue(cu_stream stream, work *piece)
{
    if (is_capturing(stream)) {
        free(piece);
        return (mark){0};
    }
    join_legacy_stream(stream);
    stream->produces |= piece->produces;
    append(stream, piece);
    if (stream->produces && strcmp(settings.schedule, "early") == 0)
        run_until(end_of(stream));
    return end_of(stream);
}

int cuStreamCreate(cu_stream *stream, unsigned flags)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status && flags > NON_BLOCKING)
        status = broken_rule(CUDA_INVALID_VALUE, "unknown flags");
    if (!status) {
        *stream = make_stream(flags != NON_BLOCKING);
        counts.streams++;
    }
    return leave(status);
}

int cuStreamDestroy_v2(cu_stream stream)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if ((uintptr_t)stream <= PER_THREAD_HANDLE || stream->is_destroyed)
        return leave(broken_rule(CUDA_INVALID_HANDLE, "no stream that can be destroyed"));
    stream->is_destroyed = true;
    counts.streams--;
    return leave(status);
}

static int enter_on_stream(const char *call, unsigned needs, cu_stream *stream)
{
    int status = enter(call, NEEDS_CONTEXT | needs);
    return status ? status : find_stream(*stream, stream);
}

int cuStreamSynchronize(cu_stream stream)
{
    int status = enter_on_stream(__func__, NEEDS_NO_CAPTURE, &stream);
    if (status)
        return leave(status);
    if (is_capturing(stream)) {
        stream->capture = CAPTURE_SPOILT;
        return leave(CUDA_STREAM_CAPTURE_UNSUPPORTED);
    }
    counts.spinning_waits++;
    if (!IS_IGNORED())
        run_until(end_of(stream));
    return leave(0);
}

typedef struct host_call {
    work work;
    void (*function)(void *), *argument;
} host_call;

static void run_host_call(work *piece)
{
    const host_call *call = (const host_call *)piece;
    call->function(call->argument);
}

int cuLaunchHostFunc(cu_stream stream, void (*function)(void *), void *argument)
{
    int status = enter_on_stream(__func__, NEEDS_NOTHING, &stream);
    if (!status) {
        host_call *call = zeroed(sizeof *call);
        *call = (host_call){{.run = run_host_call}, function, argument};
        queue(stream, &call->work);
    }
    return leave(status);
}

int check_capture(void)
{
    if (thread_mode == MODE_RELAXED)
        return 0;
    for (cu_stream stream = streams; stream; stream = stream->next) {
        if (!is_capturing(stream) || stream->capture_mode == MODE_RELAXED)
            continue;
        if (stream->capturing_thread == &thread_mode ||
            (stream->capture_mode == MODE_GLOBAL && thread_mode == MODE_GLOBAL)) {
            stream->capture = CAPTURE_SPOILT;
            return CUDA_STREAM_CAPTURE_UNSUPPORTED;
        }
    }
    return 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int status = enter(__func__, NEEDS_INIT), old = thread_mode;
    if (!status) {
        thread_mode = *mode;
        *mode = old;
    }
    return leave(status);
}

int cuStreamIsCapturing(cu_stream stream, int *capture)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status)
        status = resolve(stream, &stream);
    if (!status && find_implicit_capture(stream))
        status = CUDA_STREAM_CAPTURE_IMPLICIT;
    if (!status)
        *capture = stream->capture;
    return leave(status);
}

int cuStreamBeginCapture_v2(cu_stream stream, int mode)
{
    int status = enter_on_stream(__func__, NEEDS_NOTHING, &stream);
    if (!status && (is_capturing(stream) || stream == stream->context->legacy_stream))
        status = CUDA_ILLEGAL_STATE;
    if (!status) {
        stream->capture = CAPTURE_ACTIVE;
        stream->capture_mode = mode;
        stream->capturing_thread = &thread_mode;
    }
    return leave(status);
}

/* A graph is only a token: what was captured is dropped. */
int cuStreamEndCapture(cu_stream stream, cu_graph *graph)
{
    int status = enter_on_stream(__func__, NEEDS_NOTHING, &stream);
    if (status)
        return leave(status);
    if (stream->capture != CAPTURE_ACTIVE)
        status = is_capturing(stream) ? CUDA_STREAM_CAPTURE_INVALIDATED : CUDA_ILLEGAL_STATE;
    *graph = status ? NULL : (cu_graph)stream;
    stream->capture = CAPTURE_NONE;
    return leave(status);
}

int cuGraphDestroy(cu_graph graph)
{
    int status = enter(__func__, NEEDS_INIT);
    return leave(status || graph ? status : CUDA_INVALID_VALUE);
}
