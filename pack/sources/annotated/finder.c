/* Files are sorted by their whole paths read backwards, without the extension, so that all which
 * end in a given way lie together. */
#include "pack/sources/annotated/finder.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "base/file.h"
#include "base/names.h"
#include "format/arena.h"
#include "pack/sources/tree/members.h"

typedef struct span {
    const char *text;
    size_t size;
} span;

typedef struct candidate {
    span stem; /* the whole path, which the extension follows */
    const dlpk_tree_file *file;
} candidate;

struct dlpk_finder {
    const dlpk_tree *tree;
    const char **tops; /* by root: the absolute path of the folder that it stands for */
    bool *included;    /* by file */
    candidate *candidates;
    size_t count;
    dlpk_buffer folders; /* the names of all the role's folders, as sorted spans */
    dlpk_arena arena;
};

/* Compares at most `limit` bytes from the ends. */
static int compare_ends(span a, span b, size_t limit)
{
    for (size_t i = 1; i <= limit; i++) {
        if (i > a.size || i > b.size)
            return (a.size > b.size) - (a.size < b.size);
        int order = (uint8_t)a.text[a.size - i] - (uint8_t)b.text[b.size - i];
        if (order != 0)
            return order;
    }
    return 0;
}

static int compare_spans(const void *left, const void *right)
{
    return compare_ends(*(const span *)left, *(const span *)right, SIZE_MAX);
}

static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    int order = compare_spans(&a->stem, &b->stem);
    return order ? order : (a->file > b->file) - (a->file < b->file);
}

/* macOS spells accents in file names as characters of their own, and most other things do not. */
static void compose_accents(char *path)
{
    enum { LONGEST_PATH = 3 * PATH_MAX };
    const char *at = path;
    while (*at && (uint8_t)*at < 0x80)
        at++;
    if (!*at)
        return;
    /* utf8proc_NFC() would allocate, and so could fail. */
    utf8proc_int32_t points[LONGEST_PATH + 1];
    utf8proc_option_t how = UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    utf8proc_ssize_t size = utf8proc_decompose((const uint8_t *)path, 0, points, LONGEST_PATH, how);
    size = size < 0 || size > LONGEST_PATH ? -1 : utf8proc_reencode(points, size, how);
    if (size >= 0 && (size_t)size <= strlen(path))
        memcpy(path, points, (size_t)size + 1);
}

static const char *join(dlpk_finder *finder, const char *a, const char *b, dlpk_error *error)
{
    size_t size = strlen(a) + strlen(b) + 2;
    char *joined = dlpk_arena_take(&finder->arena, size, error);
    if (joined) {
        snprintf(joined, size, "%s/%s", a, b);
        compose_accents(joined);
    }
    return joined;
}

static dlpk_status find_top(dlpk_finder *finder, const dlpk_tree_root *root, const char **out,
                            dlpk_error *error)
{
    char path[PATH_MAX];
    if (!realpath(root->path, path)) {
        if (!dlpk_means_absent(errno))
            return dlpk_fail_errno(error, "cannot read %s", root->path);
        *path = '\0';
    }
    if (root->kind == DLPK_ROOT_ARCHIVE)
        path[strlen(path) - dlpk_archive_extension(path)] = '\0';
    else if (root->kind != DLPK_ROOT_FOLDER && *path)
        *strrchr(path, '/') = '\0';
    *out = join(finder, "", path + (*path == '/'), error);
    return *out ? DLPK_OK : DLPK_ERR_MEMORY;
}

/* Passes over the folders that the file before has too. */
static dlpk_status add_folders(dlpk_finder *finder, const char *path, const char *previous,
                               dlpk_error *error)
{
    for (const char *at = path, *slash; (slash = strchr(at, '/')); at = slash + 1)
        if (strncmp(path, previous, (size_t)(slash - path) + 1) != 0)
            DLPK_TRY(dlpk_buffer_append(&finder->folders, &(span){at, (size_t)(slash - at)},
                                        sizeof(span), error));
    return DLPK_OK;
}

static dlpk_status fill(dlpk_finder *finder, dlpk_role role, const dlpk_scope *scope,
                        dlpk_error *error)
{
    const dlpk_tree *tree = finder->tree;
    finder->tops = dlpk_alloc(tree->root_count, sizeof(char *), error);
    finder->included = dlpk_alloc_zeroed(tree->file_count, sizeof(bool), error);
    finder->candidates = dlpk_alloc(tree->file_count, sizeof(candidate), error);
    if (!finder->tops || !finder->included || !finder->candidates)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_buffer_reserve(&finder->folders, sizeof(span), error));
    for (size_t i = 0; i < tree->root_count; i++)
        DLPK_TRY(find_top(finder, &tree->roots[i], &finder->tops[i], error));

    const char *previous = "";
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        size_t extension = dlpk_image_extension(file->path);
        if (file->role != role || extension == 0)
            continue;
        DLPK_TRY(add_folders(finder, file->path, previous, error));
        previous = file->path;
        if (scope && !scope->includes(scope->context, file))
            continue;
        const char *whole = join(finder, finder->tops[file->root], file->path, error);
        if (!whole)
            return DLPK_ERR_MEMORY;
        finder->candidates[finder->count++] = (candidate){{whole, strlen(whole) - extension}, file};
        finder->included[i] = true;
    }
    qsort(finder->candidates, finder->count, sizeof(candidate), compare_candidates);
    qsort(finder->folders.data, finder->folders.size / sizeof(span), sizeof(span), compare_spans);
    return DLPK_OK;
}

