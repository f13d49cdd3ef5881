/* Class names that people typed, and so spelled in more ways than one. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_CLASS_SPELLING_H
#define DLPK_PACK_SOURCES_ANNOTATED_CLASS_SPELLING_H

#include "base/listener.h"
#include "pack/sources/text/name_map.h"

/* As in name_map.h, but it makes no difference whether an accent is a character of its own. */
void *dlpk_class_map_get(const dlpk_name_map *map, const char *name);
dlpk_status dlpk_class_map_put(dlpk_name_map *map, const char *name, void *value,
                               dlpk_error *error);

/* Notes the first two names that differ only in case, width or punctuation. */
dlpk_status dlpk_note_lookalike_classes(const char *const *names, size_t count,
                                        const dlpk_listener *listener, dlpk_error *error);

#endif
