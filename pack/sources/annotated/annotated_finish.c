/* Turns the filled table into a source: which images are samples, and with what fields. */
#include <inttypes.h>
#include <string.h>

#include "pack/sources/annotated/annotated_table.h"
#include "pack/sources/images/mask_file.h"

static dlpk_missing choose_rule(const dlpk_annotated *table, dlpk_missing by_default)
{
    if (table->options->missing)
        return table->options->missing;
    if (by_default > DLPK_MISSING_STOP)
        return by_default;
    return table->options->skip_bad ? DLPK_MISSING_SKIP : DLPK_MISSING_STOP;
}

static dlpk_status judge_imageless(const dlpk_annotated *table, dlpk_error *error)
{
    uint64_t count = table->base.counts.imageless;
    if (count == 0)
        return DLPK_OK;
    bool none_found = table->entries.size == 0;
    if (!none_found && choose_rule(table, table->traits.if_imageless) != DLPK_MISSING_STOP) {
        dlpk_listener_note(table->listener,
                           "labels without an image are left out (%" PRIu64 ", such as '%s')",
                           count, table->first_absent);
        return DLPK_OK;
    }
    const dlpk_tree_file *near = table->first_absent_near;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s: the image '%.256s' is not in the source (%" PRIu64 " missing in all); %s",
                     near ? dlpk_tree_place(near).text : table->options->paths[0],
                     table->first_absent, count,
                     none_found ? "give the folder of the images as a SOURCE"
                                : "add the images, or leave their labels out with --missing skip");
}

/* Gives an entry to each image that no label mentions. */
static dlpk_status add_unmentioned(dlpk_annotated *table, dlpk_error *error)
{
    const dlpk_tree *tree = table->tree;
    bool *is_mask = dlpk_annotated_copy(table, NULL, tree->file_count, error);
    if (!is_mask)
        return DLPK_ERR_MEMORY;
    size_t count;
    dlpk_entry **entries = dlpk_table_entries(table, &count);
    for (size_t i = 0; i < count; i++)
        if (entries[i]->mask)
            is_mask[entries[i]->mask - tree->files] = true;
    for (size_t i = 0; i < tree->file_count; i++) {
        if (table->by_file[i] || is_mask[i] || !dlpk_finder_has(table->finder, &tree->files[i]))
            continue;
        dlpk_entry *entry;
        DLPK_TRY(dlpk_annotated_entry(table, &tree->files[i], &entry, error));
        entry->lacks_labels = true;
    }
    return DLPK_OK;
}

static dlpk_status judge_unlabelled(dlpk_annotated *table, dlpk_error *error)
{
    size_t mentioned = table->entries.size / sizeof(void *), count, kept = 0, refused = 0;
    DLPK_TRY(add_unmentioned(table, error));
    dlpk_entry **entries = dlpk_table_entries(table, &count);
    const dlpk_entry *example = NULL;
    for (size_t i = 0; i < count; i++) {
        if (entries[i]->lacks_labels && !entries[i]->problem) {
            dlpk_missing rule = choose_rule(table, i < mentioned ? DLPK_MISSING_EMPTY
                                                                 : table->traits.if_unlabelled);
            if (rule == DLPK_MISSING_STOP && refused++ == 0)
                example = entries[i];
            if (rule != DLPK_MISSING_EMPTY) {
                table->base.counts.unlabelled_left_out++;
                continue;
            }
            table->base.counts.unlabelled_kept++;
        }
        entries[kept++] = entries[i];
    }
    table->entries.size = kept * sizeof(void *);
    table->base.sample_count = kept;
    if (example)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no labels (%zu such in all); --missing skip leaves these images "
                         "out, and --missing empty keeps them",
                         dlpk_tree_place(example->image).text, refused);
    if (kept == 0)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s has no image with labels; check the path",
                         table->options->paths[0]);
    return DLPK_OK;
}

static dlpk_status add_mask_field(dlpk_annotated *table, dlpk_error *error)
{
    size_t count, masked = 0;
    dlpk_entry **entries = dlpk_table_entries(table, &count);
    for (size_t i = 0; i < count; i++) {
        masked += entries[i]->mask != NULL;
        if (entries[i]->mask)
            DLPK_TRY(dlpk_mask_probe(table->tree, entries[i]->mask, &table->wide_masks, error));
    }
    table->has_masks = masked > 0;
    if (!table->has_masks)
        return DLPK_OK;
    table->base.counts.maskless_kept = count - masked;
    dlpk_field_spec spec = dlpk_mask_field(table->wide_masks, masked < count);
    return dlpk_buffer_append(&table->fields, &spec, sizeof spec, error);
}

