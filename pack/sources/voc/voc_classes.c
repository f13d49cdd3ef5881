#include "pack/sources/voc/voc_classes.h"

#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "pack/sources/annotated/class_spelling.h"
#include "pack/sources/text/text_file.h"

static const char *const challenge_classes[] = {
    "background", "aeroplane", "bicycle",     "bird",  "boat",        "bottle", "bus",
    "car",        "cat",       "chair",       "cow",   "diningtable", "dog",    "horse",
    "motorbike",  "person",    "pottedplant", "sheep", "sofa",        "train",  "tvmonitor",
};

static const dlpk_tree_file *find_list(const dlpk_tree *tree)
{
    static const char *const names[] = {"class_names.txt", "labels.txt", "label_list.txt",
                                        "classes.txt"};
    for (size_t n = 0; n < DLPK_COUNT(names); n++)
        for (size_t i = 0; i < tree->file_count; i++)
            if (strcasecmp(dlpk_base_name(tree->files[i].path), names[n]) == 0)
                return &tree->files[i];
    return NULL;
}

static dlpk_status read_list(const dlpk_tree *tree, dlpk_voc_classes *classes, dlpk_error *error)
{
    DLPK_TRY(dlpk_tree_read_text(tree, classes->file, &classes->text, error));
    for (char *rest = (char *)classes->text.data; rest;) {
        const char *name = dlpk_text_trim(strsep(&rest, "\n"));
        /* To labelme this is 255 in a mask, and no class. */
        if (*name && strcmp(name, "__ignore__") != 0)
            DLPK_TRY(dlpk_buffer_append(&classes->pointers, &name, sizeof name, error));
    }
    classes->names = (const char *const *)classes->pointers.data;
    classes->count = classes->pointers.size / sizeof *classes->names;
    return DLPK_OK;
}

dlpk_status dlpk_voc_classes_read(const dlpk_tree *tree, bool has_masks, dlpk_voc_classes *classes,
                                  dlpk_error *error)
{
    classes->file = find_list(tree);
    if (classes->file) {
        DLPK_TRY(read_list(tree, classes, error));
    } else if (has_masks) {
        classes->names = challenge_classes;
        classes->count = DLPK_COUNT(challenge_classes);
    }
    for (size_t i = classes->count; i-- > 0;)
        DLPK_TRY(dlpk_class_map_put(&classes->places, classes->names[i], (void *)&classes->names[i],
                                    error));
    return DLPK_OK;
}

int64_t dlpk_voc_classes_find(const dlpk_voc_classes *classes, const char *name)
{
    const char *const *place = dlpk_class_map_get(&classes->places, name);
    return place ? place - classes->names : -1;
}

void dlpk_voc_classes_free(dlpk_voc_classes *classes)
{
    dlpk_buffer_free(&classes->text);
    dlpk_buffer_free(&classes->pointers);
    dlpk_name_map_free(&classes->places);
    *classes = (dlpk_voc_classes){0};
}
