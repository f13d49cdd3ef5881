/* For sources with a label file for each image: which images are to be packed, and which file
 * labels each. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_SELECTION_H
#define DLPK_PACK_SOURCES_ANNOTATED_SELECTION_H

#include "pack/sources/annotated/annotated.h"
#include "pack/sources/annotated/split_choice.h"

typedef struct dlpk_selection {
    const dlpk_tree *tree;
    dlpk_finder *finder;        /* over all images, chosen or not */
    const dlpk_tree_file *list; /* the last that chose images, or NULL */

    struct dlpk_selected *files; /* one for each of the tree's */
    dlpk_splits folders;         /* that chosen images lie in */
    dlpk_buffer absent;          /* listed names without an image */
} dlpk_selection;

/* Starts with nothing chosen. `images` may be NULL. Free it even if this fails. */
dlpk_status dlpk_selection_init(dlpk_selection *selection, const dlpk_tree *tree,
                                const dlpk_scope *images, dlpk_error *error);
void dlpk_selection_free(dlpk_selection *selection);

/* Passes over a file that is no image. */
void dlpk_selection_choose(dlpk_selection *selection, const dlpk_tree_file *file);

/* Chooses the images that a text file names, one a line. */
dlpk_status dlpk_selection_choose_listed(dlpk_selection *selection, const dlpk_tree_file *list,
                                         dlpk_error *error);

/* Chooses all images, or those in the folders that --split names. */
dlpk_status dlpk_selection_choose_by_folder(dlpk_selection *selection,
                                            const dlpk_source_options *options, dlpk_error *error);

bool dlpk_selection_has(const dlpk_selection *selection, const dlpk_tree_file *image);

/* A table of the chosen images. Destroy `*table` even if this fails. */
dlpk_status dlpk_selection_open_table(const dlpk_selection *selection,
                                      const dlpk_source_options *options,
                                      const dlpk_listener *listener, dlpk_annotated **table,
                                      dlpk_error *error);

/* The image that has the name of a label file or mask, but for the extension. One in another
 * split's folder is never taken. */
dlpk_found dlpk_selection_namesake(const dlpk_selection *selection, const dlpk_tree_file *label);

/* The entry of a chosen image that `label` is about. It fails if the image has a rival or another
 * label file. */
dlpk_status dlpk_selection_claim(dlpk_selection *selection, dlpk_annotated *table,
                                 const dlpk_tree_file *label, dlpk_found image, dlpk_entry **out,
                                 dlpk_error *error);
bool dlpk_selection_is_claimed(const dlpk_selection *selection, const dlpk_tree_file *image);

/* Counts a label file that has no image, unless it belongs to a split that was not chosen. */
dlpk_status dlpk_selection_add_imageless(const dlpk_selection *selection, dlpk_annotated *table,
                                         const dlpk_tree_file *label, dlpk_error *error);

#endif
