/* Keeps storage busy ahead of the decoders, but only while storage is what they wait for. A hint
 * costs a system call, which is as much as decoding a thumbnail, so a warm cache gets none. */
#ifndef DLPK_LOADER_READAHEAD_H
#define DLPK_LOADER_READAHEAD_H

#include <stdatomic.h>

#include "loader/grouping.h"
#include "loader/workers.h"

/* Shared by a loader's threads. A ticket numbers a row among all that the loader ever posted:
 * its batch's serial number times the batch size, plus the row. */
typedef struct dlpk_readahead {
    const dlpk_provider *provider;
    const dlpk_order *order;
    dlpk_grouping *grouping; /* may be NULL */
    uint32_t thread_count;
    _Atomic uint64_t cold_until;   /* the ticket at which hints stop, unless reads go on waiting */
    _Atomic uint64_t hinted_until; /* the first ticket without a hint */
} dlpk_readahead;

/* What one thread has seen of its own waiting. Start from all zeroes. */
typedef struct dlpk_io_watch {
    uint64_t due_ns;
    long reads, sleeps;
    bool watching;
} dlpk_io_watch;

/* Call these around each run of the batch that has this turn and serial number. */
void dlpk_readahead_before(dlpk_readahead *ahead, dlpk_io_watch *watch, void *cursor,
                           dlpk_turn turn, uint64_t serial, const dlpk_run *run);
void dlpk_readahead_after(dlpk_readahead *ahead, dlpk_io_watch *watch, uint64_t serial,
                          const dlpk_run *run);

#endif
