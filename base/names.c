#include "base/names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

const char *dlpk_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* What systems leave among users' files. Several of them hold thumbnails or deleted pictures. */
static bool is_litter(const char *name, size_t size)
{
    static const char *const names[] = {
        "__MACOSX",
        "__pycache__",
        "lost+found",
        "@eaDir",
        "#recycle",
        "$RECYCLE.BIN",
        "System Volume Information",
    };
    for (size_t i = 0; i < DLPK_COUNT(names); i++)
        if (size == strlen(names[i]) && strncasecmp(name, names[i], size) == 0)
            return true;
    return false;
}

bool dlpk_is_hidden(const char *path)
{
    while (*path) {
        size_t size = strcspn(path, "/");
        if (*path == '.' || is_litter(path, size))
            return true;
        path += size + (path[size] == '/');
    }
    return false;
}

static size_t find_extension(const char *path, const char *const *extensions, size_t count)
{
    size_t size = strlen(path);
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(extensions[i]);
        if (length < size && strcasecmp(path + size - length, extensions[i]) == 0)
            return length;
    }
    return 0;
}

size_t dlpk_image_extension(const char *path)
{
    static const char *const extensions[] = {
        ".jpg", ".jpeg", ".png",  ".webp", ".jpe",  ".jfif", ".mpo", ".gif", ".bmp",
        ".tif", ".tiff", ".heic", ".heif", ".avif", ".jxl",  ".jp2", ".ppm", ".pgm",
    };
    return find_extension(path, extensions, DLPK_COUNT(extensions));
}

size_t dlpk_archive_extension(const char *path)
{
    static const char *const extensions[] = {
        ".tar",    ".zip", ".tar.gz",  ".tgz",  ".tar.bz2", ".tbz2",
        ".tar.xz", ".txz", ".tar.zst", ".tzst", ".tar.lz4",
    };
    return find_extension(path, extensions, DLPK_COUNT(extensions));
}

size_t dlpk_label_extension(const char *path)
{
    static const char *const extensions[] = {
        ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".lst", ".yaml", ".yml", ".xml",
    };
    return find_extension(path, extensions, DLPK_COUNT(extensions));
}

bool dlpk_has_extension(const char *path, const char *extension)
{
    return find_extension(path, &extension, 1) > 0;
}

const char *dlpk_path_folder(const char *path, const char *name)
{
    size_t size = strlen(name);
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1)
        if ((size_t)(slash - path) == size && strncasecmp(path, name, size) == 0)
            return path;
    return NULL;
}

static bool is_word_edge(unsigned char before, unsigned char after)
{
    return !isalnum(before) || !isalnum(after) || (islower(before) && isupper(after));
}

bool dlpk_has_word(const char *text, const char *word, size_t size)
{
    for (const char *at = text; *at && size > 0; at++)
        if (strncasecmp(at, word, size) == 0 && is_word_edge(at[size - 1], at[size]) &&
            (at == text || is_word_edge(at[-1], at[0])))
            return true;
    return false;
}
