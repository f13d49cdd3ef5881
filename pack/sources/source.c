#include "pack/sources/source.h"

#include <string.h>

#include "base/checksum.h"
#include "pack/sources/identity.h"
#include "pack/sources/kinds.h"
#include "pack/sources/masks.h"
#include "pack/sources/metadata.h"
#include "pack/sources/tree/roles.h"

static dlpk_status open_tree(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    if (options->split && !options->split[strspn(options->split, ", ")])
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "--split '%s' names no split; give one such as train, or leave it out",
                         options->split);
    DLPK_TRY(dlpk_roles_list(tree, options, listener, error));
    const dlpk_source_kind *kind;
    DLPK_TRY(dlpk_source_kind_choose(tree, options, &kind, error));
    tree->digest = dlpk_checksum(kind->name, strlen(kind->name), tree->digest);
    tree->digest_sink = &tree->digest;
    dlpk_status status = kind->open(tree, options, listener, out, error);
    for (size_t i = 0; i < tree->folder_notes.size / sizeof(char *); i++)
        dlpk_listener_note(listener, "%s", ((char **)tree->folder_notes.data)[i]);
    DLPK_TRY(status);
    if (tree->has_masks)
        DLPK_TRY(dlpk_masks_attach(tree, options, listener, out, error));
    return dlpk_metadata_settle_flip_pairs(*out, options->flip_pairs, tree, listener, error);
}

static void free_tree(dlpk_tree *tree)
{
    if (tree)
        dlpk_tree_close(tree);
    free(tree);
}

dlpk_status dlpk_source_open(const dlpk_source_options *options, const dlpk_listener *listener,
                             dlpk_source **out, dlpk_error *error)
{
    dlpk_tree *tree = dlpk_alloc_zeroed(1, sizeof *tree, error);
    if (!tree)
        return DLPK_ERR_MEMORY;
    dlpk_source *source = NULL;
    dlpk_status status = open_tree(tree, options, listener, &source, error);
    if (status != DLPK_OK) {
        dlpk_source_close(source);
        free_tree(tree);
        return status;
    }
    tree->digest_sink = NULL;
    source->tree = tree;
    source->listing_id = dlpk_identify_listing(tree, options);
    *out = source;
    return DLPK_OK;
}

void dlpk_source_close(dlpk_source *source)
{
    if (!source)
        return;
    dlpk_tree *tree = source->tree;
    source->destroy(source);
    free_tree(tree);
}

dlpk_status dlpk_source_read(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                             dlpk_error *error)
{
    if (!sample->values)
        sample->values = dlpk_alloc(source->field_count, sizeof *sample->values, error);
    if (!sample->values)
        return DLPK_ERR_MEMORY;
    memset(sample->values, 0, source->field_count * sizeof *sample->values);
    sample->frame = (dlpk_label_frame){.decides_exif = sample->frame.decides_exif};
    dlpk_arena_reset(&sample->arena);
    return source->read(source, number, sample, error);
}

void dlpk_source_sample_free(dlpk_source_sample *sample)
{
    free(sample->values);
    dlpk_buffer_free(&sample->bytes);
    dlpk_arena_free(&sample->arena);
    *sample = (dlpk_source_sample){0};
}
