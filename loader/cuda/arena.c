#include "loader/cuda/arena.h"

#include <pthread.h>
#include <stdatomic.h>

#include "loader/cuda/streams.h"

enum { ALIGNMENT = 256, SMALL = 4096, TOLERATED = 32 << 20 };

/* How many times a tensor's size its lease may have. */
enum { MOST_SLACK = 2, MOST_ELASTIC_SLACK = 16 };

struct dlpk_lease {
    dlpk_lease *next;
    dlpk_arena *arena;
    dlpk_cu_address address;
    uint64_t capacity;
    dlpk_cu_event ready;
    dlpk_buffer readers; /* guarded by the arena's lock while it is lent */
};

struct dlpk_arena {
    dlpk_gpu gpu;
    dlpk_cu_stream fence;
    dlpk_cu_event reached;
    dlpk_cu_stream reading; /* for copies to the host; made under the lock, when first needed */
    dlpk_buffer fenced;     /* the streams that one reclaim has dealt with */
    _Atomic(dlpk_lease *) returned;
    _Atomic uint64_t bytes; /* of all leases */
    pthread_mutex_t lock;
    dlpk_lease *spares;
    uint64_t spare_bytes;
    dlpk_arena *next_closed;
};

/* Those that still have leases out. Nothing else could hold them, as their loaders are gone. */
static dlpk_arena *closed_arenas;
static pthread_mutex_t closing = PTHREAD_MUTEX_INITIALIZER;

/* cuMemFree waits for the device, so queued readers come to no harm. NVIDIA says only that it may,
 * but PyTorch relies on it too, and an explicit wait for the device would spoil a capture. */
static void free_leases(dlpk_arena *arena, dlpk_lease *list)
{
    for (dlpk_lease *next; list; list = next) {
        next = list->next;
        arena->bytes -= list->capacity;
        dlpk_gpu_free(&arena->gpu, list->address);
        dlpk_gpu_destroy_event(&arena->gpu, list->ready);
        dlpk_buffer_free(&list->readers);
        free(list);
    }
}

static void free_spares(dlpk_arena *arena)
{
    pthread_mutex_lock(&arena->lock);
    dlpk_lease *spares = arena->spares;
    arena->spares = NULL;
    arena->spare_bytes = 0;
    pthread_mutex_unlock(&arena->lock);
    free_leases(arena, spares);
}

/* Frees what a closed arena can, and says whether that was everything. */
static bool drain(dlpk_arena *arena)
{
    dlpk_gpu_visit visit;
    (void)dlpk_gpu_enter(&arena->gpu, &visit, NULL);
    free_spares(arena);
    free_leases(arena, atomic_exchange(&arena->returned, NULL));
    dlpk_gpu_destroy_stream(&arena->gpu, arena->fence);
    dlpk_gpu_destroy_event(&arena->gpu, arena->reached);
    arena->fence = NULL;
    arena->reached = NULL;
    bool is_empty = arena->bytes == 0;
    if (is_empty)
        dlpk_gpu_destroy_stream(&arena->gpu, arena->reading);
    dlpk_gpu_leave(&arena->gpu, &visit);
    return is_empty;
}

/* `added` may be NULL. */
static void sweep_closed(dlpk_arena *added)
{
    pthread_mutex_lock(&closing);
    if (added) {
        added->next_closed = closed_arenas;
        closed_arenas = added;
    }
    for (dlpk_arena **link = &closed_arenas; *link;) {
        dlpk_arena *arena = *link;
        if ((arena != added && !arena->returned) || !drain(arena)) {
            link = &arena->next_closed;
            continue;
        }
        *link = arena->next_closed;
        dlpk_gpu_close(&arena->gpu);
        dlpk_buffer_free(&arena->fenced);
        free(arena);
    }
    pthread_mutex_unlock(&closing);
}

static dlpk_status make_fence(dlpk_arena *arena, dlpk_error *error)
{
    DLPK_TRY(dlpk_gpu_make_stream(&arena->gpu, &arena->fence, error));
    return dlpk_gpu_make_event(&arena->gpu, &arena->reached, error);
}

dlpk_status dlpk_arena_create(int32_t device, dlpk_arena **out, dlpk_error *error)
{
    dlpk_arena *arena = dlpk_alloc(1, sizeof *arena, error);
    if (!arena)
        return DLPK_ERR_MEMORY;
    *arena = (dlpk_arena){.lock = PTHREAD_MUTEX_INITIALIZER};
    dlpk_status status = dlpk_gpu_open(device, &arena->gpu, error);
    if (status != DLPK_OK) {
        free(arena);
        return status;
    }
    DLPK_ON_GPU(status, &arena->gpu, error, make_fence(arena, error));
    sweep_closed(status == DLPK_OK ? NULL : arena);
    if (status == DLPK_OK)
        *out = arena;
    return status;
}

void dlpk_arena_close(dlpk_arena *arena)
{
    if (arena)
        sweep_closed(arena);
}

