#include "pack/sources/voc/voc.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/annotated/selection.h"
#include "pack/sources/voc/voc_classes.h"
#include "pack/sources/voc/voc_xml.h"

/* Detection looks at the start of so many XML files. */
enum { MOST_TRIED = 64, START_SIZE = 2048 };

typedef struct importer {
    const dlpk_tree *tree;
    const dlpk_source_options *options;
    const dlpk_listener *listener;
    dlpk_selection selection;
    dlpk_annotated *table;
    dlpk_voc_classes classes;
    bool has_masks;

    dlpk_buffer content;
    dlpk_voc_xml xml; /* the file that was parsed last */
} importer;

/* ---- What the files are ---------------------------------------------------------------------- */

static bool is_xml(const dlpk_tree *tree, const dlpk_tree_file *file)
{
    return dlpk_tree_may_label(tree, file) && dlpk_has_extension(file->path, ".xml");
}

static bool is_class_mask(const dlpk_tree_file *file)
{
    return file->role == DLPK_ROLE_SOURCE && dlpk_has_extension(file->path, ".png") &&
           dlpk_path_folder(file->path, "SegmentationClass");
}

/* There are also SegmentationClassAug, SegmentationObjectVisualization and more. */
static bool is_photo(const void *context, const dlpk_tree_file *file)
{
    (void)context;
    return !strcasestr(file->path, "SegmentationClass") &&
           !strcasestr(file->path, "SegmentationObject") &&
           !dlpk_path_folder(file->path, "AnnotationsVisualization");
}

static dlpk_status starts_as_voc(const dlpk_tree *tree, const dlpk_tree_file *file, bool *out,
                                 dlpk_error *error)
{
    char start[START_SIZE + 1];
    size_t size = 0, kept = 0;
    if (!file->problem)
        DLPK_TRY(dlpk_tree_read_part(tree, file, 0, start, START_SIZE, &size, error));
    /* Without its zeroes, UTF-16 reads as ASCII. */
    for (size_t i = 0; i < size; i++)
        if (start[i])
            start[kept++] = start[i];
    start[kept] = '\0';
    const char *tag = strcasestr(start, "<annotation");
    *out = tag && strchr("> \t\r\n/", tag[strlen("<annotation")]);
    return DLPK_OK;
}

dlpk_status dlpk_voc_detect(const dlpk_tree *tree, const dlpk_source_options *options,
                            dlpk_clue *out, dlpk_error *error)
{
    const dlpk_tree_file *mask = NULL;
    bool has_photos = false;
    for (size_t i = 0, tried = 0; i < tree->file_count && !out->sure; i++) {
        const dlpk_tree_file *file = &tree->files[i];
        has_photos |= dlpk_path_folder(file->path, "JPEGImages") != NULL;
        if (is_class_mask(file))
            mask = file;
        if (is_xml(tree, file) && tried++ < MOST_TRIED)
            DLPK_TRY(starts_as_voc(tree, file, &out->sure, error));
        /* A failed export leaves empty files. */
        char first;
        size_t size = 1;
        if (!out->sure && is_xml(tree, file) && tried == 1 && !file->problem)
            DLPK_TRY(dlpk_tree_read_part(tree, file, 0, &first, 1, &size, error));
        if (out->sure || size == 0)
            out->file = file;
    }
    if (!out->sure && mask && has_photos && !tree->has_labels && !options->masks)
        *out = (dlpk_clue){mask, .sure = true};
    return DLPK_OK;
}

/* ---- Image sets ------------------------------------------------------------------------------ */

/* A list "ImageSets/Main/val.txt" is called "val" or "Main/val". */
static bool name_image_set(const dlpk_tree_file *file, bool with_task, dlpk_location *name)
{
    const char *sets = dlpk_path_folder(file->path, "ImageSets");
    if (!sets || !dlpk_has_extension(file->path, ".txt"))
        return false;
    const char *start = with_task ? strchr(sets, '/') + 1 : dlpk_base_name(file->path);
    snprintf(name->text, sizeof name->text, "%.*s", (int)(strlen(start) - strlen(".txt")), start);
    return true;
}

