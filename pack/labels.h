/* Keeps a sample's labels on its image, whatever packing does to that. */
#ifndef DLPK_PACK_LABELS_H
#define DLPK_PACK_LABELS_H

#include "format/record.h"
#include "pack/label_map.h"

/* Working memory for one sample at a time, on one thread. The schema must outlive it. */
typedef struct dlpk_label_mover {
    const dlpk_schema *schema;
    uint64_t *group_rows;
    dlpk_arena arena;
} dlpk_label_mover;

typedef struct dlpk_label_counts {
    uint64_t boxes, empty_boxes;
    uint64_t boxes_outside;   /* not wholly within the image */
    uint64_t boxes_in_pixels; /* that reach further than normalised ones can */
    uint64_t masks, masks_with_255;
    int64_t highest_mask_value; /* 255 aside, which usually means "ignore" */
} dlpk_label_counts;

void dlpk_label_counts_add(dlpk_label_counts *sum, const dlpk_label_counts *more);

/* Whether any field is measured in pixels. */
bool dlpk_labels_follow_image(const dlpk_schema *schema);

/* Free the mover even if this fails. */
dlpk_status dlpk_label_mover_init(dlpk_label_mover *mover, const dlpk_schema *schema,
                                  dlpk_error *error);
void dlpk_label_mover_free(dlpk_label_mover *mover);

/* Checks the labels among `values` and puts them through `map`, which starts from the size in
 * pixels even if coordinates are `normalised`. They are valid until the next call. */
dlpk_status dlpk_labels_move(dlpk_label_mover *mover, const dlpk_label_map *map, bool normalised,
                             dlpk_record_value *values, dlpk_label_counts *counts,
                             dlpk_error *error);

#endif
