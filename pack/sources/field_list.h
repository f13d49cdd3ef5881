/* For sources that bring their own fields. The texts that these make belong to the tree. */
#ifndef DLPK_PACK_SOURCES_FIELD_LIST_H
#define DLPK_PACK_SOURCES_FIELD_LIST_H

#include "pack/sources/source.h"

/* Puts "_" for each character that no field's name may have. */
void dlpk_field_list_clean_name(char *name);

/* `size` bytes of `wanted` as a name that a pack takes and none of `specs` has: with "_" for what
 * is no text, and at its end until it is free. NULL without memory. */
const char *dlpk_field_list_name(dlpk_tree *tree, const dlpk_field_spec *specs, size_t count,
                                 const char *wanted, size_t size, dlpk_error *error);

/* Makes a field nullable, with a note, unless it is that already. */
dlpk_status dlpk_field_list_allow_null(dlpk_tree *tree, dlpk_field_spec *spec, uint64_t lacking,
                                       uint64_t total, const dlpk_listener *listener,
                                       dlpk_error *error);

/* Warns if an array is named like a label that users expect to follow the image. */
void dlpk_field_list_note_unmoved(const dlpk_listener *listener, const char *name);

/* Gives the source the classes of --classes, which name the numbers of its class fields. */
dlpk_status dlpk_field_list_name_classes(dlpk_source *source, const dlpk_source_options *options,
                                         dlpk_error *error);

#endif
