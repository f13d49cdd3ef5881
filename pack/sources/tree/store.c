#include "pack/sources/tree/store.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"

enum {
    SPOOL = 1, /* its number as a store; files follow */
    SPOOL_WRITE_SIZE = 1 << 20,
    MOST_KEPT_OPEN = 16, /* a folder may hold more tars than a process may have descriptors */
    PIPE_POLL_MS = 100,
    PIPE_WRITER_POLLS = 20,
};

typedef struct store {
    char *path;
    dlpk_file file; /* closed past the first few */
} store;

struct dlpk_stores {
    dlpk_buffer list; /* of store */
    const char *scratch_beside;
    dlpk_file spool;
    uint64_t spool_written;
    dlpk_buffer spool_tail; /* what follows that */
};

dlpk_status dlpk_stores_create(const char *scratch_beside, dlpk_stores **out, dlpk_error *error)
{
    *out = dlpk_alloc_zeroed(1, sizeof **out, error);
    if (!*out)
        return DLPK_ERR_MEMORY;
    (*out)->scratch_beside = scratch_beside;
    return DLPK_OK;
}

void dlpk_stores_destroy(dlpk_stores *stores)
{
    if (!stores)
        return;
    store *list = (store *)stores->list.data;
    for (size_t i = 0; i < stores->list.size / sizeof *list; i++) {
        free(list[i].path);
        dlpk_file_close(&list[i].file);
    }
    dlpk_buffer_free(&stores->list);
    dlpk_buffer_free(&stores->spool_tail);
    dlpk_file_close(&stores->spool);
    free(stores);
}

dlpk_status dlpk_stores_add_file(dlpk_stores *stores, const char *path, dlpk_extent *out,
                                 dlpk_error *error)
{
    size_t number = stores->list.size / sizeof(store);
    DLPK_TRY(dlpk_buffer_append(&stores->list, NULL, sizeof(store), error));
    store *added = (store *)stores->list.data + number;
    added->path = dlpk_strdup(path, error);
    if (!added->path)
        return DLPK_ERR_MEMORY;
    *out = (dlpk_extent){.store = SPOOL + 1 + number};
    DLPK_TRY(dlpk_file_open(path, &added->file, &out->size, error));
    if (number >= MOST_KEPT_OPEN)
        dlpk_file_close(&added->file);
    return DLPK_OK;
}

size_t dlpk_stores_file_count(const dlpk_stores *stores)
{
    return stores->list.size / sizeof(store);
}

const char *dlpk_stores_file_name(const dlpk_stores *stores, size_t number)
{
    return ((const store *)stores->list.data)[number].path;
}

dlpk_extent dlpk_extent_start(const dlpk_stores *stores)
{
    return (dlpk_extent){.store = SPOOL, .offset = stores->spool_written + stores->spool_tail.size};
}

dlpk_status dlpk_extent_lengthen(dlpk_stores *stores, dlpk_extent *extent, const void *data,
                                 size_t size, dlpk_error *error)
{
    dlpk_buffer *tail = &stores->spool_tail;
    DLPK_TRY(dlpk_buffer_append(tail, data, size, error));
    extent->size += size;
    if (tail->size < SPOOL_WRITE_SIZE)
        return DLPK_OK;
    if (!stores->spool.name)
        DLPK_TRY(dlpk_file_create_scratch(stores->scratch_beside, &stores->spool, error));
    DLPK_TRY(
        dlpk_file_write_at(&stores->spool, tail->data, tail->size, stores->spool_written, error));
    stores->spool_written += tail->size;
    tail->size = 0;
    return DLPK_OK;
}

static dlpk_status drain_pipe(dlpk_stores *stores, int fd, const char *path,
                              const dlpk_listener *listener, dlpk_extent *out, dlpk_error *error)
{
    /* A named pipe reads as empty until its writer opens it, which may take a moment or never
     * happen. Once there is a writer, it may take as long as it likes. */
    for (int empty_reads = 0; empty_reads < PIPE_WRITER_POLLS;) {
        DLPK_TRY(dlpk_listener_progress(listener, 0, 0, error));
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PIPE_POLL_MS);
        char block[64 << 10];
        ssize_t size = read(fd, block, sizeof block);
        if (size > 0)
            DLPK_TRY(dlpk_extent_lengthen(stores, out, block, (size_t)size, error));
        else if (size == 0 && out->size > 0)
            return DLPK_OK;
        else if (size == 0)
            empty_reads++;
        else if (errno != EAGAIN && errno != EINTR)
            return dlpk_fail_errno(error, "cannot read %s", path);
    }
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s is a pipe, and nothing came through it; start its writer first", path);
}

dlpk_status dlpk_stores_add_pipe(dlpk_stores *stores, const char *path,
                                 const dlpk_listener *listener, dlpk_extent *out, dlpk_error *error)
{
    int fd = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (fd < 0)
        return dlpk_fail_errno(error, "cannot open %s", path);
    *out = dlpk_extent_start(stores);
    dlpk_status status = drain_pipe(stores, fd, path, listener, out, error);
    close(fd);
    return status;
}

static dlpk_status read_spool(const dlpk_stores *stores, uint64_t offset, uint8_t *out, size_t size,
                              dlpk_error *error)
{
    uint64_t written = stores->spool_written;
    size_t from_disk = offset < written ? DLPK_MIN(size, written - offset) : 0;
    if (from_disk < size)
        memcpy(out + from_disk, stores->spool_tail.data + (offset + from_disk - written),
               size - from_disk);
    return from_disk ? dlpk_file_read_at(&stores->spool, out, from_disk, offset, error) : DLPK_OK;
}

dlpk_status dlpk_extent_read(const dlpk_stores *stores, const dlpk_extent *extent, uint64_t at,
                             void *out, size_t size, dlpk_error *error)
{
    uint64_t offset = extent->offset + at;
    if (extent->store == SPOOL)
        return read_spool(stores, offset, out, size, error);
    const store *holder = (const store *)stores->list.data + (extent->store - SPOOL - 1);
    if (holder->file.name)
        return dlpk_file_read_at(&holder->file, out, size, offset, error);
    dlpk_file file;
    uint64_t file_size;
    DLPK_TRY(dlpk_file_open(holder->path, &file, &file_size, error));
    dlpk_status status = dlpk_file_read_at(&file, out, size, offset, error);
    dlpk_file_close(&file);
    return status;
}
