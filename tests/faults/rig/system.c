/* The system's functions: they fail on demand, and count the maps and threads that a run leaves. */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "tests/faults/rig/fault.h"

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* Starts a definition of `name`, in which `real_name()` is the function that it stands in for. */
#define STAND_IN(type, name, parameters)                                                           \
    extern __typeof__(name) __interceptor_##name __attribute__((weak));                            \
    static __typeof__(name) *real_##name(void)                                                     \
    {                                                                                              \
        static __typeof__(name) *_Atomic found;                                                    \
        if (!found)                                                                                \
            found = __interceptor_##name ? (void *)__interceptor_##name : dlsym(RTLD_NEXT, #name); \
        return found;                                                                              \
    }                                                                                              \
    FAULT_EXPORTED type name parameters

#define FAILING(type, failure, need, name, parameters, arguments)                                  \
    STAND_IN(type, name, parameters)                                                               \
    {                                                                                              \
        return fault_strikes(#name, need) ? failure : real_##name() arguments;                     \
    }

/* clang-format off */
FAILING(int, -1, NEEDS_DISK, access, (const char *path, int mode), (path, mode))
FAILING(int, -1, NEEDS_DISK, faccessat, (int at, const char *path, int mode, int flags),
        (at, path, mode, flags))
FAILING(int, -1, NEEDS_DISK, stat, (const char *path, struct stat *out), (path, out))
FAILING(int, -1, NEEDS_DISK, lstat, (const char *path, struct stat *out), (path, out))
FAILING(int, -1, NEEDS_DISK, fstat, (int fd, struct stat *out), (fd, out))
FAILING(int, -1, NEEDS_DISK, fstatat, (int at, const char *path, struct stat *out, int flags),
        (at, path, out, flags))
FAILING(int, -1, NEEDS_DISK, fstatfs, (int fd, struct statfs *out), (fd, out))
FAILING(int, -1, NEEDS_DISK, fstatvfs, (int fd, struct statvfs *out), (fd, out))
FAILING(char *, NULL, NEEDS_DISK, realpath, (const char *path, char *out), (path, out))
FAILING(FILE *, NULL, NEEDS_DISK, fopen, (const char *path, const char *mode), (path, mode))
FAILING(DIR *, NULL, NEEDS_DISK, opendir, (const char *path), (path))
FAILING(DIR *, NULL, NEEDS_DISK, fdopendir, (int fd), (fd))
FAILING(struct dirent *, NULL, NEEDS_DISK, readdir, (DIR *folder), (folder))
FAILING(int, -1, NEEDS_DISK, scandir,
        (const char *path, struct dirent ***out, int (*filter)(const struct dirent *),
         int (*compare)(const struct dirent **, const struct dirent **)),
        (path, out, filter, compare))
FAILING(int, -1, NEEDS_DISK, flock, (int fd, int operation), (fd, operation))
FAILING(int, -1, NEEDS_DISK, ftruncate, (int fd, off_t size), (fd, size))
FAILING(int, -1, NEEDS_DISK, unlinkat, (int at, const char *path, int flags), (at, path, flags))
FAILING(int, -1, NEEDS_DISK, pipe2, (int ends[2], int flags), (ends, flags))
FAILING(int, -1, NEEDS_SPACE, fallocate, (int fd, int mode, off_t at, off_t size),
        (fd, mode, at, size))
FAILING(int, -1, NEEDS_SPACE, mkdir, (const char *path, mode_t mode), (path, mode))
FAILING(int, -1, NEEDS_SPACE, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode))
/* clang-format on */

static bool is_refused(bool condition, int code)
{
    if (fault_is_armed && condition)
        errno = code;
    return fault_is_armed && condition;
}

static bool is_interrupted(void)
{
    static _Thread_local bool was;
    return fault_planned.mode == FAULT_SIGNALS && is_refused(was = !was, EINTR);
}

static size_t share_of(size_t size)
{
    return fault_is_armed && fault_planned.mode == FAULT_SIGNALS ? (size + 1) / 2 : size;
}

