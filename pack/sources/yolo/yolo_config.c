/* The configuration's memory, and Darknet's two plain files. */
#include "pack/sources/yolo/yolo_config.h"

#include <string.h>

#include "format/schema.h"
#include "pack/sources/text/text_file.h"

dlpk_status dlpk_yolo_keep(dlpk_yolo_config *config, const char *text, const char **out,
                           dlpk_error *error)
{
    char *copy = dlpk_strdup(text, error);
    if (!copy)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_buffer_append(&config->strings, &copy, sizeof copy, error);
    if (status == DLPK_OK)
        *out = copy;
    else
        free(copy);
    return status;
}

dlpk_status dlpk_yolo_add_place(dlpk_yolo_config *config, const char *split, const char *path,
                                dlpk_error *error)
{
    dlpk_yolo_place place;
    DLPK_TRY(dlpk_yolo_keep(config, split, &place.split, error));
    DLPK_TRY(dlpk_yolo_keep(config, path, &place.path, error));
    DLPK_TRY(dlpk_buffer_append(&config->place_memory, &place, sizeof place, error));
    config->places = (const dlpk_yolo_place *)config->place_memory.data;
    config->place_count++;
    return DLPK_OK;
}

dlpk_status dlpk_yolo_read_darknet(const char *name, char *text, dlpk_yolo_config *config,
                                   dlpk_error *error)
{
    for (size_t line = 1; text; line++) {
        char *value = dlpk_text_trim(strsep(&text, "\n"));
        if (!*value || *value == '#' || *value == ';')
            continue;
        const char *key = dlpk_text_trim(strsep(&value, "="));
        if (!value)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s:%zu: write a setting as 'names = obj.names'", name, line);
        value = dlpk_text_trim(value);
        if (strcmp(key, "names") == 0)
            DLPK_TRY(dlpk_yolo_keep(config, value, &config->names_file, error));
        if (strcmp(key, "train") == 0 || strcmp(key, "valid") == 0)
            DLPK_TRY(dlpk_yolo_add_place(config, key, value, error));
    }
    return DLPK_OK;
}

dlpk_status dlpk_yolo_read_names(const char *name, char *text, dlpk_yolo_config *config,
                                 dlpk_error *error)
{
    size_t lines = 1;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        lines++;
    if (lines > DLPK_MAX_CLASSES)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "%s is past the limit of %u classes", name,
                         DLPK_MAX_CLASSES);
    config->names = dlpk_alloc_zeroed(lines, sizeof *config->names, error);
    if (!config->names)
        return DLPK_ERR_MEMORY;
    config->class_count = 0;
    for (size_t line = 0; text; line++) {
        const char *class_name = dlpk_text_trim(strsep(&text, "\n"));
        if (!*class_name)
            continue;
        /* Darknet counts a blank line as a class, and other tools do not. */
        if (line > config->class_count)
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "%s:%zu: it is blank, so the numbers of the classes below are "
                             "in doubt; remove it or write a name",
                             name, line);
        DLPK_TRY(dlpk_yolo_keep(config, class_name, &config->names[config->class_count++], error));
    }
    return DLPK_OK;
}

void dlpk_yolo_config_free(dlpk_yolo_config *config)
{
    char **strings = (char **)config->strings.data;
    for (size_t i = 0; i < config->strings.size / sizeof *strings; i++)
        free(strings[i]);
    dlpk_buffer_free(&config->strings);
    dlpk_buffer_free(&config->place_memory);
    free(config->names);
    *config = (dlpk_yolo_config){0};
}
