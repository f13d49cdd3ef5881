/* What the shards that `dlpack unpack` writes say about themselves; see docs/export.md. */
#ifndef DLPK_PACK_SOURCES_WEBDATASET_MANIFEST_H
#define DLPK_PACK_SOURCES_WEBDATASET_MANIFEST_H

#include "pack/sources/text/json.h"
#include "pack/sources/webdataset/shards.h"

/* All zeroes for shards without one. */
typedef struct dlpk_manifest {
    json_object *json; /* owns the texts */
    dlpk_field_spec *fields;
    const char **suffixes; /* for each field */
    size_t field_count;
    const char **classes;
    int64_t *class_ids;
    size_t class_count;
    dlpk_metadata *metadata;
    size_t metadata_count;
} dlpk_manifest;

/* All shards must have the same one, or none. Free it even if this fails. */
dlpk_status dlpk_manifest_read(const dlpk_tree *tree, const dlpk_shards *shards, dlpk_manifest *out,
                               dlpk_error *error);
void dlpk_manifest_free(dlpk_manifest *manifest);

/* The field that members with this suffix belong to, or SIZE_MAX. */
size_t dlpk_manifest_find(const dlpk_manifest *manifest, const char *suffix);

/* Undoes, in place, what was done to a key so that a member could have it. */
void dlpk_manifest_restore_key(char *key);

#endif
