/* Finds the folders and lists that a YOLO configuration names, wherever the dataset has moved. */
#ifndef DLPK_PACK_SOURCES_YOLO_YOLO_PLACES_H
#define DLPK_PACK_SOURCES_YOLO_YOLO_PLACES_H

#include "pack/sources/annotated/selection.h"
#include "pack/sources/yolo/yolo_config.h"

/* Starts `selection` with the images of the wanted split. `file` is the configuration's. Where the
 * user named that alone, folders that it points to are added to the tree. */
dlpk_status dlpk_yolo_choose_places(dlpk_tree *tree, const dlpk_tree_file *file,
                                    const dlpk_yolo_config *config,
                                    const dlpk_source_options *options,
                                    const dlpk_listener *listener, dlpk_selection *selection,
                                    dlpk_error *error);

#endif
