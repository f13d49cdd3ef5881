/* What a file's name says about it. Paths have "/" between their parts. */
#ifndef DLPK_BASE_NAMES_H
#define DLPK_BASE_NAMES_H

#include <stdbool.h>
#include <stddef.h>

const char *dlpk_base_name(const char *path);

/* Whether any part starts with a dot or is a system's own folder, such as __MACOSX. */
bool dlpk_is_hidden(const char *path);

/* The length of an extension such as ".JPEG" or ".tar.gz", or 0 if the path has no such one.
 * Images include the kinds that dlpack cannot read, so that these are never left out silently. */
size_t dlpk_image_extension(const char *path);
size_t dlpk_archive_extension(const char *path);
size_t dlpk_label_extension(const char *path);

/* These two ignore case. The second gives the first folder called `name` in the path, or NULL. */
bool dlpk_has_extension(const char *path, const char *extension);
const char *dlpk_path_folder(const char *path, const char *name);

/* Whether `size` bytes of `word` are a word of `text`, as "train" is of "train_v2" and of
 * "trainLabels". */
bool dlpk_has_word(const char *text, const char *word, size_t size);

#endif
