/* Finds a tree's files, and opens the archives among them. */
#include "pack/sources/tree/tree.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/names.h"
#include "format/remote/url.h"
#include "pack/sources/tree/archive.h"
#include "pack/sources/tree/walk.h"

enum { DEEPEST_ARCHIVE = 4 };

static int compare_files(const void *left, const void *right)
{
    const dlpk_tree_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : strcmp(a->origin, b->origin);
}

static void sort_from(dlpk_tree *tree, size_t first)
{
    if (first < tree->file_count)
        qsort(tree->files + first, tree->file_count - first, sizeof *tree->files, compare_files);
}

/* Moves an inner archive's files into `folder`. "cat.tar" often wraps its files in "cat/"
 * already, and that name is not doubled. */
static dlpk_status move_into(dlpk_tree *tree, size_t first, const char *folder, dlpk_error *error)
{
    size_t size = strlen(folder), name_at = size - 1;
    while (name_at > 0 && folder[name_at - 1] != '/')
        name_at--;
    size_t wrapping = size - name_at;
    for (size_t i = first; i < tree->file_count; i++)
        if (strncmp(tree->files[i].path, folder + name_at, wrapping) != 0)
            wrapping = 0;
    for (size_t i = first; i < tree->file_count; i++) {
        char *path = dlpk_format(error, "%s%s", folder, tree->files[i].path + wrapping);
        tree->files[i].path = dlpk_tree_keep(tree, path, error);
        if (!tree->files[i].path)
            return DLPK_ERR_MEMORY;
    }
    return DLPK_OK;
}

static dlpk_status open_inner_archives(dlpk_tree *tree, size_t first, int depth,
                                       const dlpk_listener *listener, dlpk_error *error);

/* Turns the file at `at` into a folder, and adds what it holds. */
static dlpk_status open_inner_archive(dlpk_tree *tree, size_t at, int depth,
                                      const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_tree_file file = tree->files[at];
    char place[2 * PATH_MAX];
    dlpk_tree_locate(&file, place, sizeof place);
    if (file.problem)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s: %s; replace or remove it", place,
                         file.problem);
    if (depth > DEEPEST_ARCHIVE)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "%s: archives are nested more than %d deep; unpack the outer ones first",
                         place, DEEPEST_ARCHIVE);
    int stem = (int)(strlen(file.path) - dlpk_archive_extension(file.path));
    const char *folder = dlpk_tree_keep(tree, dlpk_format(error, "%.*s/", stem, file.path), error);
    const char *name = dlpk_tree_keep(tree, dlpk_strdup(place, error), error);
    if (!folder || !name)
        return DLPK_ERR_MEMORY;
    tree->files[at].path = folder;

    size_t first = tree->file_count;
    if (!file.extent.store)
        DLPK_TRY(dlpk_stores_add_file(tree->stores, name, &file.extent, error));
    DLPK_TRY(dlpk_archive_list(tree, file.extent, name, listener, error));
    DLPK_TRY(open_inner_archives(tree, first, depth + 1, listener, error));
    return move_into(tree, first, folder, error);
}

/* Beside images, an archive is usually the download that they came from, or a backup. */
static dlpk_status open_inner_archives(dlpk_tree *tree, size_t first, int depth,
                                       const dlpk_listener *listener, dlpk_error *error)
{
    size_t end = tree->file_count, archives = 0, example = 0;
    bool has_images = false;
    for (size_t i = first; i < end; i++) {
        if (dlpk_image_extension(tree->files[i].path))
            has_images = true;
        else if (dlpk_archive_extension(tree->files[i].path) && archives++ == 0)
            example = i;
    }
    if (archives > 0 && dlpk_archive_is_own_shard(tree, first, &tree->files[example]))
        return DLPK_OK;
    if (archives > 0 && has_images)
        dlpk_listener_note(listener,
                           "%s has loose images, so archives in it are passed over (%zu, such as "
                           "%s); to pack those too, unpack them",
                           tree->files[example].origin, archives, tree->files[example].member);
    else if (archives > 1)
        DLPK_TRY(dlpk_tree_add_folder_note(
            tree,
            dlpk_format(error, "the %zu archives in %s are each read as a folder of its name",
                        archives, tree->files[example].origin),
            error));
    for (size_t i = first; i < end && !has_images; i++)
        if (dlpk_archive_extension(tree->files[i].path))
            DLPK_TRY(open_inner_archive(tree, i, depth, listener, error));
    return DLPK_OK;
}

/* Any other file that is no image is tried as an archive, whatever its name. */
static bool is_plain_file(const dlpk_tree_root *root)
{
    if (root->role == DLPK_ROLE_LABELS)
        return !dlpk_archive_extension(root->path);
    return dlpk_has_extension(root->path, ".beton") || dlpk_has_extension(root->path, ".dlpk");
}

