/* Applies what follows a plan's tiles: its passes and its patches.
 *
 *     dlpk_target output = dlpk_pipeline_target(pipeline, &plan, memory), first[DLPK_MAX_TILES];
 *     dlpk_retouch_begin(&retoucher, &plan, &output, first, error);
 *     for each tile: dlpk_render(renderer, &plan.tiles[i], &rows[i], &first[i], error);
 *     dlpk_retouch_finish(&retoucher, renderer, &plan, &output, error);
 */
#ifndef DLPK_TRANSFORM_RETOUCH_H
#define DLPK_TRANSFORM_RETOUCH_H

#include "transform/render.h"

/* Working memory for one picture at a time, on one thread. Start from all zeroes but for `cpu`. */
typedef struct dlpk_retoucher {
    dlpk_cpu cpu;
    dlpk_planes pictures[DLPK_MAX_TILES * DLPK_MAX_PASSES]; /* that the passes take */
    dlpk_buffer memory[DLPK_MAX_TILES * DLPK_MAX_PASSES], scratch;
} dlpk_retoucher;

void dlpk_retoucher_free(dlpk_retoucher *retoucher);

/* Says where each of the tiles goes. Without passes that is `output` itself. */
dlpk_status dlpk_retouch_begin(dlpk_retoucher *retoucher, const dlpk_plan *plan,
                               const dlpk_target *output, dlpk_target *for_tiles,
                               dlpk_error *error);

/* Fails only if memory runs out. */
dlpk_status dlpk_retouch_finish(dlpk_retoucher *retoucher, dlpk_renderer *renderer,
                                const dlpk_plan *plan, const dlpk_target *output,
                                dlpk_error *error);

#endif
