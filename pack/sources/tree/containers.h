/* Finds the files that are whole datasets in themselves, as .beton and .dlpk files are. */
#ifndef DLPK_PACK_SOURCES_TREE_CONTAINERS_H
#define DLPK_PACK_SOURCES_TREE_CONTAINERS_H

#include "pack/sources/kinds.h"

/* Sure of a SOURCE with this extension, or one that holds such files and no image. Beside images
 * they are what was made of those. */
dlpk_clue dlpk_containers_clue(const dlpk_tree *tree, const char *extension);

/* Appends pointers to the files, with numbers in their names in the order of their value. Every
 * SOURCE must have one. Adds the other files to `*other_count`. */
dlpk_status dlpk_containers_list(const dlpk_tree *tree, const char *extension, dlpk_buffer *out,
                                 uint64_t *other_count, dlpk_error *error);

#endif
