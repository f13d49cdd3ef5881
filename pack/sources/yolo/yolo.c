#include "pack/sources/yolo/yolo.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/yolo/yolo_layout.h"
#include "pack/sources/yolo/yolo_rows.h"

/* Detection reads so many label files, as the first may be empty. */
enum { MOST_TRIED = 1000 };

typedef struct importer {
    const dlpk_tree *tree;
    const dlpk_source_options *options;
    const dlpk_listener *listener;
    dlpk_yolo_config config;
    dlpk_selection selection;
    dlpk_annotated *table;
    dlpk_role label_role;
    dlpk_buffer text;

    bool has_confidence;
    size_t confidence_field;
    size_t files_read, polygons, polygons_like_poses;
} importer;

/* ---- Which file labels which image ----------------------------------------------------------- */

static bool is_text(const dlpk_tree_file *file, dlpk_role role)
{
    return file->role == role && dlpk_has_extension(file->path, ".txt") &&
           !dlpk_yolo_is_names_file(file);
}

/* The user may have named the configuration alone, and left the labels to be found. */
static dlpk_role find_label_role(const dlpk_tree *tree)
{
    for (size_t i = 0; i < tree->file_count; i++)
        if (is_text(&tree->files[i], DLPK_ROLE_LABELS))
            return DLPK_ROLE_LABELS;
    return DLPK_ROLE_SOURCE;
}

/* Whether a label file is where YOLO looks: at its image's path, or with "labels" for a folder. */
static bool is_in_place(const dlpk_tree_file *label, const dlpk_tree_file *image)
{
    const char *ours = label->path, *theirs = image->path;
    while (strchr(ours, '/') && strchr(theirs, '/')) {
        size_t size = strcspn(ours, "/") + 1;
        if (strncmp(ours, theirs, size) != 0 && strncasecmp(ours, "labels/", size) != 0)
            return false;
        ours += size;
        theirs += strcspn(theirs, "/") + 1;
    }
    return label->root == image->root && !strchr(ours, '/') && !strchr(theirs, '/');
}

static bool any_is_in_place(const importer *y)
{
    for (size_t i = 0; i < y->tree->file_count; i++) {
        const dlpk_tree_file *file = &y->tree->files[i];
        if (!is_text(file, y->label_role))
            continue;
        dlpk_found image = dlpk_selection_namesake(&y->selection, file);
        if (image.file && is_in_place(file, image.file))
            return true;
    }
    return false;
}

/* Whether a file starts with a class number and at least four more numbers. */
static dlpk_status starts_as_yolo(const dlpk_tree *tree, const dlpk_tree_file *file, bool *out,
                                  dlpk_error *error)
{
    dlpk_buffer text = {0};
    dlpk_status status = dlpk_tree_read_text(tree, file, &text, error);
    *out = false;
    if (status == DLPK_OK)
        status = dlpk_yolo_rows_begin_well((char *)text.data, out, error);
    dlpk_buffer_free(&text);
    return status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT ? DLPK_OK : status;
}

/* Captions also lie beside their images, so without a configuration the content must tell. */
static dlpk_status find_clue(const dlpk_selection *images, dlpk_clue *out, dlpk_error *error)
{
    const dlpk_tree *tree = images->tree;
    bool is_described = false;
    for (size_t i = 0; i < tree->file_count && !is_described; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        DLPK_TRY(dlpk_yolo_is_config(tree, file, &is_described, error));
        if (is_described && file->role == DLPK_ROLE_LABELS)
            *out = (dlpk_clue){file, .sure = true};
    }
    for (size_t i = 0, tried = 0; i < tree->file_count && tried < MOST_TRIED && !out->sure; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        if (!dlpk_tree_may_label(tree, file) || !is_text(file, file->role) ||
            !dlpk_selection_namesake(images, file).file)
            continue;
        tried++;
        bool is_yolo = is_described;
        if (!is_yolo)
            DLPK_TRY(starts_as_yolo(tree, file, &is_yolo, error));
        if (is_yolo)
            *out = (dlpk_clue){file, .sure = true};
    }
    return DLPK_OK;
}

dlpk_status dlpk_yolo_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                             dlpk_clue *out, dlpk_error *error)
{
    (void)options;
    bool has_text = tree->has_labels;
    for (size_t i = 0; i < tree->file_count && !has_text; i++)
        has_text = is_text(&tree->files[i], DLPK_ROLE_SOURCE);
    if (!has_text)
        return DLPK_OK;
    dlpk_selection images;
    dlpk_status status = dlpk_selection_init(&images, tree, NULL, error);
    if (status == DLPK_OK)
        status = find_clue(&images, out, error);
    dlpk_selection_free(&images);
    return status;
}

/* ---- Objects --------------------------------------------------------------------------------- */

