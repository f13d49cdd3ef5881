/* Turns keys, which may say anything, into paths that stay below a folder and never collide. */
#ifndef DLPK_UNPACK_PATHS_H
#define DLPK_UNPACK_PATHS_H

#include <limits.h>

#include "base/error.h"

/* The paths handed out so far. Start from all zeroes. */
typedef struct dlpk_paths {
    void *taken;
} dlpk_paths;

/* Gives `wanted` itself if that is a plain relative path and still free. Otherwise empty parts and
 * "." go, ".." becomes "__", what is too long is cut, and a taken name gets "~" and `number`. */
dlpk_status dlpk_paths_claim(dlpk_paths *paths, const char *wanted, uint64_t number,
                             char out[PATH_MAX], dlpk_error *error);

/* Takes a name as it is, unless `*was_free` comes back false. */
dlpk_status dlpk_paths_take(dlpk_paths *paths, const char *name, bool *was_free, dlpk_error *error);
void dlpk_paths_free(dlpk_paths *paths);

#endif
