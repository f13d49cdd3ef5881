/* FFCV's .beton files. */
#ifndef DLPK_PACK_SOURCES_BETON_BETON_H
#define DLPK_PACK_SOURCES_BETON_BETON_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_beton_detect;
dlpk_open_fn dlpk_beton_open;

#endif
