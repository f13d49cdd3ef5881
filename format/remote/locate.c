#include "format/remote/locate.h"

#include <string.h>

#include "format/remote/listing.h"
#include "format/remote/waiting.h"
#include "format/wildcards.h"

#define NAME_THE_FILES "name the files instead, as in part-{00000..00127}.dlpk"

/* Paths here are the part of a URL between its host and its query. */
typedef struct search {
    dlpk_session *session;
    dlpk_url url;
    dlpk_path_visitor *visit;
    void *context;
    size_t found, choices;
} search;

static char *url_of(const search *s, const char *path, dlpk_error *error)
{
    const char *start = s->url.scheme.text;
    return dlpk_format(error, "%.*s%s%.*s", (int)(s->url.path.text - start), start, path,
                       DLPK_PIECE(s->url.query));
}

static dlpk_status name_failure(const search *s, const char *path, dlpk_status status,
                                dlpk_error *error)
{
    if (status != DLPK_OK)
        dlpk_error_prepend(error, "%.*s://%.*s%s: ", DLPK_PIECE(s->url.scheme),
                           DLPK_PIECE(s->url.host), path);
    return status;
}

static bool ends_with(const char *text, const char *end)
{
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

static bool is_absent_or_hidden(dlpk_status status, const dlpk_error *error)
{
    return status == DLPK_ERR_IO &&
           (error->system_errno == ENOENT || error->system_errno == EACCES);
}

static dlpk_status visit_file(search *s, const char *path, dlpk_error *error)
{
    s->found++;
    char *url = url_of(s, path, error);
    dlpk_status status = url ? s->visit(s->context, url, error) : DLPK_ERR_MEMORY;
    free(url);
    return status;
}

static dlpk_status list(search *s, const char *folder, const char *pattern,
                        const dlpk_listing **out, dlpk_error *error)
{
    char *url = url_of(s, folder, error);
    dlpk_status status =
        url ? dlpk_listing_fetch(s->session, url, pattern, out, error) : DLPK_ERR_MEMORY;
    free(url);
    if (is_absent_or_hidden(status, error)) {
        dlpk_error_prepend(error, "cannot list it: ");
        dlpk_error_append(error, ". If it is there but may not be listed, " NAME_THE_FILES);
    }
    name_failure(s, folder, status, error);
    return status;
}

static char *path_of(const search *s, const char *folder, const dlpk_entry *entry,
                     dlpk_error *error)
{
    dlpk_buffer name = {0};
    char *path = NULL;
    if (s->url.is_s3 || dlpk_url_encode(&name, dlpk_piece_of(entry->name), "", error) == DLPK_OK)
        path = dlpk_format(error, "%s%s%s", folder, name.data ? (char *)name.data : entry->name,
                           entry->is_folder ? "/" : "");
    dlpk_buffer_free(&name);
    return path;
}

static dlpk_status visit_folder(search *s, const char *folder, dlpk_error *error)
{
    const dlpk_listing *listing;
    size_t before = s->found;
    DLPK_TRY(list(s, folder, "*.dlpk", &listing, error));
    for (size_t i = 0; i < listing->count; i++) {
        char *path = path_of(s, folder, &listing->entries[i], error);
        dlpk_status status = !path                           ? DLPK_ERR_MEMORY
                             : listing->entries[i].is_folder ? DLPK_OK
                                                             : visit_file(s, path, error);
        free(path);
        DLPK_TRY(status);
    }
    if (s->found > before)
        return DLPK_OK;
    dlpk_status status = dlpk_fail_remote(
        error, ENOENT, "%s",
        s->url.is_s3 ? "there is no such object, and no .dlpk file in such a folder; check the URL"
                     : "this is a web page that links to no .dlpk file in its folder; use the link "
                       "that downloads the pack, or " NAME_THE_FILES);
    return name_failure(s, folder, status, error);
}

/* A web server answers for a folder with a page, and S3 with a refusal. */
static dlpk_status probe(search *s, const char *path, bool *is_file, dlpk_error *error)
{
    char *url = url_of(s, path, error), first = '\0';
    if (!url)
        return DLPK_ERR_MEMORY;
    dlpk_fetch fetch = {.url = url, .range = {0, 1}, .out = &first};
    dlpk_status status = dlpk_fetch_run(s->session, &fetch, error);
    free(url);
    bool is_page = status == DLPK_OK ? first && strchr("<[{ \r\n\xEF", first) : fetch.found_page;
    *is_file = status == DLPK_OK && !is_page;
    if (status != DLPK_ERR_CANCELLED && (is_page || is_absent_or_hidden(status, error)))
        return DLPK_OK;
    return name_failure(s, path, status, error);
}

static dlpk_status visit_name(search *s, const char *path, dlpk_error *error)
{
    if (ends_with(path, "/"))
        return visit_folder(s, path, error);
    bool is_file = ends_with(path, ".dlpk");
    if (!is_file && *path)
        DLPK_TRY(probe(s, path, &is_file, error));
    if (is_file)
        return visit_file(s, path, error);
    char *folder = dlpk_format(error, "%s/", path);
    dlpk_status status = folder ? visit_folder(s, folder, error) : DLPK_ERR_MEMORY;
    free(folder);
    return status;
}

/* `done` is a path that is meant as it stands, and `rest` may have wildcards. */
static dlpk_status visit_matches(search *s, const char *done, const char *rest, dlpk_error *error);

static dlpk_status visit_listed(search *s, const char *folder, const char *pattern,
                                const char *rest, dlpk_error *error)
{
    const dlpk_listing *listing;
    DLPK_TRY(list(s, folder, pattern, &listing, error));
    for (size_t i = 0; i < listing->count; i++) {
        const dlpk_entry *entry = &listing->entries[i];
        if (*rest && !entry->is_folder)
            continue;
        char *path = path_of(s, folder, entry, error);
        dlpk_status status = !path ? DLPK_ERR_MEMORY
                             : !entry->is_folder
                                 ? visit_file(s, path, error)
                                 : visit_matches(s, path, rest + (*rest == '/'), error);
        free(path);
        DLPK_TRY(status);
    }
    return DLPK_OK;
}

static dlpk_status visit_matches(search *s, const char *done, const char *rest, dlpk_error *error)
{
    DLPK_TRY(dlpk_wildcards_check(rest, error));
    const char *wildcard = strpbrk(rest, "*?[");
    const char *slash = wildcard ? memrchr(rest, '/', (size_t)(wildcard - rest)) : NULL;
    const char *step = !wildcard ? strchr(rest, '\0') : slash ? slash + 1 : rest;
    dlpk_piece text = {step, strcspn(step, "/")};
    char *path = dlpk_format(error, "%s%.*s", done, (int)(step - rest), rest);
    char *pattern =
        s->url.is_s3 ? dlpk_format(error, "%.*s", DLPK_PIECE(text)) : dlpk_url_decode(text, error);
    dlpk_status status = DLPK_ERR_MEMORY;
    if (path && pattern)
        status = wildcard ? visit_listed(s, path, pattern, step + text.size, error)
                          : visit_name(s, path, error);
    free(pattern);
    free(path);
    return status;
}

static dlpk_status visit_choice(void *context, const char *path, dlpk_error *error)
{
    search *s = context;
    size_t before = s->found;
    DLPK_TRY(visit_matches(s, "", path, error));
    if (s->found > before)
        return DLPK_OK;
    return name_failure(s, path, dlpk_fail_remote(error, ENOENT, "nothing matches this pattern"),
                        error);
}

static dlpk_status count_choice(void *context, const char *path, dlpk_error *error)
{
    search *s = context;
    (void)path;
    if (++s->choices <= DLPK_MOST_LISTED)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_LIMIT, "the braces stand for more than %d names; use fewer",
                     DLPK_MOST_LISTED);
}

static dlpk_status run(search *s, dlpk_client *client, const char *path, dlpk_error *error)
{
    DLPK_TRY(name_failure(s, path, dlpk_client_session(client, &s->session, error), error));
    DLPK_TRY(name_failure(s, path, dlpk_braces_visit(path, count_choice, s, error), error));
    return dlpk_braces_visit(path, visit_choice, s, error);
}

dlpk_status dlpk_url_visit(dlpk_client *client, const char *url, dlpk_path_visitor *visit,
                           void *context, dlpk_error *error)
{
    DLPK_TRY(dlpk_url_check(url, error));
    search s = {.url = dlpk_url_split(url), .visit = visit, .context = context};
    dlpk_error own = {0};
    char *path = dlpk_format(&own, "%.*s", DLPK_PIECE(s.url.path));
    dlpk_status status = path ? run(&s, client, path, &own) : DLPK_ERR_MEMORY;
    free(path);
    if (status != DLPK_OK && error)
        *error = own;
    return status;
}
