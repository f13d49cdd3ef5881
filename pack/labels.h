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

typedef struct dlpk_box_counts {
    uint64_t all, outside, empty; /* outside: not wholly within the image */
} dlpk_box_counts;

/* Whether any field is measured in pixels. */
bool dlpk_labels_follow_image(const dlpk_schema *schema);

/* Free the mover even if this fails. */
dlpk_status dlpk_label_mover_init(dlpk_label_mover *mover, const dlpk_schema *schema,
                                  dlpk_error *error);
void dlpk_label_mover_free(dlpk_label_mover *mover);

/* Checks the labels among `values` and puts them through `map`, which starts from the size in
 * pixels even if coordinates are `normalised`. They are valid until the next call. */
dlpk_status dlpk_labels_move(dlpk_label_mover *mover, const dlpk_label_map *map, bool normalised,
                             dlpk_record_value *values, dlpk_box_counts *boxes, dlpk_error *error);

#endif