/* The tasks have lists of the same names. The first that has any is meant. */
static const char *default_task(const dlpk_tree *tree)
{
    static const char *const tasks[] = {"Main", "Segmentation"};
    dlpk_location name;
    for (size_t t = 0; t < DLPK_COUNT(tasks); t++)
        for (size_t i = 0; i < tree->file_count; i++)
            if (name_image_set(&tree->files[i], false, &name) &&
                dlpk_path_folder(tree->files[i].path, tasks[t]))
                return tasks[t];
    return "ImageSets";
}

static dlpk_status choose_images(importer *v, dlpk_error *error)
{
    dlpk_splits sets = {.wanted = v->options->split};
    const char *task = default_task(v->tree);
    for (size_t i = 0; i < v->tree->file_count; i++) {
        const dlpk_tree_file *file = &v->tree->files[i];
        dlpk_location name;
        if (!name_image_set(file, true, &name))
            continue;
        if (!sets.wanted || !dlpk_split_is_among(name.text, sets.wanted))
            name_image_set(file, !dlpk_path_folder(file->path, task), &name);
        /* The challenge has lists for each class, too many to offer. */
        bool is_wanted = sets.wanted && dlpk_split_is_among(name.text, sets.wanted);
        if (is_wanted || !strchr(name.text, '_'))
            dlpk_splits_offer(&sets, name.text);
        if (is_wanted)
            DLPK_TRY(dlpk_selection_choose_listed(&v->selection, file, error));
    }
    if (sets.wanted && sets.count > 0)
        return dlpk_splits_check(&sets, v->options->paths[0], error);
    if (sets.count > 1)
        dlpk_listener_note(v->listener, "all images are packed; --split takes one of the sets %s",
                           sets.names);
    return dlpk_selection_choose_by_folder(&v->selection, v->options, error);
}

/* ---- Classes --------------------------------------------------------------------------------- */

static dlpk_status parse(importer *v, const dlpk_tree_file *file, dlpk_error *error)
{
    DLPK_TRY(dlpk_listener_progress(v->listener, v->tree->file_count, 0, error));
    dlpk_status status = dlpk_tree_read(v->tree, file, DLPK_VOC_LARGEST_XML, &v->content, error);
    if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
        dlpk_error_prepend(error, "%s: ", dlpk_tree_place(file).text);
    DLPK_TRY(status);
    return dlpk_voc_xml_parse(dlpk_tree_place(file).text, &v->content, &v->xml, error);
}

static const char *name_at(const importer *v, size_t object)
{
    return (const char *)v->xml.strings.data + v->xml.objects[object].name_at;
}

/* Parses a file for its names alone. If it is broken, that matters only when it is to be packed. */
static dlpk_status parse_names(importer *v, const dlpk_tree_file *file, dlpk_error *error)
{
    dlpk_status status = parse(v, file, error);
    if (status != DLPK_ERR_CONTENT && status != DLPK_ERR_LIMIT)
        return status;
    v->xml.object_count = 0;
    return DLPK_OK;
}

/* A fixed order holds only if it has every name in the source, whichever split is packed. */
static dlpk_status check_fixed_order(importer *v, dlpk_error *error)
{
    size_t named = 0;
    for (size_t i = 0; i < v->tree->file_count && v->classes.count > 0; i++) {
        if (!is_xml(v->tree, &v->tree->files[i]))
            continue;
        DLPK_TRY(parse_names(v, &v->tree->files[i], error));
        named += v->xml.object_count;
        for (size_t j = 0; j < v->xml.object_count && v->classes.count > 0; j++) {
            if (dlpk_voc_classes_find(&v->classes, name_at(v, j)) >= 0)
                continue;
            if (v->classes.file)
                dlpk_listener_note(v->listener, "%s lacks '%s', so the classes are sorted instead",
                                   dlpk_tree_place(v->classes.file).text, name_at(v, j));
            v->classes.count = 0;
        }
    }
    if (named == 0 && !v->classes.file)
        v->classes.count = 0;
    return DLPK_OK;
}

