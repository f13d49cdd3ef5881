/* Which of a tree's files are COCO's, and which of those belong together. */
#include <string.h>

#include "base/names.h"
#include "pack/sources/annotated/splits.h"
#include "pack/sources/coco/coco.h"
#include "pack/sources/coco/coco_import.h"

/* Some datasets have a JSON file for each image, and those are not all opened. */
enum { MOST_STRANGERS = 256 };

typedef struct search {
    const dlpk_tree *tree;
    const dlpk_source_options *options;
    size_t next, strangers;
} search;

static bool is_named_by_user(const dlpk_source_options *options, const dlpk_tree_file *file)
{
    const char *name = dlpk_base_name(file->path);
    for (size_t i = 0; i < options->label_count; i++)
        if (strcmp(dlpk_base_name(options->labels[i]), name) == 0)
            return true;
    for (size_t i = 0; i < options->path_count; i++)
        if (strcmp(dlpk_base_name(options->paths[i]), name) == 0)
            return true;
    return false;
}

/* Whether the list that comes next starts as COCO's images or annotations do. */
static dlpk_status sniff_list(dlpk_json_reader *reader, bool *is_coco, dlpk_error *error)
{
    bool found;
    DLPK_TRY(dlpk_json_enter(reader, '[', &found, error));
    if (!found)
        return dlpk_json_skip(reader, error);
    for (bool first = true; !*is_coco; first = false) {
        DLPK_TRY(dlpk_json_next(reader, &found, NULL, error));
        if (!found)
            break;
        json_object *item = NULL;
        DLPK_TRY(first ? dlpk_json_read(reader, &item, error) : dlpk_json_skip(reader, error));
        *is_coco = dlpk_json_member(item, "image_id") || dlpk_json_member(item, "file_name") ||
                   dlpk_json_member(item, "coco_url");
    }
    return DLPK_OK;
}

static dlpk_status sniff_members(dlpk_json_reader *reader, bool *is_coco, bool *is_alike,
                                 dlpk_error *error)
{
    bool found;
    DLPK_TRY(dlpk_json_enter(reader, '{', &found, error));
    while (found && !*is_coco) {
        const char *name;
        DLPK_TRY(dlpk_json_next(reader, &found, &name, error));
        if (!found)
            break;
        bool is_list = strcmp(name, "images") == 0 || strcmp(name, "annotations") == 0;
        *is_alike |= is_list || strcmp(name, "categories") == 0 || strcmp(name, "info") == 0;
        DLPK_TRY(is_list ? sniff_list(reader, is_coco, error) : dlpk_json_skip(reader, error));
    }
    return DLPK_OK;
}

static bool has_likely_name(const char *path)
{
    const char *name = dlpk_base_name(path);
    return strcasestr(name, "coco") || strcasestr(name, "instances") ||
           strcasestr(name, "annotations") || strcasestr(name, "keypoints");
}

/* A damaged file counts if it was probably COCO's, so that it is reported and not passed over. */
static dlpk_status sniff(const dlpk_tree *tree, const dlpk_tree_file *file, bool *is_coco,
                         dlpk_error *error)
{
    dlpk_json_reader *reader = NULL;
    bool is_alike = has_likely_name(file->path);
    dlpk_status status = dlpk_json_open(tree, file, &reader, error);
    if (status == DLPK_OK)
        status = sniff_members(reader, is_coco, &is_alike, error);
    dlpk_json_close(reader);
    if (status != DLPK_ERR_CONTENT && status != DLPK_ERR_LIMIT)
        return status;
    *is_coco = is_alike;
    return DLPK_OK;
}

/* Gives NULL after the last. */
static dlpk_status find_next(search *s, bool trust_user, const dlpk_tree_file **out,
                             dlpk_error *error)
{
    for (bool is_coco = false; !is_coco;) {
        *out = s->next < s->tree->file_count ? &s->tree->files[s->next++] : NULL;
        if (!*out)
            break;
        if (!dlpk_tree_may_label(s->tree, *out))
            continue;
        bool is_named = s->tree->has_labels && is_named_by_user(s->options, *out);
        if (is_named && trust_user)
            break;
        if (!is_named && !dlpk_has_extension((*out)->path, ".json"))
            continue;
        if (!is_named && s->strangers >= MOST_STRANGERS && !has_likely_name((*out)->path))
            continue;
        DLPK_TRY(sniff(s->tree, *out, &is_coco, error));
        is_coco &= dlpk_has_extension((*out)->path, ".json") || !dlpk_label_extension((*out)->path);
        s->strangers += !is_coco;
    }
    return DLPK_OK;
}

dlpk_status dlpk_coco_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                             dlpk_clue *out, dlpk_error *error)
{
    DLPK_TRY(find_next(&(search){.tree = tree, .options = options}, false, &out->file, error));
    /* Of a JSON file that was named but that no kind knows, opening it tells what is wrong. */
    for (size_t i = 0; i < tree->file_count && !out->file; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (file->role == DLPK_ROLE_LABELS && dlpk_has_extension(file->path, ".json") &&
            is_named_by_user(options, file))
            *out = (dlpk_clue){file, .yields = true};
    }
    out->sure = out->file != NULL;
    return DLPK_OK;
}

/* The official downloads put these beside the instances, with classes and ids of their own. */
static bool is_for_another_task(const dlpk_tree_file *file)
{
    const char *name = dlpk_base_name(file->path);
    return strncmp(name, "panoptic_", 9) == 0 || strncmp(name, "stuff_", 6) == 0;
}

static dlpk_status refuse_several_splits(const dlpk_source_options *options,
                                         const dlpk_coco_file *files, size_t count,
                                         dlpk_error *error)
{
    const dlpk_tree_file *first = NULL;
    for (size_t i = 0; i < count; i++) {
        const dlpk_tree_file *file = files[i].file;
        dlpk_split split = dlpk_split_of_path(file->path);
        if (!split || is_named_by_user(options, file))
            continue;
        if (!first)
            first = file;
        dlpk_split other = dlpk_split_of_path(first->path);
        if (split != other)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s and %s are different splits; choose with --split %s or --split "
                             "%s, or name the files with --labels",
                             dlpk_tree_place(first).text, dlpk_tree_place(file).text,
                             dlpk_split_name(other), dlpk_split_name(split));
    }
    return DLPK_OK;
}

dlpk_status dlpk_coco_choose_files(const dlpk_tree *tree, const dlpk_source_options *options,
                                   const dlpk_listener *listener, dlpk_buffer *out,
                                   dlpk_error *error)
{
    search s = {.tree = tree, .options = options};
    const dlpk_tree_file *file, *other_split = NULL;
    for (;;) {
        DLPK_TRY(find_next(&s, true, &file, error));
        if (!file)
            break;
        if (options->split &&
            !dlpk_split_selects(options->split, file->path, dlpk_split_of_path(file->path)))
            other_split = file;
        else if (is_for_another_task(file) && !is_named_by_user(options, file))
            dlpk_listener_note(listener, "%s is passed over, unless --labels names it", file->path);
        else
            DLPK_TRY(dlpk_buffer_append(out, &(dlpk_coco_file){.file = file},
                                        sizeof(dlpk_coco_file), error));
    }
    if (out->size == 0 && other_split)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "no COCO file is of the split '%s'; --split takes a word of a file's "
                         "path, such as %s",
                         options->split, other_split->path);
    if (out->size == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no COCO annotations; name the JSON file with --labels",
                         options->paths[0]);
    return refuse_several_splits(options, (const dlpk_coco_file *)out->data,
                                 out->size / sizeof(dlpk_coco_file), error);
}
