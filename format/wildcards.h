/* The paths that a shell pattern matches. glob() would leave out those that a failing disk or
 * server hides, and frees a block twice when memory runs out. */
#ifndef DLPK_FORMAT_WILDCARDS_H
#define DLPK_FORMAT_WILDCARDS_H

#include "base/memory.h"

typedef struct dlpk_matches {
    char **paths;
    size_t count;
    dlpk_buffer memory;
} dlpk_matches;

/* Elsewhere ** goes through folders of any depth, so taking it for * would leave files out. */
dlpk_status dlpk_wildcards_check(const char *pattern, dlpk_error *error);

/* Finds at least one, and sorts them with numbers by their value. Always free `out` afterwards. */
dlpk_status dlpk_wildcards_match(const char *pattern, dlpk_matches *out, dlpk_error *error);
void dlpk_matches_free(dlpk_matches *matches);

#endif
