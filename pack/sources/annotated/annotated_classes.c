/* The table's classes: their names, order and numbers. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "format/schema.h"
#include "pack/sources/annotated/annotated_table.h"
#include "pack/sources/annotated/class_spelling.h"
#include "pack/sources/text/text_number.h"

typedef struct numbering {
    dlpk_annotated *table;
    dlpk_named_class **classes; /* by the parser's numbers */
    size_t count;
    int64_t *final; /* likewise; -1 where --classes lacks the name */
} numbering;

static dlpk_status add_class(dlpk_annotated *table, const char *name, int64_t id, dlpk_error *error)
{
    dlpk_named_class fresh = {.id = id, .number = (int64_t)(table->classes.size / sizeof(void *))};
    if (fresh.number == DLPK_MAX_CLASSES)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "there are more than %u classes", DLPK_MAX_CLASSES);
    fresh.name = dlpk_annotated_copy(table, name, strlen(name), error);
    dlpk_named_class *added = dlpk_annotated_copy(table, &fresh, sizeof fresh, error);
    if (!fresh.name || !added)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_buffer_append(&table->classes, &added, sizeof(void *), error));
    return dlpk_class_map_put(&table->class_by_name, name, added, error);
}

/* Filters and --classes need distinct names. The later class keeps the plain one, as Roboflow puts
 * an unused parent of the same name first. */
static dlpk_status rename_earlier(dlpk_annotated *table, dlpk_named_class *earlier,
                                  dlpk_error *error)
{
    char *name = dlpk_format(error, "%s (%" PRId64 ")", earlier->name, earlier->id);
    const char *kept = name ? dlpk_annotated_copy(table, name, strlen(name), error) : NULL;
    free(name);
    if (!kept)
        return DLPK_ERR_MEMORY;
    dlpk_listener_note(table->listener, "two classes are called '%s', so the first becomes '%s'",
                       earlier->name, kept);
    earlier->name = kept;
    return dlpk_class_map_put(&table->class_by_name, kept, earlier, error);
}

dlpk_status dlpk_annotated_declare_class(dlpk_annotated *table, const char *name, int64_t id,
                                         dlpk_error *error)
{
    table->classes_declared = true;
    dlpk_named_class *earlier = dlpk_class_map_get(&table->class_by_name, name);
    if (earlier)
        DLPK_TRY(rename_earlier(table, earlier, error));
    return add_class(table, name, id, error);
}

dlpk_status dlpk_annotated_class(dlpk_annotated *table, const char *name, int64_t *out,
                                 dlpk_error *error)
{
    const dlpk_named_class *known = dlpk_class_map_get(&table->class_by_name, name);
    *out = known ? known->number : (int64_t)(table->classes.size / sizeof(void *));
    return known ? DLPK_OK : add_class(table, name, *out, error);
}

