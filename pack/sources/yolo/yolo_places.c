#include "pack/sources/yolo/yolo_places.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/names.h"

typedef struct path {
    char text[PATH_MAX];
} path;

/* The files of a folder with images, or a list alone. None if the place is absent. */
typedef struct span {
    size_t first, count;
    bool is_list;
} span;

typedef struct search {
    dlpk_tree *tree;
    dlpk_tree_file file; /* a copy, since adding a root moves the tree's */
    const dlpk_yolo_config *config;
    const dlpk_listener *listener;
    bool follows_disk;
} search;

/* ---- Paths ----------------------------------------------------------------------------------- */

static bool is_absolute(const char *text)
{
    return text[0] == '/' || text[0] == '\\' || (text[0] && text[1] == ':');
}

/* Goes from `base` along `way`, by the letters alone. A ".." at the top has no effect. */
static path follow(const char *base, const char *way)
{
    path out;
    snprintf(out.text, sizeof out.text, "%s", is_absolute(way) ? "" : base);
    size_t used = strlen(out.text);
    bool from_top = *way == '/' || *out.text == '/';
    for (size_t size; *way; way += size + (way[size] != '\0')) {
        size = strcspn(way, "/\\");
        if (size == 2 && strncmp(way, "..", 2) == 0) {
            const char *slash = memrchr(out.text, '/', used);
            used = slash ? (size_t)(slash - out.text) : 0;
        } else if (size > (*way == '.') && used + size + 2 < sizeof out.text) {
            if (used > 0 || from_top)
                out.text[used++] = '/';
            memcpy(out.text + used, way, size);
            used += size;
        }
    }
    out.text[used] = '\0';
    return out;
}

/* What is left of `text` below `folder`, or NULL if it lies elsewhere. */
static const char *below(const char *folder, const char *text)
{
    size_t size = strlen(folder);
    if (strncmp(text, folder, size) != 0 || (size > 0 && text[size] && text[size] != '/'))
        return NULL;
    return text + size + (text[size] == '/');
}

/* ---- In the tree ----------------------------------------------------------------------------- */

static span find_in_root(const dlpk_tree *tree, const dlpk_tree_root *root, const char *place)
{
    span found = {0};
    for (size_t i = root->first; i < root->first + root->count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        const char *rest = below(place, file->path);
        if (rest && !*rest && !dlpk_tree_is_folder(file) && !dlpk_image_extension(file->path))
            return (span){i, 1, true};
        if (!rest || !dlpk_image_extension(file->path))
            continue;
        if (found.count == 0)
            found.first = i;
        found.count = i + 1 - found.first;
    }
    return found;
}

static dlpk_split_text split_of(const char *folder)
{
    return dlpk_split_folder(follow(folder, "file").text);
}

/* Drops the leading folders that only the author's machine had. A split's own folder may go only
 * if the source is that folder, or "val/images" would be found in train's "images". */
static span find_moved(const dlpk_tree *tree, const dlpk_tree_root *root, const char *folder,
                       const char *way)
{
    path whole = follow("", way);
    for (const char *rest = whole.text + (*whole.text == '/');;) {
        span found = find_in_root(tree, root, follow(folder, rest).text);
        const char *slash = strchr(rest, '/');
        if (found.count > 0 || !slash)
            return found;
        dlpk_split_text split = split_of(rest);
        if (*split.text && !*split_of(slash + 1).text &&
            strcmp(dlpk_base_name(follow("", root->path).text), split.text) != 0)
            return found;
        rest = slash + 1;
    }
}

static span find_in_tree(const search *s, const char *place)
{
    const char *top = s->config->path ? s->config->path : "";
    span found = {0};
    for (size_t i = 0; i < s->tree->root_count && found.count == 0; i++) {
        const dlpk_tree_root *root = &s->tree->roots[i];
        if (root->role != DLPK_ROLE_SOURCE)
            continue;
        path folder = follow(i == s->file.root ? s->file.path : "", "..");
        found = find_in_root(s->tree, root, follow(follow(folder.text, top).text, place).text);
        if (found.count == 0)
            found = find_moved(s->tree, root, folder.text, follow(top, place).text);
        if (found.count == 0)
            found = find_moved(s->tree, root, folder.text, place);
    }
    return found;
}

/* ---- On disk --------------------------------------------------------------------------------- */

