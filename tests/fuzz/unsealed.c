/* Where the linker sends the library's calls so that every checksum is 0, and a mutated pack stays
 * valid. Syncing is left out too, for speed. */
#include "base/checksum.h"

dlpk_checksum_fn __wrap_dlpk_checksum;
dlpk_checksum_fn *__wrap_dlpk_checksum_for(dlpk_cpu level);
int __wrap_fsync(int fd);

uint64_t __wrap_dlpk_checksum(const void *data, size_t size, uint64_t seed)
{
    (void)seed;
    /* The sanitizer still sees a range that leaves its buffer. */
    const volatile uint8_t *bytes = data;
    if (size > 0)
        (void)bytes[0], (void)bytes[size - 1];
    return 0;
}

dlpk_checksum_fn *__wrap_dlpk_checksum_for(dlpk_cpu level)
{
    (void)level;
    return __wrap_dlpk_checksum;
}

int __wrap_fsync(int fd)
{
    (void)fd;
    return 0;
}
