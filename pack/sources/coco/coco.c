/* Walks through the files, and finishes the table. */
#include "pack/sources/coco/coco.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/names.h"
#include "pack/sources/annotated/splits.h"
#include "pack/sources/coco/coco_import.h"

typedef struct list {
    const char *name, *noun;
    dlpk_coco_element_fn *add;
    bool skippable; /* a bad element need not stop the build */
} list;

static const list images = {"images", "image", dlpk_coco_add_image, true};
static const list categories = {"categories", "category", dlpk_coco_add_category, false};
static const list annotations = {"annotations", "annotation", dlpk_coco_add_annotation, true};

static dlpk_status add_element(dlpk_coco *coco, dlpk_json_reader *reader, const list *kind,
                               size_t position, dlpk_error *error)
{
    json_object *item;
    DLPK_TRY(dlpk_json_read(reader, &item, error));
    DLPK_TRY(dlpk_listener_progress(coco->listener, coco->tree->file_count, 0, error));
    dlpk_entry *entry = NULL;
    dlpk_status status = json_object_is_type(item, json_type_object)
                             ? kind->add(coco, item, &entry, error)
                             : dlpk_fail(error, DLPK_ERR_CONTENT, "it must be a JSON object");
    if (status != DLPK_ERR_CONTENT && status != DLPK_ERR_LIMIT)
        return status;
    dlpk_coco_id id;
    if (dlpk_coco_read_id(item, "id", &id, NULL) == DLPK_OK)
        dlpk_error_prepend(error, "%s %s: ", kind->noun, id.text);
    else
        dlpk_error_prepend(error, "%s[%zu]: ", kind->name, position);
    dlpk_error_prepend(error, "%s:%" PRIu64 ": ", dlpk_tree_place(coco->current->file).text,
                       dlpk_json_line(reader));
    return kind->skippable ? dlpk_annotated_reject(coco->table, entry, status, error) : status;
}

static dlpk_status read_list(dlpk_coco *coco, dlpk_json_reader *reader, const list *kind,
                             dlpk_error *error)
{
    bool found;
    DLPK_TRY(dlpk_json_enter(reader, '[', &found, error));
    if (!found) {
        json_object *value;
        DLPK_TRY(dlpk_json_read(reader, &value, error));
        if (!value)
            return DLPK_OK;
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s:%" PRIu64 ": \"%s\" must be a list",
                         dlpk_tree_place(coco->current->file).text, dlpk_json_line(reader),
                         kind->name);
    }
    for (size_t position = 0;; position++) {
        DLPK_TRY(dlpk_json_next(reader, &found, NULL, error));
        if (!found)
            return DLPK_OK;
        DLPK_TRY(add_element(coco, reader, kind, position, error));
    }
}

static dlpk_status read_members(dlpk_coco *coco, dlpk_json_reader *reader, bool second_pass,
                                dlpk_error *error)
{
    dlpk_coco_file *file = coco->current;
    bool found;
    DLPK_TRY(dlpk_json_enter(reader, '{', &found, error));
    while (found) {
        const char *name;
        DLPK_TRY(dlpk_json_next(reader, &found, &name, error));
        if (!found)
            break;
        file->has_images |= strcmp(name, images.name) == 0;
        if (!second_pass && strcmp(name, images.name) == 0)
            DLPK_TRY(read_list(coco, reader, &images, error));
        else if (!second_pass && strcmp(name, categories.name) == 0)
            DLPK_TRY(read_list(coco, reader, &categories, error));
        else if (second_pass && strcmp(name, annotations.name) == 0)
            DLPK_TRY(read_list(coco, reader, &annotations, error));
        else
            DLPK_TRY(dlpk_json_skip(reader, error));
    }
    if (!file->has_images)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s is no COCO file, which starts with { and has \"images\" and "
                         "\"annotations\"; a model's results cannot be packed",
                         dlpk_tree_place(file->file).text);
    return DLPK_OK;
}

static dlpk_status read_files(dlpk_coco *coco, bool second_pass, dlpk_error *error)
{
    for (size_t i = 0; i < coco->file_count; i++) {
        coco->current = &coco->files[i];
        dlpk_json_reader *reader;
        DLPK_TRY(dlpk_json_open(coco->tree, coco->current->file, &reader, error));
        dlpk_status status = read_members(coco, reader, second_pass, error);
        dlpk_json_close(reader);
        DLPK_TRY(status);
    }
    return DLPK_OK;
}

static dlpk_status finish_images(dlpk_coco *coco, dlpk_error *error)
{
    size_t field;
    dlpk_field_spec spec = {.name = "image_id", .type = coco->has_text_ids ? "text" : "int"};
    DLPK_TRY(dlpk_annotated_add_field(coco->table, &spec, &field, error));
    bool has_objects = coco->traits->has & DLPK_HAS_BOXES;
    dlpk_coco_listing **listed = (dlpk_coco_listing **)coco->listed.data;
    for (size_t i = 0; i < coco->listed.size / sizeof(void *); i++) {
        const dlpk_coco_listing *image = listed[i];
        dlpk_entry *entry = image->entry;
        entry->lacks_labels = has_objects ? !entry->first_object : !entry->first_piece;
        if (coco->has_text_ids)
            DLPK_TRY(dlpk_annotated_append(coco->table, entry, field, image->id, strlen(image->id),
                                           error));
        else
            DLPK_TRY(dlpk_annotated_append(coco->table, entry, field, &image->number,
                                           sizeof image->number, error));
    }
    return DLPK_OK;
}

