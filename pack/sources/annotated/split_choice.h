/* Chooses by --split among the splits that a source names itself, by folders, lists or keys. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_SPLIT_CHOICE_H
#define DLPK_PACK_SOURCES_ANNOTATED_SPLIT_CHOICE_H

#include "base/error.h"

typedef struct dlpk_split_text {
    char text[32];
} dlpk_split_text;

/* The first folder in a path that is called like a split, as "valid" and "train2017" are. Empty if
 * there is none. */
dlpk_split_text dlpk_split_folder(const char *path);

/* The same, or else the split that the file's name starts with, as "trainLabels.csv" does. */
dlpk_split_text dlpk_split_of_file(const char *path);

/* Whether `name` is in a list with commas. "val" also stands for "valid" and "val2017". */
bool dlpk_split_is_among(const char *name, const char *list);

/* The splits that a source has. Set `wanted` to the option, and the rest to zeroes. */
typedef struct dlpk_splits {
    const char *wanted;
    char names[512]; /* with commas; those that do not fit are left out, unless they are wanted */
    size_t count;
} dlpk_splits;

/* Notes that the source has this split, and says whether to pack it. An empty name is for what
 * lies in none. */
bool dlpk_splits_offer(dlpk_splits *splits, const char *name);

/* Fails if a wanted split was not offered, or if none is wanted of several. */
dlpk_status dlpk_splits_check(const dlpk_splits *splits, const char *source, dlpk_error *error);

#endif
