/* Labels in tables: CSV, TSV, JSON Lines, Caffe's lists and Hugging Face's metadata files. */
#ifndef DLPK_PACK_SOURCES_TABLE_TABLE_H
#define DLPK_PACK_SOURCES_TABLE_TABLE_H

#include "pack/sources/annotated/finder.h"
#include "pack/sources/kinds.h"

dlpk_detect_fn dlpk_table_detect;
dlpk_open_fn dlpk_table_open;

/* Adds pointers to the files that are to be read: those that the user named, or else those of the
 * source that name its images. `by_name` says whether --split chose among them. */
dlpk_status dlpk_table_choose_files(const dlpk_tree *tree, const dlpk_finder *finder,
                                    const dlpk_source_options *options, dlpk_buffer *files,
                                    bool *by_name, dlpk_error *error);

#endif