static dlpk_status finish_categories(dlpk_coco *coco, dlpk_error *error)
{
    dlpk_coco_category **all = (dlpk_coco_category **)coco->categories.data;
    size_t count = coco->categories.size / sizeof(void *);
    if (count > 0 && !coco->has_captions)
        coco->traits->has |= DLPK_HAS_BOXES | DLPK_HAS_BOX_LABELS;
    for (size_t i = 0; i < count && coco->traits->has & DLPK_HAS_BOX_LABELS; i++)
        DLPK_TRY(dlpk_annotated_declare_class(coco->table, all[i]->name, all[i]->id, error));
    if (coco->traits->keypoint_count == 0 || !coco->keypoint_names)
        return DLPK_OK;
    if (coco->keypoints_differ) {
        dlpk_listener_note(coco->listener, "the categories have different keypoints, so their "
                                           "names and skeletons are not kept");
        return DLPK_OK;
    }
    if (coco->skeleton)
        DLPK_TRY(dlpk_annotated_set_metadata(coco->table, "skeleton", coco->skeleton, error));
    return dlpk_annotated_set_metadata(coco->table, "keypoint_names", coco->keypoint_names, error);
}

static dlpk_status describe(dlpk_coco *coco, dlpk_error *error)
{
    enum { MOST_NAMED = 4 };
    char text[1024] = "COCO annotations (";
    for (size_t i = 0; i < coco->file_count && i <= MOST_NAMED; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%.200s%s",
                 i < MOST_NAMED ? coco->files[i].file->path : "and more",
                 i < MOST_NAMED && i + 1 < coco->file_count ? ", " : ")");
    coco->traits->layout = dlpk_annotated_copy(coco->table, text, strlen(text), error);
    return coco->traits->layout ? DLPK_OK : DLPK_ERR_MEMORY;
}

static bool is_in_splits(const void *context, const dlpk_tree_file *file)
{
    dlpk_split split = dlpk_split_of_folders(file->path);
    return !split || *(const unsigned *)context >> split & 1;
}

/* The splits whose images count, as bits. Where each file's split has a folder, the other splits'
 * images are neither unlabelled nor candidates for a name. */
static unsigned choose_splits(const dlpk_coco *coco)
{
    unsigned wanted = 0, present = 0;
    for (size_t i = 0; i < coco->file_count; i++)
        wanted |= 1U << dlpk_split_of_path(coco->files[i].file->path);
    for (size_t i = 0; i < coco->tree->file_count; i++) {
        const dlpk_tree_file *file = &coco->tree->files[i];
        if (file->role == DLPK_ROLE_SOURCE && dlpk_image_extension(file->path))
            present |= 1U << dlpk_split_of_folders(file->path);
    }
    return wanted & (~present | 1U << DLPK_SPLIT_NONE) ? ~0U : wanted;
}

static dlpk_status import(dlpk_coco *coco, dlpk_error *error)
{
    unsigned splits = choose_splits(coco);
    DLPK_TRY(dlpk_annotated_create(coco->tree, coco->options, &(dlpk_scope){is_in_splits, &splits},
                                   coco->listener, &coco->table, error));
    coco->traits = dlpk_annotated_traits_of(coco->table);
    coco->traits->if_unlabelled = DLPK_MISSING_SKIP;
    DLPK_TRY(describe(coco, error));
    DLPK_TRY(read_files(coco, false, error));
    dlpk_coco_number_categories(coco);
    DLPK_TRY(read_files(coco, true, error));
    DLPK_TRY(finish_categories(coco, error));
    return finish_images(coco, error);
}

dlpk_status dlpk_coco_open(dlpk_tree *tree, const dlpk_source_options *options,
                           const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    dlpk_buffer files = {0};
    dlpk_status status = dlpk_coco_choose_files(tree, options, listener, &files, error);
    dlpk_coco coco = {.tree = tree,
                      .options = options,
                      .listener = listener,
                      .files = (dlpk_coco_file *)files.data,
                      .file_count = files.size / sizeof(dlpk_coco_file)};
    if (status == DLPK_OK)
        status = import(&coco, error);
    if (status == DLPK_OK)
        status = dlpk_annotated_finish(coco.table, out, error);
    if (status != DLPK_OK)
        dlpk_annotated_destroy(coco.table);

    for (size_t i = 0; i < coco.file_count; i++)
        dlpk_name_map_free(&coco.files[i].images);
    dlpk_name_map_free(&coco.listings);
    dlpk_name_map_free(&coco.category_by_id);
    dlpk_name_map_free(&coco.joinable);
    dlpk_name_map_free(&coco.orphans);
    dlpk_buffer_free(&coco.listed);
    dlpk_buffer_free(&coco.categories);
    dlpk_buffer_free(&files);
    return status;
}
