#include "pack/sources/guard.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/names.h"

/* Each of these sets `*found` if it finds what it looks for, and leaves it alone otherwise. Where
 * the system cannot tell, they fail, so that a passing fault never costs a source. */
static dlpk_status seek_among(const char *const *paths, size_t count, const struct stat *file,
                              bool *found, dlpk_error *error)
{
    for (size_t i = 0; i < count && paths[i] && !*found; i++) {
        struct stat other;
        DLPK_TRY(dlpk_file_look(paths[i], &other, error));
        *found = other.st_mode && file->st_mode && dlpk_same_identity(&other, file);
    }
    return DLPK_OK;
}

static dlpk_status seek_source(const dlpk_source_options *source, const struct stat *file,
                               bool *found, dlpk_error *error)
{
    DLPK_TRY(seek_among(source->paths, source->path_count, file, found, error));
    DLPK_TRY(seek_among(source->labels, source->label_count, file, found, error));
    return seek_among(&source->masks, 1, file, found, error);
}

static dlpk_status seek_source_above(const char *path, const dlpk_source_options *source,
                                     bool *found, dlpk_error *error)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        return dlpk_means_absent(errno) ? DLPK_OK
                                        : dlpk_fail_errno(error, "%s: cannot find it", path);
    for (char *slash; !*found && (slash = strrchr(real, '/'));) {
        *slash = '\0';
        struct stat folder;
        DLPK_TRY(dlpk_file_look(real, &folder, error));
        DLPK_TRY(seek_source(source, &folder, found, error));
    }
    return DLPK_OK;
}

/* Links may lead from a source to any image or archive, so none is ever replaced. A pack within a
 * source folder is no part of the source. */
static dlpk_status seek_input(const char *path, const dlpk_source_options *source, bool *found,
                              dlpk_error *error)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".dlpk") == 0)
        return DLPK_OK;
    *found |= dlpk_image_extension(path) || dlpk_archive_extension(path);
    return seek_source_above(path, source, found, error);
}

dlpk_status dlpk_guard_output(const char *path, bool may_exist, const dlpk_source_options *source,
                              const char *class_list, dlpk_error *error)
{
    struct stat found;
    DLPK_TRY(dlpk_file_look(path, &found, error));
    if (found.st_mode) {
        if (!S_ISREG(found.st_mode))
            return dlpk_fail(error, DLPK_ERR_EXISTS,
                             "%s is a %s; name a file to write, such as train.dlpk", path,
                             S_ISDIR(found.st_mode) ? "folder" : "device or pipe");
        bool is_input = false;
        DLPK_TRY(seek_source(source, &found, &is_input, error));
        DLPK_TRY(seek_among(&class_list, 1, &found, &is_input, error));
        DLPK_TRY(seek_input(path, source, &is_input, error));
        if (is_input)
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
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    struct stat found;
    DLPK_TRY(dlpk_file_look(path, &found, error));
    const char *nearest = found.st_mode ? path : dirname(above);
    bool is_inside = false;
    DLPK_TRY(dlpk_file_look(nearest, &found, error));
    DLPK_TRY(seek_source(source, &found, &is_inside, error));
    DLPK_TRY(seek_source_above(nearest, source, &is_inside, error));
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
