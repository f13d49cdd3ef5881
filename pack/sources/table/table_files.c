/* Which files of a source are its tables. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/annotated/split_choice.h"
#include "pack/sources/table/sheet.h"
#include "pack/sources/table/table.h"
#include "pack/sources/voc/voc.h"
#include "pack/sources/yolo/yolo.h"

/* A source with more text files than this has one for each image or each class. */
enum { MOST_TRIED = 32 };
/* The images of about so many rows, spread over a table, are looked up to judge it. */
enum { SAMPLED_ROWS = 1000 };

typedef const dlpk_tree_file *file_pointer;

static bool is_metadata(const dlpk_tree_file *file)
{
    const char *name = dlpk_base_name(file->path);
    return strcasecmp(name, "metadata.csv") == 0 || strcasecmp(name, "metadata.jsonl") == 0;
}

/* Other JSON is COCO's, unless the user named it and it is an array or the kind is given. */
static bool is_named_like_table(const dlpk_tree_file *file)
{
    return dlpk_label_extension(file->path) && !dlpk_has_extension(file->path, ".json") &&
           !dlpk_has_extension(file->path, ".xml") && !dlpk_has_extension(file->path, ".yaml") &&
           !dlpk_has_extension(file->path, ".yml");
}

static size_t folder_size(const dlpk_tree_file *file)
{
    return (size_t)(dlpk_base_name(file->path) - file->path);
}

/* A table within one class folder of several, as Tiny ImageNet has them, is not the source's. */
static bool is_local(const dlpk_tree *tree, const dlpk_finder *finder, const dlpk_tree_file *file)
{
    bool inside = false, outside = false;
    for (size_t i = 0; i < tree->file_count; i++) {
        const dlpk_tree_file *image = &tree->files[i];
        if (image->root == file->root && dlpk_finder_has(finder, image)) {
            bool is_below = strncmp(image->path, file->path, folder_size(file)) == 0;
            inside |= is_below;
            outside |= !is_below;
        }
    }
    const char *folder = file->path + folder_size(file) - (folder_size(file) > 0);
    while (folder > file->path && folder[-1] != '/')
        folder--;
    return inside && outside && !*dlpk_split_folder(folder).text;
}

/* Train and test are no classes. */
static bool may_be_two_classes(const dlpk_tree_file *a, const dlpk_tree_file *b)
{
    return (folder_size(a) != folder_size(b) || strncmp(a->path, b->path, folder_size(a)) != 0) &&
           strcmp(dlpk_split_folder(a->path).text, dlpk_split_folder(b->path).text) == 0;
}

static bool may_have_class_folders(const dlpk_tree *tree, const dlpk_finder *finder)
{
    file_pointer previous = NULL;
    for (file_pointer file = tree->files; file < tree->files + tree->file_count; file++) {
        if (!dlpk_finder_has(finder, file))
            continue;
        if (previous && may_be_two_classes(previous, file))
            return true;
        previous = file;
    }
    return false;
}

typedef enum verdict {
    NO_TABLE,
    SUSPECT, /* a table that is empty, unreadable or names none of the images */
    TABLE,
    TABLE_OVER_FOLDERS, /* its images lie in what may be class folders */
} verdict;

static verdict judge_sheet(const dlpk_sheet *sheet)
{
    file_pointer first = NULL;
    if (sheet->column_count < 2)
        return NO_TABLE;
    size_t step = 1 + sheet->grid.row_count / SAMPLED_ROWS;
    for (size_t row = 0; row < sheet->grid.row_count; row += step) {
        const char *name = dlpk_grid_text(&sheet->grid, row, 0);
        dlpk_found image = dlpk_finder_find(sheet->finder, name, dlpk_sheet_file(sheet, row));
        if (!first)
            first = image.file;
        else if (image.file && may_be_two_classes(first, image.file))
            return TABLE_OVER_FOLDERS;
    }
    return first ? TABLE : SUSPECT;
}

