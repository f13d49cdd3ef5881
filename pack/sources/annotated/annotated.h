/* Images with their labels, held in memory. A parser of label files fills the table, which then
 * serves as its source: it finds the images, numbers the classes and applies --missing, --classes
 * and --on-error. Samples come in the order of their first mention. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_ANNOTATED_H
#define DLPK_PACK_SOURCES_ANNOTATED_ANNOTATED_H

#include "pack/sources/annotated/finder.h"
#include "pack/sources/source.h"

/* Which members of the objects become fields. */
enum {
    DLPK_HAS_BOXES = 1,
    DLPK_HAS_BOX_LABELS = 2,
    DLPK_HAS_ISCROWD = 4,
    DLPK_HAS_AREA = 8,
    DLPK_HAS_DIFFICULT = 16,
    DLPK_HAS_POLYGONS = 32,
    DLPK_HAS_RUN_LENGTHS = 64,
};

/* Its arrays come from dlpk_annotated_copy. */
typedef struct dlpk_object {
    float box[4]; /* x1 y1 x2 y2 */
    int64_t label;
    float area;
    bool iscrowd, difficult;
    const float *keypoints;        /* x, y and visibility of each; NULL gives zeroes */
    const float *points;           /* x and y of each, outline after outline */
    const uint32_t *outline_sizes; /* in points */
    const uint32_t *runs;
    uint32_t outline_count, run_count;
    struct dlpk_object *next;
} dlpk_object;

/* One image. A parser may set the first four members. */
typedef struct dlpk_entry {
    int32_t width, height;      /* that the labels state; 0 if they do not */
    const dlpk_tree_file *mask; /* a PNG, for the field "mask" */
    bool lacks_labels; /* it is listed without any: kept, unless --missing says otherwise */

    const dlpk_tree_file *image; /* NULL if it was not found */
    const char *name;            /* that it was first asked for by */
    const char *problem;         /* see dlpk_annotated_reject */
    dlpk_object *first_object, *last_object;
    struct dlpk_piece *first_piece, *last_piece;
} dlpk_entry;

/* A parser may change these until it finishes the table. They start as zeroes. */
typedef struct dlpk_annotated_traits {
    const char *layout; /* as in dlpk_source; must last, as what dlpk_annotated_copy gives does */
    unsigned has;
    uint32_t keypoint_count; /* of an object; 0 for no such field */
    bool normalised;         /* see dlpk_label_frame */
    /* Without --missing: for images that the labels never mention, and labels without an image.
     * Zero stops. */
    dlpk_missing if_unlabelled, if_imageless;
    /* For the summary. The second are images that labels refer to, but whose names are unknown. */
    uint64_t clipped_boxes, unnamed_images;
} dlpk_annotated_traits;

typedef struct dlpk_annotated dlpk_annotated;

/* `scope` says which of the source's images count, as for a split; NULL takes all. Add no root to
 * the tree after this. */
dlpk_status dlpk_annotated_create(const dlpk_tree *tree, const dlpk_source_options *options,
                                  const dlpk_scope *scope, const dlpk_listener *listener,
                                  dlpk_annotated **out, dlpk_error *error);
void dlpk_annotated_destroy(dlpk_annotated *table);

/* On success the table has become the source. After a failure, destroy it. */
dlpk_status dlpk_annotated_finish(dlpk_annotated *table, dlpk_source **out, dlpk_error *error);

dlpk_annotated_traits *dlpk_annotated_traits_of(dlpk_annotated *table);

/* For looking an image up without making it a sample. */
const dlpk_finder *dlpk_annotated_finder(const dlpk_annotated *table);

/* Memory that lasts as long as the table, copied from `data` or, if that is NULL, zeroes. A NUL
 * follows it. */
void *dlpk_annotated_copy(dlpk_annotated *table, const void *data, size_t size, dlpk_error *error);

/* ---- Samples --------------------------------------------------------------------------------- */

/* The entry of the image that the label file `near` calls `name`, by dlpk_finder_find's rules; one
 * image always gives the same entry. An absent image gives an entry too, which is filled like any
 * other and then counted. Several images that fit equally well are an error. */
dlpk_status dlpk_annotated_find(dlpk_annotated *table, const char *name, const dlpk_tree_file *near,
                                dlpk_entry **out, dlpk_error *error);

/* The same for a file of the tree. */
dlpk_status dlpk_annotated_entry(dlpk_annotated *table, const dlpk_tree_file *image,
                                 dlpk_entry **out, dlpk_error *error);

/* Adds an object of all zeroes, for the caller to fill. It never moves. */
dlpk_status dlpk_annotated_add_object(dlpk_annotated *table, dlpk_entry *entry, dlpk_object **out,
                                      dlpk_error *error);

/* Judges the outcome of reading a label. `error` says where and why, as in "a.txt:3: ...". With
 * --on-error skip, DLPK_ERR_CONTENT and DLPK_ERR_LIMIT become DLPK_OK, and the whole of `entry` is
 * skipped and listed, as an image with an object missing would teach something false. `entry` is
 * NULL where the image is unknown. Every other status is returned. */
dlpk_status dlpk_annotated_reject(dlpk_annotated *table, dlpk_entry *entry, dlpk_status status,
                                  dlpk_error *error);

/* ---- Further fields -------------------------------------------------------------------------- */

/* Adds a field such as "label", "captions" or a table's column. Copies the specification. */
dlpk_status dlpk_annotated_add_field(dlpk_annotated *table, const dlpk_field_spec *spec,
                                     size_t *field, dlpk_error *error);

/* Copies bytes to the end of an entry's value: the number, the text, or further items of a list.
 * In a list of texts each call adds one. An entry that gets none has an empty list, or else null,
 * and the field is made nullable for that. */
dlpk_status dlpk_annotated_append(dlpk_annotated *table, dlpk_entry *entry, size_t field,
                                  const void *data, size_t size, dlpk_error *error);

/* Whether the entry has got anything for the field. */
bool dlpk_entry_has(const dlpk_entry *entry, size_t field);

/* Copies both. "flip_pairs" follows from "keypoint_names" unless it is set. */
dlpk_status dlpk_annotated_set_metadata(dlpk_annotated *table, const char *key, const char *value,
                                        dlpk_error *error);

/* ---- Classes ---------------------------------------------------------------------------------
 * Use one of these two, or neither where labels are numbers without names; --classes then names
 * them. Otherwise it renumbers the objects' labels and all class fields by name. */

/* Gives the next number, from 0, to a class that the source calls `id`. */
dlpk_status dlpk_annotated_declare_class(dlpk_annotated *table, const char *name, int64_t id,
                                         dlpk_error *error);

/* The number to use for a name. In the end such classes are sorted as class folders are. */
dlpk_status dlpk_annotated_class(dlpk_annotated *table, const char *name, int64_t *out,
                                 dlpk_error *error);

#endif
