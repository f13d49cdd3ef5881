#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t dlpk_checksum(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

dlpk_checksum_fn *dlpk_checksum_for(dlpk_cpu level)
{
#if defined(__x86_64__)
    if (level >= DLPK_CPU_AVX512)
        return dlpk_checksum_avx512;
    if (level >= DLPK_CPU_AVX2)
        return dlpk_checksum_avx2;
#endif
    (void)level;
    return dlpk_checksum;
}
