/* What the coco*.c files share. A file's members may come in any order, so all files are read once
 * for their images and categories, and then again for their annotations. */
#ifndef DLPK_PACK_SOURCES_COCO_COCO_IMPORT_H
#define DLPK_PACK_SOURCES_COCO_COCO_IMPORT_H

#include "pack/sources/annotated/annotated.h"
#include "pack/sources/text/json.h"
#include "pack/sources/text/name_map.h"

/* An id may be a number or a string. 7, 7.0 and "7" are one id. */
typedef struct dlpk_coco_id {
    char text[256];
    int64_t number;
    bool is_number;
} dlpk_coco_id;

typedef struct dlpk_coco_category {
    const char *name;
    int64_t id, label;
    uint32_t keypoint_count; /* 0 if it names none */
} dlpk_coco_category;

typedef struct dlpk_coco_file {
    const dlpk_tree_file *file;
    dlpk_name_map images; /* entries by id; each file has ids of its own */
    bool has_images;
} dlpk_coco_file;

typedef struct dlpk_coco {
    const dlpk_tree *tree;
    const dlpk_source_options *options;
    const dlpk_listener *listener;
    dlpk_annotated *table;
    dlpk_annotated_traits *traits;
    dlpk_coco_file *files, *current;
    size_t file_count;

    dlpk_name_map listings; /* by entry: the dlpk_coco_listing */
    dlpk_buffer listed;     /* pointers to those */
    bool has_text_ids;

    dlpk_name_map category_by_id;
    dlpk_buffer categories; /* pointers */
    bool has_text_category_ids;
    uint32_t most_keypoints;
    const char *keypoint_names, *skeleton; /* as metadata; NULL if none */
    bool keypoints_differ;                 /* between categories */

    dlpk_name_map joinable; /* by entry and annotation id: objects that a later file may add to */
    dlpk_name_map orphans;  /* the image ids that only annotations have */
    size_t captions_field;
    bool has_captions;
} dlpk_coco;

/* An image as the files list it. */
typedef struct dlpk_coco_listing {
    dlpk_entry *entry;
    const dlpk_coco_file *last_file;
    const char *id;
    int64_t number; /* the id, if that is one */
} dlpk_coco_listing;

/* Appends a dlpk_coco_file for each file that should be read. */
dlpk_status dlpk_coco_choose_files(const dlpk_tree *tree, const dlpk_source_options *options,
                                   const dlpk_listener *listener, dlpk_buffer *out,
                                   dlpk_error *error);

/* All of the following give the cause alone. */
dlpk_status dlpk_coco_read_id(json_object *item, const char *name, dlpk_coco_id *out,
                              dlpk_error *error);

/* These take one element of a list, and leave the image that it concerns in `*entry`. */
typedef dlpk_status dlpk_coco_element_fn(dlpk_coco *coco, json_object *item, dlpk_entry **entry,
                                         dlpk_error *error);
dlpk_coco_element_fn dlpk_coco_add_image, dlpk_coco_add_category, dlpk_coco_add_annotation;

/* Gives the categories their labels, once all are known. */
void dlpk_coco_number_categories(dlpk_coco *coco);

/* Reads a "segmentation" into the object's outlines or runs. */
dlpk_status dlpk_coco_read_segmentation(dlpk_coco *coco, json_object *value, dlpk_entry *entry,
                                        dlpk_object *object, dlpk_error *error);

/* For annotations that lack them: the box around an object's mask or else its keypoints, which is
 * false if it has neither, and the area of its mask or else its box. */
bool dlpk_coco_derive_box(dlpk_object *object, const dlpk_entry *entry, size_t keypoint_count);
float dlpk_coco_derive_area(const dlpk_object *object);

/* Fills `out` from the first `count` elements of a list, or fails naming the member `name`. */
dlpk_status dlpk_coco_read_numbers(json_object *list, const char *name, size_t count, float *out,
                                   dlpk_error *error);

/* 0 for anything but a list. */
static inline size_t dlpk_json_length(const json_object *list)
{
    return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

#endif
