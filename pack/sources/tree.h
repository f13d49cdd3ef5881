/* One view of folders, archives and archives within them: a sorted list of files that can be read
 * in any order, on any number of threads. Hidden files are left out.
 *
 * Where a folder or archive holds archives and no images, each archive stands for a folder of its
 * name, so "n01.tar" with "1.jpg" in it gives "n01/1.jpg". Plain tars are read in place, and the
 * members of other archives are spooled to a scratch file. */
#ifndef DLPK_PACK_SOURCES_TREE_H
#define DLPK_PACK_SOURCES_TREE_H

#include "pack/sources/store.h"

typedef struct dlpk_tree_file {
    const char *path;    /* below its root; a folder's ends with "/" */
    const char *origin;  /* the folder or archive that holds it, as the user would name that */
    const char *member;  /* its name there; empty if `origin` is the file itself */
    const char *problem; /* why it has no content, or NULL */
    dlpk_extent extent;  /* all zeroes for a file of its own on disk */
} dlpk_tree_file;

typedef enum dlpk_root_kind { DLPK_ROOT_FOLDER, DLPK_ROOT_ARCHIVE, DLPK_ROOT_IMAGE } dlpk_root_kind;

/* One of the paths that the user gave. Its files are sorted by the bytes of their paths. */
typedef struct dlpk_tree_root {
    const char *path;
    dlpk_root_kind kind;
    size_t first, count;
} dlpk_tree_root;

typedef struct dlpk_tree {
    dlpk_tree_root *roots;
    size_t root_count;
    dlpk_tree_file *files;
    size_t file_count;
    uint64_t hidden_count;

    dlpk_buffer file_memory, strings;
    dlpk_stores *stores;
} dlpk_tree;

/* The paths must outlive the tree; "-" is standard input. Close it even if this fails. */
dlpk_status dlpk_tree_open(dlpk_tree *tree, const char *const *paths, size_t path_count,
                           const char *scratch_beside, const dlpk_listener *listener,
                           dlpk_error *error);
void dlpk_tree_close(dlpk_tree *tree);

/* Replaces the content of `out`. A file with a `problem` gives DLPK_ERR_CONTENT and one of more
 * than `max_size` bytes DLPK_ERR_LIMIT, both without naming it. */
dlpk_status dlpk_tree_read(const dlpk_tree *tree, const dlpk_tree_file *file, uint64_t max_size,
                           dlpk_buffer *out, dlpk_error *error);

/* Whether a file without a `problem` starts as an image that the command reads. */
dlpk_status dlpk_tree_sniff(const dlpk_tree *tree, const dlpk_tree_file *file, bool *is_image,
                            dlpk_error *error);

/* Writes "folder/cat/1.jpg" or "train.tar: cat/1.jpg". */
void dlpk_tree_locate(const dlpk_tree_file *file, char *out, size_t capacity);

bool dlpk_tree_is_folder(const dlpk_tree_file *file);

/* For those that list files. Adding one may move the others. */
dlpk_status dlpk_tree_add(dlpk_tree *tree, const dlpk_tree_file *file,
                          const dlpk_listener *listener, dlpk_error *error);

/* Makes an allocated string the tree's, and returns it. Passes a NULL on. */
char *dlpk_tree_keep(dlpk_tree *tree, char *string, dlpk_error *error);

#endif
