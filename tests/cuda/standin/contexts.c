/* Devices, their contexts, and what is checked on every call. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/cuda/standin/standin.h"

struct CUctx_st contexts[MAX_DEVICES];
bool is_excused;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t initialised_in;
static const char *current_call;
static _Thread_local cu_context stack[32];
static _Thread_local size_t depth;

void standin_lock(void)
{
    pthread_mutex_lock(&lock);
}

void standin_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void *zeroed(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

int broken_rule(int status, const char *format, ...)
{
    if (is_excused)
        return status;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "stand-in driver: %s: ", current_call);
    vfprintf(stderr, format, arguments);
    fprintf(stderr, "\n");
    va_end(arguments);
    abort();
}

cu_context current_context(void)
{
    return depth ? stack[depth - 1] : NULL;
}

static int injected_failure(const char *call, unsigned needs)
{
    counts.calls++;
    if (!settings.fail || !strstr(call, settings.only) || --settings.fail > 0)
        return 0;
    counts.failures++;
    is_excused = settings.sticky || strstr(call, "CtxPush") || strstr(call, "StreamSynchronize");
    if (settings.sticky && needs & NEEDS_CONTEXT & ~NEEDS_INIT && current_context())
        return current_context()->fault = CUDA_ILLEGAL_ADDRESS;
    return strstr(call, "Alloc") ? CUDA_OUT_OF_MEMORY : CUDA_UNKNOWN;
}

int enter(const char *call, unsigned needs)
{
    /* Before the lock, which a thread that the child lacks may hold. */
    if (initialised_in && initialised_in != getpid()) {
        fprintf(stderr, "stand-in driver: %s was called after fork()\n", call);
        abort();
    }
    standin_lock();
    current_call = call;
    run_at_random();
    int status = injected_failure(call, needs);
    if (settings.trace)
        fprintf(stderr, "stand-in driver: call %s%s\n", call, status ? " fails" : "");
    if (status)
        return status;
    if (needs & NEEDS_INIT && !initialised_in)
        return broken_rule(CUDA_NOT_INITIALIZED, "cuInit has not succeeded");
    if ((needs & NEEDS_CONTEXT) == NEEDS_CONTEXT) {
        if (!current_context() || !current_context()->retained)
            return broken_rule(CUDA_INVALID_CONTEXT, "the thread has no live context");
        if (current_context()->fault)
            return current_context()->fault;
    }
    return needs & NEEDS_NO_CAPTURE ? check_capture() : 0;
}

int leave(int status)
{
    standin_unlock();
    return status;
}

int cuInit(unsigned flags)
{
    int status = enter(__func__, NEEDS_NOTHING);
    if (!status)
        status = flags ? CUDA_INVALID_VALUE : (int)settings.init_error;
    if (!status && !settings.devices)
        status = CUDA_NO_DEVICE;
    if (!status)
        initialised_in = getpid();
    return leave(status);
}

int cuDriverGetVersion(int *version)
{
    int status = enter(__func__, NEEDS_NOTHING);
    if (!status)
        *version = (int)settings.version;
    return leave(status);
}

int cuGetErrorName(int status, const char **name)
{
#define NAME(error)                                                                                \
    {                                                                                              \
        CUDA_##error, "CUDA_ERROR_" #error                                                         \
    }
    static const struct {
        int status;
        const char *name;
    } names[] = {{0, "CUDA_SUCCESS"},
                 NAME(INVALID_VALUE),
                 NAME(OUT_OF_MEMORY),
                 NAME(NOT_INITIALIZED),
                 NAME(NO_DEVICE),
                 NAME(INVALID_DEVICE),
                 NAME(INVALID_CONTEXT),
                 NAME(NO_BINARY_FOR_GPU),
                 NAME(UNSUPPORTED_PTX_VERSION),
                 NAME(INVALID_HANDLE),
                 NAME(ILLEGAL_STATE),
                 NAME(NOT_FOUND),
                 NAME(NOT_READY),
                 NAME(ILLEGAL_ADDRESS),
                 NAME(STREAM_CAPTURE_UNSUPPORTED),
                 NAME(STREAM_CAPTURE_INVALIDATED),
                 NAME(STREAM_CAPTURE_ISOLATION),
                 NAME(STREAM_CAPTURE_IMPLICIT),
                 NAME(UNKNOWN)};
    *name = NULL;
    for (size_t i = 0; i < DLPK_COUNT(names); i++)
        if (names[i].status == status)
            *name = names[i].name;
    return *name ? 0 : CUDA_INVALID_VALUE;
}

