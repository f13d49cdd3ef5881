#include "format/wildcards.h"

#include <dirent.h>
#include <string.h>

#include "base/file.h"

/* glob() passes no context to these. */
static _Thread_local int fault;

static void note(bool has_failed)
{
    if (has_failed && errno != 0 && !dlpk_means_absent(errno))
        fault = errno;
}

static void *open_folder(const char *path)
{
    DIR *folder = opendir(path);
    note(!folder);
    return folder;
}

static struct dirent *read_folder(void *folder)
{
    note(errno == ENOMEM); /* which fnmatch() takes for a name that does not match */
    errno = 0;
    struct dirent *entry = readdir(folder);
    note(!entry);
    return entry;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static int look_at_link(const char *path, struct stat *out)
{
    int result = lstat(path, out);
    note(result != 0);
    return result;
}

static int look_at_target(const char *path, struct stat *out)
{
    int result = stat(path, out);
    note(result != 0);
    return result;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

dlpk_status dlpk_wildcards_match(const char *pattern, glob_t *out, dlpk_error *error)
{
    *out = (glob_t){.gl_opendir = open_folder,
                    .gl_readdir = read_folder,
                    .gl_closedir = close_folder,
                    .gl_lstat = look_at_link,
                    .gl_stat = look_at_target};
    errno = fault = 0;
    /* glob's own order depends on the locale. */
    int result = glob(pattern, GLOB_NOSORT | GLOB_ALTDIRFUNC, NULL, out);
    if (result == GLOB_NOSPACE)
        return dlpk_fail_memory(error);
    errno = fault ? fault : ENOENT;
    if (fault)
        return dlpk_fail_errno(error, "%s: cannot list what it matches", pattern);
    if (result != 0)
        return dlpk_fail_errno(error, "%s: nothing matches this pattern", pattern);
    qsort(out->gl_pathv, out->gl_pathc, sizeof *out->gl_pathv, compare_paths);
    return DLPK_OK;
}