static dlpk_status judge(const dlpk_tree *tree, const dlpk_finder *finder,
                         const dlpk_source_options *options, const dlpk_tree_file *file,
                         verdict *out, dlpk_error *error)
{
    dlpk_sheet sheet = {.tree = tree, .finder = finder, .options = options};
    dlpk_status status = dlpk_sheet_add(&sheet, file, error);
    /* A broken table must not pass for none, but most text files are prose. */
    if (status == DLPK_OK)
        *out = judge_sheet(&sheet);
    else if (dlpk_has_extension(file->path, ".txt"))
        *out = sheet.column_count > 0 ? SUSPECT : NO_TABLE;
    else
        *out = sheet.found_nothing ? SUSPECT : TABLE;
    dlpk_sheet_free(&sheet);
    return status == DLPK_ERR_MEMORY || status == DLPK_ERR_IO ? status : DLPK_OK;
}

/* `tried` counts the files of the sorts that a source may have thousands of. */
static bool is_worth_trying(const dlpk_finder *finder, const dlpk_tree_file *file, size_t *tried)
{
    const char *name = dlpk_base_name(file->path);
    if (!is_named_like_table(file) || strcasestr(name, "submission"))
        return false;
    dlpk_location stem;
    snprintf(stem.text, sizeof stem.text, "%.*s", (int)(strrchr(name, '.') - name), name);
    bool is_text = dlpk_has_extension(name, ".txt");
    bool has_namesake = dlpk_finder_find(finder, stem.text, NULL).file != NULL;
    bool is_caption = is_text && has_namesake;
    return !is_caption && (!(is_text || has_namesake) || (*tried)++ < MOST_TRIED);
}

static dlpk_status find_in_source(const dlpk_tree *tree, const dlpk_finder *finder,
                                  const dlpk_source_options *options, dlpk_buffer *files,
                                  bool *is_sure, dlpk_error *error)
{
    *is_sure = true;
    for (file_pointer file = tree->files; file < tree->files + tree->file_count; file++)
        if (dlpk_tree_may_label(tree, file) && is_metadata(file))
            DLPK_TRY(dlpk_buffer_append(files, &file, sizeof(file_pointer), error));
    if (files->size > 0)
        return DLPK_OK;
    size_t tried = 0;
    file_pointer suspect = NULL;
    for (file_pointer file = tree->files; file < tree->files + tree->file_count; file++) {
        if (!dlpk_tree_may_label(tree, file) || !is_worth_trying(finder, file, &tried) ||
            is_local(tree, finder, file))
            continue;
        verdict v;
        DLPK_TRY(judge(tree, finder, options, file, &v, error));
        if (v >= TABLE)
            DLPK_TRY(dlpk_buffer_append(files, &file, sizeof(file_pointer), error));
        if (v == SUSPECT && !suspect)
            suspect = file;
        *is_sure &= v != TABLE_OVER_FOLDERS || options->column_count || options->split;
    }
    /* Else the images would be packed without their labels, and without a word. */
    if (files->size > 0 || !suspect || (!options->kind && may_have_class_folders(tree, finder)))
        return DLPK_OK;
    *is_sure = false;
    return dlpk_buffer_append(files, &suspect, sizeof(file_pointer), error);
}

static dlpk_status find_named(const dlpk_tree *tree, bool any_json, dlpk_buffer *files,
                              dlpk_error *error)
{
    for (file_pointer file = tree->files; file < tree->files + tree->file_count; file++) {
        if (!dlpk_tree_may_label(tree, file) || dlpk_image_extension(file->path))
            continue;
        char start[256] = "";
        size_t size;
        bool is_json = dlpk_has_extension(file->path, ".json");
        if (is_json && !any_json)
            DLPK_TRY(dlpk_tree_read_part(tree, file, 0, start, sizeof start - 1, &size, error));
        bool is_own_file = tree->roots[file->root].kind == DLPK_ROOT_FILE;
        if (is_named_like_table(file) || (is_own_file && !dlpk_label_extension(file->path)) ||
            (is_json && (any_json || start[strcspn(start, "[{")] == '[')))
            DLPK_TRY(dlpk_buffer_append(files, &file, sizeof(file_pointer), error));
    }
    return DLPK_OK;
}

