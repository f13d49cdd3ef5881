/* Class names in order, from a text file with one a line or from another dataset. */
#ifndef DLPK_PACK_SOURCES_CLASS_LIST_H
#define DLPK_PACK_SOURCES_CLASS_LIST_H

#include "base/memory.h"

typedef struct dlpk_class_list {
    const char *const *names;
    const int64_t *ids; /* NULL from a text file */
    size_t count;       /* at least 1 */

    dlpk_dataset *dataset;
    dlpk_buffer text, pointers;
} dlpk_class_list;

/* Free the list even if this fails. */
dlpk_status dlpk_class_list_read(const char *path, dlpk_class_list *out, dlpk_error *error);
void dlpk_class_list_free(dlpk_class_list *list);

#endif
