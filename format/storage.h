/* Where a pack's bytes come from: a mapped file, pread or a URL (format/remote/remote.h). All
 * reading goes through here, columns included. Threads may share a storage, and it survives fork().
 */
#ifndef DLPK_FORMAT_STORAGE_H
#define DLPK_FORMAT_STORAGE_H

#include "base/image.h"
#include "base/memory.h"
#include "format/descriptors.h"

typedef struct dlpk_storage dlpk_storage;

/* What a held range covers. */
typedef enum dlpk_hold {
    DLPK_HOLD_CHUNK,  /* one chunk, from its entry in the chunk table up to the next's first record
                       */
    DLPK_HOLD_SAMPLE, /* one record, from its locator up to the next; its neighbours are unwanted */
} dlpk_hold;

/* What a kind of storage supplies. Ranges have been checked against the size. */
typedef struct dlpk_storage_ops {
    dlpk_status (*read)(const dlpk_storage *storage, dlpk_range range, void *out,
                        dlpk_error *error);
    void (*prefetch)(const dlpk_storage *storage, dlpk_range range); /* may be NULL */
    void (*close)(dlpk_storage *storage);
    void (*hold)(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind);   /* may be NULL */
    void (*let_go)(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind); /* may be NULL */
    void (*doubt)(const dlpk_storage *storage, dlpk_range range, bool is_last);    /* may be NULL */
} dlpk_storage_ops;

struct dlpk_storage {
    const dlpk_storage_ops *ops;
    const char *name;
    uint64_t size;
    const uint8_t *map; /* all the bytes, where they can be used in place; else NULL */
    bool remote;        /* a read that was not announced waits for a round trip over a network */
};

/* Opens a local file for pread, with a descriptor of its own. */
dlpk_status dlpk_storage_open(const char *path, dlpk_storage **out, dlpk_error *error);
void dlpk_storage_close(dlpk_storage *storage);

/* How many more files of one dataset may keep a mapping, or a descriptor of their own. The others
 * are opened when they are read and share `rest`, so that any number of files fit within the
 * system's limits. Threads may open files at once, and the counts then run below zero. */
typedef struct dlpk_storage_budget {
    _Atomic int64_t maps, descriptors;
    dlpk_descriptors *rest;
} dlpk_storage_budget;

dlpk_status dlpk_storage_budget_init(dlpk_storage_budget *budget, size_t file_count,
                                     dlpk_error *error);
void dlpk_storage_budget_free(dlpk_storage_budget *budget);

/* Once a local file's header and footer are read, and before threads share it: maps it, lets it
 * keep its descriptor, or closes it until it is read again. */
dlpk_status dlpk_storage_settle(dlpk_storage *storage, dlpk_io io, dlpk_storage_budget *budget,
                                dlpk_error *error);

/* Bytes that were acquired. Start from all zeroes. Acquiring into a span again gives up what it
 * held and reuses its memory. */
typedef struct dlpk_span {
    const uint8_t *data;
    dlpk_range range;
    dlpk_buffer copy;
} dlpk_span;

/* A range that leaves the file gives DLPK_ERR_CORRUPT, before anything is allocated. */
dlpk_status dlpk_storage_acquire(const dlpk_storage *storage, dlpk_range range, dlpk_span *span,
                                 dlpk_error *error);
void dlpk_span_release(dlpk_span *span);

/* The same, into the caller's memory. */
dlpk_status dlpk_storage_read(const dlpk_storage *storage, dlpk_range range, void *out,
                              dlpk_error *error);

#define DLPK_MOST_DOUBTS 6

/* For bytes that failed their checksum. Returns true if they should be read and checked again, as
 * they may have been damaged on the way or in a cache; they then come from their source. `*doubts`
 * counts the calls for these bytes, and starts at 0. */
bool dlpk_storage_doubt(const dlpk_storage *storage, dlpk_range range, int *doubts);

/* A hint that these ranges will be acquired soon. Never waits and never fails. */
void dlpk_storage_prefetch(const dlpk_storage *storage, const dlpk_range *ranges, size_t count);

/* Announces a range that will be read, piece by piece and by any thread, until it is let go.
 * Ranges come in the order of their first use, so that is the order in which to fetch them. The
 * caller bounds how much it holds; the storage decides how many requests are in flight.
 *
 * Holds are counted: each is ended by one dlpk_storage_let_go of the same range and kind, from any
 * thread, and possibly before the bytes have arrived. Held ranges may overlap. Neither call waits
 * or fails, and a read gives the same bytes whether its range is held, let go meanwhile or never
 * announced.
 *
 * A remote storage keeps the bytes in memory until the last hold ends. A local one starts reading
 * them into the page cache, and takes them out of this process's memory when any hold ends: they
 * stay in the page cache, so another holder loses next to nothing. */
void dlpk_storage_hold(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind);
void dlpk_storage_let_go(const dlpk_storage *storage, dlpk_range range, dlpk_hold kind);

#endif
