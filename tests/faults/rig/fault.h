/* Makes one call of a run fail. heap.c and system.c take the place of the C library's functions in
 * the whole process, so the calls of other libraries count too, and the product needs no hook. */
#ifndef DLPK_TESTS_FAULTS_RIG_FAULT_H
#define DLPK_TESTS_FAULTS_RIG_FAULT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum fault_mode {
    FAULT_NONE,
    FAULT_ONCE,       /* one call fails, of any kind */
    FAULT_NO_MEMORY,  /* from one on, all that need memory fail */
    FAULT_LOW_MEMORY, /* from one on, all that need as much memory or more */
    FAULT_NO_SPACE,   /* from one on, all that need room on the disk fail */
    FAULT_SIGNALS,    /* each call that may be is interrupted once, and then moves only half */
} fault_mode;

typedef enum fault_need { NEEDS_MEMORY, NEEDS_SPACE, NEEDS_DISK } fault_need;

enum { FAULT_FRAMES = 24, FAULT_SITES = 1 << 17 };

typedef struct fault_plan {
    fault_mode mode;
    uint64_t first; /* the calls before this one succeed */
    /* A set of FAULT_SITES. A call succeeds if its last `site_depth` callers are in it, and the
     * one that fails adds its own. NULL to pass over no call. */
    uint64_t *sites;
    int site_depth;
    const char *const *spared; /* libraries and exported functions below which nothing fails */
    bool like_nfs;             /* no unnamed files, and no renaming without replacing */
} fault_plan;

typedef struct fault {
    const char *call; /* NULL if the run met no fault */
    uint64_t number;
    int code; /* as errno */
    size_t size;
    void *frames[FAULT_FRAMES];
    int frame_count;
} fault;

/* What a run has taken and not given back. */
typedef struct fault_holdings {
    atomic_int blocks, maps, threads;
    atomic_bool unwritten_pages;                /* of a file whose sync failed */
    atomic_bool unsynced_writes, unsynced_pack; /* the second if a pack got its name meanwhile */
} fault_holdings;

extern fault_plan fault_planned;
extern fault fault_met;
extern fault_holdings fault_held;
extern atomic_bool fault_is_armed;

void fault_arm(const fault_plan *plan);
void fault_disarm(void);

/* Whether this call is to fail, in which case errno is set. */
bool fault_strikes(const char *call, fault_need need);
bool fault_denies_memory(const char *call, size_t size);

/* backtrace() under its other name, which a sanitizer does not add a frame to. */
int __backtrace(void **frames, int capacity);

/* Whether the innermost frame outside the C library and the rig is in one of these libraries. */
bool fault_lies_in(void *const *frames, int count, const char *const *libraries);

/* What the library with this function takes is no leak. Two libraries at most. */
void fault_leave_uncounted(uintptr_t function);
bool fault_counts(const void *caller);

void heap_forget(void);
void heap_print_holders(int fd);

#define FAULT_CALLER __builtin_return_address(0)
#define FAULT_EXPORTED __attribute__((visibility("default")))

#endif
