/* Filling the table. */
#include <string.h>

#include "base/names.h"
#include "format/type.h"
#include "pack/sources/annotated/annotated_table.h"
#include "pack/sources/metadata.h"

dlpk_status dlpk_annotated_create(const dlpk_tree *tree, const dlpk_source_options *options,
                                  const dlpk_scope *scope, const dlpk_listener *listener,
                                  dlpk_annotated **out, dlpk_error *error)
{
    dlpk_annotated *table = dlpk_alloc(1, sizeof *table, error);
    if (!table)
        return DLPK_ERR_MEMORY;
    *table = (dlpk_annotated){.tree = tree, .options = options, .listener = listener};
    table->by_file = dlpk_alloc_zeroed(tree->file_count, sizeof(void *), error);
    dlpk_status status = DLPK_ERR_MEMORY;
    if (table->by_file)
        status = dlpk_finder_create(tree, DLPK_ROLE_SOURCE, scope, &table->finder, error);
    if (status == DLPK_OK)
        *out = table;
    else
        dlpk_annotated_destroy(table);
    return status;
}

void dlpk_annotated_destroy(dlpk_annotated *table)
{
    if (!table)
        return;
    dlpk_finder_destroy(table->finder);
    dlpk_arena_free(&table->arena);
    dlpk_name_map_free(&table->absent);
    dlpk_name_map_free(&table->class_by_name);
    dlpk_buffer_free(&table->entries);
    dlpk_buffer_free(&table->further);
    dlpk_buffer_free(&table->metadata);
    dlpk_buffer_free(&table->classes);
    dlpk_buffer_free(&table->fields);
    free(table->by_file);
    free(table);
}

dlpk_annotated_traits *dlpk_annotated_traits_of(dlpk_annotated *table)
{
    return &table->traits;
}

const dlpk_finder *dlpk_annotated_finder(const dlpk_annotated *table)
{
    return table->finder;
}

void *dlpk_annotated_copy(dlpk_annotated *table, const void *data, size_t size, dlpk_error *error)
{
    char *copy = dlpk_arena_take(&table->arena, size + 1, error);
    if (!copy)
        return NULL;
    copy[size] = '\0';
    return data ? memcpy(copy, data, size) : memset(copy, 0, size);
}

static dlpk_status copy_text(dlpk_annotated *table, const char **text, dlpk_error *error)
{
    if (*text && !(*text = dlpk_annotated_copy(table, *text, strlen(*text), error)))
        return DLPK_ERR_MEMORY;
    return DLPK_OK;
}

dlpk_status dlpk_annotated_entry(dlpk_annotated *table, const dlpk_tree_file *image,
                                 dlpk_entry **out, dlpk_error *error)
{
    dlpk_entry **slot = &table->by_file[image - table->tree->files];
    if (!*slot) {
        dlpk_entry fresh = {.image = image};
        if (!(*slot = dlpk_annotated_copy(table, &fresh, sizeof fresh, error)))
            return DLPK_ERR_MEMORY;
        DLPK_TRY(dlpk_buffer_append(&table->entries, slot, sizeof(void *), error));
    }
    *out = *slot;
    return DLPK_OK;
}

static dlpk_status find_absent(dlpk_annotated *table, const char *name, const dlpk_tree_file *near,
                               dlpk_entry **out, dlpk_error *error)
{
    if ((*out = dlpk_name_map_get(&table->absent, name)))
        return DLPK_OK;
    DLPK_TRY(copy_text(table, &name, error));
    if (table->base.counts.imageless++ == 0) {
        table->first_absent = name;
        table->first_absent_near = near;
    }
    *out = dlpk_annotated_copy(table, &(dlpk_entry){.name = name}, sizeof **out, error);
    return *out ? dlpk_name_map_put(&table->absent, name, *out, error) : DLPK_ERR_MEMORY;
}

/* Whether two file names plainly mean two images, as "a/1.jpg" and "b/1.jpg" do. */
static bool name_different_images(const char *a, const char *b)
{
    if (!dlpk_image_extension(a) || !dlpk_image_extension(b))
        return false;
    const char *x = dlpk_base_name(a), *y = dlpk_base_name(b);
    if (x == a || y == b || strncmp(a, "./", 2) == 0 || strncmp(b, "./", 2) == 0)
        return false;
    while (x > a && y > b)
        if (*--x != *--y)
            return true;
    return false;
}

