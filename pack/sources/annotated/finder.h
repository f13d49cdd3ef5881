/* Finds images by the names that label files give them. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_FINDER_H
#define DLPK_PACK_SOURCES_ANNOTATED_FINDER_H

#include "pack/sources/tree/tree.h"

/* Says which files count. It is asked only while the finder is made. */
typedef struct dlpk_scope {
    bool (*includes)(const void *context, const dlpk_tree_file *file);
    const void *context;
} dlpk_scope;

typedef struct dlpk_finder dlpk_finder;

/* Over the tree's files of one role that are named like images and in `scope`, which may be NULL.
 */
dlpk_status dlpk_finder_create(const dlpk_tree *tree, dlpk_role role, const dlpk_scope *scope,
                               dlpk_finder **out, dlpk_error *error);
void dlpk_finder_destroy(dlpk_finder *finder);

/* Whether `file` is one of those. */
bool dlpk_finder_has(const dlpk_finder *finder, const dlpk_tree_file *file);

typedef struct dlpk_found {
    const dlpk_tree_file *file;  /* NULL if none fits */
    const dlpk_tree_file *rival; /* another that fits as well, or NULL */
} dlpk_found;

/* `name` is the end of a path, with "/" or "\" and with or without its extension. Leading folders
 * that the tree does not have, as in a path from another machine, are dropped. Of several files,
 * the one at `name` from the folder of `near` wins, and then the one whose folders share most words
 * with the path of `near`: "labels/val/1.txt" and "val.csv" both prefer "images/val/1.jpg".
 * `near` may be NULL. */
dlpk_found dlpk_finder_find(const dlpk_finder *finder, const char *name,
                            const dlpk_tree_file *near);

#endif
