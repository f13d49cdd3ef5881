/* Folders of masks: a PNG for each image, matched by stem. */
#ifndef DLPK_PACK_SOURCES_MASKS_H
#define DLPK_PACK_SOURCES_MASKS_H

#include "pack/sources/kinds.h"

/* Images that have no labels but masks, as in "images/" beside "masks/". Opening marks the masks in
 * the tree and gives the images alone, for dlpk_masks_attach. */
dlpk_detect_fn dlpk_masks_detect;
dlpk_open_fn dlpk_masks_open;

/* Replaces `*source` by one that owns it, and has the tree's masks as its field "mask". The caller
 * closes `*source` even if this fails. */
dlpk_status dlpk_masks_attach(const dlpk_tree *tree, const dlpk_source_options *options,
                              const dlpk_listener *listener, dlpk_source **source,
                              dlpk_error *error);

#endif
