#include "pack/sources/table/table.h"

#include <string.h>

#include "pack/sources/annotated/split_choice.h"
#include "pack/sources/table/table_fields.h"

typedef enum use { UNNAMED, OF_OTHER_SPLIT, NAMED } use;

typedef struct image_state {
    use use;
    size_t last_row;
} image_state;

typedef struct importer {
    dlpk_sheet sheet;
    dlpk_finder *finder;
    dlpk_buffer files;
    image_state *images; /* one for each of the tree's files */
    dlpk_found *found;   /* one for each row */
    size_t *earlier;
    size_t split_column;

    dlpk_annotated *table;
    dlpk_table_labels labels;
    dlpk_table_boxes boxes;
    dlpk_table_fields fields;
    size_t label_field;
    size_t labels_without_box;
} importer;

/* ---- Rows and their images ------------------------------------------------------------------- */

static bool is_wanted(const importer *t, size_t row)
{
    return !t->split_column ||
           dlpk_split_is_among(dlpk_grid_text(&t->sheet.grid, row, t->split_column),
                               t->sheet.options->split);
}

static dlpk_status check_split(importer *t, bool by_name, dlpk_error *error)
{
    const dlpk_source_options *options = t->sheet.options;
    if (!options->split)
        return DLPK_OK;
    t->split_column = dlpk_sheet_column(&t->sheet, DLPK_COLUMN_SPLIT);
    dlpk_location name = dlpk_tree_place(dlpk_sheet_file(&t->sheet, 0));
    if (!t->split_column)
        return by_name ? DLPK_OK
                       : dlpk_fail(error, DLPK_ERR_CONTENT,
                                   "%s has no column of splits; name one with --column split=NAME, "
                                   "or leave --split out",
                                   name.text);
    dlpk_splits splits = {.wanted = options->split};
    for (size_t row = 0; row < t->sheet.grid.row_count; row++)
        dlpk_splits_offer(&splits, dlpk_grid_text(&t->sheet.grid, row, t->split_column));
    return dlpk_splits_check(&splits, name.text, error);
}

/* An image's boxes usually follow each other, and need only one search. */
static bool repeats_name(const importer *t, size_t row)
{
    return row > 0 && dlpk_sheet_file(&t->sheet, row) == dlpk_sheet_file(&t->sheet, row - 1) &&
           strcmp(dlpk_grid_text(&t->sheet.grid, row, 0),
                  dlpk_grid_text(&t->sheet.grid, row - 1, 0)) == 0;
}

static dlpk_status find_images(importer *t, dlpk_error *error)
{
    const dlpk_tree *tree = t->sheet.tree;
    size_t row_count = t->sheet.grid.row_count;
    t->images = dlpk_alloc_zeroed(tree->file_count, sizeof *t->images, error);
    t->found = dlpk_alloc_zeroed(row_count, sizeof *t->found, error);
    t->earlier = dlpk_alloc(row_count, sizeof *t->earlier, error);
    if (!t->images || !t->found || !t->earlier)
        return DLPK_ERR_MEMORY;
    for (size_t row = 0; row < row_count; row++) {
        const char *name = dlpk_grid_text(&t->sheet.grid, row, 0);
        DLPK_TRY(dlpk_listener_progress(t->sheet.listener, tree->file_count, 0, error));
        t->earlier[row] = DLPK_NO_ROW;
        if (repeats_name(t, row))
            t->found[row] = t->found[row - 1];
        else if (*name)
            t->found[row] = dlpk_finder_find(t->finder, name, dlpk_sheet_file(&t->sheet, row));
        if (!t->found[row].file)
            continue;
        image_state *image = &t->images[t->found[row].file - tree->files];
        if (!is_wanted(t, row)) {
            image->use = DLPK_MAX(image->use, OF_OTHER_SPLIT);
            continue;
        }
        if (image->use == NAMED)
            t->earlier[row] = image->last_row;
        *image = (image_state){NAMED, row};
    }
    return DLPK_OK;
}

