#include "pack/sources/annotated/splits.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"
#include "base/names.h"

static const struct {
    const char *word;
    dlpk_split split;
} spellings[] = {
    {"train", DLPK_SPLIT_TRAIN},  {"training", DLPK_SPLIT_TRAIN}, {"val", DLPK_SPLIT_VAL},
    {"valid", DLPK_SPLIT_VAL},    {"validation", DLPK_SPLIT_VAL}, {"test", DLPK_SPLIT_TEST},
    {"testing", DLPK_SPLIT_TEST},
};

dlpk_split dlpk_split_of_word(const char *word, size_t size)
{
    for (size_t i = 0; i < DLPK_COUNT(spellings); i++)
        if (size == strlen(spellings[i].word) && strncasecmp(word, spellings[i].word, size) == 0)
            return spellings[i].split;
    return DLPK_SPLIT_NONE;
}

static dlpk_split find_last(const char *text, const char *end)
{
    dlpk_split last = DLPK_SPLIT_NONE;
    for (size_t size; text < end; text += DLPK_MAX(size, 1)) {
        for (size = 0; isalpha((unsigned char)text[size]);)
            size++;
        dlpk_split split = dlpk_split_of_word(text, size);
        last = split ? split : last;
    }
    return last;
}

dlpk_split dlpk_split_of_path(const char *path)
{
    return find_last(path, path + strlen(path));
}

dlpk_split dlpk_split_of_folders(const char *path)
{
    return find_last(path, dlpk_base_name(path));
}

const char *dlpk_split_name(dlpk_split split)
{
    return split == DLPK_SPLIT_TRAIN ? "train" : split == DLPK_SPLIT_VAL ? "val" : "test";
}

bool dlpk_split_selects(const char *name, const char *path, dlpk_split split)
{
    dlpk_split plain = dlpk_split_of_word(name, strlen(name));
    return plain ? plain == split : dlpk_has_word(path, name, strlen(name));
}
