/* The files that a dataset's path stands for. */
#ifndef DLPK_FORMAT_PATHS_H
#define DLPK_FORMAT_PATHS_H

#include "base/braces.h"
#include "format/remote/client.h"

/* Visits the path itself, the .dlpk files in it if it is a folder, or what it matches if it is a
 * pattern and no file has that very name. The order is by name, with numbers by their value,
 * and the choices of braces come as they are written.
 * A URL is listed through `client`, or through one of its own if that is NULL. */
dlpk_status dlpk_paths_visit(dlpk_client *client, const char *path, dlpk_path_visitor *visit,
                             void *context, dlpk_error *error);

/* Visits what a pattern matches, in that order, whether files or folders. */
dlpk_status dlpk_paths_match(const char *pattern, dlpk_path_visitor *visit, void *context,
                             dlpk_error *error);

/* For what was meant as a URL but is none. The message does not repeat it, as it may hold secrets.
 */
dlpk_status dlpk_paths_refuse_broken_url(const char *path, dlpk_error *error);

#endif
