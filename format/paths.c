#include "format/paths.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "format/remote/locate.h"
#include "format/schema.h"
#include "format/wildcards.h"

static int is_pack(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, ".dlpk") == 0;
}

static dlpk_status visit_folder(const char *path, dlpk_path_visitor *visit, void *context,
                                dlpk_error *error)
{
    struct dirent **entries;
    int count = scandir(path, &entries, is_pack, versionsort);
    if (count < 0)
        return dlpk_fail_errno(error, "%s: cannot list it", path);
    dlpk_status status = DLPK_OK;
    if (count == 0)
        status = dlpk_fail(error, DLPK_ERR_ARGUMENT,
                           "%s: the folder has no .dlpk files; pack it with 'dlpack build'", path);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        if (status == DLPK_OK) {
            char *file = dlpk_format(error, "%s%s%s", path, slash, entries[i]->d_name);
            status = file ? visit(context, file, error) : DLPK_ERR_MEMORY;
            free(file);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

static dlpk_status visit_name(const char *path, dlpk_path_visitor *visit, void *context,
                              dlpk_error *error)
{
    struct stat info;
    DLPK_TRY(dlpk_file_look(path, &info, error));
    return S_ISDIR(info.st_mode) ? visit_folder(path, visit, context, error)
                                 : visit(context, path, error);
}

static dlpk_status visit_matches(const char *pattern, bool enters_folders, dlpk_path_visitor *visit,
                                 void *context, dlpk_error *error)
{
    dlpk_matches found;
    dlpk_status status = dlpk_wildcards_match(pattern, &found, error);
    for (size_t i = 0; i < found.count && status == DLPK_OK; i++)
        status = enters_folders ? visit_name(found.paths[i], visit, context, error)
                                : visit(context, found.paths[i], error);
    dlpk_matches_free(&found);
    return status;
}

typedef struct receiver {
    dlpk_path_visitor *visit;
    void *context;
    size_t count;
} receiver;

/* Each choice must be there, or a misspelt one would leave its samples out unnoticed. */
static dlpk_status visit_choice(void *context, const char *name, dlpk_error *error)
{
    receiver *to = context;
    if (++to->count > DLPK_MAX_PARTS)
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the braces stand for more than %u names; use fewer", DLPK_MAX_PARTS);
    struct stat info;
    DLPK_TRY(dlpk_file_look(name, &info, error));
    if (!info.st_mode)
        return visit_matches(name, true, to->visit, to->context, error);
    return visit_name(name, to->visit, to->context, error);
}

dlpk_status dlpk_paths_refuse_broken_url(const char *path, dlpk_error *error)
{
    static const char *const schemes[] = {"http:", "https:", "s3:"};
    struct stat info;
    if (dlpk_is_url(path))
        return DLPK_OK;
    for (size_t i = 0; i < DLPK_COUNT(schemes); i++) {
        size_t size = strlen(schemes[i]);
        if (strncmp(path, schemes[i], size) == 0 && path[size] == '/' &&
            lstat(schemes[i], &info) != 0)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "a path starts with %s/, but a URL needs two slashes; write %s//",
                             schemes[i], schemes[i]);
    }
    if (strstr(path, "://") && lstat(path, &info) != 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "a path has a URL inside it; give the URL alone, with no space, quote or "
                         "command before it");
    return DLPK_OK;
}

dlpk_status dlpk_paths_visit(dlpk_client *client, const char *path, dlpk_path_visitor *visit,
                             void *context, dlpk_error *error)
{
    if (dlpk_is_url(path)) {
        dlpk_client *own = NULL;
        if (!client)
            DLPK_TRY(dlpk_client_create(&own, error));
        dlpk_status status = dlpk_url_visit(client ? client : own, path, visit, context, error);
        dlpk_client_destroy(own);
        return status;
    }
    DLPK_TRY(dlpk_paths_refuse_broken_url(path, error));
    struct stat info;
    bool may_be_pattern = strpbrk(path, "*?[{") != NULL;
    if (may_be_pattern)
        DLPK_TRY(dlpk_file_look(path, &info, error));
    if (may_be_pattern && !info.st_mode)
        return dlpk_braces_visit(path, visit_choice, &(receiver){visit, context, 0}, error);
    return visit_name(path, visit, context, error);
}

dlpk_status dlpk_paths_match(const char *pattern, dlpk_path_visitor *visit, void *context,
                             dlpk_error *error)
{
    return visit_matches(pattern, false, visit, context, error);
}