int cuDeviceGetCount(int *count)
{
    int status = enter(__func__, NEEDS_INIT);
    if (!status)
        *count = (int)settings.devices;
    return leave(status);
}

static bool is_device(int device)
{
    return device >= 0 && device < (int)settings.devices;
}

static int enter_on_device(const char *call, int device)
{
    int status = enter(call, NEEDS_INIT);
    return status || is_device(device) ? status : CUDA_INVALID_DEVICE;
}

int cuDeviceGet(int *device, int ordinal)
{
    int status = enter_on_device(__func__, ordinal);
    if (!status)
        *device = ordinal;
    return leave(status);
}

int cuDeviceGetName(char *name, int size, int device)
{
    int status = enter_on_device(__func__, device);
    if (!status)
        snprintf(name, (size_t)size, "dlpack stand-in");
    return leave(status);
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    enum { MULTIPROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
    int status = enter_on_device(__func__, device);
    if (status)
        return leave(status);
    if (attribute == MULTIPROCESSOR_COUNT)
        *value = 4;
    else if (attribute == CAPABILITY_MAJOR)
        *value = (int)settings.capability / 10;
    else if (attribute == CAPABILITY_MINOR)
        *value = (int)settings.capability % 10;
    else
        status = broken_rule(CUDA_INVALID_VALUE, "attribute %d is not imitated", attribute);
    return leave(status);
}

int cuDevicePrimaryCtxRetain(cu_context *context, int device)
{
    int status = enter_on_device(__func__, device);
    if (!status) {
        *context = &contexts[device];
        contexts[device].retained++;
        counts.contexts++;
        counts.devices_used |= 1U << device;
    }
    return leave(status);
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    int status = enter_on_device(__func__, device);
    if (!is_device(device) || !contexts[device].retained)
        return leave(broken_rule(CUDA_INVALID_CONTEXT, "device %d is not retained", device));
    counts.contexts--;
    if (--contexts[device].retained == 0) {
        run_everything(&contexts[device]);
        contexts[device].fault = 0;
        contexts[device].resets++;
    }
    return leave(status);
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active)
{
    int status = enter_on_device(__func__, device);
    if (!status) {
        *flags = 0;
        *is_active = contexts[device].retained > 0;
    }
    return leave(status);
}

int cuCtxGetCurrent(cu_context *context)
{
    int status = enter(__func__, NEEDS_INIT);
    if (!status)
        *context = current_context();
    return leave(status);
}

static int push(cu_context context)
{
    if (!context || !context->retained || depth == DLPK_COUNT(stack))
        return broken_rule(CUDA_INVALID_CONTEXT, "no live context, or pushes without pops");
    stack[depth++] = context;
    return 0;
}

int cuCtxSetCurrent(cu_context context)
{
    int status = enter(__func__, NEEDS_INIT);
    if (status)
        return leave(status);
    depth -= depth > 0;
    return leave(context ? push(context) : 0);
}

int cuCtxPushCurrent_v2(cu_context context)
{
    int status = enter(__func__, NEEDS_INIT);
    return leave(status ? status : push(context));
}

int cuCtxPopCurrent_v2(cu_context *context)
{
    int status = enter(__func__, NEEDS_INIT);
    if (!depth)
        return leave(broken_rule(CUDA_INVALID_CONTEXT, "nothing was pushed"));
    if (context)
        *context = current_context();
    depth--;
    return leave(status);
}
