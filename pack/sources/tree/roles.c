#include "pack/sources/tree/roles.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/names.h"

static dlpk_status is_label_file(const char *path, bool *out, dlpk_error *error)
{
    struct stat found = {0};
    if (dlpk_label_extension(path))
        DLPK_TRY(dlpk_file_look(path, &found, error));
    *out = found.st_mode && !S_ISDIR(found.st_mode);
    return DLPK_OK;
}

/* Whether `path` is `part` or lies in it. An empty part is the whole. */
static bool is_within(const char *path, const char *part)
{
    size_t size = strlen(part);
    while (size > 0 && part[size - 1] == '/')
        size--;
    return size == 0 || (strncmp(path, part, size) == 0 && (!path[size] || path[size] == '/'));
}

/* The same at any depth, as an archive may wrap its content in folders. */
static bool is_within_any(const char *path, const char *part)
{
    for (const char *slash; !is_within(path, part); path = slash + 1)
        if (!(slash = strchr(path, '/')))
            return false;
    return true;
}

/* Where masks share the images' folder, their names tell them apart, or else their format. */
static size_t mark_mixed_masks(dlpk_tree_file *files, size_t count)
{
    size_t marked = 0;
    for (int by_name = 1; by_name >= 0 && marked == 0; by_name--) {
        for (size_t i = 0; i < count; i++) {
            const char *name = dlpk_base_name(files[i].path);
            if (by_name ? dlpk_image_extension(name) && strcasestr(name, "mask")
                        : dlpk_has_extension(name, ".png")) {
                files[i].role = DLPK_ROLE_MASKS;
                marked++;
            }
        }
    }
    return marked;
}

static size_t mark(dlpk_tree *tree, const dlpk_tree_root *root, const char *part, bool any_depth,
                   dlpk_role role)
{
    if (role == DLPK_ROLE_MASKS && !*part)
        return mark_mixed_masks(tree->files + root->first, root->count);
    size_t marked = 0;
    for (size_t i = root->first; i < root->first + root->count; i++) {
        dlpk_tree_file *file = &tree->files[i];
        if (role == DLPK_ROLE_LABELS &&
            (dlpk_image_extension(file->path) || dlpk_tree_is_folder(file)))
            continue;
        if (any_depth ? is_within_any(file->path, part) : is_within(file->path, part)) {
            file->role = role;
            marked++;
        }
    }
    return marked;
}

/* The real path of a folder, or of a file's folder with its name, since the tree keeps links. */
static bool resolve(const char *path, char out[PATH_MAX])
{
    struct stat found;
    if (stat(path, &found) != 0)
        return false;
    const char *name = dlpk_base_name(path);
    if (!*name || *name == '.')
        return realpath(path, out) != NULL;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, out))
        return false;
    size_t size = strlen(out);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(out + size, PATH_MAX - size, "/%s", name) < PATH_MAX - size;
}

static dlpk_status mark_in_root(dlpk_tree *tree, const dlpk_tree_root *root, const char *path,
                                dlpk_role role, size_t *marked, dlpk_error *error)
{
    char wanted[PATH_MAX], top[PATH_MAX];
    if (!resolve(path, wanted)) {
        if (!dlpk_means_absent(errno))
            return dlpk_fail_errno(error, "cannot read %s", path);
        size_t size = strlen(root->path);
        bool through_root = is_within(path, root->path) && strlen(path) > size + 1;
        *marked += mark(tree, root, through_root ? path + size + 1 : path, true, role);
        return DLPK_OK;
    }
    if (!realpath(root->path, top))
        return dlpk_means_absent(errno) ? DLPK_OK
                                        : dlpk_fail_errno(error, "cannot read %s", root->path);
    if (!is_within(wanted, top))
        return DLPK_OK;
    const char *part = wanted + strlen(top);
    *marked += mark(tree, root, part + (*part == '/'), false, role);
    return DLPK_OK;
}

static dlpk_status assign(dlpk_tree *tree, const char *path, dlpk_role role,
                          const dlpk_listener *listener, dlpk_error *error)
{
    size_t marked = 0, listed = tree->file_count;
    for (size_t i = 0; i < tree->root_count; i++)
        if (tree->roots[i].role == DLPK_ROLE_SOURCE)
            DLPK_TRY(mark_in_root(tree, &tree->roots[i], path, role, &marked, error));
    tree->has_labels |= role == DLPK_ROLE_LABELS;
    tree->has_masks |= role == DLPK_ROLE_MASKS;
    if (marked > 0)
        return DLPK_OK;
    DLPK_TRY(dlpk_tree_add_root(tree, path, role, listener, error));
    if (tree->file_count == listed)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s is empty; check the path", path);
    for (size_t i = listed; i < tree->file_count; i++)
        if (!dlpk_tree_is_folder(&tree->files[i]) &&
            (dlpk_image_extension(tree->files[i].path) > 0) == (role == DLPK_ROLE_MASKS))
            return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s holds no %s; label files go with --labels, and PNG masks with --masks",
                     path, role == DLPK_ROLE_MASKS ? "masks" : "label files");
}

/* A label file's folder, or the one above where that is only for labels. */
static dlpk_status add_surroundings(dlpk_tree *tree, const char *path,
                                    const dlpk_listener *listener, dlpk_error *error)
{
    char real[PATH_MAX];
    if (!resolve(path, real))
        return dlpk_fail_errno(error, "cannot read %s", path);
    *strrchr(real, '/') = '\0';
    const char *name = dlpk_base_name(real);
    if (strcasecmp(name, "annotations") == 0 || strcasecmp(name, "labels") == 0)
        *strrchr(real, '/') = '\0';
    for (size_t i = 0; i < tree->root_count; i++)
        if (strcmp(tree->roots[i].path, real) == 0)
            return DLPK_OK;
    if (!*real)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s: name the folder of the images as a SOURCE too", path);
    const char *folder = dlpk_tree_keep(tree, dlpk_strdup(real, error), error);
    return folder ? dlpk_tree_add_root(tree, folder, DLPK_ROLE_SOURCE, listener, error)
                  : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_roles_list(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_error *error)
{
    DLPK_TRY(dlpk_tree_create(tree, options->scratch_beside, error));
    bool is_label;
    for (size_t i = 0; i < options->path_count; i++) {
        DLPK_TRY(is_label_file(options->paths[i], &is_label, error));
        if (!is_label)
            DLPK_TRY(
                dlpk_tree_add_root(tree, options->paths[i], DLPK_ROLE_SOURCE, listener, error));
    }
    if (tree->root_count == 0)
        for (size_t i = 0; i < options->path_count; i++)
            DLPK_TRY(add_surroundings(tree, options->paths[i], listener, error));

    for (size_t i = 0; i < options->path_count; i++) {
        DLPK_TRY(is_label_file(options->paths[i], &is_label, error));
        if (is_label)
            DLPK_TRY(assign(tree, options->paths[i], DLPK_ROLE_LABELS, listener, error));
    }
    for (size_t i = 0; i < options->label_count; i++)
        DLPK_TRY(assign(tree, options->labels[i], DLPK_ROLE_LABELS, listener, error));
    return options->masks ? assign(tree, options->masks, DLPK_ROLE_MASKS, listener, error)
                          : DLPK_OK;
}
