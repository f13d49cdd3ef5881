#include "pack/sources/tree/braces.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "format/paths.h"

enum { MOST_PATHS = 1 << 20 };

static dlpk_status add(void *context, const char *path, dlpk_error *error)
{
    dlpk_path_list *list = context;
    if (list->count == MOST_PATHS)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the patterns stand for more than %d paths; name their folder",
                         MOST_PATHS);
    char *copy = dlpk_strdup(path, error);
    if (!copy || dlpk_buffer_append(&list->memory, &copy, sizeof copy, error) != DLPK_OK) {
        free(copy);
        return DLPK_ERR_MEMORY;
    }
    list->paths = (const char *const *)list->memory.data;
    list->count++;
    return DLPK_OK;
}

static dlpk_status add_matches(void *list, const char *pattern, dlpk_error *error)
{
    struct stat found;
    DLPK_TRY(dlpk_file_look(pattern, &found, error));
    if (found.st_mode)
        return add(list, pattern, error);
    if (strpbrk(pattern, "*?["))
        return dlpk_paths_match(pattern, add, list, error);
    return dlpk_fail_errno(error, "cannot read %s", pattern);
}

dlpk_status dlpk_path_list_expand(dlpk_path_list *list, const char *pattern, dlpk_error *error)
{
    DLPK_TRY(dlpk_paths_refuse_broken_url(pattern, error));
    if (dlpk_is_url(pattern) || strlen(pattern) > PATH_MAX ||
        (!strpbrk(pattern, "{*?[") && !strstr(pattern, "::")))
        return add(list, pattern, error);
    struct stat found;
    DLPK_TRY(dlpk_file_look(pattern, &found, error));
    if (found.st_mode)
        return add(list, pattern, error);
    for (const char *part = pattern;;) {
        const char *joint = strstr(part, "::");
        char piece[PATH_MAX + 1];
        snprintf(piece, sizeof piece, "%.*s", joint ? (int)(joint - part) : PATH_MAX, part);
        DLPK_TRY(dlpk_braces_visit(piece, add_matches, list, error));
        if (!joint)
            return DLPK_OK;
        part = joint + 2;
    }
}

void dlpk_path_list_free(dlpk_path_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(((char **)list->memory.data)[i]);
    dlpk_buffer_free(&list->memory);
    *list = (dlpk_path_list){0};
}
