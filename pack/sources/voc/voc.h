/* Pascal VOC: an XML file for each image, in Annotations/ or beside it, and maybe a mask. */
#ifndef DLPK_PACK_SOURCES_VOC_VOC_H
#define DLPK_PACK_SOURCES_VOC_VOC_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_voc_detect;
dlpk_open_fn dlpk_voc_open;

#endif
