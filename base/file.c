#include "base/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

dlpk_status dlpk_file_open(const char *path, dlpk_file *out, uint64_t *size, dlpk_error *error)
{
    /* Without O_NONBLOCK, opening a pipe waits for a writer. */
    int fd = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    if (fd < 0)
        return dlpk_fail_errno(error, "%s: cannot open it", path);

    struct stat info;
    dlpk_status status = DLPK_ERR_MEMORY;
    char *name = NULL;
    if (fstat(fd, &info) != 0)
        status = dlpk_fail_errno(error, "%s: cannot open it", path);
    else if (!S_ISREG(info.st_mode))
        status = dlpk_fail(error, DLPK_ERR_IO, "%s: is a %s; name a regular file", path,
                           S_ISDIR(info.st_mode) ? "folder" : "pipe or device");
    else
        name = dlpk_strdup(path, error);
    if (!name) {
        close(fd);
        return status;
    }
    *out = (dlpk_file){name, fd};
    *size = (uint64_t)info.st_size;
    return DLPK_OK;
}

void dlpk_file_close(dlpk_file *file)
{
    if (file->name && file->fd >= 0)
        close(file->fd);
    free(file->name);
    *file = (dlpk_file){0};
}

dlpk_status dlpk_file_read_at(const dlpk_file *file, void *out, size_t size, uint64_t offset,
                              dlpk_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)out + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return dlpk_fail(error, DLPK_ERR_IO,
                             "%s: it became shorter while being read; try again when nothing "
                             "writes to it",
                             file->name);
        else if (errno != EINTR)
            return dlpk_fail_errno(error, "%s: cannot read it", file->name);
    }
    return DLPK_OK;
}

dlpk_status dlpk_file_write_at(const dlpk_file *file, const void *data, size_t size,
                               uint64_t offset, dlpk_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t put =
            pwrite(file->fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (put == 0)
            errno = ENOSPC;
        if (put > 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return dlpk_fail_errno(error, "%s: cannot write it", file->name);
    }
    return DLPK_OK;
}

dlpk_status dlpk_file_sync(const dlpk_file *file, dlpk_error *error)
{
    if (TEMP_FAILURE_RETRY(fsync(file->fd)) == 0)
        return DLPK_OK;
    dlpk_status status = dlpk_fail_errno(error, "%s: cannot write it", file->name);
    /* Linux now takes the pages that it failed to write for clean. Left in memory, they would pass
     * a resumed build's checks, and its sync would succeed without them. */
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    return status;
}

dlpk_status dlpk_file_read_all(const char *path, uint64_t max_size, dlpk_buffer *out,
                               dlpk_error *error)
{
    dlpk_file file;
    uint64_t size;
    DLPK_TRY(dlpk_file_open(path, &file, &size, error));
    dlpk_status status;
    if (size > max_size)
        status = dlpk_fail(error, DLPK_ERR_LIMIT,
                           "%s: its %" PRIu64 " bytes are past the limit of %" PRIu64
                           "; check that it is the right file",
                           path, size, max_size);
    else
        status = dlpk_buffer_reserve(out, size + 1, error);
    if (status == DLPK_OK)
        status = dlpk_file_read_at(&file, out->data, size, 0, error);
    if (status == DLPK_OK) {
        out->size = size;
        out->data[size] = 0;
    }
    dlpk_file_close(&file);
    return status;
}

bool dlpk_means_absent(int number)
{
    return number == ENOENT || number == ENOTDIR || number == ELOOP || number == ENAMETOOLONG ||
           number == EACCES || number == EPERM;
}

dlpk_status dlpk_file_look(const char *path, struct stat *out, dlpk_error *error)
{
    if (TEMP_FAILURE_RETRY(stat(path, out)) == 0)
        return DLPK_OK;
    *out = (struct stat){0};
    return dlpk_means_absent(errno) ? DLPK_OK : dlpk_fail_errno(error, "%s: cannot find it", path);
}

dlpk_status dlpk_same_file(const char *path, const char *other, bool *is_same, dlpk_error *error)
{
    struct stat a, b;
    DLPK_TRY(dlpk_file_look(path, &a, error));
    DLPK_TRY(dlpk_file_look(other, &b, error));
    *is_same = a.st_mode && b.st_mode && dlpk_same_identity(&a, &b);
    return DLPK_OK;
}
