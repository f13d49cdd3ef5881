/* Images in class folders, or without labels in a flat folder. */
#ifndef DLPK_PACK_SOURCES_FOLDER_H
#define DLPK_PACK_SOURCES_FOLDER_H

#include "pack/sources/kinds.h"

dlpk_open_fn dlpk_folder_open;

#endif