static dlpk_status list_file(dlpk_tree *tree, dlpk_tree_root *root, bool is_pipe,
                             const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_tree_file file = {.path = dlpk_base_name(root->path), .origin = root->path, .member = ""};
    if (is_pipe)
        DLPK_TRY(dlpk_stores_add_pipe(tree->stores, root->path, listener, &file.extent, error));
    if (is_plain_file(root)) {
        root->kind = DLPK_ROOT_FILE;
        return dlpk_tree_add(tree, &file, listener, error);
    }
    bool is_image = dlpk_image_extension(root->path) > 0;
    if (!is_image)
        DLPK_TRY(dlpk_tree_sniff(tree, &file, &is_image, error));
    root->kind = is_image ? DLPK_ROOT_IMAGE : DLPK_ROOT_ARCHIVE;
    if (is_image)
        return dlpk_tree_add(tree, &file, listener, error);
    if (!is_pipe)
        DLPK_TRY(dlpk_stores_add_file(tree->stores, root->path, &file.extent, error));
    DLPK_TRY(dlpk_archive_list(tree, file.extent, root->path, listener, error));
    return open_inner_archives(tree, root->first, 2, listener, error);
}

/* Only packs are read from a server. The dataset stands in the tree as one file, whatever it is. */
static dlpk_status list_url(dlpk_tree *tree, dlpk_tree_root *root, const dlpk_listener *listener,
                            dlpk_error *error)
{
    root->url = root->path;
    root->path = dlpk_tree_keep(tree, dlpk_url_name(root->url, error), error);
    if (!root->path)
        return DLPK_ERR_MEMORY;
    if (root->role != DLPK_ROLE_SOURCE || dlpk_archive_extension(root->path) ||
        dlpk_image_extension(root->path) || dlpk_label_extension(root->path) ||
        dlpk_has_extension(root->path, ".beton"))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s: only packs can be read from a URL; download this first", root->path);
    root->kind = DLPK_ROOT_FILE;
    dlpk_tree_file file = {.path = "remote.dlpk", .origin = root->path, .member = ""};
    return dlpk_tree_add(tree, &file, listener, error);
}

static dlpk_status list_root(dlpk_tree *tree, dlpk_tree_root *root, const dlpk_listener *listener,
                             dlpk_error *error)
{
    if (dlpk_is_url(root->path))
        return list_url(tree, root, listener, error);
    struct stat found;
    if (stat(root->path, &found) != 0)
        return dlpk_fail_errno(error, "cannot read %s", root->path);
    if (!S_ISDIR(found.st_mode))
        return list_file(tree, root, S_ISFIFO(found.st_mode), listener, error);
    root->kind = DLPK_ROOT_FOLDER;
    DLPK_TRY(dlpk_walk_folder(tree, root->path, listener, error));
    sort_from(tree, root->first);
    return open_inner_archives(tree, root->first, 1, listener, error);
}

dlpk_status dlpk_tree_create(dlpk_tree *tree, const char *scratch_beside, dlpk_error *error)
{
    *tree = (dlpk_tree){0};
    DLPK_TRY(dlpk_buffer_reserve(&tree->file_memory, sizeof *tree->files, error));
    tree->files = (dlpk_tree_file *)tree->file_memory.data;
    return dlpk_stores_create(scratch_beside, &tree->stores, error);
}

dlpk_status dlpk_tree_add_root(dlpk_tree *tree, const char *path, dlpk_role role,
                               const dlpk_listener *listener, dlpk_error *error)
{
    DLPK_TRY(dlpk_buffer_append(&tree->root_memory, NULL, sizeof *tree->roots, error));
    tree->roots = (dlpk_tree_root *)tree->root_memory.data;
    dlpk_tree_root *root = &tree->roots[tree->root_count++];
    root->path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    root->role = role;
    root->first = tree->file_count;
    DLPK_TRY(list_root(tree, root, listener, error));
    root->count = tree->file_count - root->first;
    sort_from(tree, root->first);
    for (size_t i = root->first; i < tree->file_count; i++) {
        tree->files[i].root = (uint32_t)(root - tree->roots);
        tree->files[i].role = role;
    }
    return DLPK_OK;
}

void dlpk_tree_close(dlpk_tree *tree)
{
    char **strings = (char **)tree->strings.data;
    for (size_t i = 0; i < tree->strings.size / sizeof *strings; i++)
        free(strings[i]);
    dlpk_buffer_free(&tree->strings);
    dlpk_buffer_free(&tree->file_memory);
    dlpk_buffer_free(&tree->replaced);
    dlpk_buffer_free(&tree->folder_notes);
    dlpk_stores_destroy(tree->stores);
    dlpk_buffer_free(&tree->root_memory);
    *tree = (dlpk_tree){0};
}
