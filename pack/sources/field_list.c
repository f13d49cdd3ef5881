#include "pack/sources/field_list.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

static bool is_taken(const dlpk_field_spec *specs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(specs[i].name, name) == 0)
            return true;
    return !*name || dlpk_field_name_is_reserved(name);
}

void dlpk_field_list_clean_name(char *name)
{
    char *out = name;
    for (size_t at = 0, size = strlen(name), length; at < size; at += length) {
        char escaped[4 * 4 + 1];
        length = DLPK_MAX(dlpk_utf8_length(name + at, size - at), 1);
        if (dlpk_text_escape(escaped, sizeof escaped, name + at, length) == length)
            out = mempcpy(out, escaped, length);
        else
            *out++ = '_';
    }
    *out = '\0';
}

const char *dlpk_field_list_name(dlpk_tree *tree, const dlpk_field_spec *specs, size_t count,
                                 const char *wanted, size_t size, dlpk_error *error)
{
    char *name = dlpk_tree_keep(tree, dlpk_alloc_zeroed(size + count + 2, 1, error), error);
    if (!name)
        return NULL;
    memcpy(name, wanted, size);
    dlpk_field_list_clean_name(name);
    size = strlen(name);
    while (is_taken(specs, count, name))
        memcpy(name + size++, "_", 2);
    return name;
}

dlpk_status dlpk_field_list_allow_null(dlpk_tree *tree, dlpk_field_spec *spec, uint64_t lacking,
                                       uint64_t total, const dlpk_listener *listener,
                                       dlpk_error *error)
{
    if (spec->type[strlen(spec->type) - 1] == '?')
        return DLPK_OK;
    dlpk_listener_note(listener,
                       "%" PRIu64 " of %" PRIu64 " samples have no '%s', so it is null there; "
                       "--filter 'has(%s)' leaves them out",
                       lacking, total, spec->name, spec->name);
    spec->type = dlpk_tree_keep(tree, dlpk_format(error, "%s?", spec->type), error);
    return spec->type ? DLPK_OK : DLPK_ERR_MEMORY;
}

void dlpk_field_list_note_unmoved(const dlpk_listener *listener, const char *name)
{
    static const char *const hints[] = {"box", "keypoint", "mask", "polygon"};
    for (size_t i = 0; i < DLPK_COUNT(hints); i++) {
        if (!strcasestr(name, hints[i]))
            continue;
        dlpk_listener_note(listener,
                           "'%s' is stored as plain numbers, which no crop, flip or shrinking "
                           "moves with the image",
                           name);
        return;
    }
}

dlpk_status dlpk_field_list_name_classes(dlpk_source *source, const dlpk_source_options *options,
                                         dlpk_error *error)
{
    if (!options->classes)
        return DLPK_OK;
    bool has_classes = false;
    for (size_t i = 0; i < source->field_count; i++)
        has_classes |= strstr(source->fields[i].type, "class") != NULL;
    if (!has_classes)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has no labels for --classes to name; leave the option out",
                         options->paths[0]);
    source->classes = options->classes;
    source->class_ids = options->class_ids;
    source->class_count = options->class_count;
    return DLPK_OK;
}
