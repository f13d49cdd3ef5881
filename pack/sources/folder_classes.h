/* Gives class folders their order and their numbers. */
#ifndef DLPK_PACK_SOURCES_FOLDER_CLASSES_H
#define DLPK_PACK_SOURCES_FOLDER_CLASSES_H

#include "pack/sources/source.h"

/* One of a source's top folders. Several sources may each have one of the same name. */
typedef struct dlpk_class_folder {
    const char *name, *source;
    uint64_t image_count;
    int64_t rank;   /* of its name among the folders' */
    int64_t number; /* of its class: the rank, unless the options list the classes */
} dlpk_class_folder;

/* Fills each `rank` and `number`, and appends the distinct names to `names` by rank. */
dlpk_status dlpk_class_folders_number(dlpk_class_folder *folders, size_t count,
                                      const dlpk_source_options *options,
                                      const dlpk_listener *listener, dlpk_buffer *names,
                                      dlpk_error *error);

#endif
