/* The samples of WebDataset shards: members that share a key. A member's key is its path up to the
 * first dot of its base name, and the rest is its suffix. */
#ifndef DLPK_PACK_SOURCES_WEBDATASET_SHARDS_H
#define DLPK_PACK_SOURCES_WEBDATASET_SHARDS_H

#include "pack/sources/tree/archive.h"

typedef struct dlpk_shard_member {
    const dlpk_tree_file *file;
    size_t order, sample_order; /* among all members: its own, and that of its sample's first */
    uint32_t key_size;
    uint32_t suffix; /* its number */
    bool is_gzipped;
    bool is_ambiguous; /* its key repeats so that it could belong to several samples */
} dlpk_shard_member;

/* Start from all zeroes. */
typedef struct dlpk_shards {
    dlpk_shard_member *members; /* sample by sample, in the shards' order */
    size_t member_count;
    size_t *starts; /* sample i has the members from starts[i] up to starts[i + 1] */
    size_t sample_count;
    const char **suffixes; /* in lower case and without ".gz"; the tree owns the texts */
    size_t suffix_count;
    dlpk_buffer manifests; /* pointers to files */
    size_t shard_count;
    uint64_t other_count; /* files that are no members */
} dlpk_shards;

/* The size of the key, or 0 if WebDataset passes over such a name. */
size_t dlpk_shard_key_size(const char *name);

/* The length of the image extension that ends a suffix such as "jpg" or "left.png", without a dot.
 * 0 if there is none. */
size_t dlpk_suffix_image_extension(const char *suffix);

/* Takes the members of the tree's archives or, if it has none, its loose files. */
dlpk_status dlpk_shards_list(dlpk_tree *tree, dlpk_shards *out, dlpk_error *error);
void dlpk_shards_free(dlpk_shards *shards);

/* Replaces the content of `out` with the member's, unpacked. With `start_size` that is only so many
 * bytes of it. Messages give the cause alone. */
dlpk_status dlpk_shard_member_read(const dlpk_tree *tree, const dlpk_shard_member *member,
                                   size_t start_size, dlpk_buffer *out, dlpk_error *error);

#endif
