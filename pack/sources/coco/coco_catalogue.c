/* The "images" and "categories", which annotations refer to by id. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pack/sources/coco/coco_import.h"

dlpk_status dlpk_coco_read_id(json_object *item, const char *name, dlpk_coco_id *out,
                              dlpk_error *error)
{
    json_object *value = dlpk_json_member(item, name);
    if (!value)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it has no \"%s\"", name);
    out->is_number = dlpk_json_integer(value, &out->number);
    if (out->is_number) {
        snprintf(out->text, sizeof out->text, "%" PRId64, out->number);
        return DLPK_OK;
    }
    const char *text = dlpk_json_text(value);
    if (!text || strlen(text) >= sizeof out->text)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "\"%s\" must be a whole number of 63 bits or a short string, not %.64s",
                         name, json_object_to_json_string(value));
    memcpy(out->text, text, strlen(text) + 1);
    return DLPK_OK;
}

/* Tools that do not know a size leave it out, or write 0 or -1. */
static dlpk_status read_side(json_object *item, const char *name, int32_t *side, dlpk_error *error)
{
    json_object *value = dlpk_json_member(item, name);
    int64_t number = 0;
    if (value && (!dlpk_json_integer(value, &number) || number > INT32_MAX))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "\"%s\" must be a whole number, not %.64s", name,
                         json_object_to_json_string(value));
    if (number <= 0)
        return DLPK_OK;
    if (*side && *side != number)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "its %s is %" PRId64 ", but %d in an earlier file; correct one of them",
                         name, number, *side);
    *side = (int32_t)number;
    return DLPK_OK;
}

static dlpk_status list_image(dlpk_coco *coco, dlpk_entry *entry, const dlpk_coco_id *id,
                              dlpk_error *error)
{
    char key[32];
    snprintf(key, sizeof key, "%p", (void *)entry);
    dlpk_coco_listing *known = dlpk_name_map_get(&coco->listings, key);
    if (known && known->last_file == coco->current)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "image %s is the same file; list each file once",
                         known->id);
    if (known) {
        known->last_file = coco->current;
        return DLPK_OK;
    }
    coco->has_text_ids |= !id->is_number;
    dlpk_coco_listing fresh = {entry, coco->current, .number = id->is_number ? id->number : 0};
    fresh.id = dlpk_annotated_copy(coco->table, id->text, strlen(id->text), error);
    known = dlpk_annotated_copy(coco->table, &fresh, sizeof fresh, error);
    if (!fresh.id || !known)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_buffer_append(&coco->listed, &known, sizeof(void *), error));
    return dlpk_name_map_put(&coco->listings, key, known, error);
}

dlpk_status dlpk_coco_add_image(dlpk_coco *coco, json_object *item, dlpk_entry **entry,
                                dlpk_error *error)
{
    /* LVIS has only the address. */
    const char *name = dlpk_json_text(dlpk_json_member(item, "file_name"));
    if (!name && !(name = dlpk_json_text(dlpk_json_member(item, "coco_url"))))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "it has no \"file_name\"");
    DLPK_TRY(dlpk_annotated_find(coco->table, name, coco->current->file, entry, error));
    dlpk_coco_id id;
    DLPK_TRY(dlpk_coco_read_id(item, "id", &id, error));

    dlpk_entry *earlier = dlpk_name_map_get(&coco->current->images, id.text);
    if (earlier && earlier != *entry) {
        dlpk_error_set(error, DLPK_ERR_CONTENT,
                       "'%.256s' and '%.256s' both have the id %s; give each image its own",
                       earlier->name, name, id.text);
        /* Nobody can tell which of the two the annotations mean. */
        if (coco->options->skip_bad)
            DLPK_TRY(dlpk_annotated_reject(coco->table, earlier, DLPK_ERR_CONTENT, error));
        return DLPK_ERR_CONTENT;
    }
    if (!earlier) {
        DLPK_TRY(dlpk_name_map_put(&coco->current->images, id.text, *entry, error));
        DLPK_TRY(list_image(coco, *entry, &id, error));
    }
    DLPK_TRY(read_side(item, "width", &(*entry)->width, error));
    return read_side(item, "height", &(*entry)->height, error);
}

static dlpk_status spell_names(json_object *names, dlpk_buffer *out, dlpk_error *error)
{
    for (size_t i = 0; i < dlpk_json_length(names); i++) {
        const char *name;
        DLPK_TRY(dlpk_json_spell(json_object_array_get_idx(names, i), &name, error));
        if (!name || strchr(name, '\n'))
            return dlpk_fail(error, DLPK_ERR_CONTENT, "each of its \"keypoints\" must be a name");
        DLPK_TRY(dlpk_buffer_append(out, "\n", i > 0, error));
        DLPK_TRY(dlpk_buffer_append(out, name, strlen(name), error));
    }
    return DLPK_OK;
}

static bool read_edge(json_object *skeleton, size_t at, int64_t ends[2])
{
    json_object *edge = json_object_array_get_idx(skeleton, at);
    return dlpk_json_length(edge) == 2 &&
           dlpk_json_integer(json_object_array_get_idx(edge, 0), &ends[0]) &&
           dlpk_json_integer(json_object_array_get_idx(edge, 1), &ends[1]);
}

