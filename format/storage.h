/* Where a pack's bytes come from: a mapped file or pread. All reading goes through here, columns
 * included. A storage never changes once open, so threads share it and it survives fork(). */
#ifndef DLPK_FORMAT_STORAGE_H
#define DLPK_FORMAT_STORAGE_H

#include "base/image.h"
#include "base/memory.h"

typedef struct dlpk_storage dlpk_storage;

/* What a kind of storage supplies. Ranges have been checked against the size. */
typedef struct dlpk_storage_ops {
    dlpk_status (*read)(const dlpk_storage *storage, dlpk_range range, void *out,
                        dlpk_error *error);
    void (*prefetch)(const dlpk_storage *storage, dlpk_range range); /* may be NULL */
    void (*close)(dlpk_storage *storage);
} dlpk_storage_ops;

struct dlpk_storage {
    const dlpk_storage_ops *ops;
    const char *name;
    uint64_t size;
    const uint8_t *map; /* all the bytes, where they can be used in place; else NULL */
};

/* How many more files of one dataset may keep a mapping or a descriptor. The others are opened
 * for each read, so that any number of files fit within the system's limits. */
typedef struct dlpk_storage_budget {
    size_t maps, descriptors;
} dlpk_storage_budget;

dlpk_storage_budget dlpk_storage_default_budget(void);

dlpk_status dlpk_storage_open(const char *path, dlpk_io io, dlpk_storage_budget *budget,
                              dlpk_storage **out, dlpk_error *error);
void dlpk_storage_close(dlpk_storage *storage);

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

/* A hint that these ranges will be acquired soon. Never waits and never fails. */
void dlpk_storage_prefetch(const dlpk_storage *storage, const dlpk_range *ranges, size_t count);

#endif
