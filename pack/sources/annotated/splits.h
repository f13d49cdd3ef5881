/* The splits of a dataset, as paths name them. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_SPLITS_H
#define DLPK_PACK_SOURCES_ANNOTATED_SPLITS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum dlpk_split {
    DLPK_SPLIT_NONE,
    DLPK_SPLIT_TRAIN,
    DLPK_SPLIT_VAL,
    DLPK_SPLIT_TEST,
} dlpk_split;

/* What `size` bytes mean that are one word, such as "Train" or "validation". */
dlpk_split dlpk_split_of_word(const char *word, size_t size);

/* By the last word such as "Train", "val2017" or "validation" in a path, or in its folders. */
dlpk_split dlpk_split_of_path(const char *path);
dlpk_split dlpk_split_of_folders(const char *path);

/* "train", "val" or "test". */
const char *dlpk_split_name(dlpk_split split);

/* Whether --split `name` asks for a path that is of `split`. A plain "val" takes every spelling;
 * any other name, such as "val2017" or "fold1", must be a word of the path. */
bool dlpk_split_selects(const char *name, const char *path, dlpk_split split);

#endif