/* The smallest that fits. `*is_bloated` says whether far more lies spare than is in use. */
static dlpk_lease *take_spare(dlpk_arena *arena, uint64_t size, uint64_t slack, bool *is_bloated)
{
    pthread_mutex_lock(&arena->lock);
    dlpk_lease **best = NULL;
    for (dlpk_lease **link = &arena->spares; *link; link = &(*link)->next) {
        uint64_t capacity = (*link)->capacity;
        if (capacity >= size && capacity / slack <= size + SMALL &&
            (!best || capacity < (*best)->capacity))
            best = link;
        if (capacity == size)
            break;
    }
    dlpk_lease *lease = best ? *best : NULL;
    if (lease) {
        *best = lease->next;
        arena->spare_bytes -= lease->capacity;
    }
    *is_bloated = arena->spare_bytes > 2 * (arena->bytes - arena->spare_bytes + size) + TOLERATED;
    pthread_mutex_unlock(&arena->lock);
    return lease;
}

static dlpk_status allocate(dlpk_arena *arena, dlpk_lease *lease, uint64_t size, uint64_t ample,
                            dlpk_error *error)
{
    const dlpk_gpu *gpu = &arena->gpu;
    DLPK_TRY(dlpk_gpu_make_event(gpu, &lease->ready, error));
    dlpk_status status = dlpk_gpu_allocate(gpu, ample, "for a batch", &lease->address, error);
    if (status == DLPK_ERR_MEMORY) {
        free_spares(arena);
        ample = size;
        status = dlpk_gpu_allocate(gpu, size, "for a batch", &lease->address, error);
    }
    DLPK_TRY(status);
    arena->bytes += lease->capacity = ample;
    return DLPK_OK;
}

static dlpk_status add_lease(dlpk_arena *arena, uint64_t size, uint64_t ample, bool is_bloated,
                             dlpk_lease **out, dlpk_error *error)
{
    if (is_bloated)
        free_spares(arena);
    dlpk_lease *lease = dlpk_alloc_zeroed(1, sizeof *lease, error);
    if (!lease)
        return DLPK_ERR_MEMORY;
    lease->arena = arena;
    dlpk_status status = allocate(arena, lease, size, ample, error);
    if (status == DLPK_OK)
        *out = lease;
    else
        free_leases(arena, lease);
    return status;
}

dlpk_status dlpk_arena_lend(dlpk_arena *arena, uint64_t size, bool is_elastic, dlpk_lease **out,
                            dlpk_error *error)
{
    size = DLPK_ROUND_UP(DLPK_MAX(size, 1), ALIGNMENT);
    bool is_bloated;
    *out = take_spare(arena, size, is_elastic ? MOST_ELASTIC_SLACK : MOST_SLACK, &is_bloated);
    if (*out)
        return DLPK_OK;
    uint64_t ample = is_elastic ? size + size / 2 + SMALL : size;
    dlpk_status status;
    DLPK_ON_GPU(status, &arena->gpu, error, add_lease(arena, size, ample, is_bloated, out, error));
    return status;
}

static dlpk_status check_pointer(const dlpk_gpu *gpu, dlpk_cu_address address, const char *name,
                                 dlpk_error *error)
{
    unsigned type = 0;
    int device = -1;
    int result =
        gpu->driver->cuPointerGetAttribute(&type, DLPK_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    if (result != DLPK_CUDA_ERROR_INVALID_VALUE)
        DLPK_TRY(dlpk_gpu_check(gpu, result, "cuPointerGetAttribute", error));
    if (type == DLPK_CU_MEMORYTYPE_DEVICE)
        DLPK_TRY(DLPK_CU(gpu, error, cuPointerGetAttribute, &device,
                         DLPK_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address));
    if (device == gpu->index)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "the allocator's memory for '%s' lies %s, not on GPU %d; allocate it on the "
                     "tensor's device",
                     name, device < 0 ? "on the host" : "on another GPU", gpu->index);
}

dlpk_status dlpk_arena_check_foreign(dlpk_arena *arena, const void *memory, const char *name,
                                     dlpk_error *error)
{
    dlpk_status status;
    DLPK_ON_GPU(status, &arena->gpu, error,
                check_pointer(&arena->gpu, (uintptr_t)memory, name, error));
    return status;
}

dlpk_status dlpk_arena_fence(dlpk_arena *arena, dlpk_cu_stream stream, dlpk_error *error)
{
    DLPK_TRY(dlpk_gpu_refuse_capture(&arena->gpu, stream, error));
    DLPK_TRY(DLPK_CU(&arena->gpu, error, cuEventRecord, arena->reached, stream));
    return DLPK_CU(&arena->gpu, error, cuStreamWaitEvent, arena->fence, arena->reached, 0);
}

dlpk_status dlpk_arena_pass_fence(dlpk_arena *arena, dlpk_cu_stream stream, dlpk_cu_event event,
                                  dlpk_error *error)
{
    DLPK_TRY(DLPK_CU(&arena->gpu, error, cuEventRecord, event, arena->fence));
    return DLPK_CU(&arena->gpu, error, cuStreamWaitEvent, stream, event, 0);
}

