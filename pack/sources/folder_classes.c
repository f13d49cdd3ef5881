#include "pack/sources/folder_classes.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

static bool is_whole_number(const char *name)
{
    name += *name == '-';
    size_t digits = strspn(name, "0123456789");
    return digits > 0 && digits < 19 && !name[digits];
}

static int compare_as_text(const void *left, const void *right)
{
    const dlpk_class_folder *const *a = left, *const *b = right;
    return strcmp((*a)->name, (*b)->name);
}

static int compare_by_value(const void *left, const void *right)
{
    const dlpk_class_folder *const *a = left, *const *b = right;
    long long x = strtoll((*a)->name, NULL, 10), y = strtoll((*b)->name, NULL, 10);
    return x != y ? (x > y) - (x < y) : compare_as_text(left, right);
}

/* Returns whether the order differs from torchvision's. */
static bool sort_folders(dlpk_class_folder **sorted, size_t count)
{
    bool numeric = true, differs = false;
    for (size_t i = 0; i < count; i++)
        numeric = numeric && is_whole_number(sorted[i]->name);
    qsort(sorted, count, sizeof(void *), numeric ? compare_by_value : compare_as_text);
    for (size_t i = 1; i < count; i++)
        differs = differs || compare_as_text(&sorted[i - 1], &sorted[i]) > 0;
    return differs;
}

/* As in "val", "Train" and "test2017". */
static bool is_split_name(const char *name)
{
    static const char *const splits[] = {"train",      "training", "val",    "valid",
                                         "validation", "test",     "testing"};
    size_t size = strcspn(name, "0123456789");
    for (size_t i = 0; i < DLPK_COUNT(splits); i++)
        if (size == strlen(splits[i]) && strncasecmp(name, splits[i], size) == 0)
            return true;
    return false;
}

/* One such name among others is a class: many datasets have pictures of trains. */
static dlpk_status refuse_splits(dlpk_class_folder *const *sorted, size_t count, dlpk_error *error)
{
    const dlpk_class_folder *first = NULL, *second = NULL;
    bool has_others = false;
    for (size_t i = 0; i < count; i++) {
        if (sorted[i]->image_count == 0)
            continue;
        if (!is_split_name(sorted[i]->name))
            has_others = true;
        else if (!first)
            first = sorted[i];
        else if (!second && sorted[i]->rank != first->rank)
            second = sorted[i];
    }
    if (!first || (has_others && !second))
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s: '%s%s%s' would become %s, but such names mean the splits of a dataset; "
                     "pack each split's folder on its own (from an archive, after unpacking it), "
                     "or confirm the classes with --classes",
                     first->source, first->name, second ? "' and '" : "",
                     second ? second->name : "", second ? "classes" : "the only class");
}

static void note_empty_classes(dlpk_class_folder *const *sorted, size_t count,
                               const dlpk_listener *listener)
{
    const char *example = NULL;
    size_t empty = 0;
    uint64_t images = 0;
    for (size_t i = 0; i < count; i++) {
        images += sorted[i]->image_count;
        if (i + 1 < count && sorted[i + 1]->rank == sorted[i]->rank)
            continue;
        if (images == 0 && empty++ == 0)
            example = sorted[i]->name;
        images = 0;
    }
    if (example)
        dlpk_listener_note(listener,
                           "class folders without images keep their class numbers (%zu, such as "
                           "'%s'); remove any that is no class",
                           empty, example);
}

static dlpk_status refuse_unlisted(const dlpk_class_folder *folder,
                                   const dlpk_source_options *options, dlpk_error *error)
{
    dlpk_nearest nearest = {.word = folder->name, .size = strlen(folder->name)};
    for (size_t i = 0; i < options->class_count; i++)
        dlpk_nearest_offer(&nearest, options->classes[i]);
    return dlpk_fail(error, DLPK_ERR_CONTENT,
                     "%s: the class folder '%s' is not in the --classes list, %s '%s'; list each "
                     "folder's exact name on a line of its own",
                     folder->source, folder->name,
                     nearest.best ? "whose nearest name is" : "which starts with",
                     nearest.best ? nearest.best : options->classes[0]);
}

static dlpk_status number_by_list(dlpk_class_folder **sorted, size_t count,
                                  const dlpk_source_options *options, const dlpk_listener *listener,
                                  dlpk_error *error)
{
    qsort(sorted, count, sizeof(void *), compare_as_text);
    const char *example = NULL;
    size_t unused = 0;
    for (size_t number = 0; number < options->class_count; number++) {
        const dlpk_class_folder *wanted = &(dlpk_class_folder){.name = options->classes[number]};
        dlpk_class_folder **found =
            bsearch(&wanted, sorted, count, sizeof(void *), compare_as_text);
        while (found && found > sorted && compare_as_text(found - 1, &wanted) == 0)
            found--;
        uint64_t images = 0;
        for (; found && found < sorted + count && compare_as_text(found, &wanted) == 0; found++) {
            (*found)->number = (int64_t)number;
            images += (*found)->image_count;
        }
        if (images == 0 && unused++ == 0)
            example = options->classes[number];
    }
    for (size_t i = 0; i < count; i++)
        if (sorted[i]->number < 0 && sorted[i]->image_count > 0)
            return refuse_unlisted(sorted[i], options, error);
    if (example)
        dlpk_listener_note(listener,
                           "%zu of the %zu listed classes %s no images here, such as '%s'", unused,
                           options->class_count, unused == 1 ? "has" : "have", example);
    return DLPK_OK;
}

static dlpk_status number_sorted(dlpk_class_folder **sorted, size_t count,
                                 const dlpk_source_options *options, const dlpk_listener *listener,
                                 dlpk_buffer *names, dlpk_error *error)
{
    bool differs = sort_folders(sorted, count);
    int64_t rank = -1;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_as_text(&sorted[i - 1], &sorted[i]) != 0) {
            DLPK_TRY(dlpk_buffer_append(names, &sorted[i]->name, sizeof(char *), error));
            rank++;
        }
        sorted[i]->rank = rank;
        sorted[i]->number = options->classes ? -1 : rank;
    }
    if (options->classes)
        return number_by_list(sorted, count, options, listener, error);

    DLPK_TRY(refuse_splits(sorted, count, error));
    if (differs)
        dlpk_listener_note(listener, "the class names are numbers, so they are ordered by value; "
                                     "torchvision orders them as text, with 10 before 2");
    if (rank == 0)
        dlpk_listener_note(listener,
                           "'%s' is the only class; if the classes are inside that folder, pack "
                           "the folder itself",
                           sorted[0]->name);
    note_empty_classes(sorted, count, listener);
    return DLPK_OK;
}

dlpk_status dlpk_class_folders_number(dlpk_class_folder *folders, size_t count,
                                      const dlpk_source_options *options,
                                      const dlpk_listener *listener, dlpk_buffer *names,
                                      dlpk_error *error)
{
    dlpk_class_folder **sorted = dlpk_alloc(count, sizeof(void *), error);
    if (!sorted)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &folders[i];
    dlpk_status status = number_sorted(sorted, count, options, listener, names, error);
    free(sorted);
    return status;
}
