/* Debian's expat salts its hashes with this function, which glibc has only from 2.36 on. With a
 * version of its own, the wheel's command also starts on older systems. */
#include <stdint.h>
#include <sys/random.h>
#include <time.h>

void arc4random_buf(void *buffer, size_t size);

void arc4random_buf(void *buffer, size_t size)
{
    if (getrandom(buffer, size, GRND_NONBLOCK) == (ssize_t)size)
        return;
    /* Where the kernel refuses, the time and a randomised address are salt enough. */
    uint64_t salt = (uint64_t)time(NULL) ^ (uintptr_t)buffer;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)(salt >> i % 8 * 8);
}
