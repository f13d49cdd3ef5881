#include "format/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "format/bytes.h"

/* Linux reads no more than its read-ahead size, 128 KiB by default, for one piece of advice. */
enum { ADVICE_STEP = 128 << 10, MOST_ADVICE = 32 << 20 };

/* A page fault also maps the cached pages around it, up to a huge page. Were less let go, what the
 * readers of one chunk map of its neighbours would pile up. */
enum { FAULT_REACH = 2 << 20 };

/* Files that stay open from the start can be read even after they are deleted or replaced. */
enum { MOST_MAPS = 16384, MOST_OWN_DESCRIPTORS = 64 };

typedef struct local_storage {
    dlpk_storage storage;
    dlpk_file file; /* its descriptor is -1 unless it is kept for pread */
    uint64_t page_size;
    /* For a file that is opened when it is read. */
    char *real_path; /* which holds whatever the working folder is by then */
    dlpk_descriptors *shared;
    uint32_t number; /* among those */
} local_storage;

static const local_storage *local_of(const dlpk_storage *storage)
{
    return (const local_storage *)storage;
}

static void close_local(dlpk_storage *storage)
{
    local_storage *local = (local_storage *)storage;
    if (storage->map)
        munmap((void *)storage->map, storage->size);
    dlpk_file_close(&local->file);
    free(local->real_path);
    free(local);
}

static dlpk_status read_mapped(const dlpk_storage *storage, dlpk_range range, void *out,
                               dlpk_error *error)
{
    (void)error;
    memcpy(out, storage->map + range.offset, range.size);
    return DLPK_OK;
}

static void advise(const dlpk_storage *storage, dlpk_range range)
{
    const local_storage *local = local_of(storage);
    uint64_t end = range.offset + DLPK_MIN(range.size, MOST_ADVICE);
    for (uint64_t at = range.offset - range.offset % local->page_size; at < end;
         at += ADVICE_STEP) {
        uint64_t size = DLPK_MIN(end - at, ADVICE_STEP);
        if (storage->map)
            madvise((void *)(storage->map + at), size, MADV_WILLNEED);
        else
            posix_fadvise(local->file.fd, (off_t)at, (off_t)size, POSIX_FADV_WILLNEED);
    }
}

static void let_go_mapped(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind)
{
    (void)kind;
    uint64_t start = range.offset - range.offset % FAULT_REACH;
    uint64_t end = DLPK_MIN(DLPK_ROUND_UP(range.offset + range.size, FAULT_REACH), storage->size);
    madvise((void *)(storage->map + start), end - start, MADV_DONTNEED);
}

static dlpk_status read_open(const dlpk_storage *storage, dlpk_range range, void *out,
                             dlpk_error *error)
{
    return dlpk_file_read_at(&local_of(storage)->file, out, range.size, range.offset, error);
}

/* A file with a descriptor for one call. */
typedef struct visit {
    local_storage opened;
    bool is_borrowed;
} visit;

/* If another file of the same size has taken the name meanwhile, its bytes fail the checksums. */
static dlpk_status begin_visit(const dlpk_storage *storage, visit *out, dlpk_error *error)
{
    local_storage *local = &out->opened;
    *local = *local_of(storage);
    local->file.fd = dlpk_descriptors_borrow(local->shared, local->number);
    out->is_borrowed = local->file.fd >= 0;
    if (out->is_borrowed)
        return DLPK_OK;
    dlpk_file file;
    uint64_t size;
    DLPK_TRY(dlpk_file_open(local->real_path, &file, &size, error));
    if (size == storage->size) {
        local->file.fd = file.fd;
        file.fd = -1;
    }
    dlpk_file_close(&file);
    if (size != storage->size)
        return dlpk_fail(error, DLPK_ERR_IO,
                         "%s: it was replaced since the dataset was opened; open that again",
                         storage->name);
    return DLPK_OK;
}

static void end_visit(const visit *ended)
{
    const local_storage *local = &ended->opened;
    if (ended->is_borrowed)
        dlpk_descriptors_give_back(local->shared, local->number);
    else
        dlpk_descriptors_offer(local->shared, local->number, local->file.fd);
}

static dlpk_status read_lazy(const dlpk_storage *storage, dlpk_range range, void *out,
                             dlpk_error *error)
{
    visit v;
    DLPK_TRY(begin_visit(storage, &v, error));
    dlpk_status status = read_open(&v.opened.storage, range, out, error);
    end_visit(&v);
    return status;
}

static void advise_lazy(const dlpk_storage *storage, dlpk_range range)
{
    visit v;
    if (begin_visit(storage, &v, NULL) != DLPK_OK)
        return;
    advise(&v.opened.storage, range);
    end_visit(&v);
}

static void hold_local(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind)
{
    (void)kind;
    storage->ops->prefetch(storage, range);
}

static const dlpk_storage_ops mapped_ops = {
    .read = read_mapped,
    .prefetch = advise,
    .close = close_local,
    .hold = hold_local,
    .let_go = let_go_mapped,
};
static const dlpk_storage_ops open_ops = {
    .read = read_open, .prefetch = advise, .close = close_local, .hold = hold_local};
static const dlpk_storage_ops lazy_ops = {
    .read = read_lazy, .prefetch = advise_lazy, .close = close_local, .hold = hold_local};

/* On these a server can fail a read at any time, and under a mapping that would be a SIGBUS. */
static bool is_on_network(int fd)
{
    static const uint32_t magics[] = {
        0x6969,     /* NFS */
        0xFF534D42, /* CIFS */
        0xFE534D42, /* SMB2 */
        0x0BD00BD0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00C36400, /* Ceph */
        0x01021997, /* 9P */
        0x5346414F, /* AFS */
        0xAAD7AAEA, /* PanFS */
        0x65735546, /* FUSE, which mounts of object stores use */
    };
    struct statfs info;
    if (fstatfs(fd, &info) != 0)
        return false;
    for (size_t i = 0; i < DLPK_COUNT(magics); i++) {
        if ((uint32_t)info.f_type == magics[i])
            return true;
    }
    return false;
}

