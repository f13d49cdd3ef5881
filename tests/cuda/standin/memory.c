/* Device and pinned memory, and the copies between them. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/cuda/standin/standin.h"

/* Clang has this header only where its sanitizers are installed. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#endif

enum { POISON_SIZE = 1 << 20, GUARD_SIZE = 1 << 16, ALIGNMENT = 256 };

typedef struct block {
    struct block *next;
    uint8_t *mapping, *start;
    size_t mapped, size;
    cu_context context;
    bool is_pinned;
    uint64_t resets;
} block;

static block *blocks;

static int poison_file(void)
{
    static int file = -1;
    if (file >= 0)
        return file;
    uint64_t *words = zeroed(POISON_SIZE);
    for (size_t i = 0; i < POISON_SIZE / sizeof *words; i++)
        words[i] = dlpk_mix(i) | 0x0101010101010101;
    file = memfd_create("poison", MFD_CLOEXEC);
    if (write(file, words, POISON_SIZE) != POISON_SIZE)
        abort();
    free(words);
    return file;
}

/* Private mappings of one file poison a large block at no cost. It ends at a guard. */
static block *make_block(size_t size, bool is_pinned)
{
    size_t usable = DLPK_ROUND_UP(size, GUARD_SIZE), mapped = usable + 2 * GUARD_SIZE;
    int reserve = MAP_PRIVATE | MAP_NORESERVE;
    uint8_t *mapping = mmap(NULL, mapped, PROT_NONE, reserve | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        abort();
    uint8_t *first = mapping + GUARD_SIZE, *start = first + usable - DLPK_ROUND_UP(size, ALIGNMENT);
    for (size_t at = 0; at < usable; at += POISON_SIZE)
        if (mmap(first + at, DLPK_MIN(usable - at, POISON_SIZE), PROT_READ | PROT_WRITE,
                 reserve | MAP_FIXED, poison_file(), 0) == MAP_FAILED)
            abort();
    ASAN_POISON_MEMORY_REGION(first, (size_t)(start - first));
    ASAN_POISON_MEMORY_REGION(start + size, (size_t)(first + usable - start) - size);

    block *made = zeroed(sizeof *made);
    *made = (block){blocks, mapping,           start,     mapped,
                    size,   current_context(), is_pinned, current_context()->resets};
    *(is_pinned ? &counts.pinned_bytes : &counts.device_bytes) += size;
    made->context->used_bytes += is_pinned ? 0 : size;
    return blocks = made;
}

static block *find_block(uint64_t host_address, uint64_t size, bool is_pinned)
{
    for (block *at = blocks; at; at = at->next) {
        uint64_t offset = host_address - (uintptr_t)at->start;
        if (at->is_pinned == is_pinned && offset < at->size && size <= at->size - offset)
            return at;
    }
    return NULL;
}

void *host_view(const struct CUctx_st *context, uint64_t address, uint64_t size)
{
    const block *found = find_block(address - DEVICE_SHIFT, size, false);
    if (!found || found->context != context || found->resets != context->resets)
        return NULL;
    return found->start + (address - DEVICE_SHIFT - (uintptr_t)found->start);
}

void clear_block(void *start)
{
    const block *found = find_block((uintptr_t)start, 0, false);
    if (!found ||
        mmap(found->mapping + GUARD_SIZE, found->mapped - 2 * GUARD_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        abort();
}

static int free_block(const char *call, uint64_t host_address, bool is_pinned)
{
    int status = enter(call, NEEDS_CONTEXT | NEEDS_NO_CAPTURE);
    block *found = find_block(host_address, 0, is_pinned);
    if (!found || (uintptr_t)found->start != host_address)
        return leave(broken_rule(CUDA_INVALID_VALUE, "no block starts there"));
    counts.blocking_calls++;
    if (!is_pinned)
        run_everything(found->context);
    if (is_in_use(found->start, found->size)) {
        broken_rule(0, "queued work still uses the block");
        run_everything(NULL);
    }
    *(is_pinned ? &counts.pinned_bytes : &counts.device_bytes) -= found->size;
    found->context->used_bytes -= is_pinned ? 0 : found->size;
    block **link = &blocks;
    while (*link != found)
        link = &(*link)->next;
    *link = found->next;
    ASAN_UNPOISON_MEMORY_REGION(found->mapping + GUARD_SIZE, GUARD_SIZE);
    ASAN_UNPOISON_MEMORY_REGION(found->mapping + found->mapped - 2 * GUARD_SIZE, GUARD_SIZE);
    munmap(found->mapping, found->mapped);
    free(found);
    return leave(status);
}

static size_t free_bytes(void)
{
    return settings.memory - DLPK_MIN(current_context()->used_bytes, settings.memory);
}

int cuMemGetInfo_v2(size_t *available, size_t *total)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status) {
        *available = free_bytes();
        *total = settings.memory;
    }
    return leave(status);
}

int cuMemAlloc_v2(cu_address *address, size_t size)
{
    int status = enter(__func__, NEEDS_CONTEXT | NEEDS_NO_CAPTURE);
    if (!status && size == 0)
        status = broken_rule(CUDA_INVALID_VALUE, "the size is 0");
    if (!status && size > free_bytes())
        status = CUDA_OUT_OF_MEMORY;
    if (!status)
        *address = (uintptr_t)make_block(size, false)->start + DEVICE_SHIFT;
    return leave(status);
}

int cuMemHostAlloc(void **memory, size_t size, unsigned flags)
{
    int status = enter(__func__, NEEDS_CONTEXT | NEEDS_NO_CAPTURE);
    if (!status && (size == 0 || flags > 7))
        status = broken_rule(CUDA_INVALID_VALUE, "the size is 0, or the flags are unknown");
    if (!status)
        *memory = make_block(size, true)->start;
    return leave(status);
}

int cuMemFree_v2(cu_address address)
{
    return free_block(__func__, address - DEVICE_SHIFT, false);
}

int cuMemFreeHost(void *memory)
{
    return free_block(__func__, (uintptr_t)memory, true);
}

int cuPointerGetAttribute(void *out, int attribute, cu_address address)
{
    enum { CONTEXT = 1, MEMORY_TYPE = 2, DEVICE_ORDINAL = 9, RANGE_START = 11, RANGE_SIZE = 12 };
    int status = enter(__func__, NEEDS_INIT);
    const block *found = find_block(address - DEVICE_SHIFT, 0, false);
    if (!found)
        found = find_block(address, 0, true);
    if (status || !found)
        return leave(status ? status : CUDA_INVALID_VALUE);
    if (attribute == CONTEXT)
        *(cu_context *)out = found->context;
    else if (attribute == MEMORY_TYPE)
        *(unsigned *)out = found->is_pinned ? 1 : 2;
    else if (attribute == DEVICE_ORDINAL)
        *(int *)out = (int)(found->context - contexts);
    else if (attribute == RANGE_START)
        *(cu_address *)out = (uintptr_t)found->start + (found->is_pinned ? 0 : DEVICE_SHIFT);
    else if (attribute == RANGE_SIZE)
        *(size_t *)out = found->size;
    else
        status = broken_rule(CUDA_INVALID_VALUE, "attribute %d is not imitated", attribute);
    return leave(status);
}

typedef enum direction { FILL, TO_DEVICE, TO_HOST, WITHIN_DEVICE } direction;

typedef struct copy {
    work work;
    void *to;
    const void *from; /* NULL to fill */
    size_t size;
    uint8_t filler, staged[];
} copy;

static void run_copy(work *piece)
{
    const copy *job = (const copy *)piece;
    if (job->from)
        memcpy(job->to, job->from, job->size);
    else
        memset(job->to, job->filler, job->size);
}

/* The host's side of a copy comes as `host`, and a filler as `from`. */
static int transfer(const char *call, direction way, cu_address to, cu_address from, void *host,
                    size_t size, cu_stream stream)
{
    int status = enter(call, NEEDS_CONTEXT);
    if (!status)
        status = find_stream(stream, &stream);
    if (status || size == 0)
        return leave(status);
    void *target = way == TO_HOST ? host : host_view(stream_context(stream), to, size);
    void *source = way == TO_DEVICE ? host : host_view(stream_context(stream), from, size);
    if (!target || (!source && way != FILL))
        return leave(broken_rule(CUDA_INVALID_VALUE,
                                 "%zu bytes lie in no block of the stream's "
                                 "device",
                                 size));
    bool is_pageable = host && !find_block((uintptr_t)host, 1, true);
    if (host && !is_pageable && !find_block((uintptr_t)host, size, true))
        return leave(broken_rule(CUDA_INVALID_VALUE, "%zu bytes overrun a pinned block", size));
    counts.uploaded_bytes += way == TO_DEVICE ? size : 0;
    counts.blocking_calls += is_pageable;
    if (is_idle() && way != TO_HOST)
        return leave(0);

    /* Pageable memory is read before the call returns, but may be written later. */
    size_t staged = is_pageable && way == TO_DEVICE ? size : 0;
    copy *job = zeroed(sizeof *job + staged);
    job->work = (work){.run = run_copy, .touches = {target, source}, .produces = way == TO_DEVICE};
    job->to = target;
    job->from = staged ? memcpy(job->staged, source, size) : is_idle() ? NULL : source;
    job->size = size;
    job->filler = way == FILL ? (uint8_t)from : 0;
    queue(stream, &job->work);
    return leave(0);
}

int cuMemsetD8Async(cu_address to, unsigned char value, size_t size, cu_stream stream)
{
    return transfer(__func__, FILL, to, value, NULL, size, stream);
}

int cuMemcpyHtoDAsync_v2(cu_address to, const void *from, size_t size, cu_stream stream)
{
    return transfer(__func__, TO_DEVICE, to, 0, (void *)from, size, stream);
}

int cuMemcpyDtoHAsync_v2(void *to, cu_address from, size_t size, cu_stream stream)
{
    return transfer(__func__, TO_HOST, 0, from, to, size, stream);
}

int cuMemcpyDtoDAsync_v2(cu_address to, cu_address from, size_t size, cu_stream stream)
{
    return transfer(__func__, WITHIN_DEVICE, to, from, NULL, size, stream);
}