static dlpk_status order_classes(importer *v, dlpk_error *error)
{
    if (v->options->classes)
        return DLPK_OK;
    DLPK_TRY(dlpk_voc_classes_read(v->tree, v->has_masks, &v->classes, error));
    DLPK_TRY(check_fixed_order(v, error));
    for (size_t i = 0; i < v->classes.count; i++)
        DLPK_TRY(dlpk_annotated_declare_class(v->table, v->classes.names[i], (int64_t)i, error));
    if (v->classes.count > 0 && !v->classes.file)
        dlpk_listener_note(v->listener, "boxes are numbered as Pascal VOC's masks are: 0 is the "
                                        "background, and its 20 classes follow");
    if (v->classes.count == 0 && v->has_masks)
        dlpk_listener_note(v->listener, "no list of classes says what the masks' values mean; "
                                        "give one with --classes, with the background first");
    return DLPK_OK;
}

static dlpk_status number_class(importer *v, size_t object, int64_t *out, dlpk_error *error)
{
    if (v->classes.count == 0)
        return dlpk_annotated_class(v->table, name_at(v, object), out, error);
    *out = dlpk_voc_classes_find(&v->classes, name_at(v, object));
    return DLPK_OK;
}

/* So that train and val number their classes alike, though one may lack some. */
static dlpk_status learn_classes(importer *v, const dlpk_tree_file *file, dlpk_error *error)
{
    if (v->options->classes || v->classes.count > 0)
        return DLPK_OK;
    DLPK_TRY(parse_names(v, file, error));
    int64_t number;
    for (size_t i = 0; i < v->xml.object_count; i++)
        DLPK_TRY(number_class(v, i, &number, error));
    return DLPK_OK;
}

/* ---- Annotations ----------------------------------------------------------------------------- */

static dlpk_status fill_entry(importer *v, const dlpk_tree_file *file, dlpk_entry *entry,
                              dlpk_error *error)
{
    if (v->xml.width > 0 && v->xml.height > 0) {
        entry->width = v->xml.width;
        entry->height = v->xml.height;
    }
    entry->lacks_labels = v->xml.object_count == 0;
    for (size_t i = 0; i < v->xml.object_count; i++) {
        const dlpk_voc_object *written = &v->xml.objects[i];
        dlpk_object *object;
        dlpk_status status = dlpk_annotated_add_object(v->table, entry, &object, error);
        if (status == DLPK_OK)
            status = number_class(v, i, &object->label, error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "%s:%zu: ", dlpk_tree_place(file).text, written->line);
            return status;
        }
        memcpy(object->box, written->box, sizeof object->box);
        object->difficult = written->difficult;
    }
    return DLPK_OK;
}

/* Renaming leaves <filename> behind, so it counts only where the file's own name does not tell. */
static dlpk_status find_by_filename(importer *v, const dlpk_tree_file *file, dlpk_found *image,
                                    dlpk_error *error)
{
    DLPK_TRY(parse(v, file, error));
    if (!v->xml.filename)
        return DLPK_OK;
    dlpk_found named = dlpk_finder_find(v->selection.finder, v->xml.filename, file);
    if (named.file && !named.rival && !dlpk_selection_is_claimed(&v->selection, named.file))
        *image = named;
    return DLPK_OK;
}

static dlpk_status read_annotation(importer *v, const dlpk_tree_file *file, dlpk_found image,
                                   dlpk_entry **entry, dlpk_error *error)
{
    if (!image.file) {
        bool is_voc;
        DLPK_TRY(starts_as_voc(v->tree, file, &is_voc, error));
        if (!is_voc)
            return DLPK_OK;
    }
    if (!image.file || image.rival)
        DLPK_TRY(find_by_filename(v, file, &image, error));
    if (!image.file)
        DLPK_TRY(dlpk_selection_add_imageless(&v->selection, v->table, file, error));
    if (!image.file || !dlpk_selection_has(&v->selection, image.file))
        return learn_classes(v, file, error);
    DLPK_TRY(dlpk_selection_claim(&v->selection, v->table, file, image, entry, error));
    DLPK_TRY(parse(v, file, error));
    return fill_entry(v, file, *entry, error);
}

