/* Applies a tile to pixels. That is all of a plan without passes and patches; for the others see
 * transform/retouch.h.
 *
 *     dlpk_pipeline_plan(pipeline, key, &image.info, &plan, error);
 *     dlpk_target target = dlpk_pipeline_target(pipeline, &plan, memory);
 *     dlpk_decoder_start(decoder, &image, plan.tiles[0].window, &rows, error);
 *     dlpk_render(renderer, &plan.tiles[0], &rows, &target, error);
 */
#ifndef DLPK_TRANSFORM_RENDER_H
#define DLPK_TRANSFORM_RENDER_H

#include "base/cpu.h"
#include "base/memory.h"
#include "transform/plan.h"
#include "transform/target.h"

/* Working memory for one tile at a time, on one thread. */
typedef struct dlpk_renderer dlpk_renderer;

dlpk_status dlpk_renderer_create(dlpk_cpu cpu, dlpk_renderer **out, dlpk_error *error);
void dlpk_renderer_destroy(dlpk_renderer *renderer);

/* Pulls the tile's window from `source`, which has 1 or 3 channels, and writes every element of
 * the tile's place in `target` and no other byte. Fails if the source does or memory runs out;
 * the place is then partly written. */
dlpk_status dlpk_render(dlpk_renderer *renderer, const dlpk_tile *tile,
                        const dlpk_row_source *source, const dlpk_target *target,
                        dlpk_error *error);

/* The same where the window, and maybe more, is in memory: `picture` starts at (`x`, `y`) of the
 * image. Its planes lie evenly apart. */
dlpk_status dlpk_render_planes(dlpk_renderer *renderer, const dlpk_tile *tile,
                               const dlpk_planes *picture, int32_t x, int32_t y,
                               const dlpk_target *target, dlpk_error *error);

/* Lays out a picture in `memory` that suits this, ops and decoders. */
dlpk_status dlpk_planes_make(dlpk_buffer *memory, int32_t width, int32_t height, int32_t channels,
                             dlpk_planes *out, dlpk_error *error);

#endif
