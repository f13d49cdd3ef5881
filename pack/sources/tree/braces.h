/* Paths that stand for several, as WebDataset writes them: "s-{000..012}.tar", "{a,b}.tar", parts
 * joined by "::", and the shell's * and ?. */
#ifndef DLPK_PACK_SOURCES_TREE_BRACES_H
#define DLPK_PACK_SOURCES_TREE_BRACES_H

#include "base/memory.h"

/* Start from all zeroes. */
typedef struct dlpk_path_list {
    const char *const *paths;
    size_t count;
    dlpk_buffer memory;
} dlpk_path_list;

/* Adds the path itself if it exists or is no pattern. Otherwise all that it stands for must exist,
 * so that no shard is left out unnoticed. */
dlpk_status dlpk_path_list_expand(dlpk_path_list *list, const char *pattern, dlpk_error *error);
void dlpk_path_list_free(dlpk_path_list *list);

#endif
