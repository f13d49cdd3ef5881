/* A stand-in for NVIDIA's libcuda.so.1 that runs dlpack's kernels on the CPU; docs/gpu-testing.md
 * describes it. One lock guards all that is declared here. */
#ifndef DLPK_TESTS_CUDA_STANDIN_STANDIN_H
#define DLPK_TESTS_CUDA_STANDIN_STANDIN_H

#include <stdbool.h>

#include "base/random.h"
#include "tests/cuda/calls.h"

#define STANDIN_DECLARE(name, parameters)                                                          \
    __attribute__((visibility("default"))) int name parameters;
TEST_CUDA_CALLS(STANDIN_DECLARE)
TEST_STANDIN_CALLS(STANDIN_DECLARE)

enum {
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_INVALID_CONTEXT = 201,
    CUDA_NO_BINARY_FOR_GPU = 209,
    CUDA_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_INVALID_HANDLE = 400,
    CUDA_ILLEGAL_STATE = 401,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
    CUDA_ILLEGAL_ADDRESS = 700,
    CUDA_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_STREAM_CAPTURE_INVALIDATED = 901,
    CUDA_STREAM_CAPTURE_ISOLATION = 905,
    CUDA_STREAM_CAPTURE_IMPLICIT = 906,
    CUDA_UNKNOWN = 999,
};

/* ---- Settings and counts --------------------------------------------------------------------- */

enum { MAX_DEVICES = 16 };

typedef struct standin_settings {
    uint64_t devices, version, capability, memory, init_error;
    uint64_t seed, fail, sticky, ignore_wait, from, idle_after, leaks, trace;
    char schedule[64], corrupt[64], only[64];
} standin_settings;

/* The first six are what is alive, and the others totals. */
/* clang-format off */
#define STANDIN_COUNTS(X) \
    X(contexts) X(modules) X(streams) X(events) X(device_bytes) X(pinned_bytes) X(devices_used) \
    X(calls) X(failures) X(launches) X(uploaded_bytes) X(blocking_calls) X(spinning_waits) \
    X(host_waits)
/* clang-format on */

typedef struct standin_counts {
#define STANDIN_COUNT(name) uint64_t name;
    STANDIN_COUNTS(STANDIN_COUNT)
} standin_counts;

extern standin_settings settings;
extern standin_counts counts;
extern dlpk_random dice;

/* ---- Calls ----------------------------------------------------------------------------------- */

struct CUctx_st {
    uint64_t retained, used_bytes;
    uint64_t resets; /* the last release is one, and destroys all that was made before it */
    int fault;       /* what every call returns from now on */
    struct CUstream_st *legacy_stream;
};

extern struct CUctx_st contexts[MAX_DEVICES];
struct CUctx_st *current_context(void);

enum {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_CONTEXT = 2 | NEEDS_INIT,
    NEEDS_NO_CAPTURE = 4, /* refused while a graph is captured, unless the thread is relaxed */
};

/* A call is `status = enter(...)`, its work if that is 0, and `return leave(status)`. Calls that
 * free something do so whatever the status, so that a leak is always the caller's fault. */
int enter(const char *call, unsigned needs);
int leave(int status);
void standin_lock(void);
void standin_unlock(void);

/* For what no program may do. It aborts, unless the caller is excused because its last means of
 * getting a context or of waiting was made to fail; then it returns `status`. */
extern bool is_excused;
int broken_rule(int status, const char *format, ...) DLPK_PRINTF(2, 3);

void *zeroed(size_t size);

/* ---- Memory ---------------------------------------------------------------------------------- */

/* A device address is a host address plus this, which no processor maps. */
#define DEVICE_SHIFT ((uint64_t)1 << 54)

/* Where `size` bytes at a device address lie, or NULL unless one block of `context` holds them. */
void *host_view(const struct CUctx_st *context, uint64_t address, uint64_t size);

/* Fills the block that starts at this host view with zeroes. */
void clear_block(void *start);

/* ---- Streams --------------------------------------------------------------------------------- */

/* The point in a stream after its first `position` pieces of work. Zeroes are always passed. */
typedef struct mark {
    struct CUstream_st *stream;
    uint64_t position;
} mark;

enum { MAX_TOUCHES = 8 };

/* The first member of an allocation that the stream frees. */
typedef struct work {
    struct work *next;
    void (*run)(struct work *work);
    mark after;
    const void *touches[MAX_TOUCHES]; /* host views of the memory that it uses */
    bool produces;                    /* uploads and launches, which only the loader queues */
} work;

/* Resolves the default streams, and checks that the stream is alive. */
int find_stream(struct CUstream_st *handle, struct CUstream_st **out);
struct CUctx_st *stream_context(const struct CUstream_st *stream);
bool is_capturing(const struct CUstream_st *stream);

mark queue(struct CUstream_st *stream, work *piece);
bool is_passed(mark point);
void run_until(mark point);
void run_everything(const struct CUctx_st *context);
void run_at_random(void);
bool is_in_use(const void *start, size_t size);

/* 0, or the error for a call that is unsafe during a capture, which it spoils. */
int check_capture(void);

/* Whether this wait is of the kind that `ignore_wait` names. */
bool is_ignored(const char *call, const void *return_address);
#define IS_IGNORED() is_ignored(__func__, __builtin_return_address(0))

/* After `idle_after` launches the device does no more work. */
static inline bool is_idle(void)
{
    return counts.launches >= settings.idle_after;
}

#endif
