/* Lists a folder on disk. */
#ifndef DLPK_PACK_SOURCES_TREE_WALK_H
#define DLPK_PACK_SOURCES_TREE_WALK_H

#include "pack/sources/tree/tree.h"

/* Adds all that is below `folder` and not hidden, in no order. Follows symbolic links. */
dlpk_status dlpk_walk_folder(dlpk_tree *tree, const char *folder, const dlpk_listener *listener,
                             dlpk_error *error);

#endif
