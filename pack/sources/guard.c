#include "pack/sources/guard.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/names.h"

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat other;
    return path && stat(path, &other) == 0 && dlpk_same_identity(&other, file);
}

static bool is_source(const dlpk_source_options *source, const struct stat *file)
{
    for (size_t i = 0; i < source->path_count; i++)
        if (is_same_file(source->paths[i], file))
            return true;
    for (size_t i = 0; i < source->label_count; i++)
        if (is_same_file(source->labels[i], file))
            return true;
    return is_same_file(source->masks, file);
}

static bool lies_in_source(const char *path, const dlpk_source_options *source)
{
    char *real = realpath(path, NULL);
    bool inside = false;
    for (char *slash; real && !inside && (slash = strrchr(real, '/'));) {
        *slash = '\0';
        struct stat folder;
        inside = stat(real, &folder) == 0 && is_source(source, &folder);
    }
    free(real);
    return inside;
}

/* Links may lead from a source to any image or archive, so none is ever replaced. A pack within a
 * source folder is no part of the source. */
static bool may_be_input(const char *path, const dlpk_source_options *source)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".dlpk") == 0)
        return false;
    return dlpk_image_extension(path) || dlpk_archive_extension(path) ||
           lies_in_source(path, source);
}

dlpk_status dlpk_guard_output(const char *path, bool may_exist, const dlpk_source_options *source,
                              const char *class_list, dlpk_error *error)
{
    struct stat found;
    if (stat(path, &found) == 0) {
        if (!S_ISREG(found.st_mode))
            return dlpk_fail(error, DLPK_ERR_EXISTS,
                             "%s is a %s; name a file to write, such as train.dlpk", path,
                             S_ISDIR(found.st_mode) ? "folder" : "device or pipe");
        if (is_source(source, &found) || is_same_file(class_list, &found) ||
            may_be_input(path, source))
            return dlpk_fail(error, DLPK_ERR_EXISTS,
                             "%s is or may be a source of this build, and sources are never "
                             "overwritten; choose another output",
                             path);
        if (!may_exist)
            return dlpk_fail(error, DLPK_ERR_EXISTS, "%s already exists; --force replaces it",
                             path);
    }
    dlpk_atomic_file trial = {0};
    dlpk_status status = dlpk_atomic_file_create(path, may_exist, &trial, error);
    dlpk_atomic_file_close(&trial);
    return status;
}

dlpk_status dlpk_guard_folder(const char *path, const dlpk_source_options *source,
                              dlpk_error *error)
{
    /* It would be listed as a class, and by some of the processes only. */
    char *above = dlpk_strdup(path, error);
    if (!above)
        return DLPK_ERR_MEMORY;
    struct stat found;
    const char *nearest = stat(path, &found) == 0 ? path : dirname(above);
    bool is_inside = stat(nearest, &found) == 0 &&
                     (is_source(source, &found) || lies_in_source(nearest, source));
    free(above);
    if (is_inside)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s lies in the source, which the parts would change; choose a folder "
                         "outside it",
                         path);
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return dlpk_fail_errno(error, "%s: cannot create the folder", path);
    if (stat(path, &found) == 0 && !S_ISDIR(found.st_mode))
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s is a file; with --part, name a folder for the parts", path);
    return DLPK_OK;
}