static dlpk_status copy_floats(importer *y, const double *numbers, size_t count, const float **out,
                               dlpk_error *error)
{
    float *copy = dlpk_annotated_copy(y->table, NULL, count * sizeof *copy, error);
    if (!copy)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        copy[i] = (float)numbers[i];
    *out = copy;
    return DLPK_OK;
}

static dlpk_status add_polygon(importer *y, const dlpk_yolo_row *row, dlpk_object *object,
                               dlpk_error *error)
{
    y->polygons++;
    y->polygons_like_poses += row->resembles_pose;
    dlpk_annotated_traits_of(y->table)->has |= DLPK_HAS_POLYGONS;
    uint32_t size = (uint32_t)row->point_count;
    object->outline_count = 1;
    object->outline_sizes = dlpk_annotated_copy(y->table, &size, sizeof size, error);
    if (!object->outline_sizes)
        return DLPK_ERR_MEMORY;
    return copy_floats(y, row->polygon, 2 * row->point_count, &object->points, error);
}

static dlpk_status add_confidence(importer *y, dlpk_entry *entry, float confidence,
                                  dlpk_error *error)
{
    static const dlpk_field_spec spec = {"confidence", "list<float32>", "objects"};
    if (!y->has_confidence)
        DLPK_TRY(dlpk_annotated_add_field(y->table, &spec, &y->confidence_field, error));
    y->has_confidence = true;
    return dlpk_annotated_append(y->table, entry, y->confidence_field, &confidence,
                                 sizeof confidence, error);
}

static dlpk_status check_class(const importer *y, size_t number, dlpk_error *error)
{
    const dlpk_yolo_config *config = &y->config;
    size_t count = config->class_count;
    if (!config->names && y->options->classes)
        count = y->options->class_count;
    if (count > 0 && number >= count)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "there is no class %zu, as the classes run from 0 to %zu; mend the row "
                         "or the list of names",
                         number, count - 1);
    if (count > 0 && config->names && !config->names[number])
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "class %zu has no name; mend the row or the list of names", number);
    return DLPK_OK;
}

static dlpk_status add_object(importer *y, dlpk_entry *entry, const dlpk_yolo_row *row,
                              dlpk_error *error)
{
    dlpk_object *object;
    DLPK_TRY(check_class(y, (size_t)row->class_number, error));
    DLPK_TRY(dlpk_annotated_add_object(y->table, entry, &object, error));
    entry->lacks_labels = false;
    object->label = row->class_number;
    for (size_t i = 0; i < DLPK_COUNT(object->box); i++)
        object->box[i] = (float)row->box[i];
    dlpk_annotated_traits_of(y->table)->clipped_boxes += row->clipped;
    if (row->polygon)
        DLPK_TRY(add_polygon(y, row, object, error));
    if (row->keypoints)
        DLPK_TRY(copy_floats(y, row->keypoints, 3 * (size_t)y->config.keypoint_count,
                             &object->keypoints, error));
    return row->has_confidence ? add_confidence(y, entry, (float)row->confidence, error) : DLPK_OK;
}

static dlpk_status add_objects(importer *y, dlpk_entry *entry, dlpk_yolo_rows *rows,
                               dlpk_error *error)
{
    for (;;) {
        const dlpk_yolo_row *row;
        DLPK_TRY(dlpk_yolo_rows_next(rows, &row, error));
        if (!row)
            return DLPK_OK;
        DLPK_TRY(add_object(y, entry, row, error));
    }
}

static dlpk_status read_label(importer *y, const dlpk_tree_file *file, dlpk_found image,
                              dlpk_entry **entry, dlpk_error *error)
{
    y->files_read++;
    DLPK_TRY(dlpk_selection_claim(&y->selection, y->table, file, image, entry, error));
    DLPK_TRY(dlpk_tree_read_text(y->tree, file, &y->text, error));
    dlpk_yolo_rows rows = {.text = (char *)y->text.data, .config = &y->config};
    dlpk_status status = add_objects(y, *entry, &rows, error);
    if (status != DLPK_OK)
        dlpk_error_prepend(error, "%s:%zu: ", dlpk_tree_place(file).text, rows.line);
    dlpk_yolo_rows_free(&rows);
    return status;
}

/* Where the layout is YOLO's own, a file elsewhere is a backup, or has lost its image. */
static dlpk_status read_labels(importer *y, dlpk_error *error)
{
    bool in_place_only = y->label_role == DLPK_ROLE_SOURCE && any_is_in_place(y);
    for (size_t i = 0; i < y->tree->file_count; i++) {
        const dlpk_tree_file *file = &y->tree->files[i];
        if (!is_text(file, y->label_role))
            continue;
        DLPK_TRY(dlpk_listener_progress(y->listener, y->tree->file_count, 0, error));
        dlpk_found image = dlpk_selection_namesake(&y->selection, file);
        if (!image.file || (in_place_only && !is_in_place(file, image.file))) {
            bool is_label;
            DLPK_TRY(starts_as_yolo(y->tree, file, &is_label, error));
            if (is_label)
                DLPK_TRY(dlpk_selection_add_imageless(&y->selection, y->table, file, error));
        } else if (dlpk_selection_has(&y->selection, image.file)) {
            dlpk_entry *entry = NULL;
            dlpk_status status = read_label(y, file, image, &entry, error);
            DLPK_TRY(dlpk_annotated_reject(y->table, entry, status, error));
        }
    }
    return DLPK_OK;
}

