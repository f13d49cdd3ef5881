/* Events, and the waits that a test can have ignored. */
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <time.h>

#include "tests/cuda/standin/standin.h"

enum { BLOCKING_SYNC = 1, DISABLE_TIMING = 2, QUERIES_BEFORE_PROGRESS = 3 };

/* Never freed, so that a use after destruction is seen. */
struct CUevent_st {
    cu_event next;
    cu_context context;
    uint64_t resets;
    unsigned flags, queries;
    mark recorded;
    double milliseconds;
    bool is_destroyed, is_captured;
};

static cu_event events;

/* The offset of a call in its file. */
static size_t place_of(const void *return_address)
{
    Dl_info file;
    if (!dladdr(return_address, &file))
        return 0;
    return (uintptr_t)return_address - (uintptr_t)file.dli_fbase - 1;
}

/* A kind of wait is a place in the code, and the place from which that function was called. */
bool is_ignored(const char *call, const void *return_address)
{
    if (!settings.trace && !settings.ignore_wait)
        return false;
    void *frames[8];
    size_t place = place_of(return_address), caller = 0;
    for (int i = backtrace(frames, DLPK_COUNT(frames)) - 1; i > 0; i--)
        caller = frames[i - 1] == return_address ? place_of(frames[i]) : caller;
    if (settings.trace)
        fprintf(stderr, "stand-in driver: wait %s %#zx from %#zx\n", call, place, caller);
    return place == settings.ignore_wait && (!settings.from || caller == settings.from);
}

static int enter_on_event(const char *call, unsigned needs, cu_event event)
{
    int status = enter(call, NEEDS_CONTEXT | needs);
    if (!event || event->is_destroyed || event->resets != event->context->resets)
        return broken_rule(CUDA_INVALID_HANDLE, "the event or its context was destroyed");
    return status ? status : event->context->fault;
}

int cuEventCreate(cu_event *event, unsigned flags)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status && flags > (BLOCKING_SYNC | DISABLE_TIMING))
        status = broken_rule(CUDA_INVALID_VALUE, "unknown flags");
    if (!status) {
        *event = zeroed(sizeof **event);
        **event = (struct CUevent_st){.next = events, .context = current_context(), .flags = flags};
        (*event)->resets = current_context()->resets;
        events = *event;
        counts.events++;
    }
    return leave(status);
}

int cuEventDestroy_v2(cu_event event)
{
    int status = enter_on_event(__func__, NEEDS_NOTHING, event);
    if (status != CUDA_INVALID_HANDLE) {
        event->is_destroyed = true;
        counts.events--;
    }
    return leave(status);
}

typedef struct stamp {
    work work;
    cu_event event;
} stamp;

static void run_stamp(work *piece)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((stamp *)piece)->event->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int cuEventRecord(cu_event event, cu_stream stream)
{
    int status = enter_on_event(__func__, NEEDS_NOTHING, event);
    if (!status)
        status = find_stream(stream, &stream);
    if (!status && stream_context(stream) != event->context)
        status = CUDA_INVALID_HANDLE;
    if (!status) {
        stamp *piece = zeroed(sizeof *piece);
        *piece = (stamp){{.run = run_stamp}, event};
        event->is_captured = is_capturing(stream);
        event->recorded = queue(stream, &piece->work);
        event->queries = 0;
    }
    return leave(status);
}

static int check_not_captured(cu_event event)
{
    if (!event->is_captured)
        return 0;
    return broken_rule(CUDA_STREAM_CAPTURE_ISOLATION, "the event was recorded into a graph");
}

int cuStreamWaitEvent(cu_stream stream, cu_event event, unsigned flags)
{
    int status = enter_on_event(__func__, NEEDS_NOTHING, event);
    if (!status)
        status = flags ? CUDA_INVALID_VALUE : find_stream(stream, &stream);
    if (!status && is_capturing(stream))
        status = broken_rule(CUDA_STREAM_CAPTURE_ISOLATION, "the stream is being captured");
    if (!status)
        status = check_not_captured(event);
    if (!status && !IS_IGNORED()) {
        work *wait = zeroed(sizeof *wait);
        wait->after = event->recorded;
        queue(stream, wait);
    }
    return leave(status);
}

int cuEventQuery(cu_event event)
{
    int status = enter_on_event(__func__, NEEDS_NO_CAPTURE, event);
    if (!status)
        status = check_not_captured(event);
    if (status || IS_IGNORED())
        return leave(status);
    if (++event->queries > QUERIES_BEFORE_PROGRESS)
        run_until(event->recorded);
    return leave(is_passed(event->recorded) ? 0 : CUDA_NOT_READY);
}

int cuEventSynchronize(cu_event event)
{
    int status = enter_on_event(__func__, NEEDS_NO_CAPTURE, event);
    if (!status)
        status = check_not_captured(event);
    if (!status && !IS_IGNORED()) {
        counts.host_waits += !is_passed(event->recorded);
        counts.spinning_waits += !(event->flags & BLOCKING_SYNC);
        run_until(event->recorded);
    }
    return leave(status);
}

int cuEventElapsedTime(float *milliseconds, cu_event start, cu_event end)
{
    int status = enter_on_event(__func__, NEEDS_NOTHING, end);
    if (status)
        return leave(status);
    if ((start->flags | end->flags) & DISABLE_TIMING || !start->recorded.stream ||
        !end->recorded.stream)
        return leave(broken_rule(CUDA_INVALID_HANDLE, "an event has no time"));
    if (!is_passed(start->recorded) || !is_passed(end->recorded))
        return leave(CUDA_NOT_READY);
    *milliseconds = (float)(end->milliseconds - start->milliseconds);
    return leave(0);
}
