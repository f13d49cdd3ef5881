/* Writes a dataset out as files, in a layout that other tools read. */
#ifndef DLPK_UNPACK_UNPACK_H
#define DLPK_UNPACK_UNPACK_H

#include "base/listener.h"
#include "format/subset.h"

typedef enum dlpk_unpack_target {
    DLPK_TO_FOLDER,
    DLPK_TO_WEBDATASET,
    DLPK_TO_COCO,
    DLPK_TO_VOC,
    DLPK_TO_YOLO,
} dlpk_unpack_target;

typedef struct dlpk_unpack_options {
    const char *folder;
    dlpk_unpack_target target;
    uint64_t shard_samples; /* for WebDataset; 0 chooses by their size */
    bool overwrite;
} dlpk_unpack_options;

typedef struct dlpk_unpack_report {
    uint64_t files, bytes;
} dlpk_unpack_report;

/* Writes nothing if something in the folder is in the way. Tells `listener` about keys that had to
 * change and about all that the target cannot hold. Fills `report` even when it fails. */
dlpk_status dlpk_unpack(const dlpk_subset *subset, const dlpk_unpack_options *options,
                        const dlpk_listener *listener, dlpk_unpack_report *report,
                        dlpk_error *error);

#endif
