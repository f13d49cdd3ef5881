#include "pack/sources/annotated/selection.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/text/text_file.h"

struct dlpk_selected {
    bool is_chosen;
    const dlpk_tree_file *label;
};

typedef struct absent_name {
    char *name;
    const dlpk_tree_file *list;
} absent_name;

static struct dlpk_selected *state_of(const dlpk_selection *selection, const dlpk_tree_file *file)
{
    return &selection->files[file - selection->tree->files];
}

dlpk_status dlpk_selection_init(dlpk_selection *selection, const dlpk_tree *tree,
                                const dlpk_scope *images, dlpk_error *error)
{
    *selection = (dlpk_selection){.tree = tree};
    selection->files = dlpk_alloc_zeroed(tree->file_count, sizeof *selection->files, error);
    if (!selection->files)
        return DLPK_ERR_MEMORY;
    return dlpk_finder_create(tree, DLPK_ROLE_SOURCE, images, &selection->finder, error);
}

void dlpk_selection_free(dlpk_selection *selection)
{
    absent_name *absent = (absent_name *)selection->absent.data;
    for (size_t i = 0; i < selection->absent.size / sizeof *absent; i++)
        free(absent[i].name);
    dlpk_buffer_free(&selection->absent);
    dlpk_finder_destroy(selection->finder);
    free(selection->files);
    *selection = (dlpk_selection){0};
}

/* ---- Choosing -------------------------------------------------------------------------------- */

void dlpk_selection_choose(dlpk_selection *selection, const dlpk_tree_file *file)
{
    if (!dlpk_finder_has(selection->finder, file))
        return;
    state_of(selection, file)->is_chosen = true;
    dlpk_splits_offer(&selection->folders, dlpk_split_folder(file->path).text);
}

bool dlpk_selection_has(const dlpk_selection *selection, const dlpk_tree_file *image)
{
    return state_of(selection, image)->is_chosen;
}

static dlpk_status add_absent(dlpk_selection *selection, const char *name,
                              const dlpk_tree_file *list, dlpk_error *error)
{
    absent_name absent = {dlpk_strdup(name, error), list};
    if (!absent.name)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_buffer_append(&selection->absent, &absent, sizeof absent, error);
    if (status != DLPK_OK)
        free(absent.name);
    return status;
}

/* A further word may follow the name. In VOC's list for a class, -1 marks an image without it. */
static dlpk_status choose_line(dlpk_selection *selection, const dlpk_tree_file *list, char *line,
                               dlpk_error *error)
{
    dlpk_found found = dlpk_finder_find(selection->finder, line, list);
    char *last_word = line + strlen(line);
    while (last_word > line && !strchr(" \t", last_word[-1]))
        last_word--;
    if (!found.file && last_word > line && !dlpk_image_extension(last_word)) {
        if (strcmp(last_word, "-1") == 0)
            return DLPK_OK;
        char *name = dlpk_format(error, "%.*s", (int)(last_word - line), line);
        if (!name)
            return DLPK_ERR_MEMORY;
        found = dlpk_finder_find(selection->finder, dlpk_text_trim(name), list);
        free(name);
    }
    if (!found.file)
        return add_absent(selection, line, list, error);
    if (found.rival)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "'%s' fits both %s and %s; write its whole path",
                         line, found.file->path, found.rival->path);
    dlpk_selection_choose(selection, found.file);
    return DLPK_OK;
}

dlpk_status dlpk_selection_choose_listed(dlpk_selection *selection, const dlpk_tree_file *list,
                                         dlpk_error *error)
{
    selection->list = list;
    dlpk_buffer text = {0};
    dlpk_status status = dlpk_tree_read_text(selection->tree, list, &text, error);
    char *rest = (char *)text.data;
    for (size_t number = 1; status == DLPK_OK && rest; number++) {
        char *line = dlpk_text_trim(strsep(&rest, "\n"));
        if (*line && strncmp(line, "# ", 2) != 0)
            status = choose_line(selection, list, line, error);
        if (status == DLPK_ERR_CONTENT)
            dlpk_error_prepend(error, "%s:%zu: ", dlpk_tree_place(list).text, number);
    }
    dlpk_buffer_free(&text);
    return status;
}

dlpk_status dlpk_selection_choose_by_folder(dlpk_selection *selection,
                                            const dlpk_source_options *options, dlpk_error *error)
{
    dlpk_splits splits = {.wanted = options->split};
    for (size_t i = 0; i < selection->tree->file_count; i++) {
        const dlpk_tree_file *file = &selection->tree->files[i];
        if (dlpk_finder_has(selection->finder, file) &&
            dlpk_splits_offer(&splits, dlpk_split_folder(file->path).text))
            dlpk_selection_choose(selection, file);
    }
    return dlpk_splits_check(&splits, options->paths[0], error);
}

