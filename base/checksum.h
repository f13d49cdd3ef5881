/* XXH3, 64 bits wide, with a seed. Every level gives the same value. */
#ifndef DLPK_BASE_CHECKSUM_H
#define DLPK_BASE_CHECKSUM_H

#include "base/cpu.h"

typedef uint64_t dlpk_checksum_fn(const void *data, size_t size, uint64_t seed);

dlpk_checksum_fn *dlpk_checksum_for(dlpk_cpu level);

/* The first runs anywhere, and is as fast as the others on a few hundred bytes. */
dlpk_checksum_fn dlpk_checksum, dlpk_checksum_avx2, dlpk_checksum_avx512;

#endif
