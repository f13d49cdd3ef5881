/* WebDataset shards: tars in which the members with one key make a sample. */
#ifndef DLPK_PACK_SOURCES_WEBDATASET_WEBDATASET_H
#define DLPK_PACK_SOURCES_WEBDATASET_WEBDATASET_H

#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_webdataset_detect;
dlpk_open_fn dlpk_webdataset_open;

#endif
