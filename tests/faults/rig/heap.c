/* The allocator's functions: they fail on demand, and count the blocks that a run leaves. */
#include <errno.h>
#include <execinfo.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "tests/faults/rig/fault.h"

/* A sanitizer's allocator where there is one, else the C library's. dlsym() may allocate. */
#define UNDERLYING(type, name, parameters)                                                         \
    type __libc_##name parameters;                                                                 \
    type __interceptor_##name parameters __attribute__((weak));
#define REAL(name) (__interceptor_##name ? __interceptor_##name : __libc_##name)

UNDERLYING(void *, malloc, (size_t))
UNDERLYING(void *, calloc, (size_t, size_t))
UNDERLYING(void *, realloc, (void *, size_t))
UNDERLYING(void *, memalign, (size_t, size_t))
UNDERLYING(void, free, (void *))

enum { SLOTS = 1 << 16 };

/* Entries of earlier runs count as empty, and those that were freed keep their place. */
static struct entry {
    void *block;
    uint32_t run;
    void *holder; /* who asked for it; NULL once it is freed */
} entries[SLOTS];
static uint32_t run;
static atomic_flag busy = ATOMIC_FLAG_INIT;

void heap_forget(void)
{
    run++;
}

void heap_print_holders(int fd)
{
    for (size_t at = 0; at < SLOTS; at++)
        if (entries[at].run == run && entries[at].holder)
            backtrace_symbols_fd(&entries[at].holder, 1, fd);
}

static void *mark(void *block, void *holder)
{
    if (!block || !fault_is_armed)
        return block;
    while (atomic_flag_test_and_set(&busy))
        sched_yield();
    size_t at = (uintptr_t)block * 0x9E3779B97F4A7C15U >> 48;
    while (entries[at].run == run && entries[at].block != block)
        at = (at + 1) % SLOTS;
    if (!fault_counts(holder))
        holder = NULL;
    fault_held.blocks += (holder != NULL) - (entries[at].run == run && entries[at].holder);
    entries[at] = (struct entry){block, run, holder};
    atomic_flag_clear(&busy);
    return block;
}

/* The parameters have glibc's names, less its underscores. */
FAULT_EXPORTED void *malloc(size_t size)
{
    return fault_denies_memory("malloc", size) ? NULL : mark(REAL(malloc)(size), FAULT_CALLER);
}

FAULT_EXPORTED void *calloc(size_t nmemb, size_t size)
{
    return fault_denies_memory("calloc", nmemb * size)
               ? NULL
               : mark(REAL(calloc)(nmemb, size), FAULT_CALLER);
}

FAULT_EXPORTED void *realloc(void *ptr, size_t size)
{
    if (fault_denies_memory("realloc", size))
        return NULL;
    return mark(REAL(realloc)(mark(ptr, NULL), size), FAULT_CALLER);
}

FAULT_EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (fault_denies_memory("posix_memalign", size))
        return ENOMEM;
    *memptr = mark(REAL(memalign)(alignment, size), FAULT_CALLER);
    return *memptr ? 0 : ENOMEM;
}

/* A sanitizer's own would not go through malloc(). */
FAULT_EXPORTED char *strdup(const char *s)
{
    size_t size = strlen(s) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, s, size) : NULL;
}

FAULT_EXPORTED void free(void *ptr)
{
    REAL(free)(mark(ptr, NULL));
}
