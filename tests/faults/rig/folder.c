#include "tests/faults/rig/folder.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/support/testing.h"

static void add_entries(const char *path, folder *out)
{
    DIR *listing = opendir(path);
    CHECK(listing, "cannot list %s", path);
    for (const struct dirent *found; (found = readdir(listing));) {
        if (strcmp(found->d_name, ".") == 0 || strcmp(found->d_name, "..") == 0)
            continue;
        CHECK(out->count < DLPK_COUNT(out->entries), "%s holds too much", path);
        folder_entry *entry = &out->entries[out->count++];
        struct stat info;
        *entry = (folder_entry){.path = dlpk_format(TEST_ERROR, "%s/%s", path, found->d_name)};
        CHECK(entry->path && stat(entry->path, &info) == 0, "cannot find %s", found->d_name);
        entry->is_folder = S_ISDIR(info.st_mode);
        if (entry->is_folder)
            add_entries(entry->path, out);
        else
            entry->content = test_read_file(entry->path);
    }
    closedir(listing);
}

void folder_read(const char *path, folder *out)
{
    folder_free(out);
    add_entries(path, out);
}

void folder_free(folder *f)
{
    for (; f->count > 0; f->count--) {
        free(f->entries[f->count - 1].path);
        dlpk_buffer_free(&f->entries[f->count - 1].content);
    }
}

const folder_entry *folder_find(const folder *f, const char *path)
{
    for (size_t i = 0; i < f->count; i++)
        if (strcmp(f->entries[i].path, path) == 0)
            return &f->entries[i];
    return NULL;
}

bool folder_holds(const folder *f, const folder_entry *entry)
{
    const folder_entry *own = folder_find(f, entry->path);
    size_t size = entry->content.size;
    return own && own->is_folder == entry->is_folder && own->content.size == size &&
           (size == 0 || memcmp(own->content.data, entry->content.data, size) == 0);
}

void folder_restore(const folder *now, const folder *wanted)
{
    for (size_t i = now->count; i-- > 0;)
        if (!folder_holds(wanted, &now->entries[i]))
            CHECK(remove(now->entries[i].path) == 0, "cannot remove %s", now->entries[i].path);
    for (const folder_entry *e = wanted->entries; e < wanted->entries + wanted->count; e++) {
        if (folder_holds(now, e))
            continue;
        if (e->is_folder)
            CHECK(mkdir(e->path, 0700) == 0, "cannot make %s", e->path);
        else
            test_write_file(e->path, e->content.data, e->content.size);
    }
}