static int compare_classes(const void *left, const void *right, void *by_value)
{
    const dlpk_named_class *a = *(dlpk_named_class *const *)left;
    const dlpk_named_class *b = *(dlpk_named_class *const *)right;
    if (*(const bool *)by_value && a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void sort_classes(dlpk_named_class **classes, size_t count)
{
    bool by_value = true;
    for (size_t i = 0; i < count && by_value; i++)
        by_value = dlpk_text_to_integer(classes[i]->name, &classes[i]->id);
    qsort_r(classes, count, sizeof(void *), compare_classes, &by_value);
}

static dlpk_status number_own(const numbering *n, dlpk_error *error)
{
    dlpk_annotated *table = n->table;
    dlpk_named_class **order =
        dlpk_annotated_copy(table, n->classes, n->count * sizeof(void *), error);
    const char **names = dlpk_annotated_copy(table, NULL, n->count * sizeof *names, error);
    int64_t *ids = dlpk_annotated_copy(table, NULL, n->count * sizeof *ids, error);
    if (!order || !names || !ids)
        return DLPK_ERR_MEMORY;
    if (!table->classes_declared)
        sort_classes(order, n->count);
    for (size_t i = 0; i < n->count; i++) {
        names[i] = order[i]->name;
        ids[i] = order[i]->id;
        n->final[order[i]->number] = (int64_t)i;
    }
    table->base.classes = names;
    table->base.class_ids = table->classes_declared ? ids : NULL;
    table->base.class_count = n->count;
    return table->classes_declared
               ? DLPK_OK
               : dlpk_note_lookalike_classes(names, n->count, table->listener, error);
}

/* A list without ids leaves the classes their own, provided that the source knows them all. */
static dlpk_status number_by_list(const numbering *n, dlpk_error *error)
{
    dlpk_source *base = &n->table->base;
    int64_t *ids = dlpk_annotated_copy(n->table, NULL, base->class_count * sizeof *ids, error);
    if (!ids)
        return DLPK_ERR_MEMORY;
    size_t known = 0;
    for (size_t i = 0; i < n->count; i++)
        n->final[i] = -1;
    for (size_t i = 0; i < base->class_count; i++) {
        const dlpk_named_class *c = dlpk_class_map_get(&n->table->class_by_name, base->classes[i]);
        if (c) {
            n->final[c->number] = (int64_t)i;
            ids[i] = c->id;
            known++;
        }
    }
    if (!base->class_ids && n->table->classes_declared && known == base->class_count)
        base->class_ids = ids;
    return DLPK_OK;
}

static dlpk_status renumber(const numbering *n, int64_t *label, dlpk_error *error)
{
    if (*label < 0 || (uint64_t)*label >= n->count)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "there is no class %" PRId64 "; the classes run from 0 to %zu", *label,
                         n->count - 1);
    if (n->final[*label] >= 0) {
        *label = n->final[*label];
        return DLPK_OK;
    }
    const dlpk_source *base = &n->table->base;
    const char *name = n->classes[*label]->name;
    dlpk_nearest nearest = {.word = name, .size = strlen(name)};
    for (size_t i = 0; i < base->class_count; i++)
        dlpk_nearest_offer(&nearest, base->classes[i]);
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "the class '%s' is not in the --classes list, %s '%s'; add it there", name,
                     nearest.best ? "whose nearest name is" : "which starts with",
                     nearest.best ? nearest.best : base->classes[0]);
}

static dlpk_status renumber_entry(const numbering *n, dlpk_entry *entry, dlpk_error *error)
{
    if (n->table->traits.has & DLPK_HAS_BOX_LABELS)
        for (dlpk_object *object = entry->first_object; object; object = object->next)
            DLPK_TRY(renumber(n, &object->label, error));
    size_t count;
    const dlpk_further_field *further = dlpk_table_further(n->table, &count);
    for (dlpk_piece *piece = entry->first_piece; piece; piece = piece->next)
        if (further[piece->field].parsed.meaning == DLPK_MEANING_CLASS)
            for (size_t i = 0; i < piece->size / sizeof(int64_t); i++)
                DLPK_TRY(renumber(n, (int64_t *)piece->data + i, error));
    return DLPK_OK;
}

static dlpk_status renumber_all(const numbering *n, dlpk_error *error)
{
    size_t count;
    dlpk_entry **entries = dlpk_table_entries(n->table, &count);
    for (size_t i = 0; i < count; i++) {
        dlpk_status status = entries[i]->problem ? DLPK_OK : renumber_entry(n, entries[i], error);
        if (status != DLPK_OK && !n->table->options->skip_bad)
            dlpk_error_prepend(error, "%s: ", dlpk_tree_place(entries[i]->image).text);
        DLPK_TRY(dlpk_annotated_reject(n->table, entries[i], status, error));
    }
    return DLPK_OK;
}

static bool has_classes(const dlpk_annotated *table)
{
    size_t count;
    const dlpk_further_field *further = dlpk_table_further(table, &count);
    for (size_t i = 0; i < count; i++)
        if (further[i].parsed.meaning == DLPK_MEANING_CLASS)
            return true;
    return table->traits.has & DLPK_HAS_BOX_LABELS || table->has_masks || table->tree->has_masks;
}

dlpk_status dlpk_table_number_classes(dlpk_annotated *table, dlpk_error *error)
{
    const dlpk_source_options *options = table->options;
    if (options->classes && !has_classes(table))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "these labels have no classes for --classes to name; leave it out");
    table->base.classes = options->classes;
    table->base.class_ids = options->class_ids;
    table->base.class_count = options->class_count;

    numbering n = {table, (dlpk_named_class **)table->classes.data,
                   table->classes.size / sizeof(void *), NULL};
    if (n.count == 0)
        return DLPK_OK;
    if (!(n.final = dlpk_annotated_copy(table, NULL, n.count * sizeof *n.final, error)))
        return DLPK_ERR_MEMORY;
    DLPK_TRY(options->classes ? number_by_list(&n, error) : number_own(&n, error));
    return renumber_all(&n, error);
}
