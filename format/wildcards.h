/* The paths that a shell pattern matches. */
#ifndef DLPK_FORMAT_WILDCARDS_H
#define DLPK_FORMAT_WILDCARDS_H

#include <glob.h>

#include "base/error.h"

/* Finds at least one, and sorts them with numbers by their value. Where a disk or server fails,
 * so does this: glob() alone would leave those paths out. Always call globfree() afterwards. */
dlpk_status dlpk_wildcards_match(const char *pattern, glob_t *out, dlpk_error *error);

#endif