static bool find_in_roots(const dlpk_tree *tree, const char *absolute, span *out)
{
    for (size_t i = 0; i < tree->root_count; i++) {
        const char *rest = below(tree->roots[i].path, absolute);
        if (tree->roots[i].kind == DLPK_ROOT_FOLDER && rest) {
            *out = find_in_root(tree, &tree->roots[i], rest);
            return true;
        }
    }
    return false;
}

static dlpk_status find_on_disk(const search *s, const char *place, span *out, dlpk_error *error)
{
    path file = follow(s->file.origin, s->file.member), top = follow(file.text, "..");
    if (s->config->path)
        top = follow(top.text, s->config->path);
    path wanted = follow(top.text, place);
    struct stat found;
    DLPK_TRY(dlpk_file_look(wanted.text, &found, error));
    if (!found.st_mode || find_in_roots(s->tree, wanted.text, out))
        return DLPK_OK;
    /* The labels lie beside the folder "images", so the root must hold both. */
    if (!s->config->path || !below(top.text, wanted.text)) {
        top = S_ISDIR(found.st_mode) ? wanted : follow(wanted.text, "..");
        path inside = follow(top.text, "file");
        const char *images = dlpk_path_folder(inside.text, "images");
        if (images && images > inside.text + 1)
            top.text[images - inside.text - 1] = '\0';
    }
    const char *root = dlpk_tree_keep(s->tree, dlpk_strdup(top.text, error), error);
    if (!root)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_tree_add_root(s->tree, root, DLPK_ROLE_SOURCE, s->listener, error));
    find_in_roots(s->tree, wanted.text, out);
    return DLPK_OK;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static dlpk_status find_places(const search *s, span *spans, dlpk_error *error)
{
    for (size_t i = 0; i < s->config->place_count; i++) {
        if (s->follows_disk)
            DLPK_TRY(find_on_disk(s, s->config->places[i].path, &spans[i], error));
        if (spans[i].count == 0)
            spans[i] = find_in_tree(s, s->config->places[i].path);
    }
    return DLPK_OK;
}

/* Small datasets give one folder as both train and val, which leaves nothing to choose. */
static bool repeats_earlier(const span *spans, size_t at)
{
    for (size_t i = 0; i < at; i++)
        if (spans[i].first == spans[at].first && spans[i].count == spans[at].count)
            return true;
    return false;
}

static dlpk_status choose_span(dlpk_selection *selection, span found, dlpk_error *error)
{
    const dlpk_tree_file *files = selection->tree->files + found.first;
    if (found.is_list)
        return dlpk_selection_choose_listed(selection, files, error);
    for (size_t i = 0; i < found.count; i++)
        dlpk_selection_choose(selection, &files[i]);
    return DLPK_OK;
}

static dlpk_status choose(const search *s, const span *spans, const dlpk_source_options *options,
                          dlpk_selection *selection, dlpk_error *error)
{
    dlpk_location name = dlpk_tree_place(&s->file);
    dlpk_splits splits = {.wanted = options->split};
    for (size_t i = 0; i < s->config->place_count; i++) {
        const dlpk_yolo_place *place = &s->config->places[i];
        bool is_wanted = !splits.wanted || dlpk_split_is_among(place->split, splits.wanted);
        if (spans[i].count == 0 && is_wanted)
            dlpk_listener_note(s->listener,
                               "%s has '%s' for %s, but the source has no images there", name.text,
                               place->path, place->split);
        if (spans[i].count == 0 || (!splits.wanted && repeats_earlier(spans, i)))
            continue;
        if (dlpk_splits_offer(&splits, place->split))
            DLPK_TRY(choose_span(selection, spans[i], error));
    }
    if (splits.count == 0)
        return dlpk_selection_choose_by_folder(selection, options, error);
    return dlpk_splits_check(&splits, name.text, error);
}

dlpk_status dlpk_yolo_choose_places(dlpk_tree *tree, const dlpk_tree_file *file,
                                    const dlpk_yolo_config *config,
                                    const dlpk_source_options *options,
                                    const dlpk_listener *listener, dlpk_selection *selection,
                                    dlpk_error *error)
{
    search s = {tree, *file, config, listener,
                .follows_disk =
                    options->path_count == 1 && dlpk_label_extension(options->paths[0])};
    span *spans = dlpk_alloc_zeroed(config->place_count, sizeof *spans, error);
    if (!spans)
        return DLPK_ERR_MEMORY;
    dlpk_status status = find_places(&s, spans, error);
    if (status == DLPK_OK)
        status = dlpk_selection_init(selection, tree, NULL, error);
    if (status == DLPK_OK)
        status = choose(&s, spans, options, selection, error);
    free(spans);
    return status;
}
