/* Joins what several packs say about themselves: fields and classes by name, and metadata. */
#ifndef DLPK_PACK_SOURCES_MERGE_H
#define DLPK_PACK_SOURCES_MERGE_H

#include "pack/sources/source.h"

#define DLPK_UNLISTED_CLASS (-1)

typedef struct dlpk_merged_pack {
    dlpk_dataset *dataset;
    uint64_t first_sample; /* among those of all packs */
    size_t *fields;        /* for each of its fields, the merged one */
    int64_t *classes;      /* likewise; NULL if the numbers stay as they are */
} dlpk_merged_pack;

/* Start from all zeroes. The texts belong to the packs, the options and the tree. */
typedef struct dlpk_merge {
    dlpk_merged_pack *packs;
    size_t pack_count;
    dlpk_buffer fields, classes, class_ids, metadata;
} dlpk_merge;

/* Fills the packs' maps, and the fields, classes and metadata of `out`, whose `sample_count` is
 * set. */
dlpk_status dlpk_merge_describe(dlpk_merge *merge, dlpk_tree *tree,
                                const dlpk_source_options *options, const dlpk_listener *listener,
                                dlpk_source *out, dlpk_error *error);

/* Closes the packs too. */
void dlpk_merge_free(dlpk_merge *merge);

#endif
