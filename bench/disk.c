#include "bench/disk.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { READ_SIZE = 1 << 20, STAT_BLOCK_SIZE = 512 };

typedef dlpk_status visitor(const FTSENT *entry, void *context, dlpk_error *error);

/* Visits a folder after its content. */
static dlpk_status walk(const char *path, visitor *visit, void *context, dlpk_error *error)
{
    char *roots[] = {(char *)path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return dlpk_fail_errno(error, "%s: cannot be listed", path);
    dlpk_status status = DLPK_OK;
    for (const FTSENT *entry; status == DLPK_OK && (entry = fts_read(tree));) {
        errno = entry->fts_errno;
        if (errno != 0)
            status = dlpk_fail_errno(error, "%s: cannot be listed", entry->fts_path);
        else if (entry->fts_info != FTS_D)
            status = visit(entry, context, error);
    }
    fts_close(tree);
    return status;
}

typedef struct cache_walk {
    bool cached;
    dlpk_buffer scratch;
    uint64_t disk_bytes, pages, cached_pages;
} cache_walk;

static dlpk_status read_through(const dlpk_file *file, uint64_t size, dlpk_buffer *scratch,
                                dlpk_error *error)
{
    DLPK_TRY(dlpk_buffer_reserve(scratch, READ_SIZE, error));
    for (uint64_t at = 0; at < size; at += READ_SIZE)
        DLPK_TRY(dlpk_file_read_at(file, scratch->data, DLPK_MIN(size - at, READ_SIZE), at, error));
    return DLPK_OK;
}

static dlpk_status count_cached(const dlpk_file *file, uint64_t size, cache_walk *state,
                                dlpk_error *error)
{
    uint64_t pages = DLPK_DIV_UP(size, (uint64_t)sysconf(_SC_PAGESIZE));
    DLPK_TRY(dlpk_buffer_reserve(&state->scratch, pages, error));
    void *map = mmap(NULL, size, PROT_READ, MAP_SHARED, file->fd, 0);
    if (map == MAP_FAILED)
        return dlpk_fail_errno(error, "%s: cannot be mapped", file->name);
    dlpk_status status = DLPK_OK;
    if (mincore(map, size, state->scratch.data) != 0)
        status = dlpk_fail_errno(error, "%s: cannot tell what is cached", file->name);
    for (uint64_t page = 0; status == DLPK_OK && page < pages; page++)
        state->cached_pages += state->scratch.data[page] & 1;
    state->pages += pages;
    munmap(map, size);
    return status;
}

static dlpk_status set_cached(const FTSENT *entry, void *context, dlpk_error *error)
{
    cache_walk *state = context;
    state->disk_bytes += (uint64_t)entry->fts_statp->st_blocks * STAT_BLOCK_SIZE;
    if (entry->fts_info != FTS_F || entry->fts_statp->st_size == 0)
        return DLPK_OK;
    dlpk_file file;
    uint64_t size;
    DLPK_TRY(dlpk_file_open(entry->fts_path, &file, &size, error));
    dlpk_status status = DLPK_OK;
    if (state->cached)
        status = read_through(&file, size, &state->scratch, error);
    else
        posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED);
    dlpk_file_close(&file);
    return status;
}

static dlpk_status inspect(const FTSENT *entry, void *context, dlpk_error *error)
{
    if (entry->fts_info != FTS_F || entry->fts_statp->st_size == 0)
        return DLPK_OK;
    dlpk_file file;
    uint64_t size;
    DLPK_TRY(dlpk_file_open(entry->fts_path, &file, &size, error));
    dlpk_status status = count_cached(&file, size, context, error);
    dlpk_file_close(&file);
    return status;
}

dlpk_status dlpk_disk_set_cached(const char *path, bool cached, dlpk_footprint *out,
                                 dlpk_error *error)
{
    cache_walk state = {.cached = cached};
    dlpk_status status = walk(path, set_cached, &state, error);
    /* A second walk, because in a small memory the later files push the earlier ones out. */
    if (status == DLPK_OK)
        status = walk(path, inspect, &state, error);
    dlpk_buffer_free(&state.scratch);
    *out = (dlpk_footprint){state.disk_bytes, (double)state.cached_pages / (double)state.pages};
    return status;
}

static dlpk_status remove_entry(const FTSENT *entry, void *context, dlpk_error *error)
{
    (void)context;
    if (remove(entry->fts_path) != 0)
        return dlpk_fail_errno(error, "%s: cannot be removed", entry->fts_path);
    return DLPK_OK;
}

dlpk_status dlpk_disk_remove(const char *path, dlpk_error *error)
{
    return walk(path, remove_entry, NULL, error);
}
