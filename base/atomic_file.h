/* Files that nobody can find half written: outputs, and scratch files. */
#ifndef DLPK_BASE_ATOMIC_FILE_H
#define DLPK_BASE_ATOMIC_FILE_H

#include "base/file.h"

/* An empty file without a name, in the folder that holds or will hold `beside`. It is gone when it
 * is closed or the process dies. */
dlpk_status dlpk_file_create_scratch(const char *beside, dlpk_file *out, dlpk_error *error);

/* A file that appears under its name only when it is complete and synced. Until then it has no
 * name at all or, on file systems such as NFS that cannot do that, a hidden one. */
typedef struct dlpk_atomic_file {
    dlpk_file file; /* write to this */
    int folder;     /* a descriptor, so that a later chdir() does not matter */
    char *hidden;   /* its name in the folder meanwhile, or NULL */
    int owner;      /* the process that may remove `hidden`: not a forked child */
    bool overwrite;
    char *partial; /* for a claimed file, the path that ends with `hidden` */
    bool keep;     /* a claimed file that is closed without a commit stays */
} dlpk_atomic_file;

/* Without `overwrite`, an existing `path` gives DLPK_ERR_EXISTS, here or on commit. */
dlpk_status dlpk_atomic_file_create(const char *path, bool overwrite, dlpk_atomic_file *out,
                                    dlpk_error *error);

/* The same, but the file is called PATH.partial meanwhile, so that it outlives the process. One
 * that is there already is opened as it is, with `keep` set. It is locked, and DLPK_ERR_EXISTS says
 * that another process has it. */
dlpk_status dlpk_atomic_file_claim(const char *path, bool overwrite, dlpk_atomic_file *out,
                                   uint64_t *size, dlpk_error *error);

/* Puts an empty file in the place of a claimed one. */
dlpk_status dlpk_atomic_file_restart(dlpk_atomic_file *output, dlpk_error *error);

/* Syncs the file, names it and syncs the folder. */
dlpk_status dlpk_atomic_file_commit(dlpk_atomic_file *output, dlpk_error *error);

/* Always call this. Without a commit or `keep` it leaves nothing behind. All zeroes is accepted. */
void dlpk_atomic_file_close(dlpk_atomic_file *output);

/* Whether committing one would replace the other, however their paths are spelled. */
bool dlpk_atomic_files_collide(const dlpk_atomic_file *a, const dlpk_atomic_file *b);

#endif
