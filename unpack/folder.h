/* Writes a dataset's images as files under their keys. */
#ifndef DLPK_UNPACK_FOLDER_H
#define DLPK_UNPACK_FOLDER_H

#include "base/listener.h"
#include "format/subset.h"

typedef struct dlpk_unpack_report {
    uint64_t files, bytes;
    uint64_t source_files; /* the very ones that were packed */
} dlpk_unpack_report;

/* Writes nothing if something in `folder` is in the way. Tells `listener` about keys that had to
 * change and about fields that a folder cannot hold. */
dlpk_status dlpk_unpack_folder(const dlpk_subset *subset, const char *folder, bool overwrite,
                               const dlpk_listener *listener, dlpk_unpack_report *report,
                               dlpk_error *error);

#endif
