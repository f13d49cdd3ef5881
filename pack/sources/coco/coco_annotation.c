/* One element of "annotations": a caption, an object, or more about an earlier file's object. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pack/sources/coco/coco_import.h"

/* In pixels. Files that describe one object may have rounded its box differently. */
#define BOX_TOLERANCE 1.0F

/* An object, and which members its annotations gave. */
typedef struct described {
    dlpk_object *object;
    const dlpk_coco_file *last_file;
    bool has_box, has_area;
} described;

/* pycocotools passes these over too. */
static dlpk_status count_orphan(dlpk_coco *coco, const char *image_id, dlpk_error *error)
{
    if (coco->options->missing == DLPK_MISSING_STOP)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "no image has the id %s; add it, or use --missing skip", image_id);
    if (dlpk_name_map_get(&coco->orphans, image_id))
        return DLPK_OK;
    if (coco->traits->unnamed_images++ == 0)
        dlpk_listener_note(coco->listener,
                           "%s: annotations of image ids that it does not list are left out, such "
                           "as %s",
                           dlpk_tree_place(coco->current->file).text, image_id);
    return dlpk_name_map_put(&coco->orphans, image_id, coco, error);
}

static dlpk_status add_caption(dlpk_coco *coco, json_object *caption, dlpk_entry *entry,
                               dlpk_error *error)
{
    if (!json_object_is_type(caption, json_type_string))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "\"caption\" must be a string");
    if (!coco->has_captions)
        DLPK_TRY(dlpk_annotated_add_field(coco->table,
                                          &(dlpk_field_spec){"captions", "texts", NULL},
                                          &coco->captions_field, error));
    coco->has_captions = true;
    return dlpk_annotated_append(coco->table, entry, coco->captions_field,
                                 json_object_get_string(caption),
                                 (size_t)json_object_get_string_len(caption), error);
}

/* A member, unless it is absent, null or an empty list. */
static json_object *given(json_object *item, const char *name)
{
    json_object *value = dlpk_json_member(item, name);
    return json_object_is_type(value, json_type_array) && !dlpk_json_length(value) ? NULL : value;
}

/* Without any categories the ids are the labels. */
static dlpk_status read_category(dlpk_coco *coco, json_object *item, dlpk_coco_category *out,
                                 dlpk_error *error)
{
    *out = (dlpk_coco_category){.label = -1};
    if (coco->categories.size == 0 && !given(item, "category_id"))
        return DLPK_OK;
    dlpk_coco_id id;
    DLPK_TRY(dlpk_coco_read_id(item, "category_id", &id, error));
    const dlpk_coco_category *known = dlpk_name_map_get(&coco->category_by_id, id.text);
    if (known)
        *out = *known;
    else if (coco->categories.size == 0 && id.is_number)
        out->label = id.number;
    else
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "no category has the id %s; add it to \"categories\"", id.text);
    coco->traits->has |= DLPK_HAS_BOX_LABELS;
    return DLPK_OK;
}

/* The corner is added up before it is rounded to a float. */
static dlpk_status read_box(json_object *bbox, float box[4], dlpk_error *error)
{
    double numbers[4];
    bool sound = dlpk_json_length(bbox) == 4;
    for (size_t i = 0; i < 4 && sound; i++) {
        sound = dlpk_json_number(json_object_array_get_idx(bbox, i), &numbers[i]);
        box[i] = sound ? (float)(numbers[i] + (i < 2 ? 0 : numbers[i - 2])) : 0;
        sound = sound && isfinite(box[i]);
    }
    if (!sound)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "\"bbox\" must be the 4 numbers x, y, width and height, not %.100s",
                         json_object_to_json_string(bbox));
    return DLPK_OK;
}

static dlpk_status read_keypoints(dlpk_coco *coco, json_object *list, size_t expected,
                                  dlpk_object *object, dlpk_error *error)
{
    size_t count = dlpk_json_length(list);
    if (count == 0 || count % 3 != 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "\"keypoints\" must be a list with x, y and visibility for each");
    if (coco->most_keypoints == 0)
        coco->most_keypoints = (uint32_t)(count / 3);
    expected = expected ? expected : coco->most_keypoints;
    if (count != 3 * expected)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "it has %zu keypoints, but should have %zu; write 0, 0, 0 for each that "
                         "is not labelled",
                         count / 3, expected);
    coco->traits->keypoint_count = coco->most_keypoints;
    float *keypoints =
        dlpk_annotated_copy(coco->table, NULL, coco->most_keypoints * sizeof(float[3]), error);
    object->keypoints = keypoints;
    return keypoints ? dlpk_coco_read_numbers(list, "keypoints", count, keypoints, error)
                     : DLPK_ERR_MEMORY;
}

