#include "unpack/destination.h"

#include <fcntl.h>
#include <limits.h>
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

/* Gives an `st_mode` of 0 where nothing has the name. */
static dlpk_status inspect(int folder, const char *name, char *shown, struct stat *found,
                           bool *is_pack, dlpk_error *error)
{
    char magic[DLPK_MAGIC_SIZE];
    if (fstatat(folder, name, found, AT_SYMLINK_NOFOLLOW) != 0) {
        found->st_mode = 0;
        return errno == ENOENT ? DLPK_OK : dlpk_fail_errno(error, "cannot create %s", shown);
    }
    if (!S_ISREG(found->st_mode) || found->st_size < DLPK_MAGIC_SIZE)
        return DLPK_OK;
    dlpk_file file = {shown, openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    if (file.fd < 0)
        return dlpk_means_absent(errno) ? DLPK_OK : dlpk_fail_errno(error, "cannot read %s", shown);
    dlpk_status status = dlpk_file_read_at(&file, magic, sizeof magic, 0, error);
    close(file.fd);
    *is_pack = status == DLPK_OK && memcmp(magic, DLPK_MAGIC, sizeof magic) == 0;
    return status;
}

dlpk_status dlpk_destination_check(const dlpk_destination *destination, const char *path,
                                   dlpk_error *error)
{
    const char *name = path;
    int folder = open_parent(destination, &name, false);
    if (folder < 0)
        return errno == ENOENT ? DLPK_OK : fail_at_folder(destination, path, name, error);
    char shown[2 * PATH_MAX];
    snprintf(shown, sizeof shown, "%s/%s", destination->root.name, path);
    struct stat found;
    bool is_pack = false;
    dlpk_status status = inspect(folder, name, shown, &found, &is_pack, error);
    close(folder);
    DLPK_TRY(status);
    /* A key may name the very pack that is being read. */
    if (is_pack)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s is a pack, which is never replaced; unpack into another folder",
                         shown);
    if (S_ISDIR(found.st_mode))
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s is a folder; remove it or unpack into another folder", shown);
    if (found.st_mode && !destination->overwrite)
        return dlpk_fail(error, DLPK_ERR_EXISTS,
                         "%s already exists; unpack into another folder, or replace such files "
                         "with --force",
                         shown);
    return DLPK_OK;
}

static ssize_t write_block(void *context, const char *data, size_t size)
{
    dlpk_new_file *file = context;
    if (file->failure.status != DLPK_OK ||
        dlpk_file_write_at(&file->file, data, size, file->size, &file->failure) != DLPK_OK)
        return 0;
    file->size += size;
    return (ssize_t)size;
}

dlpk_status dlpk_new_file_begin(const dlpk_destination *destination, const char *path,
                                dlpk_new_file *out, dlpk_error *error)
{
    *out = (dlpk_new_file){.name = path, .file.fd = -1};
    out->folder = open_parent(destination, &out->name, true);
    if (out->folder < 0)
        return fail_at_folder(destination, path, out->name, error);
    out->file.name = dlpk_format(error, "%s/%s", destination->root.name, path);
    if (!out->file.name)
        return DLPK_ERR_MEMORY;
    out->created = out->name;
    out->file.fd = openat(out->folder, out->created, FILE_FLAGS, 0666);
    /* An existing file is replaced by renaming, which leaves alone whatever it is linked to. */
    if (out->file.fd < 0 && errno == EEXIST && destination->overwrite) {
        snprintf(out->temporary, sizeof out->temporary, ".dlpack-%d.tmp", getpid());
        out->created = out->temporary;
        out->file.fd = openat(out->folder, out->created, FILE_FLAGS, 0666);
    }
    if (out->file.fd < 0)
        return dlpk_fail_errno(error, "cannot create %s", out->file.name);
    out->stream = fopencookie(out, "w", (cookie_io_functions_t){.write = write_block});
    return out->stream ? DLPK_OK : dlpk_fail_memory(error);
}

static dlpk_status settle(dlpk_new_file *file, dlpk_status status, dlpk_error *error)
{
    if (file->stream)
        fclose(file->stream);
    if (file->failure.status != DLPK_OK) {
        status = file->failure.status;
        if (error)
            *error = file->failure;
    }
    if (close(file->file.fd) != 0 && status == DLPK_OK)
        status = dlpk_fail_errno(error, "cannot write %s", file->file.name);
    if (status == DLPK_OK && file->created != file->name &&
        renameat(file->folder, file->created, file->folder, file->name) != 0)
        status = dlpk_fail_errno(error, "cannot replace %s", file->file.name);
    if (status != DLPK_OK)
        unlinkat(file->folder, file->created, 0);
    return status;
}

dlpk_status dlpk_new_file_end(dlpk_new_file *file, dlpk_status status, dlpk_error *error)
{
    if (file->file.fd >= 0)
        status = settle(file, status, error);
    if (file->folder >= 0)
        close(file->folder);
    free(file->file.name);
    return status;
}
