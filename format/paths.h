/* The files that a dataset's path stands for. */
#ifndef DLPK_FORMAT_PATHS_H
#define DLPK_FORMAT_PATHS_H

#include "base/memory.h"

typedef dlpk_status dlpk_path_visitor(void *context, const char *file, dlpk_error *error);

/* Visits the path itself, the .dlpk files in it if it is a folder, or what it matches if it is a
 * pattern and no file has that very name. The order is by name, with numbers by their value. */
dlpk_status dlpk_paths_visit(const char *path, dlpk_path_visitor *visit, void *context,
                             dlpk_error *error);

/* Visits what a pattern matches, in that order, whether files or folders. */
dlpk_status dlpk_paths_match(const char *pattern, dlpk_path_visitor *visit, void *context,
                             dlpk_error *error);

#endif
