/* Checked file input and output. Calls go on after signals and short transfers, and messages name
 * the file. */
#ifndef DLPK_BASE_FILE_H
#define DLPK_BASE_FILE_H

#include <sys/stat.h>

#include "base/memory.h"

/* All zeroes is a closed file. Any number of threads may read and write at offsets. */
typedef struct dlpk_file {
    char *name; /* for messages; NULL while closed */
    int fd;
} dlpk_file;

/* Opens a regular file for reading. A folder, pipe or device is refused without waiting. */
dlpk_status dlpk_file_open(const char *path, dlpk_file *out, uint64_t *size, dlpk_error *error);
void dlpk_file_close(dlpk_file *file);

/* Both move exactly `size` bytes or fail with DLPK_ERR_IO. */
dlpk_status dlpk_file_read_at(const dlpk_file *file, void *out, size_t size, uint64_t offset,
                              dlpk_error *error);
dlpk_status dlpk_file_write_at(const dlpk_file *file, const void *data, size_t size,
                               uint64_t offset, dlpk_error *error);

/* Waits until the disk has all that was written. */
dlpk_status dlpk_file_sync(const dlpk_file *file, dlpk_error *error);

/* Replaces the content of `out` with a regular file's. A NUL follows, not counted in the size.
 * A file of more than `max_size` bytes fails with DLPK_ERR_LIMIT. */
dlpk_status dlpk_file_read_all(const char *path, uint64_t max_size, dlpk_buffer *out,
                               dlpk_error *error);

static inline bool dlpk_same_identity(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether an errno says that a path leads to nothing that this process can reach. Any other, as
 * from a failing disk or server, leaves that open, and must not pass for absence. */
bool dlpk_means_absent(int number);

/* As stat(), but a path that leads to nothing is no failure: it gives an `st_mode` of 0. */
dlpk_status dlpk_file_look(const char *path, struct stat *out, dlpk_error *error);

/* Whether both exist, and lead to one file. */
dlpk_status dlpk_same_file(const char *path, const char *other, bool *is_same, dlpk_error *error);

#endif
