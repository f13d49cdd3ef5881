#include "pack/sources/tree/containers.h"

#include <string.h>

#include "base/names.h"

dlpk_clue dlpk_containers_clue(const dlpk_tree *tree, const char *extension)
{
    for (const dlpk_tree_root *root = tree->roots; root < tree->roots + tree->root_count; root++) {
        const dlpk_tree_file *found = NULL;
        bool has_images = false;
        for (size_t i = root->first; i < root->first + root->count && !has_images; i++) {
            const dlpk_tree_file *file = &tree->files[i];
            has_images = dlpk_image_extension(file->path) > 0;
            if (!found && file->role == DLPK_ROLE_SOURCE &&
                dlpk_has_extension(file->path, extension))
                found = file;
        }
        if (found && !has_images)
            return (dlpk_clue){.file = found, .sure = true};
    }
    return (dlpk_clue){0};
}

static int compare_files(const void *left, const void *right)
{
    const dlpk_tree_file *const *a = left, *const *b = right;
    if ((*a)->root != (*b)->root)
        return (*a)->root < (*b)->root ? -1 : 1;
    return strverscmp((*a)->path, (*b)->path);
}

static dlpk_status list_root(const dlpk_tree *tree, const dlpk_tree_root *root,
                             const char *extension, dlpk_buffer *out, uint64_t *other_count,
                             dlpk_error *error)
{
    size_t before = out->size;
    for (size_t i = root->first; i < root->first + root->count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (!dlpk_has_extension(file->path, extension))
            *other_count += !dlpk_tree_is_folder(file) && file->role == DLPK_ROLE_SOURCE;
        else if (file->problem)
            return dlpk_fail(error, DLPK_ERR_CONTENT, "%s: %s; replace or remove it",
                             dlpk_tree_place(file).text, file->problem);
        else
            DLPK_TRY(dlpk_buffer_append(out, &file, sizeof(void *), error));
    }
    if (out->size == before)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s is no %s file and holds none; pack each kind of source on its own, "
                         "then merge the packs with 'dlpack build'",
                         root->path, extension);
    return DLPK_OK;
}

dlpk_status dlpk_containers_list(const dlpk_tree *tree, const char *extension, dlpk_buffer *out,
                                 uint64_t *other_count, dlpk_error *error)
{
    for (size_t i = 0; i < tree->root_count; i++)
        if (tree->roots[i].role == DLPK_ROLE_SOURCE)
            DLPK_TRY(list_root(tree, &tree->roots[i], extension, out, other_count, error));
    qsort(out->data, out->size / sizeof(void *), sizeof(void *), compare_files);
    return DLPK_OK;
}
