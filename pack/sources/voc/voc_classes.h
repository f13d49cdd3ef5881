/* A fixed order for the classes of a VOC dataset, whose XML files give only names. */
#ifndef DLPK_PACK_SOURCES_VOC_VOC_CLASSES_H
#define DLPK_PACK_SOURCES_VOC_VOC_CLASSES_H

#include "pack/sources/text/name_map.h"
#include "pack/sources/tree/tree.h"

/* Start from all zeroes. */
typedef struct dlpk_voc_classes {
    const dlpk_tree_file *file; /* NULL for the challenge's own classes */
    const char *const *names;
    size_t count; /* 0 if there is no such order */

    dlpk_buffer text, pointers;
    dlpk_name_map places; /* in `names` */
} dlpk_voc_classes;

/* Takes the source's list of classes or else, where it has masks, the challenge's 20 classes after
 * the background, as its masks number them. */
dlpk_status dlpk_voc_classes_read(const dlpk_tree *tree, bool has_masks, dlpk_voc_classes *classes,
                                  dlpk_error *error);
void dlpk_voc_classes_free(dlpk_voc_classes *classes);

/* -1 if it is not listed. */
int64_t dlpk_voc_classes_find(const dlpk_voc_classes *classes, const char *name);

#endif
