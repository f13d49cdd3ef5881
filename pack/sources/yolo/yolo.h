/* YOLO: a text file for each image, in labels/ or beside it, of boxes, polygons or poses. */
#ifndef DLPK_PACK_SOURCES_YOLO_YOLO_H
#define DLPK_PACK_SOURCES_YOLO_YOLO_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_yolo_detect;
dlpk_open_fn dlpk_yolo_open;

#endif