dlpk_status dlpk_annotated_find(dlpk_annotated *table, const char *name, const dlpk_tree_file *near,
                                dlpk_entry **out, dlpk_error *error)
{
    dlpk_found found = dlpk_finder_find(table->finder, name, near);
    if (found.rival)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "'%.256s' could be %s or %s; give the right folder as the SOURCE", name,
                         dlpk_tree_place(found.file).text, dlpk_tree_place(found.rival).text);
    if (!found.file)
        return find_absent(table, name, near, out, error);
    DLPK_TRY(dlpk_annotated_entry(table, found.file, out, error));
    if (!(*out)->name) {
        (*out)->name = name;
        return copy_text(table, &(*out)->name, error);
    }
    if (name_different_images((*out)->name, name))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "both '%.256s' and '%.256s' lead to %s; give the folder that holds them "
                         "all as the SOURCE",
                         (*out)->name, name, dlpk_tree_place(found.file).text);
    return DLPK_OK;
}

dlpk_status dlpk_annotated_add_object(dlpk_annotated *table, dlpk_entry *entry, dlpk_object **out,
                                      dlpk_error *error)
{
    if (!(*out = dlpk_annotated_copy(table, NULL, sizeof **out, error)))
        return DLPK_ERR_MEMORY;
    *(entry->last_object ? &entry->last_object->next : &entry->first_object) = *out;
    entry->last_object = *out;
    return DLPK_OK;
}

dlpk_status dlpk_annotated_reject(dlpk_annotated *table, dlpk_entry *entry, dlpk_status status,
                                  dlpk_error *error)
{
    if (status != DLPK_ERR_CONTENT && status != DLPK_ERR_LIMIT)
        return status;
    if (!table->options->skip_bad) {
        dlpk_error_append(error, "; --on-error skip leaves such samples out");
        return status;
    }
    if (!entry) {
        dlpk_listener_note(table->listener, "skipped %s", error->message);
        table->base.counts.bad_labels++;
        return DLPK_OK;
    }
    if (entry->problem)
        return DLPK_OK;
    entry->problem = error->message;
    return copy_text(table, &entry->problem, error);
}

dlpk_status dlpk_annotated_add_field(dlpk_annotated *table, const dlpk_field_spec *spec,
                                     size_t *field, dlpk_error *error)
{
    dlpk_further_field added = {.spec = *spec};
    DLPK_TRY(dlpk_type_parse(spec->type, &added.parsed, error));
    DLPK_TRY(copy_text(table, &added.spec.name, error));
    DLPK_TRY(copy_text(table, &added.spec.type, error));
    DLPK_TRY(copy_text(table, &added.spec.group, error));
    *field = table->further.size / sizeof added;
    return dlpk_buffer_append(&table->further, &added, sizeof added, error);
}

dlpk_status dlpk_annotated_append(dlpk_annotated *table, dlpk_entry *entry, size_t field,
                                  const void *data, size_t size, dlpk_error *error)
{
    dlpk_piece *piece = dlpk_arena_take(&table->arena, sizeof *piece + size, error);
    if (!piece)
        return DLPK_ERR_MEMORY;
    *piece = (dlpk_piece){.field = field, .size = size};
    if (size > 0)
        memcpy(piece->data, data, size);
    *(entry->last_piece ? &entry->last_piece->next : &entry->first_piece) = piece;
    entry->last_piece = piece;
    return DLPK_OK;
}

bool dlpk_entry_has(const dlpk_entry *entry, size_t field)
{
    for (const dlpk_piece *piece = entry->first_piece; piece; piece = piece->next)
        if (piece->field == field)
            return true;
    return false;
}

dlpk_status dlpk_annotated_set_metadata(dlpk_annotated *table, const char *key, const char *value,
                                        dlpk_error *error)
{
    DLPK_TRY(copy_text(table, &key, error));
    DLPK_TRY(copy_text(table, &value, error));
    return dlpk_metadata_set(&table->metadata, key, value, error);
}
