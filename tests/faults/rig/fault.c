#include "tests/faults/rig/fault.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/random.h"

fault_plan fault_planned;
fault fault_met;
fault_holdings fault_held;
atomic_bool fault_is_armed;

static _Atomic uint64_t calls;
static atomic_bool has_struck;
static _Thread_local bool is_deciding;

void fault_arm(const fault_plan *plan)
{
    void *frame;
    __backtrace(&frame, 1); /* the first one loads a library */
    fault_planned = *plan;
    fault_met = (fault){0};
    fault_held = (fault_holdings){0};
    heap_forget();
    calls = 0;
    has_struck = false;
    fault_is_armed = true;
}

void fault_disarm(void)
{
    fault_is_armed = false;
}

static struct segment {
    uintptr_t start, size;
} uncounted[2];
static size_t uncounted_count;

static int find_segment(struct dl_phdr_info *library, size_t size, void *address)
{
    (void)size;
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &library->dlpi_phdr[i];
        struct segment found = {library->dlpi_addr + header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_LOAD && *(uintptr_t *)address - found.start < found.size)
            uncounted[uncounted_count++] = found;
    }
    return 0;
}

void fault_leave_uncounted(uintptr_t function)
{
    dl_iterate_phdr(find_segment, &function);
}

bool fault_counts(const void *caller)
{
    for (size_t i = 0; i < uncounted_count; i++)
        if ((uintptr_t)caller - uncounted[i].start < uncounted[i].size)
            return false;
    return true;
}

/* Only an address's place within its page is the same in every process. */
static uint64_t name_site(const fault *f)
{
    uint64_t site = fault_planned.mode;
    for (int i = 0; i < f->frame_count && i < fault_planned.site_depth; i++)
        site = dlpk_derive(site, (uintptr_t)f->frames[i] % 4096);
    return site | 1ULL << 63;
}

static uint64_t *slot_of(uint64_t site)
{
    size_t at = site % FAULT_SITES;
    while (fault_planned.sites[at] && fault_planned.sites[at] != site)
        at = (at + 1) % FAULT_SITES;
    return &fault_planned.sites[at];
}

static bool is_spared(const fault *f)
{
    const char *const *spared = fault_planned.spared;
    for (int i = 0; *spared && i < f->frame_count; i++) {
        Dl_info found;
        if (!dladdr(f->frames[i], &found))
            continue;
        for (const char *const *name = spared; *name; name++)
            if (strstr(found.dli_fname, *name) ||
                (found.dli_sname && strcmp(found.dli_sname, *name) == 0))
                return true;
    }
    return false;
}

bool fault_lies_in(void *const *frames, int count, const char *const *libraries)
{
    Dl_info own, found;
    dladdr((void *)fault_arm, &own);
    bool has_left_rig = false;
    for (int i = 0; i < count && dladdr(frames[i], &found); i++) {
        bool is_own = found.dli_fbase == own.dli_fbase;
        if (is_own && has_left_rig && !found.dli_sname)
            return false;
        has_left_rig |= !is_own;
        for (const char *const *name = libraries; *name; name++)
            if (strstr(found.dli_fname, *name))
                return true;
    }
    return false;
}

static bool is_chosen(const fault *f)
{
    uint64_t site = name_site(f), unused = 0;
    uint64_t *slot = fault_planned.sites ? slot_of(site) : &unused;
    if (*slot || is_spared(f) || atomic_exchange(&has_struck, true))
        return false;
    *slot = site;
    fault_met = *f;
    return true;
}

static bool is_concerned(fault_need need)
{
    fault_mode mode = fault_planned.mode;
    return mode == FAULT_ONCE ||
           ((mode == FAULT_NO_MEMORY || mode == FAULT_LOW_MEMORY) && need == NEEDS_MEMORY) ||
           (mode == FAULT_NO_SPACE && need == NEEDS_SPACE);
}

static inline __attribute__((always_inline)) bool decide(const char *call, fault_need need,
                                                         size_t size)
{
    if (!fault_is_armed || is_deciding || !is_concerned(need))
        return false;
    fault_mode mode = fault_planned.mode;
    fault f = {.call = call, .number = calls++, .size = size};
    bool goes_on = has_struck;
    if (goes_on ? mode == FAULT_ONCE : f.number < fault_planned.first)
        return false;
    if (goes_on && mode == FAULT_LOW_MEMORY && size < fault_met.size)
        return false;
    f.code = need == NEEDS_MEMORY ? ENOMEM : mode == FAULT_NO_SPACE ? ENOSPC : EIO;

    int before = errno;
    is_deciding = true;
    f.frame_count = __backtrace(f.frames, FAULT_FRAMES);
    bool strikes = goes_on ? !is_spared(&f) : is_chosen(&f);
    is_deciding = false;
    errno = strikes ? f.code : before;
    return strikes;
}

bool fault_strikes(const char *call, fault_need need)
{
    return decide(call, need, SIZE_MAX);
}

bool fault_denies_memory(const char *call, size_t size)
{
    return decide(call, NEEDS_MEMORY, size);
}
