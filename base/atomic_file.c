#include "base/atomic_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/random.h"
#include "base/thread.h"

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* O_PATH needs no permission to list the folder. */
static dlpk_status open_folder_of(const char *path, int *out, dlpk_error *error)
{
    char *folder = dlpk_format(error, "%.*s.", (int)(base_name(path) - path), path);
    if (!folder)
        return DLPK_ERR_MEMORY;
    dlpk_status status = DLPK_OK;
    *out = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*out < 0)
        status = dlpk_fail_errno(error, "%s: cannot open its folder", path);
    free(folder);
    return status;
}

/* Unique even between machines that share the folder, as their clocks differ. */
static char *make_hidden_name(dlpk_error *error)
{
    uint64_t unique =
        dlpk_derive(dlpk_derive(dlpk_now_ns(), (uint64_t)getpid()), (uint64_t)pthread_self());
    return dlpk_format(error, ".dlpack-%016" PRIx64 ".tmp", unique);
}

/* An unnamed file can be given a name only through this path. */
typedef struct descriptor_path {
    char text[32];
} descriptor_path;

static descriptor_path path_of_descriptor(int fd)
{
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static dlpk_status create_temporary(dlpk_atomic_file *output, mode_t mode, dlpk_error *error)
{
    int fd = openat(output->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0 && access(path_of_descriptor(fd).text, F_OK) == 0) {
        output->file.fd = fd;
        return DLPK_OK;
    }
    if (fd >= 0)
        close(fd);

    char *hidden = make_hidden_name(error);
    if (!hidden)
        return DLPK_ERR_MEMORY;
    output->file.fd = openat(output->folder, hidden, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    if (output->file.fd < 0) {
        dlpk_status status = dlpk_fail_errno(error, "%s: cannot create it", output->file.name);
        free(hidden);
        return status;
    }
    output->hidden = hidden;
    return DLPK_OK;
}

/* Takes over `name`, which may be NULL after a failed allocation. */
static dlpk_status start_output(const char *path, char *name, dlpk_atomic_file *out,
                                dlpk_error *error)
{
    *out = (dlpk_atomic_file){.file = {name, -1}, .folder = -1, .owner = getpid()};
    return name ? open_folder_of(path, &out->folder, error) : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_file_create_scratch(const char *beside, dlpk_file *out, dlpk_error *error)
{
    dlpk_atomic_file output;
    char *name = dlpk_format(error, "a scratch file beside %s", beside);
    dlpk_status status = start_output(beside, name, &output, error);
    if (status == DLPK_OK)
        status = create_temporary(&output, 0600, error);
    if (status == DLPK_OK) {
        if (output.hidden)
            unlinkat(output.folder, output.hidden, 0);
        free(output.hidden);
        close(output.folder);
        *out = output.file;
        return DLPK_OK;
    }
    dlpk_atomic_file_close(&output);
    return status;
}

static dlpk_status fail_exists(const dlpk_atomic_file *output, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_EXISTS,
                     "%s: it exists already; choose another name, or replace it with --force "
                     "(`overwrite` in the library)",
                     output->file.name);
}

/* Finds out now what would make the commit fail after hours of work. */
static dlpk_status check_destination(const dlpk_atomic_file *output, dlpk_error *error)
{
    const char *path = output->file.name, *name = base_name(path);
    struct stat info;
    if (fstatat(output->folder, *name ? name : ".", &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? DLPK_OK : dlpk_fail_errno(error, "%s: cannot create it", path);
    if (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode))
        return dlpk_fail(error, DLPK_ERR_EXISTS, "%s: is a %s; name a file to write", path,
                         S_ISDIR(info.st_mode) ? "folder" : "pipe or device");
    return output->overwrite ? DLPK_OK : fail_exists(output, error);
}

dlpk_status dlpk_atomic_file_create(const char *path, bool overwrite, dlpk_atomic_file *out,
                                    dlpk_error *error)
{
    dlpk_status status = start_output(path, dlpk_strdup(path, error), out, error);
    out->overwrite = overwrite;
    if (status == DLPK_OK)
        status = check_destination(out, error);
    if (status == DLPK_OK)
        status = create_temporary(out, 0666, error);
    if (status != DLPK_OK)
        dlpk_atomic_file_close(out);
    return status;
}

static dlpk_status fail_taken(const dlpk_atomic_file *output, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_EXISTS,
                     "%s: another build is writing it; wait for that one, or choose another name",
                     output->file.name);
}

/* DLPK_ERR_EXISTS says that the open file is no longer the one under the name. */
static dlpk_status check_name(const dlpk_atomic_file *output, struct stat *held, dlpk_error *error)
{
    struct stat named;
    if (fstat(output->file.fd, held) == 0 &&
        fstatat(output->folder, output->hidden, &named, AT_SYMLINK_NOFOLLOW) == 0)
        return dlpk_same_identity(held, &named) ? DLPK_OK : fail_taken(output, error);
    return errno == ENOENT || errno == ESTALE
               ? fail_taken(output, error)
               : dlpk_fail_errno(error, "%s: cannot find it", output->partial);
}

/* A file system without locks fails flock in other ways. There, each new start gets a file of its
 * own, and a commit checks that its file still has the name. */
static dlpk_status lock_partial(dlpk_atomic_file *output, uint64_t *size, dlpk_error *error)
{
    struct stat held;
    output->keep = true;
    output->file.fd = openat(output->folder, output->hidden,
                             O_CREAT | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (output->file.fd < 0)
        return dlpk_fail_errno(error, "%s: cannot create it", output->partial);
    if (flock(output->file.fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail_taken(output, error);
    DLPK_TRY(check_name(output, &held, error));
    if (!S_ISREG(held.st_mode))
        return dlpk_fail(error, DLPK_ERR_EXISTS, "%s: is a pipe or device; move it away",
                         output->partial);
    *size = (uint64_t)held.st_size;
    output->keep = *size > 0;
    return DLPK_OK;
}

static char *make_partial_path(const char *path, dlpk_error *error)
{
    const char *name = base_name(path);
    size_t size = strlen(name);
    if (size + strlen(".partial") <= NAME_MAX)
        return dlpk_format(error, "%s.partial", path);
    return dlpk_format(error, "%.*s%016" PRIx64 ".partial", (int)(name - path), path,
                       dlpk_checksum(name, size, 0));
}

dlpk_status dlpk_atomic_file_claim(const char *path, bool overwrite, dlpk_atomic_file *out,
                                   uint64_t *size, dlpk_error *error)
{
    dlpk_status status = start_output(path, dlpk_strdup(path, error), out, error);
    out->overwrite = overwrite;
    if (status == DLPK_OK) {
        out->partial = make_partial_path(path, error);
        out->hidden = out->partial ? dlpk_strdup(base_name(out->partial), error) : NULL;
        status = out->hidden ? lock_partial(out, size, error) : DLPK_ERR_MEMORY;
    }
    if (status == DLPK_OK)
        status = check_destination(out, error);
    if (status != DLPK_OK)
        dlpk_atomic_file_close(out);
    return status;
}

dlpk_status dlpk_atomic_file_restart(dlpk_atomic_file *output, dlpk_error *error)
{
    uint64_t size = 0;
    if (unlinkat(output->folder, output->hidden, 0) != 0)
        return dlpk_fail_errno(error, "%s: cannot remove it", output->partial);
    close(output->file.fd);
    DLPK_TRY(lock_partial(output, &size, error));
    return size == 0 ? DLPK_OK : fail_taken(output, error);
}

static int link_unnamed(const dlpk_atomic_file *output, const char *name)
{
    return linkat(AT_FDCWD, path_of_descriptor(output->file.fd).text, output->folder, name,
                  AT_SYMLINK_FOLLOW);
}

/* NFS lacks RENAME_NOREPLACE, and some FUSE file systems lack hard links as well. */
static int rename_without_replacing(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EEXIST && linkat(folder, from, folder, to, 0) == 0) {
        unlinkat(folder, from, 0);
        return 0;
    }
    if (errno == EEXIST || faccessat(folder, to, F_OK, 0) == 0) {
        errno = EEXIST;
        return -1;
    }
    return errno == ENOENT ? renameat(folder, from, folder, to) : -1;
}

static dlpk_status give_name(dlpk_atomic_file *output, dlpk_error *error)
{
    const char *name = base_name(output->file.name);
    if (!output->hidden) {
        if (link_unnamed(output, name) == 0)
            return DLPK_OK;
        if (errno != EEXIST || !output->overwrite)
            goto failed;
        /* Only a rename replaces a file in one step, and that needs a name to start from. */
        output->hidden = make_hidden_name(error);
        if (!output->hidden)
            return DLPK_ERR_MEMORY;
        if (link_unnamed(output, output->hidden) != 0)
            goto failed;
    }
    if (output->overwrite ? renameat(output->folder, output->hidden, output->folder, name)
                          : rename_without_replacing(output->folder, output->hidden, name))
        goto failed;
    free(output->hidden);
    output->hidden = NULL;
    return DLPK_OK;
failed:
    return errno == EEXIST ? fail_exists(output, error)
                           : dlpk_fail_errno(error, "%s: cannot name it", output->file.name);
}

dlpk_status dlpk_atomic_file_commit(dlpk_atomic_file *output, dlpk_error *error)
{
    DLPK_TRY(dlpk_file_sync(&output->file, error));
    dlpk_status named = output->partial ? check_name(output, &(struct stat){0}, error) : DLPK_OK;
    if (named == DLPK_ERR_EXISTS)
        return dlpk_fail(error, DLPK_ERR_IO,
                         "%s: it was removed or replaced during the build; run only one build of "
                         "an output at a time",
                         output->partial);
    DLPK_TRY(named);
    DLPK_TRY(give_name(output, error));

    /* The file is complete and named by now, so a folder that cannot be synced is no failure. */
    int folder = openat(output->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        (void)TEMP_FAILURE_RETRY(fsync(folder));
        close(folder);
    }
    return DLPK_OK;
}

void dlpk_atomic_file_close(dlpk_atomic_file *output)
{
    if (!output->file.name)
        return;
    if (output->hidden && output->owner == getpid() && !output->keep &&
        (!output->partial || check_name(output, &(struct stat){0}, NULL) == DLPK_OK))
        unlinkat(output->folder, output->hidden, 0);
    dlpk_file_close(&output->file);
    free(output->partial);
    if (output->folder >= 0)
        close(output->folder);
    free(output->hidden);
    *output = (dlpk_atomic_file){0};
}

bool dlpk_atomic_files_collide(const dlpk_atomic_file *a, const dlpk_atomic_file *b)
{
    struct stat first, second;
    return strcmp(base_name(a->file.name), base_name(b->file.name)) == 0 &&
           fstat(a->folder, &first) == 0 && fstat(b->folder, &second) == 0 &&
           dlpk_same_identity(&first, &second);
}
