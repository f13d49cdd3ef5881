/* Recognises images and masks in folders of their own. */
#include "pack/sources/masks.h"

#include <string.h>

#include "base/names.h"
#include "pack/sources/annotated/annotated.h"
#include "pack/sources/annotated/splits.h"

static const char *const image_folders[] = {"images", "image", "imgs", "img", NULL};
static const char *const mask_folders[] = {"masks", "mask", "annotations", "labels", NULL};

typedef struct selection {
    bool needs_image_folder;
    const char *split;
} selection;

/* Where the innermost folder of one of these names starts, or NULL. */
static const char *find_folder(const char *path, const char *const *names)
{
    const char *last = NULL;
    for (; *names; names++)
        for (const char *at = path; (at = dlpk_path_folder(at, *names)); at = strchr(at, '/') + 1)
            if (!last || at > last)
                last = at;
    return last;
}

static bool is_image(const dlpk_tree_file *file)
{
    return file->role == DLPK_ROLE_SOURCE && dlpk_image_extension(file->path);
}

/* Whether it lies in a folder of `names`, and in none of `others` further in. */
static bool lies_in(const dlpk_tree_file *file, const char *const *names, const char *const *others)
{
    const char *own = find_folder(file->path, names), *other = find_folder(file->path, others);
    return is_image(file) && own && (!other || other < own);
}

static bool is_in_image_folder(const dlpk_tree_file *file)
{
    return lies_in(file, image_folders, mask_folders);
}

static bool is_in_mask_folder(const dlpk_tree_file *file)
{
    return lies_in(file, mask_folders, image_folders);
}

static const dlpk_tree_file *find_first(const dlpk_tree *tree, bool (*fits)(const dlpk_tree_file *))
{
    for (size_t i = 0; i < tree->file_count; i++)
        if (fits(&tree->files[i]))
            return &tree->files[i];
    return NULL;
}

static bool may_be_class_folders(const dlpk_tree *tree, const dlpk_tree_file *first)
{
    size_t folder = (size_t)(dlpk_base_name(first->path) - first->path);
    bool several = false, elsewhere = false;
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (!is_image(file))
            continue;
        several |=
            strncmp(file->path, first->path, folder) != 0 || strchr(file->path + folder, '/');
        elsewhere |= !is_in_image_folder(file);
    }
    return several && elsewhere;
}

dlpk_status dlpk_masks_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                              dlpk_clue *out, dlpk_error *error)
{
    (void)options;
    (void)error;
    if (tree->has_labels)
        return DLPK_OK;
    if (tree->has_masks) {
        const dlpk_tree_file *first = find_first(tree, is_image);
        if (first && !may_be_class_folders(tree, first))
            *out = (dlpk_clue){first, .sure = true, .yields = true};
    } else if (find_first(tree, is_in_image_folder)) {
        out->file = find_first(tree, is_in_mask_folder);
        out->sure = out->file != NULL;
    }
    return DLPK_OK;
}

static bool is_selected(const void *context, const dlpk_tree_file *file)
{
    const selection *s = context;
    return (!s->needs_image_folder || is_in_image_folder(file)) &&
           (!s->split ||
            dlpk_split_selects(s->split, file->path, dlpk_split_of_folders(file->path)));
}

static dlpk_status add_images(const dlpk_tree *tree, const dlpk_source_options *options,
                              dlpk_annotated *table, dlpk_error *error)
{
    dlpk_split seen = DLPK_SPLIT_NONE;
    size_t count = 0;
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (!dlpk_finder_has(dlpk_annotated_finder(table), file))
            continue;
        dlpk_split split = dlpk_split_of_folders(file->path);
        if (seen && split && split != seen)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s holds several splits; choose with --split %s or --split %s",
                             file->origin, dlpk_split_name(seen), dlpk_split_name(split));
        seen = split ? split : seen;
        dlpk_entry *entry;
        DLPK_TRY(dlpk_annotated_entry(table, file, &entry, error));
        count++;
    }
    if (count == 0 && options->split)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "no image is of the split '%s'; --split takes the name of a folder",
                         options->split);
    return DLPK_OK;
}

dlpk_status dlpk_masks_open(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    selection s = {.split = options->split};
    if (!tree->has_masks) {
        s.needs_image_folder = find_first(tree, is_in_image_folder) != NULL;
        for (size_t i = 0; i < tree->file_count; i++) {
            if (is_in_mask_folder(&tree->files[i])) {
                tree->files[i].role = DLPK_ROLE_MASKS;
                tree->has_masks = true;
            }
        }
    }
    if (!tree->has_masks)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no folder called masks; name the folder with --masks",
                         options->paths[0]);
    dlpk_annotated *table;
    DLPK_TRY(dlpk_annotated_create(tree, options, &(dlpk_scope){is_selected, &s}, listener, &table,
                                   error));
    dlpk_annotated_traits_of(table)->layout = "images";
    dlpk_status status = add_images(tree, options, table, error);
    if (status == DLPK_OK)
        status = dlpk_annotated_finish(table, out, error);
    if (status != DLPK_OK)
        dlpk_annotated_destroy(table);
    return status;
}
