/* Packs as a source: merging, subsets and encoding anew. */
#ifndef DLPK_PACK_SOURCES_PACKS_H
#define DLPK_PACK_SOURCES_PACKS_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_packs_detect;
dlpk_open_fn dlpk_packs_open;

#endif
