#include "format/wildcards.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"

typedef struct search {
    char path[PATH_MAX]; /* as far as it is matched */
    dlpk_matches *out;
    dlpk_error *error;
} search;

static dlpk_status fail_unless_absent(const search *s)
{
    if (dlpk_means_absent(errno))
        return DLPK_OK;
    return dlpk_fail_errno(s->error, "%s: cannot look there for what the pattern matches",
                           *s->path ? s->path : ".");
}

static dlpk_status add_path(search *s)
{
    dlpk_matches *out = s->out;
    DLPK_TRY(dlpk_buffer_append(&out->memory, NULL, sizeof *out->paths, s->error));
    out->paths = (char **)out->memory.data;
    out->paths[out->count] = dlpk_strdup(s->path, s->error);
    return out->paths[out->count++] ? DLPK_OK : DLPK_ERR_MEMORY;
}

/* What is too long for the system names no file. */
static bool extend(search *s, size_t at, const char *text, size_t size)
{
    if (size >= sizeof s->path - at)
        return false;
    *(char *)mempcpy(s->path + at, text, size) = '\0';
    return true;
}

static dlpk_status match_from(search *s, size_t at, const char *rest);

static dlpk_status match_entries(search *s, DIR *folder, const char *wanted, const char *rest)
{
    for (size_t at = strlen(s->path);; s->path[at] = '\0') {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno ? fail_unless_absent(s) : DLPK_OK;
        const char *name = entry->d_name;
        int result = fnmatch(wanted, name, FNM_PERIOD);
        if (result != 0 && errno == ENOMEM)
            return dlpk_fail_memory(s->error);
        if (result == 0 && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            extend(s, at, name, strlen(name)))
            DLPK_TRY(*rest ? match_from(s, at + strlen(name), rest) : add_path(s));
    }
}

/* Takes `rest` as it stands up to its first name with a wildcard, and then tries each entry. */
static dlpk_status match_from(search *s, size_t at, const char *rest)
{
    size_t plain = strcspn(rest, "*?[\\");
    bool is_last = rest[plain] == '\0';
    while (!is_last && plain > 0 && rest[plain - 1] != '/')
        plain--;
    if (!extend(s, at, rest, plain))
        return DLPK_OK;
    if (is_last)
        return lstat(s->path, &(struct stat){0}) == 0 ? add_path(s) : fail_unless_absent(s);

    size_t size = strcspn(rest + plain, "/");
    char *wanted = dlpk_format(s->error, "%.*s", (int)size, rest + plain);
    if (!wanted)
        return DLPK_ERR_MEMORY;
    DIR *folder = opendir(*s->path ? s->path : ".");
    dlpk_status status =
        folder ? match_entries(s, folder, wanted, rest + plain + size) : fail_unless_absent(s);
    if (folder)
        closedir(folder);
    free(wanted);
    return status;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

dlpk_status dlpk_wildcards_check(const char *pattern, dlpk_error *error)
{
    if (!strstr(pattern, "**"))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s: ** is not supported; write a * for each level of folders, as in */*.dlpk",
                     pattern);
}

dlpk_status dlpk_wildcards_match(const char *pattern, dlpk_matches *out, dlpk_error *error)
{
    *out = (dlpk_matches){0};
    DLPK_TRY(dlpk_wildcards_check(pattern, error));
    DLPK_TRY(match_from(&(search){.out = out, .error = error}, 0, pattern));
    if (out->count == 0) {
        errno = ENOENT;
        return dlpk_fail_errno(error, "%s: nothing matches this pattern", pattern);
    }
    qsort(out->paths, out->count, sizeof *out->paths, compare_paths);
    return DLPK_OK;
}

void dlpk_matches_free(dlpk_matches *matches)
{
    for (size_t i = 0; i < matches->count; i++)
        free(matches->paths[i]);
    dlpk_buffer_free(&matches->memory);
    *matches = (dlpk_matches){0};
}
