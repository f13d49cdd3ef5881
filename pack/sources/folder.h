/* Images in class folders, or without labels in a flat folder. */
#ifndef DLPK_PACK_SOURCES_FOLDER_H
#define DLPK_PACK_SOURCES_FOLDER_H

#include "pack/sources/source.h"
#include "pack/sources/tree.h"

bool dlpk_folder_recognises(const dlpk_tree *tree);
dlpk_status dlpk_folder_open(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_source **out, dlpk_error *error);

#endif