static bool is_chosen(const void *selection, const dlpk_tree_file *file)
{
    return dlpk_selection_has(selection, file);
}

static bool is_empty(const dlpk_selection *selection)
{
    for (size_t i = 0; i < selection->tree->file_count; i++)
        if (selection->files[i].is_chosen)
            return false;
    return selection->absent.size == 0;
}

dlpk_status dlpk_selection_open_table(const dlpk_selection *selection,
                                      const dlpk_source_options *options,
                                      const dlpk_listener *listener, dlpk_annotated **table,
                                      dlpk_error *error)
{
    if (selection->list && is_empty(selection))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s lists no images; export it again, or choose another --split",
                         dlpk_tree_place(selection->list).text);
    dlpk_scope scope = {is_chosen, selection};
    DLPK_TRY(dlpk_annotated_create(selection->tree, options, &scope, listener, table, error));
    const absent_name *absent = (const absent_name *)selection->absent.data;
    for (size_t i = 0; i < selection->absent.size / sizeof *absent; i++) {
        dlpk_entry *entry;
        DLPK_TRY(dlpk_annotated_find(*table, absent[i].name, absent[i].list, &entry, error));
    }
    return DLPK_OK;
}

/* ---- Label files ----------------------------------------------------------------------------- */

/* Where the usual layouts have the image of a file, whose path is given without its extension. */
static dlpk_found find_in_usual_place(const dlpk_selection *selection, const dlpk_tree_file *label,
                                      const char *stem)
{
    static const char *const folders[][2] = {
        {"labels", "images"}, {"Annotations", "JPEGImages"}, {"SegmentationClass", "JPEGImages"}};
    for (size_t i = 0; i < DLPK_COUNT(folders); i++) {
        const char *folder = dlpk_path_folder(stem, folders[i][0]);
        if (!folder)
            continue;
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s%s", (int)(folder - stem), stem, folders[i][1],
                 strchr(folder, '/'));
        return dlpk_finder_find(selection->finder, path, label);
    }
    return (dlpk_found){0};
}

dlpk_found dlpk_selection_namesake(const dlpk_selection *selection, const dlpk_tree_file *label)
{
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, "%.*s", (int)(strrchr(label->path, '.') - label->path),
             label->path);
    dlpk_found found = find_in_usual_place(selection, label, stem);
    if (!found.file)
        found = dlpk_finder_find(selection->finder, dlpk_base_name(stem), label);
    /* Windows hides extensions, so "1.jpg.jpg" is a common name, and "1.jpg.txt" its label's. */
    if (!found.file && dlpk_image_extension(stem)) {
        const char *extension = stem + strlen(stem) - dlpk_image_extension(stem);
        char doubled[2 * PATH_MAX];
        snprintf(doubled, sizeof doubled, "%s%s", dlpk_base_name(stem), extension);
        found = dlpk_finder_find(selection->finder, doubled, label);
    }
    if (!found.file)
        return found;
    dlpk_split_text ours = dlpk_split_folder(label->path);
    dlpk_split_text theirs = dlpk_split_folder(found.file->path);
    if (*ours.text && *theirs.text && !dlpk_split_is_among(ours.text, theirs.text) &&
        !dlpk_split_is_among(theirs.text, ours.text))
        return (dlpk_found){0};
    return found;
}

bool dlpk_selection_is_claimed(const dlpk_selection *selection, const dlpk_tree_file *image)
{
    return state_of(selection, image)->label != NULL;
}

dlpk_status dlpk_selection_claim(dlpk_selection *selection, dlpk_annotated *table,
                                 const dlpk_tree_file *label, dlpk_found image, dlpk_entry **out,
                                 dlpk_error *error)
{
    DLPK_TRY(dlpk_annotated_entry(table, image.file, out, error));
    if (image.rival)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s fits both %s and %s; remove or rename one",
                         dlpk_tree_place(label).text, image.file->path, image.rival->path);
    struct dlpk_selected *state = state_of(selection, image.file);
    if (state->label)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "both %s and %s are about %s; remove one, or name the right folder with "
                         "--labels",
                         dlpk_tree_place(state->label).text, dlpk_tree_place(label).text,
                         image.file->path);
    state->label = label;
    return DLPK_OK;
}

dlpk_status dlpk_selection_add_imageless(const dlpk_selection *selection, dlpk_annotated *table,
                                         const dlpk_tree_file *label, dlpk_error *error)
{
    dlpk_split_text split = dlpk_split_folder(label->path);
    if (selection->list || (*split.text && selection->folders.count > 0 &&
                            !dlpk_split_is_among(split.text, selection->folders.names)))
        return DLPK_OK;
    dlpk_entry *entry;
    return dlpk_annotated_find(table, label->path, label, &entry, error);
}
