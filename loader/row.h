/* One row on its way into a batch. The files row*.c share this, and each has a part of the way. */
#ifndef DLPK_LOADER_ROW_H
#define DLPK_LOADER_ROW_H

#include "loader/draft.h"

/* A row is made of one sample, or with a mosaic of one for each tile. The first is its own. */
typedef struct dlpk_row {
    dlpk_draft *draft;
    const dlpk_recipe *recipe;
    dlpk_tools *tools; /* with a cursor on each of the samples, and a plan for each view */
    uint32_t number;
    dlpk_place place;
    bool valid;
    bool has_room;      /* the batch's tensors were shaped for a row like this one */
    int32_t tile_count; /* of the view that has most */
    int32_t tile;       /* the one in work, to which a failure is put down */
    uint64_t samples[DLPK_MAX_TILES];
    dlpk_image_info infos[DLPK_MAX_TILES]; /* of the images that the plans are for */
} dlpk_row;

/* ---- In loader/row.c ---- */

/* Puts the name of the sample in work in front of a failure. The provider's have it already. */
dlpk_status dlpk_row_named(const dlpk_row *row, dlpk_status status, dlpk_error *error);

/* Makes the plans, for the images in `field`. */
dlpk_status dlpk_row_plan(dlpk_row *row, size_t field, dlpk_error *error);

/* Turns to a tile and reads a field of its sample; or an output's, which may refuse a null. */
dlpk_status dlpk_row_read(dlpk_row *row, int32_t tile, size_t field, dlpk_value *out,
                          dlpk_error *error);
dlpk_status dlpk_row_read_output(dlpk_row *row, int32_t tile, const dlpk_output *output,
                                 dlpk_value *out, dlpk_error *error);

/* The row's part of the tensor of an output that needs a survey. */
dlpk_room dlpk_row_room(const dlpk_row *row, const dlpk_output *output);

/* ---- In loader/row_objects.c ---- */

/* Finds the objects that each plan leaves, for the calls below. */
dlpk_status dlpk_row_move_objects(dlpk_row *row, dlpk_error *error);
dlpk_status dlpk_row_write_objects(dlpk_row *row, const dlpk_output *output, dlpk_error *error);

/* ---- In loader/row_pixels.c ---- */

dlpk_status dlpk_row_write_mask(dlpk_row *row, const dlpk_output *output, dlpk_error *error);
dlpk_status dlpk_row_write_instance_masks(dlpk_row *row, const dlpk_output *output,
                                          dlpk_error *error);

/* Hands the images to the back end. It may change the plans, so it comes last. */
dlpk_status dlpk_row_stage_images(dlpk_row *row, dlpk_error *error);

#endif