#define MOVING(need, name, parameters, arguments)                                                  \
    STAND_IN(ssize_t, name, parameters)                                                            \
    {                                                                                              \
        size = share_of(size);                                                                     \
        return is_interrupted() || fault_strikes(#name, need) ? -1 : real_##name() arguments;      \
    }

MOVING(NEEDS_DISK, read, (int fd, void *out, size_t size), (fd, out, size))
MOVING(NEEDS_DISK, pread, (int fd, void *out, size_t size, off_t at), (fd, out, size, at))

STAND_IN(ssize_t, pwrite, (int fd, const void *data, size_t size, off_t at))
{
    if (is_interrupted() || fault_strikes("pwrite", NEEDS_SPACE))
        return -1;
    fault_held.unsynced_writes = true;
    return real_pwrite()(fd, data, share_of(size), at);
}

static void note_naming(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (dot && strcmp(dot, ".dlpk") == 0 && fault_held.unsynced_writes)
        fault_held.unsynced_pack = true;
}

STAND_IN(int, linkat, (int from_at, const char *from, int to_at, const char *to, int flags))
{
    note_naming(to);
    return fault_strikes("linkat", NEEDS_SPACE) ? -1
                                                : real_linkat()(from_at, from, to_at, to, flags);
}

STAND_IN(int, renameat, (int from_at, const char *from, int to_at, const char *to))
{
    note_naming(to);
    return fault_strikes("renameat", NEEDS_SPACE) ? -1 : real_renameat()(from_at, from, to_at, to);
}

static bool creates(int flags)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
}

STAND_IN(int, openat, (int at, const char *path, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = creates(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (is_refused(fault_planned.like_nfs && (flags & O_TMPFILE) == O_TMPFILE, EOPNOTSUPP) ||
        fault_strikes("open", creates(flags) ? NEEDS_SPACE : NEEDS_DISK))
        return -1;
    return real_openat()(at, path, flags, mode);
}

FAULT_EXPORTED int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = creates(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return !(flags & O_PATH) && is_interrupted() ? -1 : openat(AT_FDCWD, path, flags, mode);
}

STAND_IN(int, renameat2, (int from_at, const char *from, int to_at, const char *to, unsigned flags))
{
    note_naming(to);
    if (is_refused(fault_planned.like_nfs, EINVAL) || fault_strikes("renameat2", NEEDS_SPACE))
        return -1;
    return real_renameat2()(from_at, from, to_at, to, flags);
}

/* Linux frees the descriptor even when it reports a failure. */
STAND_IN(int, close, (int fd))
{
    int result = real_close()(fd);
    if (result != 0 && fault_is_armed)
        abort(); /* it was closed already, and might have been another thread's by now */
    return fault_strikes("close", NEEDS_DISK) ? -1 : result;
}

/* Thousands of runs would each wait for the disk. */
FAULT_EXPORTED int fsync(int fd)
{
    if (is_interrupted())
        return -1;
    bool is_written = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    if (fault_strikes("fsync", NEEDS_SPACE)) {
        fault_held.unwritten_pages |= is_written;
        return -1;
    }
    if (is_written)
        fault_held.unsynced_writes = false;
    return 0;
}

STAND_IN(int, posix_fadvise, (int fd, off_t at, off_t size, int advice))
{
    if (advice == POSIX_FADV_DONTNEED && at == 0 && size == 0)
        fault_held.unwritten_pages = false;
    return fault_strikes("posix_fadvise", NEEDS_DISK) ? EIO
                                                      : real_posix_fadvise()(fd, at, size, advice);
}

STAND_IN(void *, mmap, (void *at, size_t size, int protection, int flags, int fd, off_t offset))
{
    if (fault_strikes("mmap", NEEDS_MEMORY))
        return MAP_FAILED;
    void *map = real_mmap()(at, size, protection, flags, fd, offset);
    fault_held.maps += map != MAP_FAILED && fault_counts(FAULT_CALLER);
    return map;
}

STAND_IN(int, munmap, (void *map, size_t size))
{
    fault_held.maps -= fault_counts(FAULT_CALLER);
    return real_munmap()(map, size);
}

STAND_IN(int, pthread_create,
         (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *with))
{
    if (fault_strikes("pthread_create", NEEDS_MEMORY))
        return EAGAIN;
    int failure = real_pthread_create()(thread, attributes, run, with);
    fault_held.threads += !failure && fault_counts(FAULT_CALLER);
    return failure;
}

STAND_IN(int, pthread_join, (pthread_t thread, void **result))
{
    fault_held.threads -= fault_counts(FAULT_CALLER);
    return real_pthread_join()(thread, result);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
