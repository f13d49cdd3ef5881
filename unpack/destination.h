/* A folder that files are written into. No symbolic link below it is ever followed, so nothing
 * can be written outside it. Paths come from dlpk_paths_claim. */
#ifndef DLPK_UNPACK_DESTINATION_H
#define DLPK_UNPACK_DESTINATION_H

#include <stdio.h>

#include "base/file.h"

typedef struct dlpk_destination {
    dlpk_file root;
    bool overwrite;
    bool is_new; /* so nothing in it can be in the way */
} dlpk_destination;

/* Makes the folder, and those above it, where they are missing. Close it even if this fails. */
dlpk_status dlpk_destination_open(const char *path, bool overwrite, dlpk_destination *out,
                                  dlpk_error *error);
void dlpk_destination_close(dlpk_destination *destination);

/* Fails if something is in the way of writing `path`. Changes nothing. */
dlpk_status dlpk_destination_check(const dlpk_destination *destination, const char *path,
                                   dlpk_error *error);

/* A file on its way into the folder. It must not move until it is ended. */
typedef struct dlpk_new_file {
    FILE *stream; /* write to this; its failures come up at the end */
    uint64_t size;

    dlpk_file file;
    int folder;
    const char *name, *created; /* in the folder: at the end, and meanwhile */
    char temporary[32];
    dlpk_error failure;
} dlpk_new_file;

/* `path` must last until the end, which is due even if this fails. One file is made at a time. */
dlpk_status dlpk_new_file_begin(const dlpk_destination *destination, const char *path,
                                dlpk_new_file *out, dlpk_error *error);

/* `status` is how the writing went. A failure leaves no partial file, and an existing one as it
 * was. */
dlpk_status dlpk_new_file_end(dlpk_new_file *file, dlpk_status status, dlpk_error *error);

#endif
