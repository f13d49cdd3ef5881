#include "unpack/paths.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { LONGEST_EXTENSION = 16 };

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

/* A folder is kept with its final slash, and a file without. */
static bool is_taken(const dlpk_paths *paths, char *path, bool as_folder)
{
    size_t size = strlen(path);
    memcpy(path + size, as_folder ? "/" : "\0", 2);
    bool taken = tfind(path, &paths->taken, compare_paths) != NULL;
    path[size] = '\0';
    return taken;
}

static dlpk_status take(dlpk_paths *paths, const char *path, dlpk_error *error)
{
    char *copy = dlpk_strdup(path, error);
    char **kept = copy ? tsearch(copy, &paths->taken, compare_paths) : NULL;
    if (!kept || *kept != copy)
        free(copy);
    return kept ? DLPK_OK : dlpk_fail_memory(error);
}

dlpk_status dlpk_paths_take(dlpk_paths *paths, const char *name, bool *was_free, dlpk_error *error)
{
    *was_free = tfind(name, &paths->taken, compare_paths) == NULL;
    return take(paths, name, error);
}

/* Writes a name with `mark` before its extension, cutting its stem to what file systems allow. */
static void write_name(char *out, const char *name, size_t size, const char *mark)
{
    const char *dot = memrchr(name, '.', size);
    size_t extension = dot ? (size_t)(name + size - dot) : 0;
    if (extension > LONGEST_EXTENSION)
        extension = 0;
    size_t stem = size - extension, room = NAME_MAX - extension - strlen(mark);
    if (stem > room)
        for (stem = room; stem > room - 3 && (name[stem] & 0xC0) == 0x80;)
            stem--;
    sprintf(out, "%.*s%s%.*s", (int)stem, name, mark, (int)extension, name + size - extension);
}

static dlpk_status add_folder(dlpk_paths *paths, char *path, const char *name, size_t size,
                              dlpk_error *error)
{
    char *end = path + strlen(path), mark[32] = "";
    write_name(end, name, size, mark);
    for (uint64_t tries = 1; is_taken(paths, path, false); tries++) {
        snprintf(mark, sizeof mark, "~%" PRIu64, tries);
        write_name(end, name, size, mark);
    }
    memcpy(end + strlen(end), "/", 2);
    return take(paths, path, error);
}

static dlpk_status add_file(dlpk_paths *paths, char *path, const char *name, size_t size,
                            uint64_t number, dlpk_error *error)
{
    char *end = path + strlen(path), mark[32] = "";
    for (;;) {
        write_name(end, name, size, mark);
        if (!is_taken(paths, path, false) && !is_taken(paths, path, true))
            return take(paths, path, error);
        snprintf(mark, sizeof mark, "~%" PRIu64, number++);
    }
}

dlpk_status dlpk_paths_claim(dlpk_paths *paths, const char *wanted, uint64_t number,
                             char out[PATH_MAX], dlpk_error *error)
{
    const char *name = NULL;
    size_t name_size = 0;
    *out = '\0';
    while (*wanted) {
        const char *part = wanted;
        size_t size = strcspn(part, "/");
        wanted += size + (part[size] == '/');
        if (size == 0 || (size == 1 && *part == '.'))
            continue;
        bool has_room = strlen(out) + 2 * (NAME_MAX + 2) < PATH_MAX;
        if (name && has_room)
            DLPK_TRY(add_folder(paths, out, name, name_size, error));
        name = size == 2 && memcmp(part, "..", 2) == 0 ? "__" : part;
        name_size = size;
    }
    return name ? add_file(paths, out, name, name_size, number, error)
                : add_file(paths, out, "_", 1, number, error);
}

void dlpk_paths_free(dlpk_paths *paths)
{
    tdestroy(paths->taken, free);
    paths->taken = NULL;
}