/* Reads either the files that have one image of their name, or the others. */
static dlpk_status read_annotations(importer *v, bool with_namesake, dlpk_error *error)
{
    for (size_t i = 0; i < v->tree->file_count; i++) {
        const dlpk_tree_file *file = &v->tree->files[i];
        if (!is_xml(v->tree, file))
            continue;
        dlpk_annotated_traits_of(v->table)->has =
            DLPK_HAS_BOXES | DLPK_HAS_BOX_LABELS | DLPK_HAS_DIFFICULT;
        dlpk_found image = dlpk_selection_namesake(&v->selection, file);
        if (with_namesake != (image.file && !image.rival))
            continue;
        dlpk_entry *entry = NULL;
        dlpk_status status = read_annotation(v, file, image, &entry, error);
        DLPK_TRY(dlpk_annotated_reject(v->table, entry, status, error));
    }
    return DLPK_OK;
}

static dlpk_status attach_masks(importer *v, dlpk_error *error)
{
    bool has_boxes = dlpk_annotated_traits_of(v->table)->has != 0;
    for (size_t i = 0; i < v->tree->file_count; i++) {
        const dlpk_tree_file *file = &v->tree->files[i];
        if (!is_class_mask(file))
            continue;
        dlpk_found image = dlpk_selection_namesake(&v->selection, file);
        if (!image.file)
            DLPK_TRY(dlpk_selection_add_imageless(&v->selection, v->table, file, error));
        if (!image.file || !dlpk_selection_has(&v->selection, image.file))
            continue;
        dlpk_entry *entry;
        DLPK_TRY(dlpk_annotated_entry(v->table, image.file, &entry, error));
        if (image.rival || entry->mask)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s does not belong to one image alone; remove or rename what else "
                             "has its name",
                             dlpk_tree_place(file).text);
        entry->mask = file;
        entry->lacks_labels = has_boxes && !dlpk_selection_is_claimed(&v->selection, image.file);
    }
    return DLPK_OK;
}

static dlpk_status import(importer *v, dlpk_source **out, dlpk_error *error)
{
    bool has_xml = false;
    for (size_t i = 0; i < v->tree->file_count; i++) {
        v->has_masks |= is_class_mask(&v->tree->files[i]);
        has_xml |= is_xml(v->tree, &v->tree->files[i]);
    }
    if (!has_xml && !v->has_masks && !v->options->masks)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no XML files; name the folder of the annotations with --labels",
                         v->options->paths[0]);
    DLPK_TRY(dlpk_selection_init(&v->selection, v->tree, &(dlpk_scope){is_photo, NULL}, error));
    DLPK_TRY(choose_images(v, error));
    DLPK_TRY(dlpk_selection_open_table(&v->selection, v->options, v->listener, &v->table, error));
    dlpk_annotated_traits *traits = dlpk_annotated_traits_of(v->table);
    traits->layout = "Pascal VOC annotations";
    traits->if_unlabelled = has_xml || v->has_masks ? DLPK_MISSING_SKIP : DLPK_MISSING_EMPTY;
    DLPK_TRY(order_classes(v, error));
    DLPK_TRY(read_annotations(v, true, error));
    DLPK_TRY(read_annotations(v, false, error));
    if (!v->options->masks)
        DLPK_TRY(attach_masks(v, error));
    return dlpk_annotated_finish(v->table, out, error);
}

dlpk_status dlpk_voc_open(dlpk_tree *tree, const dlpk_source_options *options,
                          const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    importer v = {.tree = tree, .options = options, .listener = listener};
    dlpk_status status = import(&v, out, error);
    if (status != DLPK_OK)
        dlpk_annotated_destroy(v.table);
    dlpk_selection_free(&v.selection);
    dlpk_voc_classes_free(&v.classes);
    dlpk_voc_xml_free(&v.xml);
    dlpk_buffer_free(&v.content);
    return status;
}