/* The images of other splits do not count as images without labels. */
static bool is_in_scope(const void *context, const dlpk_tree_file *file)
{
    const importer *t = context;
    use u = t->images[file - t->sheet.tree->files].use;
    if (u != UNNAMED || !t->sheet.options->split)
        return u != OF_OTHER_SPLIT;
    dlpk_split_text split = dlpk_split_folder(file->path);
    return !*split.text || dlpk_split_is_among(split.text, t->sheet.options->split);
}

static dlpk_status find_entry(importer *t, size_t row, dlpk_entry **out, dlpk_error *error)
{
    const char *name = dlpk_grid_text(&t->sheet.grid, row, 0);
    dlpk_found found = t->found[row];
    if (found.rival)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "'%.200s' fits both %s and %s; write more of its path, or give only the "
                         "folder that is meant as the SOURCE",
                         name, found.file->path, found.rival->path);
    if (found.file && repeats_name(t, row))
        return dlpk_annotated_entry(t->table, found.file, out, error);
    if (found.file || t->sheet.options->missing > DLPK_MISSING_STOP)
        return dlpk_annotated_find(t->table, name, dlpk_sheet_file(&t->sheet, row), out, error);
    bool is_number = *name && !name[strspn(name, "0123456789")];
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "the source has no image '%.200s'%s; mend the row, or leave such rows out "
                     "with --missing skip",
                     name, is_number ? " (leading zeros count)" : "");
}

/* ---- Labels ---------------------------------------------------------------------------------- */

static dlpk_status add_labels(importer *t, size_t row, dlpk_entry *entry, dlpk_error *error)
{
    const dlpk_table_labels *labels = &t->labels;
    if (labels->count == 0)
        return DLPK_OK;
    size_t earlier = dlpk_table_earlier_value(&t->fields, row, labels->column);
    if (earlier != DLPK_NO_ROW && dlpk_table_cells_agree(&t->fields, row, earlier, labels->column))
        return DLPK_OK;
    if (!labels->is_several && dlpk_entry_has(entry, t->label_field))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "line %zu gives this image another label; remove one, or keep both with "
                         "--column labels=%.60s",
                         dlpk_grid_row_at(&t->sheet.grid, earlier)->line,
                         t->sheet.columns[labels->column].name);
    return dlpk_annotated_append(t->table, entry, t->label_field, labels->numbers,
                                 labels->count * sizeof *labels->numbers, error);
}

static bool has_box_label(const importer *t, size_t row)
{
    return t->boxes.has && !t->labels.is_several && t->labels.column &&
           *dlpk_grid_text(&t->sheet.grid, row, t->labels.column);
}

static dlpk_status add_row(importer *t, size_t row, dlpk_entry **entry, dlpk_error *error)
{
    /* Rows that are not packed still count for the classes, so that train and val agree. A label
     * without a box, such as "no finding", is no class. */
    bool is_stray = false;
    if (has_box_label(t, row))
        DLPK_TRY(dlpk_table_boxes_are_absent(&t->boxes, row, &is_stray, error));
    t->labels.count = 0;
    if (!is_stray && (is_wanted(t, row) || !t->sheet.options->classes))
        DLPK_TRY(dlpk_table_labels_read(&t->labels, t->table, row, error));
    if (is_wanted(t, row))
        DLPK_TRY(find_entry(t, row, entry, error));
    /* A row whose image is absent has been counted, and is left out whatever else it says. */
    if (!*entry || !t->found[row].file)
        return DLPK_OK;
    t->labels_without_box += is_stray;
    if (t->boxes.has) {
        DLPK_TRY(dlpk_table_boxes_add(&t->boxes, &t->labels, row, t->table, *entry, error));
        (*entry)->lacks_labels = !(*entry)->first_object;
    } else if (t->labels.column) {
        DLPK_TRY(add_labels(t, row, *entry, error));
        (*entry)->lacks_labels = !dlpk_entry_has(*entry, t->label_field);
    }
    return dlpk_table_fields_add(&t->fields, row, *entry, error);
}