static dlpk_status find_clue(const dlpk_tree *tree, const dlpk_source_options *options,
                             dlpk_buffer *files, bool *is_sure, dlpk_error *error)
{
    /* Such datasets have lists of images, and often a table made from their label files. */
    dlpk_clue voc = {0}, yolo = {0};
    DLPK_TRY(dlpk_voc_detect(tree, options, &voc, error));
    DLPK_TRY(dlpk_yolo_detect(tree, options, &yolo, error));
    if (voc.sure || yolo.sure)
        return DLPK_OK;
    if (tree->has_labels)
        return find_named(tree, false, files, error);
    dlpk_finder *finder;
    DLPK_TRY(dlpk_finder_create(tree, DLPK_ROLE_SOURCE, NULL, &finder, error));
    dlpk_status status = find_in_source(tree, finder, options, files, is_sure, error);
    dlpk_finder_destroy(finder);
    return status;
}

dlpk_status dlpk_table_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                              dlpk_clue *out, dlpk_error *error)
{
    bool has_candidate = tree->has_labels, is_sure = true;
    for (size_t i = 0; i < tree->file_count && !has_candidate; i++)
        has_candidate = is_named_like_table(&tree->files[i]);
    if (!has_candidate)
        return DLPK_OK;
    dlpk_buffer files = {0};
    dlpk_status status = find_clue(tree, options, &files, &is_sure, error);
    if (files.size > 0)
        *out = (dlpk_clue){*(file_pointer *)files.data, .sure = is_sure};
    dlpk_buffer_free(&files);
    return status;
}

/* Keeps the tables of the wanted split, if they are told apart by their names. */
static dlpk_status keep_split(const dlpk_source_options *options, dlpk_buffer *files, bool *by_name,
                              dlpk_error *error)
{
    file_pointer *all = (file_pointer *)files->data;
    size_t count = files->size / sizeof(file_pointer), kept = 0;
    dlpk_splits splits = {.wanted = options->split};
    for (size_t i = 0; i < count; i++)
        if (dlpk_splits_offer(&splits, dlpk_split_of_file(all[i]->path).text))
            all[kept++] = all[i];
    /* A lone train.csv may still have a column that sets some rows aside. */
    *by_name = splits.count > 0 && (count > 1 || kept > 0);
    if (!*by_name)
        return DLPK_OK;
    files->size = kept * sizeof(file_pointer);
    return dlpk_splits_check(&splits, options->paths[0], error);
}

dlpk_status dlpk_table_choose_files(const dlpk_tree *tree, const dlpk_finder *finder,
                                    const dlpk_source_options *options, dlpk_buffer *files,
                                    bool *by_name, dlpk_error *error)
{
    bool is_sure;
    *by_name = false;
    DLPK_TRY(tree->has_labels ? find_named(tree, true, files, error)
                              : find_in_source(tree, finder, options, files, &is_sure, error));
    if (files->size == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no table that names its images; give one with --labels",
                         options->paths[0]);
    if (options->split || !tree->has_labels)
        DLPK_TRY(keep_split(options, files, by_name, error));
    file_pointer *kept = (file_pointer *)files->data;
    if (!tree->has_labels && files->size > sizeof(file_pointer) && !is_metadata(kept[0]) &&
        !(options->split && strchr(options->split, ',')))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "both %s and %s name the images; choose with --labels, which may repeat",
                         dlpk_tree_place(kept[0]).text, dlpk_tree_place(kept[1]).text);
    return DLPK_OK;
}
