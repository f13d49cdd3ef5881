/* Names that stand for several, as in the shell: "s-{000..012}.tar" and "{a,b}.tar". */
#ifndef DLPK_BASE_BRACES_H
#define DLPK_BASE_BRACES_H

#include "base/memory.h"

typedef dlpk_status dlpk_path_visitor(void *context, const char *file, dlpk_error *error);

/* Visits each name in the order written, or the pattern itself if it has no such braces. A brace
 * after a backslash is left as it is. There may be billions, so the visitor must set a limit. */
dlpk_status dlpk_braces_visit(const char *pattern, dlpk_path_visitor *visit, void *context,
                              dlpk_error *error);

#endif
