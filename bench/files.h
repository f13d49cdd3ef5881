/* The raw layout: a folder for each class and a file for each image. */
#ifndef DLPK_BENCH_FILES_H
#define DLPK_BENCH_FILES_H

#include "loader/provider.h"

typedef struct dlpk_listed_file {
    char *path;
    int64_t label;
} dlpk_listed_file;

/* Classes and files are numbered in sorted order, as a pack of the same folder numbers them. */
typedef struct dlpk_file_list {
    dlpk_listed_file *files;
    uint64_t count;
    size_t class_count;
} dlpk_file_list;

/* Free the list also after a failure. */
dlpk_status dlpk_files_list(const char *folder, dlpk_file_list *out, dlpk_error *error);
void dlpk_file_list_free(dlpk_file_list *list);

/* Stores an image. Labels and numbers may have gaps, and only their order is kept. */
dlpk_status dlpk_files_add(const char *folder, uint64_t label, uint64_t number,
                           dlpk_image_format format, const uint8_t *data, size_t size,
                           dlpk_error *error);

/* Lists the folder, as every loader of raw files must before its first batch. */
dlpk_status dlpk_files_provider(const char *folder, dlpk_provider *out, dlpk_error *error);

#endif
