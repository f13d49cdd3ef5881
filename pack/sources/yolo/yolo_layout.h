/* Finds the files that describe a YOLO dataset, and the images of the split that is to be packed.
 */
#ifndef DLPK_PACK_SOURCES_YOLO_YOLO_LAYOUT_H
#define DLPK_PACK_SOURCES_YOLO_YOLO_LAYOUT_H

#include "pack/sources/annotated/selection.h"
#include "pack/sources/yolo/yolo_config.h"

/* Whether a file is Darknet's obj.data, or YAML that has YOLO's classes or splits. */
dlpk_status dlpk_yolo_is_config(const dlpk_tree *tree, const dlpk_tree_file *file, bool *out,
                                dlpk_error *error);

/* Whether it is called as lists of class names are. */
bool dlpk_yolo_is_names_file(const dlpk_tree_file *file);

/* Fills both, which start as zeroes; free them even if this fails. May add roots to the tree. */
dlpk_status dlpk_yolo_survey(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_yolo_config *config,
                             dlpk_selection *selection, dlpk_error *error);

#endif
