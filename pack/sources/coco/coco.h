/* COCO's JSON files: instances, keypoints and captions. */
#ifndef DLPK_PACK_SOURCES_COCO_COCO_H
#define DLPK_PACK_SOURCES_COCO_COCO_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_coco_detect;
dlpk_open_fn dlpk_coco_open;

#endif
