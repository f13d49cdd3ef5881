#include "pack/sources/yolo/yolo_layout.h"

#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/yolo/yolo_places.h"

static bool is_yaml(const dlpk_tree_file *file)
{
    return dlpk_has_extension(file->path, ".yaml") || dlpk_has_extension(file->path, ".yml");
}

static bool has_setting(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *after = at + strlen(key);
        after += strspn(after, " \t\"'");
        if ((at == text || strchr("\n {\"'", at[-1])) && (*after == ':' || *after == '='))
            return true;
    }
    return false;
}

dlpk_status dlpk_yolo_is_config(const dlpk_tree *tree, const dlpk_tree_file *file, bool *out,
                                dlpk_error *error)
{
    *out = false;
    if (!is_yaml(file) && !dlpk_has_extension(file->path, ".data"))
        return DLPK_OK;
    dlpk_buffer content = {0};
    dlpk_status status = dlpk_tree_read_text(tree, file, &content, error);
    const char *text = (const char *)content.data;
    /* A model's file has nc too, and a training run's has val. */
    if (status == DLPK_OK)
        *out = has_setting(text, "names") || has_setting(text, "train") ||
               (!has_setting(text, "backbone") &&
                (has_setting(text, "nc") || has_setting(text, "kpt_shape")));
    dlpk_buffer_free(&content);
    return status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT ? DLPK_OK : status;
}

bool dlpk_yolo_is_names_file(const dlpk_tree_file *file)
{
    const char *name = dlpk_base_name(file->path);
    return dlpk_has_extension(name, ".names") || strcasecmp(name, "classes.txt") == 0 ||
           strcmp(name, "_darknet.labels") == 0;
}

/* One that the user named comes first, and then the usual name. */
static dlpk_status rank_config(const dlpk_tree *tree, const dlpk_tree_file *file, int *rank,
                               dlpk_error *error)
{
    bool is_named = file->role == DLPK_ROLE_LABELS, is_config;
    bool is_usual = strcasecmp(dlpk_base_name(file->path), "data.yaml") == 0;
    DLPK_TRY(dlpk_yolo_is_config(tree, file, &is_config, error));
    *rank = is_config || is_usual ? 1 + is_yaml(file) + is_usual + 3 * is_named : 0;
    return DLPK_OK;
}

static dlpk_status find_config(const dlpk_tree *tree, const dlpk_tree_file **out, dlpk_error *error)
{
    const dlpk_tree_file *rival = NULL;
    int best = 0;
    *out = NULL;
    for (size_t i = 0; i < tree->file_count; i++) {
        int rank;
        DLPK_TRY(rank_config(tree, &tree->files[i], &rank, error));
        if (rank > 0 && rank == best)
            rival = &tree->files[i];
        if (rank > best) {
            best = rank;
            *out = &tree->files[i];
            rival = NULL;
        }
    }
    if (rival)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "both %s and %s describe a YOLO dataset; name one with --labels",
                         dlpk_tree_place(*out).text, dlpk_tree_place(rival).text);
    return DLPK_OK;
}

static dlpk_status read_with(const dlpk_tree *tree, const dlpk_tree_file *file,
                             dlpk_status (*read)(const char *, char *, dlpk_yolo_config *,
                                                 dlpk_error *),
                             dlpk_yolo_config *config, dlpk_error *error)
{
    dlpk_buffer text = {0};
    dlpk_status status = dlpk_tree_read_text(tree, file, &text, error);
    if (status == DLPK_OK)
        status = read(dlpk_tree_place(file).text, (char *)text.data, config, error);
    dlpk_buffer_free(&text);
    return status;
}

/* LabelImg leaves a list in every folder that it labels. They must all say the same. */
static dlpk_status compare_names(const dlpk_tree *tree, const dlpk_tree_file *first,
                                 const dlpk_tree_file *other, const dlpk_yolo_config *config,
                                 dlpk_error *error)
{
    dlpk_yolo_config theirs = {0};
    dlpk_status status = read_with(tree, other, dlpk_yolo_read_names, &theirs, error);
    bool same = theirs.class_count == config->class_count;
    for (size_t i = 0; status == DLPK_OK && same && i < theirs.class_count; i++)
        same = strcmp(theirs.names[i], config->names[i]) == 0;
    dlpk_yolo_config_free(&theirs);
    if (status == DLPK_OK && !same)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s and %s list different classes; name the right one with --classes",
                         dlpk_tree_place(first).text, dlpk_tree_place(other).text);
    return status;
}

static dlpk_status read_names(const dlpk_tree *tree, dlpk_yolo_config *config, dlpk_error *error)
{
    const dlpk_tree_file *first = NULL;
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (config->names_file
                ? strcmp(dlpk_base_name(file->path), dlpk_base_name(config->names_file)) != 0
                : !dlpk_yolo_is_names_file(file))
            continue;
        if (first) {
            DLPK_TRY(compare_names(tree, first, file, config, error));
        } else {
            first = file;
            DLPK_TRY(read_with(tree, file, dlpk_yolo_read_names, config, error));
        }
    }
    if (!first && config->names_file)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the class names are said to be in '%s', but the source has no such file; "
                         "name it with --classes",
                         config->names_file);
    return DLPK_OK;
}

dlpk_status dlpk_yolo_survey(dlpk_tree *tree, const dlpk_source_options *options,
                             const dlpk_listener *listener, dlpk_yolo_config *config,
                             dlpk_selection *selection, dlpk_error *error)
{
    const dlpk_tree_file *file;
    DLPK_TRY(find_config(tree, &file, error));
    if (file)
        DLPK_TRY(read_with(tree, file, is_yaml(file) ? dlpk_yolo_read_yaml : dlpk_yolo_read_darknet,
                           config, error));
    if (!config->names && !options->classes)
        DLPK_TRY(read_names(tree, config, error));
    if (file && config->place_count > 0)
        return dlpk_yolo_choose_places(tree, file, config, options, listener, selection, error);
    DLPK_TRY(dlpk_selection_init(selection, tree, NULL, error));
    return dlpk_selection_choose_by_folder(selection, options, error);
}
