/* Lists all that a build's options name as one tree, and marks the labels and masks in it. */
#ifndef DLPK_PACK_SOURCES_TREE_ROLES_H
#define DLPK_PACK_SOURCES_TREE_ROLES_H

#include "pack/sources/source.h"

/* A SOURCE that is a label file counts as --labels. Without any other, the images are looked for
 * around that file. --labels and --masks may name a part of a SOURCE, inside an archive too, which
 * then keeps its place and path. Close the tree even if this fails. */
dlpk_status dlpk_roles_list(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_error *error);

#endif
