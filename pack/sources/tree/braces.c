#include "pack/sources/tree/braces.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "format/paths.h"

enum { MOST_PATHS = 1 << 20, MOST_BRACES = 64, MOST_DIGITS = 18 };

/* The text around one pair of braces. */
typedef struct braces {
    const char *start, *open, *close;
} braces;

static bool exists(const char *path)
{
    struct stat found;
    return lstat(path, &found) == 0;
}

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

/* The first of `marks` that is not within braces, or NULL. */
static const char *find_outside_braces(const char *text, const char *marks)
{
    for (int depth = 0; *text; text++) {
        if (depth == 0 && strchr(marks, *text))
            return text;
        depth += (*text == '{') - (*text == '}');
    }
    return NULL;
}

static dlpk_status expand(dlpk_path_list *list, const char *pattern, int depth, dlpk_error *error);

static dlpk_status substitute(dlpk_path_list *list, const braces *b, const char *text, size_t size,
                              int depth, dlpk_error *error)
{
    char *pattern = dlpk_format(error, "%.*s%.*s%s", (int)(b->open - b->start), b->start, (int)size,
                                text, b->close + 1);
    dlpk_status status = pattern ? expand(list, pattern, depth + 1, error) : DLPK_ERR_MEMORY;
    free(pattern);
    return status;
}

static size_t count_digits(const char *text)
{
    size_t size = strspn(text, "0123456789");
    return size <= MOST_DIGITS ? size : 0;
}

static bool is_range(const braces *b)
{
    const char *dots = b->open + 1 + count_digits(b->open + 1);
    return dots > b->open + 1 && strncmp(dots, "..", 2) == 0 && count_digits(dots + 2) > 0 &&
           dots + 2 + count_digits(dots + 2) == b->close;
}

static dlpk_status expand_range(dlpk_path_list *list, const braces *b, int depth, dlpk_error *error)
{
    const char *from = b->open + 1, *to = from + count_digits(from) + 2;
    bool is_padded =
        (*from == '0' && count_digits(from) > 1) || (*to == '0' && count_digits(to) > 1);
    int width = is_padded ? (int)DLPK_MAX(count_digits(from), count_digits(to)) : 0;
    long long last = strtoll(to, NULL, 10);
    for (long long number = strtoll(from, NULL, 10);; number += number < last ? 1 : -1) {
        char text[32];
        snprintf(text, sizeof text, "%0*lld", width, number);
        DLPK_TRY(substitute(list, b, text, strlen(text), depth, error));
        if (number == last)
            return DLPK_OK;
    }
}

static dlpk_status expand_choices(dlpk_path_list *list, const braces *b, int depth,
                                  dlpk_error *error)
{
    for (const char *choice = b->open + 1, *end; choice <= b->close; choice = end + 1) {
        end = find_outside_braces(choice, ",}");
        DLPK_TRY(substitute(list, b, choice, (size_t)(end - choice), depth, error));
    }
    return DLPK_OK;
}

static dlpk_status expand(dlpk_path_list *list, const char *pattern, int depth, dlpk_error *error)
{
    braces b = {.start = pattern, .open = pattern};
    for (; depth < MOST_BRACES && (b.open = strchr(b.open, '{')); b.open++) {
        b.close = find_outside_braces(b.open + 1, "}");
        if (b.close && is_range(&b))
            return expand_range(list, &b, depth, error);
        if (b.close && find_outside_braces(b.open + 1, ",}") != b.close)
            return expand_choices(list, &b, depth, error);
    }
    if (exists(pattern))
        return add(list, pattern, error);
    if (strpbrk(pattern, "*?["))
        return dlpk_paths_match(pattern, add, list, error);
    return dlpk_fail_errno(error, "cannot read %s", pattern);
}

dlpk_status dlpk_path_list_expand(dlpk_path_list *list, const char *pattern, dlpk_error *error)
{
    if (exists(pattern) || strlen(pattern) > PATH_MAX ||
        (!strpbrk(pattern, "{*?[") && !strstr(pattern, "::")))
        return add(list, pattern, error);
    for (const char *part = pattern;;) {
        const char *joint = strstr(part, "::");
        char piece[PATH_MAX + 1];
        snprintf(piece, sizeof piece, "%.*s", joint ? (int)(joint - part) : PATH_MAX, part);
        DLPK_TRY(expand(list, piece, 0, error));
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