dlpk_status dlpk_finder_create(const dlpk_tree *tree, dlpk_role role, const dlpk_scope *scope,
                               dlpk_finder **out, dlpk_error *error)
{
    dlpk_finder *finder = dlpk_alloc_zeroed(1, sizeof *finder, error);
    if (!finder)
        return DLPK_ERR_MEMORY;
    finder->tree = tree;
    dlpk_status status = fill(finder, role, scope, error);
    if (status == DLPK_OK)
        *out = finder;
    else
        dlpk_finder_destroy(finder);
    return status;
}

void dlpk_finder_destroy(dlpk_finder *finder)
{
    if (!finder)
        return;
    free(finder->tops);
    free(finder->included);
    free(finder->candidates);
    dlpk_buffer_free(&finder->folders);
    dlpk_arena_free(&finder->arena);
    free(finder);
}

bool dlpk_finder_has(const dlpk_finder *finder, const dlpk_tree_file *file)
{
    return finder->included[file - finder->tree->files];
}

/* How many folders both paths start with, and how many others of `path` are words of `near`. */
static int count_shared_words(const char *path, const char *near)
{
    size_t common = 0;
    for (size_t i = 0; path[i] && path[i] == near[i]; i++)
        if (path[i] == '/')
            common = i + 1;
    int shared = 0;
    for (size_t i = 0; i < common; i++)
        shared += path[i] == '/';
    for (const char *at = path + common, *slash; (slash = strchr(at, '/')); at = slash + 1)
        shared += dlpk_has_word(near + common, at, (size_t)(slash - at));
    return shared;
}

static size_t first_ending_with(const dlpk_finder *finder, span stem)
{
    size_t low = 0, high = finder->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_ends(finder->candidates[middle].stem, stem, stem.size) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `end` starts with "/". Without `near`, any such file will do: the frames of videos share their
 * names by the thousand, and weighing them all for each absent frame would take hours. */
static dlpk_found find_ending(const dlpk_finder *finder, const char *end, const char *near)
{
    span stem = {end, strlen(end) - dlpk_image_extension(end)};
    const char *extension = end + stem.size;
    dlpk_found found = {0};
    int best = -1;
    for (size_t i = first_ending_with(finder, stem); i < finder->count; i++) {
        const candidate *c = &finder->candidates[i];
        if (compare_ends(c->stem, stem, stem.size) != 0)
            break;
        const char *own = c->stem.text + c->stem.size;
        if (*extension && strcasecmp(extension, own) != 0)
            continue;
        if (!near)
            return (dlpk_found){c->file, NULL};
        /* "1.jpg" with all of "1.jpg" as its path beats "copies/1.jpg". */
        bool is_whole = strlen(c->file->path) - strlen(own) + 1 == stem.size;
        int score = 4 * count_shared_words(c->stem.text, near) + 2 * is_whole +
                    (strcmp(extension, own) == 0);
        if (score > best)
            found = (dlpk_found){c->file, NULL};
        else if (score == best)
            found.rival = c->file;
        best = DLPK_MAX(best, score);
    }
    return found;
}

/* `path` starts with "/" and keeps that. */
static void tidy(char *path)
{
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
    dlpk_member_path_tidy(path + 1);
    compose_accents(path);
}

dlpk_found dlpk_finder_find(const dlpk_finder *finder, const char *name, const dlpk_tree_file *near)
{
    char near_path[2 * PATH_MAX] = "", path[3 * PATH_MAX];
    dlpk_found found = {0};
    if (strlen(name) >= PATH_MAX)
        return found;
    if (near) {
        snprintf(near_path, sizeof near_path, "%s/%s", finder->tops[near->root], near->path);
        snprintf(path, sizeof path, "%.*s%s", (int)(dlpk_base_name(near_path) - near_path),
                 near_path, name);
        tidy(path);
        found = find_ending(finder, path, near_path);
    }
    snprintf(path, sizeof path, "/%s", name);
    tidy(path);
    span dropped = {0};
    for (const char *end = path; end && !found.file;) {
        /* Where the tree has a folder "a", "a/1.jpg" is absent and does not mean "b/1.jpg". */
        bool is_elsewhere =
            bsearch(&dropped, finder->folders.data, finder->folders.size / sizeof(span),
                    sizeof(span), compare_spans);
        found = find_ending(finder, end, is_elsewhere ? NULL : near_path);
        if (found.file && is_elsewhere)
            return (dlpk_found){0};
        dropped = (span){end + 1, strcspn(end + 1, "/")};
        end = strchr(end + 1, '/');
    }
    return found;
}
