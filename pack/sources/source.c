#include "pack/sources/source.h"

#include <string.h>

#include "pack/sources/folder.h"

/* Detection takes the first kind that recognises the tree, so the least particular comes last. */
static const struct source_kind {
    const char *name;
    bool (*recognises)(const dlpk_tree *tree);
    /* Takes the tree over by leaving it empty. */
    dlpk_status (*open)(dlpk_tree *tree, const dlpk_source_options *options,
                        const dlpk_listener *listener, dlpk_source **out, dlpk_error *error);
} kinds[] = {
    {"folder", dlpk_folder_recognises, dlpk_folder_open},
};

static dlpk_status open_kind(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    for (size_t i = 0; i < DLPK_COUNT(kinds); i++)
        if (options->kind ? strcmp(options->kind, kinds[i].name) == 0 : kinds[i].recognises(tree))
            return kinds[i].open(tree, options, listener, out, error);
    if (options->kind)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "'%s' is no kind of source", options->kind);
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s has no images: it is empty, or all in it is hidden; check the path",
                     options->paths[0]);
}

dlpk_status dlpk_source_open(const dlpk_source_options *options, const dlpk_listener *listener,
                             dlpk_source **out, dlpk_error *error)
{
    dlpk_tree tree;
    dlpk_status status = dlpk_tree_open(&tree, options->paths, options->path_count,
                                        options->scratch_beside, listener, error);
    if (status == DLPK_OK)
        status = open_kind(&tree, options, listener, out, error);
    dlpk_tree_close(&tree);
    return status;
}

void dlpk_source_close(dlpk_source *source)
{
    if (source)
        source->destroy(source);
}

dlpk_status dlpk_source_read(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                             dlpk_error *error)
{
    if (!sample->values)
        sample->values = dlpk_alloc(source->field_count, sizeof *sample->values, error);
    if (!sample->values)
        return DLPK_ERR_MEMORY;
    memset(sample->values, 0, source->field_count * sizeof *sample->values);
    return source->read(source, number, sample, error);
}

void dlpk_source_sample_free(dlpk_source_sample *sample)
{
    free(sample->values);
    dlpk_buffer_free(&sample->bytes);
    *sample = (dlpk_source_sample){0};
}
