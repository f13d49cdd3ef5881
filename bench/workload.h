/* Choosing the benchmark's images from the user's source. */
#ifndef DLPK_BENCH_WORKLOAD_H
#define DLPK_BENCH_WORKLOAD_H

#include "bench/bench.h"

/* Creates `folder` and writes the workload there as raw files. The source is gone through in a
 * shuffled order, again and again if it is small, so any amount of it is a fair mix. Fails rather
 * than write more than `room_bytes`. `error` must not be NULL. */
dlpk_status dlpk_workload_write(const dlpk_bench_options *options, const char *folder,
                                uint64_t room_bytes, const dlpk_listener *listener,
                                dlpk_workload *out, dlpk_error *error);

#endif