bool dlpk_table_defaults_to_empty(const dlpk_field *field)
{
    bool is_string = field->meaning == DLPK_MEANING_TEXT || field->meaning == DLPK_MEANING_BYTES;
    return !field->nullable && field->list_depth > is_string;
}

static dlpk_status make_nullable(dlpk_annotated *table, dlpk_further_field *field,
                                 dlpk_error *error)
{
    size_t size = strlen(field->spec.type);
    char *type = dlpk_annotated_copy(table, field->spec.type, size + 1, error);
    if (!type)
        return DLPK_ERR_MEMORY;
    type[size] = '?';
    field->spec.type = type;
    field->parsed.nullable = true;
    return DLPK_OK;
}

static dlpk_status add_further_fields(dlpk_annotated *table, dlpk_error *error)
{
    size_t count, field_count, sound = 0;
    dlpk_entry **entries = dlpk_table_entries(table, &count);
    dlpk_further_field *further = dlpk_table_further(table, &field_count);
    /* By field: how many sound entries in a row, from the first, have a value. */
    size_t *streak = dlpk_annotated_copy(table, NULL, field_count * sizeof *streak, error);
    if (!streak)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        if (entries[i]->problem)
            continue;
        for (const dlpk_piece *piece = entries[i]->first_piece; piece; piece = piece->next)
            streak[piece->field] += streak[piece->field] == sound;
        sound++;
    }
    table->first_further = table->fields.size / sizeof(dlpk_field_spec);
    for (size_t i = 0; i < field_count; i++) {
        const dlpk_field *parsed = &further[i].parsed;
        if (streak[i] < sound && !parsed->nullable && !dlpk_table_defaults_to_empty(parsed))
            DLPK_TRY(make_nullable(table, &further[i], error));
        DLPK_TRY(
            dlpk_buffer_append(&table->fields, &further[i].spec, sizeof(dlpk_field_spec), error));
    }
    return DLPK_OK;
}

/* The length of a single top folder that holds all of an archive. */
static size_t measure_wrapping(const dlpk_tree *tree, const dlpk_tree_root *root)
{
    if (root->kind != DLPK_ROOT_ARCHIVE || root->count == 0)
        return 0;
    const char *first = tree->files[root->first].path;
    const char *last = tree->files[root->first + root->count - 1].path;
    size_t size = strcspn(first, "/");
    return first[size] && strncmp(first, last, size + 1) == 0 ? size + 1 : 0;
}

static void locate_sample(const dlpk_source *source, uint64_t number, char *out, size_t capacity)
{
    size_t count;
    dlpk_entry **entries = dlpk_table_entries((const dlpk_annotated *)source, &count);
    dlpk_tree_locate(entries[number]->image, out, capacity);
}

static void destroy(dlpk_source *source)
{
    dlpk_annotated_destroy((dlpk_annotated *)source);
}

dlpk_status dlpk_annotated_finish(dlpk_annotated *table, dlpk_source **out, dlpk_error *error)
{
    DLPK_TRY(judge_imageless(table, error));
    DLPK_TRY(judge_unlabelled(table, error));
    const dlpk_field_spec image = {.name = "image", .type = "image"};
    DLPK_TRY(dlpk_buffer_append(&table->fields, &image, sizeof image, error));
    DLPK_TRY(dlpk_table_add_object_fields(table, error));
    DLPK_TRY(add_mask_field(table, error));
    DLPK_TRY(dlpk_table_number_classes(table, error));
    DLPK_TRY(add_further_fields(table, error));

    const dlpk_tree *tree = table->tree;
    table->wrapping = dlpk_annotated_copy(table, NULL, tree->root_count * sizeof(size_t), error);
    if (!table->wrapping)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < tree->root_count; i++)
        table->wrapping[i] = measure_wrapping(tree, &tree->roots[i]);

    dlpk_source *base = &table->base;
    base->layout = table->traits.layout;
    base->fields = (const dlpk_field_spec *)table->fields.data;
    base->field_count = table->fields.size / sizeof *base->fields;
    base->metadata = (const dlpk_metadata *)table->metadata.data;
    base->metadata_count = table->metadata.size / sizeof *base->metadata;
    base->hidden_count = tree->hidden_count;
    base->counts.clipped_boxes = table->traits.clipped_boxes;
    base->counts.imageless += table->traits.unnamed_images;
    base->read = dlpk_table_read;
    base->locate = locate_sample;
    base->destroy = destroy;
    table->listener = NULL;
    *out = base;
    return DLPK_OK;
}
