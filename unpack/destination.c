#include "unpack/destination.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/layout.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#define FILE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

dlpk_status dlpk_destination_open(const char *path, bool overwrite, dlpk_destination *out,
                                  dlpk_error *error)
{
    *out = (dlpk_destination){.overwrite = overwrite};
    char *name = dlpk_strdup(path, error);
    if (!name)
        return DLPK_ERR_MEMORY;
    /* If one of these fails, so does the last, which is reported. */
    for (char *slash = name; (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(name, 0777);
        *slash = '/';
    }
    out->is_new = mkdir(name, 0777) == 0;
    int fd = out->is_new || errno == EEXIST ? open(name, FOLDER_FLAGS) : -1;
    if (fd < 0) {
        free(name);
        return dlpk_fail_errno(error, "cannot unpack into %s", path);
    }
    out->root = (dlpk_file){name, fd};
    return DLPK_OK;
}

void dlpk_destination_close(dlpk_destination *destination)
{
    dlpk_file_close(&destination->root);
}

/* Opens the folder that holds `path`, or returns -1 with errno set. `*name` is left at the first
 * part that was not entered. */
static int open_parent(const dlpk_destination *destination, const char **name, bool create)
{
    int folder = fcntl(destination->root.fd, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; folder >= 0 && (slash = strchr(*name, '/'));) {
        char part[NAME_MAX + 1];
        snprintf(part, sizeof part, "%.*s", (int)(slash - *name), *name);
        int next = openat(folder, part, FOLDER_FLAGS | O_NOFOLLOW);
        if (next < 0 && errno == ENOENT && create &&
            (mkdirat(folder, part, 0777) == 0 || errno == EEXIST))
            next = openat(folder, part, FOLDER_FLAGS | O_NOFOLLOW);
        int cause = errno;
        close(folder);
        errno = cause;
        folder = next;
        if (folder >= 0)
            *name = slash + 1;
    }
    return folder;
}

static dlpk_status fail_at_folder(const dlpk_destination *destination, const char *path,
                                  const char *part, dlpk_error *error)
{
    int size = (int)(part - path + strcspn(part, "/"));
    if (errno != ENOTDIR && errno != ELOOP)
        return dlpk_fail_errno(error, "cannot write to %s/%.*s", destination->root.name, size,
                               path);
    return dlpk_fail(error, DLPK_ERR_EXISTS,
                     "%s/%.*s must be a folder, but is a file or a symbolic link; remove it or "
                     "unpack into another folder",
                     destination->root.name, size, path);
}

static bool is_pack(int folder, const char *name)
{
    char magic[DLPK_MAGIC_SIZE];
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = read(fd, magic, sizeof magic) == sizeof magic;
    close(fd);
    return whole && memcmp(magic, DLPK_MAGIC, sizeof magic) == 0;
}

dlpk_status dlpk_destination_check(const dlpk_destination *destination, const char *path,
                                   dlpk_error *error)
{
    const char *name = path;
    int folder = open_parent(destination, &name, false);
    if (folder < 0)
        return errno == ENOENT ? DLPK_OK : fail_at_folder(destination, path, name, error);
    struct stat found;
    bool exists = fstatat(folder, name, &found, AT_SYMLINK_NOFOLLOW) == 0;
    /* A key may name the very pack that is being read. */
    bool precious = exists && S_ISREG(found.st_mode) && is_pack(folder, name);
    close(folder);
    if (precious)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s/%s is a pack, which is never replaced; unpack into another folder",
                         destination->root.name, path);
    if (exists && S_ISDIR(found.st_mode))
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s/%s is a folder; remove it or unpack into another folder",
                         destination->root.name, path);
    if (exists && !destination->overwrite)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s/%s already exists; unpack into another folder, or replace such files "
                         "with --force",
                         destination->root.name, path);
    return DLPK_OK;
}

/* An existing file is replaced by renaming, which leaves alone whatever it is linked to. */
static dlpk_status write_in(int folder, const char *name, char *shown, bool overwrite,
                            const void *data, size_t size, dlpk_error *error)
{
    char temporary[64];
    const char *created = name;
    dlpk_file file = {shown, openat(folder, name, FILE_FLAGS, 0666)};
    if (file.fd < 0 && errno == EEXIST && overwrite) {
        snprintf(temporary, sizeof temporary, ".dlpack-%ld.tmp", (long)getpid());
        created = temporary;
        file.fd = openat(folder, created, FILE_FLAGS, 0666);
    }
    if (file.fd < 0)
        return dlpk_fail_errno(error, "cannot create %s", shown);
    dlpk_status status = dlpk_file_write_at(&file, data, size, 0, error);
    if (close(file.fd) != 0 && status == DLPK_OK)
        status = dlpk_fail_errno(error, "cannot write %s", shown);
    if (status == DLPK_OK && created != name && renameat(folder, created, folder, name) != 0)
        status = dlpk_fail_errno(error, "cannot replace %s", shown);
    if (status != DLPK_OK)
        unlinkat(folder, created, 0);
    return status;
}

dlpk_status dlpk_destination_write(const dlpk_destination *destination, const char *path,
                                   const void *data, size_t size, dlpk_error *error)
{
    const char *name = path;
    int folder = open_parent(destination, &name, true);
    if (folder < 0)
        return fail_at_folder(destination, path, name, error);
    char shown[2 * PATH_MAX];
    snprintf(shown, sizeof shown, "%s/%s", destination->root.name, path);
    dlpk_status status = write_in(folder, name, shown, destination->overwrite, data, size, error);
    close(folder);
    return status;
}
