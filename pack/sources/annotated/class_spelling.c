#include "pack/sources/annotated/class_spelling.h"

#include <string.h>
#include <utf8proc.h>

/* In code points. A longer name, or one that is no UTF-8, is compared as it is. */
enum { LONGEST = 256 };

typedef struct spelling {
    utf8proc_int32_t points[LONGEST + 1]; /* utf8proc writes the text over them */
} spelling;

static const char *respell(const char *name, utf8proc_option_t how, spelling *room)
{
    how |= UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    utf8proc_ssize_t count =
        utf8proc_decompose((const uint8_t *)name, 0, room->points, LONGEST, how);
    if (count < 0 || count > LONGEST || utf8proc_reencode(room->points, count, how) < 0)
        return name;
    return (const char *)room->points;
}

void *dlpk_class_map_get(const dlpk_name_map *map, const char *name)
{
    spelling room;
    void *value = dlpk_name_map_get(map, name);
    return value ? value : dlpk_name_map_get(map, respell(name, 0, &room));
}

dlpk_status dlpk_class_map_put(dlpk_name_map *map, const char *name, void *value, dlpk_error *error)
{
    spelling room;
    return dlpk_name_map_put(map, respell(name, 0, &room), value, error);
}

/* NULL for a single letter, whose case is often what tells two classes apart. */
static const char *outline_of(const char *name, spelling *room)
{
    if (respell(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD, room) == name)
        return NULL;
    char *outline = (char *)room->points, *end = outline;
    for (const char *at = outline; *at; at++)
        if (!strchr(" ._-", *at))
            *end++ = *at;
    *end = '\0';
    return end - outline > 1 ? outline : NULL;
}

dlpk_status dlpk_note_lookalike_classes(const char *const *names, size_t count,
                                        const dlpk_listener *listener, dlpk_error *error)
{
    dlpk_name_map seen = {0};
    dlpk_status status = DLPK_OK;
    const char *twin = NULL;
    for (size_t i = 0; i < count && status == DLPK_OK && !twin; i++) {
        spelling room;
        const char *outline = outline_of(names[i], &room);
        if (!outline)
            continue;
        twin = dlpk_name_map_get(&seen, outline);
        if (twin)
            dlpk_listener_note(listener,
                               "'%.60s' and '%.60s' are spelled differently, so they are two "
                               "classes",
                               twin, names[i]);
        status = dlpk_name_map_put(&seen, outline, (void *)names[i], error);
    }
    dlpk_name_map_free(&seen);
    return status;
}