static dlpk_status describe(importer *t, dlpk_error *error)
{
    const dlpk_table_labels *labels = &t->labels;
    dlpk_annotated_traits *traits = dlpk_annotated_traits_of(t->table);
    traits->layout = t->boxes.has ? "a table of boxes" : "a table of labels";
    traits->has = t->boxes.has | (t->boxes.has && labels->column ? DLPK_HAS_BOX_LABELS : 0);
    traits->normalised = t->boxes.normalised;
    traits->if_unlabelled = DLPK_MISSING_SKIP;
    if (labels->column && !t->boxes.has) {
        static const dlpk_field_spec one = {"label", "class", NULL};
        static const dlpk_field_spec several = {"multi_label", "classes", NULL};
        DLPK_TRY(dlpk_annotated_add_field(t->table, labels->is_several ? &several : &one,
                                          &t->label_field, error));
        if (labels->is_several && labels->is_numeric && !t->sheet.options->classes)
            DLPK_TRY(dlpk_table_labels_declare(labels, t->table, error));
    }
    t->fields = (dlpk_table_fields){&t->sheet, t->table, &t->boxes, t->earlier, NULL};
    return dlpk_table_fields_declare(&t->fields, error);
}

static dlpk_status add_rows(importer *t, dlpk_error *error)
{
    for (size_t row = 0; row < t->sheet.grid.row_count; row++) {
        dlpk_entry *entry = NULL;
        dlpk_status status = add_row(t, row, &entry, error);
        if (status != DLPK_OK)
            dlpk_error_prepend(error, "%s: ", dlpk_sheet_place(&t->sheet, row).text);
        DLPK_TRY(dlpk_annotated_reject(t->table, entry, status, error));
    }
    if (t->labels_without_box > 0)
        dlpk_listener_note(t->sheet.listener,
                           "rows with a label but no box (%zu) stand for an image without objects",
                           t->labels_without_box);
    return DLPK_OK;
}

static dlpk_status import(importer *t, dlpk_source **out, dlpk_error *error)
{
    dlpk_sheet *sheet = &t->sheet;
    bool by_name;
    DLPK_TRY(dlpk_finder_create(sheet->tree, DLPK_ROLE_SOURCE, NULL, &t->finder, error));
    sheet->finder = t->finder;
    DLPK_TRY(dlpk_table_choose_files(sheet->tree, t->finder, sheet->options, &t->files, &by_name,
                                     error));
    const dlpk_tree_file *const *files = (const dlpk_tree_file *const *)t->files.data;
    for (size_t i = 0; i < t->files.size / sizeof(void *); i++)
        DLPK_TRY(dlpk_sheet_add(sheet, files[i], error));
    DLPK_TRY(dlpk_sheet_assign_roles(sheet, error));
    DLPK_TRY(check_split(t, by_name, error));
    DLPK_TRY(dlpk_table_labels_init(&t->labels, sheet, error));
    if (by_name && sheet->options->split && t->labels.column && !t->labels.is_numeric &&
        !sheet->options->classes)
        dlpk_listener_note(sheet->listener, "the classes are this split's own; so that the splits "
                                            "agree, pack the others with --classes");
    DLPK_TRY(dlpk_table_boxes_init(&t->boxes, sheet, error));
    DLPK_TRY(find_images(t, error));
    DLPK_TRY(dlpk_annotated_create(sheet->tree, sheet->options, &(dlpk_scope){is_in_scope, t},
                                   sheet->listener, &t->table, error));
    DLPK_TRY(describe(t, error));
    DLPK_TRY(add_rows(t, error));
    return dlpk_annotated_finish(t->table, out, error);
}

dlpk_status dlpk_table_open(dlpk_tree *tree, const dlpk_source_options *options,
                            const dlpk_listener *listener, dlpk_source **out, dlpk_error *error)
{
    importer t = {.sheet = {.tree = tree, .options = options, .listener = listener}};
    dlpk_status status = import(&t, out, error);
    if (status != DLPK_OK)
        dlpk_annotated_destroy(t.table);
    dlpk_table_fields_free(&t.fields);
    dlpk_table_boxes_free(&t.boxes);
    dlpk_table_labels_free(&t.labels);
    dlpk_sheet_free(&t.sheet);
    dlpk_finder_destroy(t.finder);
    dlpk_buffer_free(&t.files);
    free(t.images);
    free(t.found);
    free(t.earlier);
    return status;
}
