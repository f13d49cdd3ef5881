#include "pack/sources/annotated/split_choice.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/annotated/splits.h"

/* A year or a number may follow the word. */
static dlpk_split meaning_of(const char *name, size_t size)
{
    while (size > 0 && strchr("0123456789_-", name[size - 1]))
        size--;
    return dlpk_split_of_word(name, size);
}

dlpk_split_text dlpk_split_folder(const char *path)
{
    dlpk_split_text name = {""};
    for (const char *slash; !*name.text && (slash = strchr(path, '/')); path = slash + 1)
        if (meaning_of(path, (size_t)(slash - path)))
            snprintf(name.text, sizeof name.text, "%.*s", (int)(slash - path), path);
    return name;
}

dlpk_split_text dlpk_split_of_file(const char *path)
{
    dlpk_split_text name = dlpk_split_folder(path);
    const char *start = dlpk_base_name(path);
    size_t size = *start ? 1 + strspn(start + 1, "abcdefghijklmnopqrstuvwxyz") : 0;
    if (!*name.text && meaning_of(start, size))
        snprintf(name.text, sizeof name.text, "%.*s", (int)size, start);
    return name;
}

typedef struct word {
    const char *text;
    size_t size;
} word;

static bool next_word(const char **list, word *out)
{
    *list += strspn(*list, ", ");
    *out = (word){*list, strcspn(*list, ",")};
    *list += out->size;
    return out->size > 0;
}

static bool is_same(word a, word b)
{
    return a.size == b.size && strncasecmp(a.text, b.text, a.size) == 0;
}

/* A wanted name with a year in it stands for itself alone. */
static bool stands_for(word wanted, word name)
{
    dlpk_split usual = meaning_of(wanted.text, wanted.size);
    return is_same(wanted, name) || (usual && usual == meaning_of(name.text, name.size) &&
                                     strcspn(wanted.text, "0123456789") >= wanted.size);
}

bool dlpk_split_is_among(const char *name, const char *list)
{
    for (word listed; next_word(&list, &listed);)
        if (stands_for(listed, (word){name, strlen(name)}))
            return true;
    return false;
}

bool dlpk_splits_offer(dlpk_splits *splits, const char *name)
{
    bool is_wanted = splits->wanted && dlpk_split_is_among(name, splits->wanted);
    bool is_new = *name != '\0';
    word known;
    for (const char *rest = splits->names; is_new && next_word(&rest, &known);)
        is_new = !is_same(known, (word){name, strlen(name)});
    size_t used = strlen(splits->names), room = sizeof splits->names / (is_wanted ? 1 : 2);
    if (is_new && used + strlen(name) + 3 <= room) {
        stpcpy(stpcpy(splits->names + used, used ? ", " : ""), name);
        splits->count++;
    }
    return is_wanted || !splits->wanted;
}

static bool was_offered(const dlpk_splits *splits, word wanted)
{
    word name;
    for (const char *rest = splits->names; next_word(&rest, &name);)
        if (stands_for(wanted, name))
            return true;
    return false;
}

dlpk_status dlpk_splits_check(const dlpk_splits *splits, const char *source, dlpk_error *error)
{
    if (!splits->wanted && splits->count > 1)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "%s has several splits (%s); choose with --split %.*s, or name several "
                         "with commas between",
                         source, splits->names, (int)strcspn(splits->names, ","), splits->names);
    word wanted;
    for (const char *rest = splits->wanted; rest && next_word(&rest, &wanted);)
        if (!was_offered(splits, wanted))
            return dlpk_fail(error, DLPK_ERR_CONTENT, "%s has no images in a split '%.*s'; %s%s",
                             source, (int)wanted.size, wanted.text,
                             splits->count ? "it has " : "leave --split out", splits->names);
    return DLPK_OK;
}
