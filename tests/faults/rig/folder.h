/* The content of a small folder, to compare it and to put it back. */
#ifndef DLPK_TESTS_FAULTS_RIG_FOLDER_H
#define DLPK_TESTS_FAULTS_RIG_FOLDER_H

#include "base/memory.h"

typedef struct folder_entry {
    char *path;
    bool is_folder;
    dlpk_buffer content;
} folder_entry;

/* A folder comes before what it holds. */
typedef struct folder {
    folder_entry entries[64];
    size_t count;
} folder;

void folder_read(const char *path, folder *out);
void folder_free(folder *f);

/* The entry of that path, or NULL. */
const folder_entry *folder_find(const folder *f, const char *path);
bool folder_holds(const folder *f, const folder_entry *entry);

/* Changes the disk, which holds `now`, to hold `wanted`. */
void folder_restore(const folder *now, const folder *wanted);

#endif
