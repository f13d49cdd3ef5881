/* The fields that shards have: those of their manifest, and those that their suffixes suggest. */
#ifndef DLPK_PACK_SOURCES_WEBDATASET_SHARD_FIELDS_H
#define DLPK_PACK_SOURCES_WEBDATASET_SHARD_FIELDS_H

#include "pack/sources/webdataset/manifest.h"
#include "pack/sources/webdataset/shards.h"

typedef enum dlpk_member_content {
    DLPK_HOLDS_BYTES, /* the value as it is: an image, a text or bytes */
    DLPK_HOLDS_INTEGER,
    DLPK_HOLDS_NPY,
    DLPK_HOLDS_JSON, /* nested lists */
    DLPK_HOLDS_MASK, /* as a PNG */
} dlpk_member_content;

/* What becomes of the members with one suffix. */
typedef struct dlpk_suffix_use {
    size_t field;
    dlpk_member_content content;
} dlpk_suffix_use;

/* Start from all zeroes. */
typedef struct dlpk_shard_fields {
    dlpk_field_spec *specs; /* their texts belong to the tree and the manifest */
    size_t count;
    dlpk_suffix_use *uses; /* for each suffix */
} dlpk_shard_fields;

dlpk_status dlpk_shard_fields_choose(dlpk_tree *tree, const dlpk_shards *shards,
                                     const dlpk_manifest *manifest, const dlpk_listener *listener,
                                     dlpk_shard_fields *out, dlpk_error *error);
void dlpk_shard_fields_free(dlpk_shard_fields *fields);

#endif
