/* Lists a tar or zip archive through libarchive. */
#ifndef DLPK_PACK_SOURCES_TREE_ARCHIVE_H
#define DLPK_PACK_SOURCES_TREE_ARCHIVE_H

#include "pack/sources/tree/tree.h"

/* The member in which `dlpack unpack` describes its shards. */
#define DLPK_MANIFEST_NAME "__dlpack__"

/* Whether a file lies in such a shard. It is then a sample's value, whatever it looks like. Only
 * the tree's files from `first` on are searched. */
bool dlpk_archive_is_own_shard(const dlpk_tree *tree, size_t first, const dlpk_tree_file *file);

/* Adds the members of the archive that lies in `extent`, sorted. `name` must last as long as the
 * tree. An archive that cannot be read to its end fails, as nobody could say what was lost. */
dlpk_status dlpk_archive_list(dlpk_tree *tree, dlpk_extent extent, const char *name,
                              const dlpk_listener *listener, dlpk_error *error);

#endif