/* COCO counts from 1, but a skeleton with a 0 in it cannot. */
static dlpk_status spell_skeleton(const dlpk_coco *coco, json_object *skeleton, int64_t count,
                                  dlpk_buffer *out, dlpk_error *error)
{
    int64_t first = 1, ends[2];
    for (size_t i = 0; i < dlpk_json_length(skeleton); i++)
        if (read_edge(skeleton, i, ends) && (ends[0] == 0 || ends[1] == 0))
            first = 0;
    for (size_t i = 0; i < dlpk_json_length(skeleton); i++) {
        if (!read_edge(skeleton, i, ends) || DLPK_MIN(ends[0], ends[1]) < first ||
            DLPK_MAX(ends[0], ends[1]) - first >= count) {
            dlpk_listener_note(coco->listener,
                               "%s: the skeleton joins keypoints that do not exist, so it is not "
                               "kept",
                               dlpk_tree_place(coco->current->file).text);
            out->size = 0;
            break;
        }
        char edge[48];
        snprintf(edge, sizeof edge, "%s%" PRId64 "-%" PRId64, i > 0 ? "," : "", ends[0] - first,
                 ends[1] - first);
        DLPK_TRY(dlpk_buffer_append(out, edge, strlen(edge), error));
    }
    return DLPK_OK;
}

static dlpk_status read_keypoint_layout(dlpk_coco *coco, json_object *item,
                                        dlpk_coco_category *category, dlpk_buffer *text,
                                        dlpk_error *error)
{
    json_object *list = dlpk_json_member(item, "keypoints");
    if (dlpk_json_length(list) == 0)
        return DLPK_OK;
    category->keypoint_count = (uint32_t)dlpk_json_length(list);
    coco->most_keypoints = DLPK_MAX(coco->most_keypoints, category->keypoint_count);
    DLPK_TRY(spell_names(list, text, error));
    const char *names = dlpk_annotated_copy(coco->table, text->data, text->size, error);
    if (!names)
        return DLPK_ERR_MEMORY;
    coco->keypoints_differ |= coco->keypoint_names && strcmp(coco->keypoint_names, names) != 0;
    coco->keypoint_names = names;

    text->size = 0;
    DLPK_TRY(spell_skeleton(coco, dlpk_json_member(item, "skeleton"), category->keypoint_count,
                            text, error));
    if (text->size > 0 &&
        !(coco->skeleton = dlpk_annotated_copy(coco->table, text->data, text->size, error)))
        return DLPK_ERR_MEMORY;
    return DLPK_OK;
}

static dlpk_status find_category(dlpk_coco *coco, const dlpk_coco_id *id, const char *name,
                                 dlpk_coco_category **out, dlpk_error *error)
{
    if ((*out = dlpk_name_map_get(&coco->category_by_id, id->text))) {
        if (strcmp((*out)->name, name) == 0)
            return DLPK_OK;
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "this id is both '%s' and '%s'; correct it, or pack files with different "
                         "categories one at a time, with --labels",
                         (*out)->name, name);
    }
    coco->has_text_category_ids |= !id->is_number;
    dlpk_coco_category fresh = {.id = id->is_number ? id->number : 0};
    fresh.name = dlpk_annotated_copy(coco->table, name, strlen(name), error);
    *out = dlpk_annotated_copy(coco->table, &fresh, sizeof fresh, error);
    if (!fresh.name || !*out)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_buffer_append(&coco->categories, out, sizeof(void *), error));
    return dlpk_name_map_put(&coco->category_by_id, id->text, *out, error);
}

dlpk_status dlpk_coco_add_category(dlpk_coco *coco, json_object *item, dlpk_entry **entry,
                                   dlpk_error *error)
{
    (void)entry;
    dlpk_coco_id id;
    DLPK_TRY(dlpk_coco_read_id(item, "id", &id, error));
    const char *name;
    DLPK_TRY(dlpk_json_spell(dlpk_json_member(item, "name"), &name, error));
    dlpk_coco_category *category;
    DLPK_TRY(find_category(coco, &id, name && *name ? name : id.text, &category, error));
    dlpk_buffer text = {0};
    dlpk_status status = read_keypoint_layout(coco, item, category, &text, error);
    dlpk_buffer_free(&text);
    return status;
}

static int compare_ids(const void *left, const void *right)
{
    const dlpk_coco_category *a = *(dlpk_coco_category *const *)left;
    const dlpk_coco_category *b = *(dlpk_coco_category *const *)right;
    return (a->id > b->id) - (a->id < b->id);
}

/* Categories whose ids are no numbers keep the order of the files. */
void dlpk_coco_number_categories(dlpk_coco *coco)
{
    dlpk_coco_category **all = (dlpk_coco_category **)coco->categories.data;
    size_t count = coco->categories.size / sizeof(void *);
    if (count > 0 && !coco->has_text_category_ids)
        qsort(all, count, sizeof(void *), compare_ids);
    for (size_t i = 0; i < count; i++) {
        all[i]->label = (int64_t)i;
        if (coco->has_text_category_ids)
            all[i]->id = (int64_t)i;
    }
}