static dlpk_status read_details(dlpk_coco *coco, json_object *item, described *d, dlpk_error *error)
{
    json_object *area = given(item, "area"), *iscrowd = given(item, "iscrowd");
    double number;
    if (area && !d->has_area) {
        if (!dlpk_json_number(area, &number))
            return dlpk_fail(error, DLPK_ERR_CONTENT, "\"area\" must be a number, not %.64s",
                             json_object_to_json_string(area));
        d->object->area = (float)number;
        d->has_area = true;
        coco->traits->has |= DLPK_HAS_AREA;
    }
    if (!iscrowd)
        return DLPK_OK;
    if (json_object_is_type(iscrowd, json_type_boolean))
        number = json_object_get_boolean(iscrowd);
    else if (!dlpk_json_number(iscrowd, &number) || (number != 0 && number != 1))
        return dlpk_fail(error, DLPK_ERR_CONTENT, "\"iscrowd\" must be 0 or 1, not %.64s",
                         json_object_to_json_string(iscrowd));
    d->object->iscrowd |= number == 1;
    coco->traits->has |= DLPK_HAS_ISCROWD;
    return DLPK_OK;
}

static dlpk_status fail_disagreeing(const char *what, dlpk_error *error)
{
    return dlpk_fail(
        error, DLPK_ERR_CONTENT,
        "an earlier file gives this id another %s, so the two cannot be joined; choose "
        "the files with --labels",
        what);
}

static dlpk_status add_box(json_object *bbox, described *d, dlpk_error *error)
{
    float box[4];
    DLPK_TRY(read_box(bbox, box, error));
    for (size_t i = 0; i < 4 && d->has_box; i++)
        if (fabsf(box[i] - d->object->box[i]) > BOX_TOLERANCE)
            return fail_disagreeing("box", error);
    if (!d->has_box)
        memcpy(d->object->box, box, sizeof box);
    d->has_box = true;
    return DLPK_OK;
}

/* Of a member that several files give, the first counts. */
static dlpk_status describe(dlpk_coco *coco, json_object *item, const dlpk_coco_category *category,
                            dlpk_entry *entry, described *d, dlpk_error *error)
{
    dlpk_object *object = d->object;
    json_object *bbox = given(item, "bbox"), *mask = given(item, "segmentation");
    json_object *keypoints = given(item, "keypoints");
    if (bbox)
        DLPK_TRY(add_box(bbox, d, error));
    if (mask && object->outline_count == 0 && object->run_count == 0)
        DLPK_TRY(dlpk_coco_read_segmentation(coco, mask, entry, object, error));
    if (keypoints && !object->keypoints)
        DLPK_TRY(read_keypoints(coco, keypoints, category->keypoint_count, object, error));
    DLPK_TRY(read_details(coco, item, d, error));
    if (!d->has_box && !dlpk_coco_derive_box(object, entry, coco->most_keypoints))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "it has no \"bbox\", \"segmentation\", \"keypoints\" or \"caption\"");
    if (!d->has_area)
        object->area = dlpk_coco_derive_area(object);
    coco->traits->has |= DLPK_HAS_BOXES;
    return DLPK_OK;
}

/* Within one file equal ids stay apart, as some tools give every annotation the same. */
static dlpk_status add_object(dlpk_coco *coco, json_object *item, dlpk_entry *entry,
                              dlpk_error *error)
{
    dlpk_coco_category category;
    DLPK_TRY(read_category(coco, item, &category, error));
    dlpk_coco_id id;
    char key[sizeof id.text + 32] = "";
    if (coco->file_count > 1 && dlpk_coco_read_id(item, "id", &id, NULL) == DLPK_OK)
        snprintf(key, sizeof key, "%p %s", (void *)entry, id.text);

    described *earlier = dlpk_name_map_get(&coco->joinable, key);
    if (earlier && earlier->last_file != coco->current) {
        earlier->last_file = coco->current;
        if (earlier->object->label != category.label)
            return fail_disagreeing("category", error);
        return describe(coco, item, &category, entry, earlier, error);
    }
    described fresh = {.last_file = coco->current};
    DLPK_TRY(dlpk_annotated_add_object(coco->table, entry, &fresh.object, error));
    fresh.object->label = category.label;
    DLPK_TRY(describe(coco, item, &category, entry, &fresh, error));
    if (!*key || earlier || coco->current == &coco->files[coco->file_count - 1])
        return DLPK_OK;
    described *kept = dlpk_arena_copy(&coco->joinable.arena, &fresh, sizeof fresh, error);
    return kept ? dlpk_name_map_put(&coco->joinable, key, kept, error) : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_coco_add_annotation(dlpk_coco *coco, json_object *item, dlpk_entry **entry,
                                     dlpk_error *error)
{
    dlpk_coco_id image_id;
    DLPK_TRY(dlpk_coco_read_id(item, "image_id", &image_id, error));
    if (!(*entry = dlpk_name_map_get(&coco->current->images, image_id.text)))
        return count_orphan(coco, image_id.text, error);
    if (dlpk_json_member(item, "segments_info"))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "panoptic segments are not read; pack the instances, or class masks with "
                         "--masks");
    json_object *caption = dlpk_json_member(item, "caption");
    if (caption)
        DLPK_TRY(add_caption(coco, caption, *entry, error));
    if (caption && !given(item, "bbox") && !given(item, "segmentation") &&
        !given(item, "keypoints"))
        return DLPK_OK;
    return add_object(coco, item, *entry, error);
}
