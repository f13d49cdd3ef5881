/* What describes a YOLO dataset: Ultralytics' data.yaml, or Darknet's obj.data and obj.names. */
#ifndef DLPK_PACK_SOURCES_YOLO_YOLO_CONFIG_H
#define DLPK_PACK_SOURCES_YOLO_YOLO_CONFIG_H

#include "base/memory.h"

/* A split has one or more places: folders of images, or text files that list images. */
typedef struct dlpk_yolo_place {
    const char *split, *path;
} dlpk_yolo_place;

/* Start from all zeroes. */
typedef struct dlpk_yolo_config {
    const char *path;       /* the dataset's folder, or NULL */
    const char *names_file; /* where the names are instead, or NULL */
    const char **names;     /* by class number; NULL where a number is left out */
    size_t class_count;     /* 0 if unknown; `names` may be NULL even so */
    const dlpk_yolo_place *places;
    size_t place_count;
    uint32_t keypoint_count, keypoint_values; /* kpt_shape, or zeroes */
    const char *flip_pairs;                   /* flip_idx as "1-2,3-4", or NULL */
    const char *keypoint_names;               /* one a line, or NULL */

    dlpk_buffer place_memory, strings;
} dlpk_yolo_config;

/* Each reads decoded text, which it may rewrite. Messages start with `name`. */
dlpk_status dlpk_yolo_read_yaml(const char *name, char *text, dlpk_yolo_config *config,
                                dlpk_error *error);
dlpk_status dlpk_yolo_read_darknet(const char *name, char *text, dlpk_yolo_config *config,
                                   dlpk_error *error);
dlpk_status dlpk_yolo_read_names(const char *name, char *text, dlpk_yolo_config *config,
                                 dlpk_error *error);
void dlpk_yolo_config_free(dlpk_yolo_config *config);

/* For those readers. The first copies a text into the configuration's own memory. */
dlpk_status dlpk_yolo_keep(dlpk_yolo_config *config, const char *text, const char **out,
                           dlpk_error *error);
dlpk_status dlpk_yolo_add_place(dlpk_yolo_config *config, const char *split, const char *path,
                                dlpk_error *error);

#endif
