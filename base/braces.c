#include "base/braces.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BRACES = 64, MOST_DIGITS = 18 };

typedef struct receiver {
    dlpk_path_visitor *visit;
    void *context;
} receiver;

/* The text around one pair of braces. */
typedef struct braces {
    const char *start, *open, *close;
} braces;

/* A backslash takes the next character with it. */
static const char *step(const char *text)
{
    return text + 1 + (*text == '\\' && text[1]);
}

static const char *find_opening(const char *text)
{
    while (*text && *text != '{')
        text = step(text);
    return *text ? text : NULL;
}

/* The first of `marks` that is not within braces, or NULL. */
static const char *find_outside_braces(const char *text, const char *marks)
{
    for (int depth = 0; *text; text = step(text)) {
        if (depth == 0 && strchr(marks, *text))
            return text;
        depth += (*text == '{') - (*text == '}');
    }
    return NULL;
}

static dlpk_status expand(const receiver *to, const char *pattern, int depth, dlpk_error *error);

static dlpk_status substitute(const receiver *to, const braces *b, const char *text, size_t size,
                              int depth, dlpk_error *error)
{
    char *pattern = dlpk_format(error, "%.*s%.*s%s", (int)(b->open - b->start), b->start, (int)size,
                                text, b->close + 1);
    dlpk_status status = pattern ? expand(to, pattern, depth + 1, error) : DLPK_ERR_MEMORY;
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

static dlpk_status expand_range(const receiver *to, const braces *b, int depth, dlpk_error *error)
{
    const char *from = b->open + 1, *until = from + count_digits(from) + 2;
    bool is_padded =
        (*from == '0' && count_digits(from) > 1) || (*until == '0' && count_digits(until) > 1);
    int width = is_padded ? (int)DLPK_MAX(count_digits(from), count_digits(until)) : 0;
    long long last = strtoll(until, NULL, 10);
    for (long long number = strtoll(from, NULL, 10);; number += number < last ? 1 : -1) {
        char text[32];
        snprintf(text, sizeof text, "%0*lld", width, number);
        DLPK_TRY(substitute(to, b, text, strlen(text), depth, error));
        if (number == last)
            return DLPK_OK;
    }
}

static dlpk_status expand_choices(const receiver *to, const braces *b, int depth, dlpk_error *error)
{
    for (const char *choice = b->open + 1, *end; choice <= b->close; choice = end + 1) {
        end = find_outside_braces(choice, ",}");
        DLPK_TRY(substitute(to, b, choice, (size_t)(end - choice), depth, error));
    }
    return DLPK_OK;
}

static dlpk_status expand(const receiver *to, const char *pattern, int depth, dlpk_error *error)
{
    braces b = {.start = pattern, .open = pattern};
    for (; depth < MOST_BRACES && (b.open = find_opening(b.open)); b.open++) {
        b.close = find_outside_braces(b.open + 1, "}");
        if (b.close && is_range(&b))
            return expand_range(to, &b, depth, error);
        if (b.close && find_outside_braces(b.open + 1, ",}") != b.close)
            return expand_choices(to, &b, depth, error);
    }
    return to->visit(to->context, pattern, error);
}

dlpk_status dlpk_braces_visit(const char *pattern, dlpk_path_visitor *visit, void *context,
                              dlpk_error *error)
{
    return expand(&(receiver){visit, context}, pattern, 0, error);
}