dlpk_status dlpk_storage_budget_init(dlpk_storage_budget *budget, size_t file_count,
                                     dlpk_error *error)
{
    /* A quarter of the usual limits, as the program has other datasets and needs of its own. */
    struct rlimit limit = {1024, 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t all = DLPK_MAX(limit.rlim_cur / 4, 1), own = DLPK_MIN(all / 2, MOST_OWN_DESCRIPTORS);
    *budget = (dlpk_storage_budget){MOST_MAPS, (int64_t)own, NULL};
    if (file_count <= own)
        return DLPK_OK;
    return dlpk_descriptors_create(DLPK_MIN(all, file_count) - own, &budget->rest, error);
}

void dlpk_storage_budget_free(dlpk_storage_budget *budget)
{
    dlpk_descriptors_destroy(budget->rest);
}

static dlpk_status choose_access(local_storage *local, dlpk_io io, dlpk_storage_budget *budget,
                                 dlpk_error *error)
{
    dlpk_storage *storage = &local->storage;
    bool wants_map = io == DLPK_IO_MMAP || (io == DLPK_IO_AUTO && !is_on_network(local->file.fd));
    if (wants_map && storage->size > 0 && budget->maps-- > 0) {
        void *map = mmap(NULL, storage->size, PROT_READ, MAP_SHARED, local->file.fd, 0);
        if (map != MAP_FAILED) {
            storage->map = map;
            storage->ops = &mapped_ops;
            return DLPK_OK;
        }
        if (io == DLPK_IO_MMAP)
            return dlpk_fail_errno(error, "%s: cannot map it, though pread may work",
                                   storage->name);
    }
    if (budget->descriptors-- > 0)
        return DLPK_OK;
    storage->ops = &lazy_ops;
    local->shared = budget->rest;
    local->number = dlpk_descriptors_enrol(budget->rest);
    local->real_path = realpath(storage->name, NULL);
    return local->real_path ? DLPK_OK : dlpk_fail_errno(error, "%s: cannot find it", storage->name);
}

dlpk_status dlpk_storage_settle(dlpk_storage *storage, dlpk_io io, dlpk_storage_budget *budget,
                                dlpk_error *error)
{
    local_storage *local = (local_storage *)storage;
    DLPK_TRY(choose_access(local, io, budget, error));
    if (storage->ops != &open_ops) {
        close(local->file.fd);
        local->file.fd = -1;
    }
    return DLPK_OK;
}

dlpk_status dlpk_storage_open(const char *path, dlpk_storage **out, dlpk_error *error)
{
    local_storage *local = dlpk_alloc_zeroed(1, sizeof *local, error);
    if (!local)
        return DLPK_ERR_MEMORY;
    local->page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    dlpk_status status = dlpk_file_open(path, &local->file, &local->storage.size, error);
    if (status != DLPK_OK) {
        close_local(&local->storage);
        return status;
    }
    local->storage.name = local->file.name;
    local->storage.ops = &open_ops;
    *out = &local->storage;
    return DLPK_OK;
}

void dlpk_storage_close(dlpk_storage *storage)
{
    if (storage)
        storage->ops->close(storage);
}

static dlpk_status check_range(const dlpk_storage *storage, dlpk_range range, dlpk_error *error)
{
    if (dlpk_fits(range.offset, range.size, storage->size))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CORRUPT, "an offset points outside the file");
}

dlpk_status dlpk_storage_read(const dlpk_storage *storage, dlpk_range range, void *out,
                              dlpk_error *error)
{
    DLPK_TRY(check_range(storage, range, error));
    return storage->ops->read(storage, range, out, error);
}

dlpk_status dlpk_storage_acquire(const dlpk_storage *storage, dlpk_range range, dlpk_span *span,
                                 dlpk_error *error)
{
    span->range = (dlpk_range){0};
    DLPK_TRY(check_range(storage, range, error));
    if (storage->map) {
        span->data = storage->map + range.offset;
    } else {
        DLPK_TRY(dlpk_buffer_reserve(&span->copy, range.size, error));
        DLPK_TRY(storage->ops->read(storage, range, span->copy.data, error));
        span->data = span->copy.data;
    }
    span->range = range;
    return DLPK_OK;
}

void dlpk_span_release(dlpk_span *span)
{
    dlpk_buffer_free(&span->copy);
    *span = (dlpk_span){0};
}

bool dlpk_storage_doubt(const dlpk_storage *storage, dlpk_range range, int *doubts)
{
    if (!storage->ops->doubt || *doubts == DLPK_MOST_DOUBTS ||
        !dlpk_fits(range.offset, range.size, storage->size))
        return false;
    storage->ops->doubt(storage, range, ++*doubts == DLPK_MOST_DOUBTS);
    return true;
}

void dlpk_storage_prefetch(const dlpk_storage *storage, const dlpk_range *ranges, size_t count)
{
    for (size_t i = 0; i < count && storage->ops->prefetch; i++) {
        if (dlpk_fits(ranges[i].offset, ranges[i].size, storage->size))
            storage->ops->prefetch(storage, ranges[i]);
    }
}

void dlpk_storage_hold(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind)
{
    if (storage->ops->hold && dlpk_fits(range.offset, range.size, storage->size))
        storage->ops->hold(storage, range, kind);
}

void dlpk_storage_let_go(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind)
{
    if (storage->ops->let_go && dlpk_fits(range.offset, range.size, storage->size))
        storage->ops->let_go(storage, range, kind);
}