static dlpk_status make_spare(dlpk_arena *arena, dlpk_lease *lease, dlpk_error *error)
{
    for (size_t i = 0; i < dlpk_streams_count(&lease->readers); i++) {
        dlpk_cu_stream reader = dlpk_streams_at(&lease->readers, i);
        if (dlpk_streams_hold(&arena->fenced, reader))
            continue;
        DLPK_TRY(dlpk_arena_fence(arena, reader, error));
        DLPK_TRY(dlpk_streams_add(&arena->fenced, reader, error));
    }
    lease->readers.size = 0;
    pthread_mutex_lock(&arena->lock);
    lease->next = arena->spares;
    arena->spares = lease;
    arena->spare_bytes += lease->capacity;
    pthread_mutex_unlock(&arena->lock);
    return DLPK_OK;
}

/* A lease with a reader that is capturing a graph waits for another time. */
dlpk_status dlpk_arena_reclaim(dlpk_arena *arena, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    arena->fenced.size = 0;
    for (dlpk_lease *lease = atomic_exchange(&arena->returned, NULL), *next; lease; lease = next) {
        next = lease->next;
        dlpk_status tried = status == DLPK_OK ? make_spare(arena, lease, error) : status;
        if (tried != DLPK_OK)
            dlpk_lease_return(lease);
        if (tried != DLPK_ERR_STATE)
            status = tried;
    }
    return status;
}

void *dlpk_lease_memory(const dlpk_lease *lease)
{
    return dlpk_as_pointer(lease->address);
}

void dlpk_lease_return(dlpk_lease *lease)
{
    dlpk_arena *arena = lease->arena;
    dlpk_lease *first = arena->returned;
    do
        lease->next = first;
    while (!atomic_compare_exchange_weak(&arena->returned, &first, lease));
}

dlpk_status dlpk_lease_add_reader(dlpk_lease *lease, dlpk_cu_stream stream, dlpk_error *error)
{
    /* Another thread cannot name this one's default stream, but the legacy stream waits for it. */
    if (!stream || stream == DLPK_CU_STREAM_PER_THREAD)
        stream = DLPK_CU_STREAM_LEGACY;
    pthread_mutex_lock(&lease->arena->lock);
    dlpk_status status = dlpk_streams_add(&lease->readers, stream, error);
    pthread_mutex_unlock(&lease->arena->lock);
    return status;
}

dlpk_status dlpk_lease_complete(dlpk_lease *lease, dlpk_cu_stream writer, dlpk_error *error)
{
    return DLPK_CU(&lease->arena->gpu, error, cuEventRecord, lease->ready, writer);
}

static dlpk_status use_on(dlpk_lease *lease, dlpk_cu_stream stream, dlpk_error *error)
{
    const dlpk_gpu *gpu = &lease->arena->gpu;
    DLPK_TRY(dlpk_gpu_refuse_capture(gpu, stream, error));
    DLPK_TRY(DLPK_CU(gpu, error, cuStreamWaitEvent, stream, lease->ready, 0));
    return dlpk_lease_add_reader(lease, stream, error);
}

dlpk_status dlpk_lease_use_on(dlpk_lease *lease, dlpk_cu_stream stream, dlpk_error *error)
{
    DLPK_TRY(dlpk_driver_check_process(error));
    dlpk_status status;
    DLPK_ON_GPU(status, &lease->arena->gpu, error, use_on(lease, stream, error));
    return status;
}

/* The loader's streams may be gone, and the caller's may be busy. */
static dlpk_status find_reading_stream(dlpk_arena *arena, dlpk_cu_stream *out, dlpk_error *error)
{
    pthread_mutex_lock(&arena->lock);
    dlpk_status status =
        arena->reading ? DLPK_OK : dlpk_gpu_make_stream(&arena->gpu, &arena->reading, error);
    *out = arena->reading;
    pthread_mutex_unlock(&arena->lock);
    return status;
}

static dlpk_status read_back(dlpk_lease *lease, void *out, size_t size, dlpk_error *error)
{
    const dlpk_gpu *gpu = &lease->arena->gpu;
    dlpk_cu_stream stream;
    DLPK_TRY(DLPK_CU(gpu, error, cuEventSynchronize, lease->ready));
    DLPK_TRY(find_reading_stream(lease->arena, &stream, error));
    dlpk_status status =
        DLPK_CU(gpu, error, cuMemcpyDtoHAsync_v2, out, lease->address, size, stream);
    /* A wait that fails is made again, lest the copy land in `out` after the caller has gone on. */
    for (int tries = status == DLPK_OK ? 2 : 0; tries > 0; tries--) {
        dlpk_status waited = DLPK_CU(gpu, error, cuStreamSynchronize, stream);
        if (waited == DLPK_OK)
            break;
        status = waited;
    }
    return status;
}

dlpk_status dlpk_lease_read(dlpk_lease *lease, void *out, size_t size, dlpk_error *error)
{
    DLPK_TRY(dlpk_driver_check_process(error));
    dlpk_status status;
    DLPK_ON_GPU(status, &lease->arena->gpu, error, read_back(lease, out, size, error));
    return status;
}
