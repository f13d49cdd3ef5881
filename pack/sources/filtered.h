/* Reading a source through a filter. */
#ifndef DLPK_PACK_SOURCES_FILTERED_H
#define DLPK_PACK_SOURCES_FILTERED_H

#include "format/filter.h"
#include "pack/sources/source.h"

/* As dlpk_source_read, but the images of a sample that does not pass stay unread unless the filter
 * asks about them. `schema` is the one that the filter was made for. */
dlpk_status dlpk_source_read_filtered(const dlpk_source *source, uint64_t number,
                                      const dlpk_filter *filter, const dlpk_schema *schema,
                                      dlpk_exif exif, dlpk_source_sample *sample, bool *passes,
                                      dlpk_error *error);

#endif
