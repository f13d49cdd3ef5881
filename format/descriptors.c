#include "format/descriptors.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/memory.h"

/* A slot is one word: from the top its file's number, the descriptor, and how many borrow it.
 * Numbers start at 1, so an empty slot is 0. */
enum { BORROWER_BITS = 12, FD_BITS = 31, MOST_BORROWERS = (1 << BORROWER_BITS) - 1 };

struct dlpk_descriptors {
    size_t capacity;
    _Atomic uint32_t enrolled;
    _Atomic uint64_t slots[];
};

static uint32_t file_in(uint64_t slot)
{
    return (uint32_t)(slot >> (FD_BITS + BORROWER_BITS));
}

static int fd_in(uint64_t slot)
{
    return (int)(slot >> BORROWER_BITS & INT32_MAX);
}

static _Atomic uint64_t *slot_of(dlpk_descriptors *set, uint32_t file)
{
    return &set->slots[file % set->capacity];
}

dlpk_status dlpk_descriptors_create(size_t capacity, dlpk_descriptors **out, dlpk_error *error)
{
    *out = dlpk_alloc_zeroed(1, sizeof **out + capacity * sizeof *(*out)->slots, error);
    if (!*out)
        return DLPK_ERR_MEMORY;
    (*out)->capacity = capacity;
    return DLPK_OK;
}

void dlpk_descriptors_destroy(dlpk_descriptors *set)
{
    for (size_t i = 0; set && i < set->capacity; i++) {
        if (set->slots[i] != 0)
            close(fd_in(set->slots[i]));
    }
    free(set);
}

uint32_t dlpk_descriptors_enrol(dlpk_descriptors *set)
{
    return ++set->enrolled;
}

int dlpk_descriptors_borrow(dlpk_descriptors *set, uint32_t file)
{
    _Atomic uint64_t *slot = slot_of(set, file);
    uint64_t seen = *slot;
    while (file_in(seen) == file && (seen & MOST_BORROWERS) < MOST_BORROWERS) {
        if (atomic_compare_exchange_weak(slot, &seen, seen + 1))
            return fd_in(seen);
    }
    return -1;
}

void dlpk_descriptors_give_back(dlpk_descriptors *set, uint32_t file)
{
    --*slot_of(set, file);
}

void dlpk_descriptors_offer(dlpk_descriptors *set, uint32_t file, int fd)
{
    _Atomic uint64_t *slot = slot_of(set, file);
    uint64_t seen = *slot, offered = ((uint64_t)file << FD_BITS | (uint64_t)fd) << BORROWER_BITS;
    if ((seen & MOST_BORROWERS) > 0 || !atomic_compare_exchange_strong(slot, &seen, offered))
        close(fd);
    else if (seen != 0)
        close(fd_in(seen));
}