/* ---- The dataset ----------------------------------------------------------------------------- */

static dlpk_status for_each_image(importer *y,
                                  dlpk_status (*visit)(importer *, dlpk_entry *, dlpk_error *),
                                  dlpk_error *error)
{
    for (size_t i = 0; i < y->tree->file_count; i++) {
        dlpk_entry *entry;
        if (!dlpk_selection_has(&y->selection, &y->tree->files[i]))
            continue;
        DLPK_TRY(dlpk_annotated_entry(y->table, &y->tree->files[i], &entry, error));
        DLPK_TRY(visit(y, entry, error));
    }
    return DLPK_OK;
}

static dlpk_status start_unlabelled(importer *y, dlpk_entry *entry, dlpk_error *error)
{
    (void)y, (void)error;
    entry->lacks_labels = true;
    return DLPK_OK;
}

/* Predictions may be mixed with files that people wrote. */
static dlpk_status fill_confidences(importer *y, dlpk_entry *entry, dlpk_error *error)
{
    if (!dlpk_entry_has(entry, y->confidence_field))
        for (const dlpk_object *object = entry->first_object; object; object = object->next)
            DLPK_TRY(add_confidence(y, entry, NAN, error));
    return DLPK_OK;
}

/* A number without a name keeps its place, so that no other number changes. */
static dlpk_status declare_classes(importer *y, dlpk_error *error)
{
    const dlpk_yolo_config *config = &y->config;
    if (!config->names && y->options->classes)
        return DLPK_OK;
    if (config->class_count == 0)
        dlpk_listener_note(y->listener, "there is no data.yaml or classes.txt with names, so the "
                                        "classes are numbers; name them with --classes");
    for (size_t i = 0; i < config->class_count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i);
        const char *name = config->names && config->names[i] ? config->names[i] : number;
        DLPK_TRY(dlpk_annotated_declare_class(y->table, name, (int64_t)i, error));
    }
    return DLPK_OK;
}

static dlpk_status describe(importer *y, dlpk_error *error)
{
    const dlpk_yolo_config *config = &y->config;
    dlpk_annotated_traits *traits = dlpk_annotated_traits_of(y->table);
    traits->layout = "YOLO labels";
    traits->has = DLPK_HAS_BOXES | DLPK_HAS_BOX_LABELS;
    traits->keypoint_count = config->keypoint_count;
    traits->normalised = true;
    traits->if_imageless = DLPK_MISSING_SKIP;
    if (config->keypoint_names)
        DLPK_TRY(
            dlpk_annotated_set_metadata(y->table, "keypoint_names", config->keypoint_names, error));
    if (config->flip_pairs)
        DLPK_TRY(dlpk_annotated_set_metadata(y->table, "flip_pairs", config->flip_pairs, error));
    return declare_classes(y, error);
}

static dlpk_status import(importer *y, dlpk_source **out, dlpk_error *error)
{
    y->label_role = find_label_role(y->tree);
    DLPK_TRY(dlpk_selection_open_table(&y->selection, y->options, y->listener, &y->table, error));
    DLPK_TRY(describe(y, error));
    DLPK_TRY(for_each_image(y, start_unlabelled, error));
    DLPK_TRY(read_labels(y, error));
    if (y->files_read == 0 && y->options->missing != DLPK_MISSING_EMPTY)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s: none of the images has a label file of its name; give their folder "
                         "with --labels, or pack the images as background with --missing empty",
                         y->options->paths[0]);
    if (y->has_confidence) {
        dlpk_listener_note(y->listener, "rows have a number more than their shape takes, so the "
                                        "last is stored as the field confidence");
        DLPK_TRY(for_each_image(y, fill_confidences, error));
    }
    if (y->polygons > 0 && y->polygons == y->polygons_like_poses)
        dlpk_listener_note(y->listener, "the rows are read as polygons, but could be poses; if "
                                        "they are, give kpt_shape in data.yaml");
    return dlpk_annotated_finish(y->table, out, error);
}

dlpk_status dlpk_yolo_open(dlpk_tree *tree, const dlpk_source_options *options,
                           const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    importer y = {.tree = tree, .options = options, .listener = listener};
    dlpk_status status = dlpk_yolo_survey(tree, options, listener, &y.config, &y.selection, error);
    if (status == DLPK_OK)
        status = import(&y, out, error);
    if (status != DLPK_OK)
        dlpk_annotated_destroy(y.table);
    dlpk_selection_free(&y.selection);
    dlpk_yolo_config_free(&y.config);
    dlpk_buffer_free(&y.text);
    return status;
}
