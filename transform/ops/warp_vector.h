/* Warping by any matrix, for any vector width. */
#ifndef DLPK_TRANSFORM_OPS_WARP_VECTOR_H
#define DLPK_TRANSFORM_OPS_WARP_VECTOR_H

#include "transform/ops/vector.h"

typedef struct bilinear_weights {
    vector across; /* the left pixel's in the low byte, the right one's in the high */
    vector up, down;
} bilinear_weights;

/* From the low 16 bits of positions. */
DLPK_INLINE bilinear_weights weigh_positions(vector x, vector y)
{
    vector x_fraction = V(slli_epi16)(x & WORDS(DLPK_WARP_FRACTION), 3);
    vector y_fraction = V(slli_epi16)(y & WORDS(DLPK_WARP_FRACTION), 3);
    vector right = TIMES_Q15(x_fraction, WORDS(DLPK_ACROSS_WEIGHT));
    vector down = TIMES_Q15(y_fraction, WORDS(DLPK_DOWN_WEIGHT));
    return (bilinear_weights){(V(slli_epi16)(right, 8) | right) ^ WORDS(DLPK_ACROSS_WEIGHT),
                              SUB(WORDS(DLPK_DOWN_WEIGHT), down), down};
}

/* dlpk_bilinear_level for pairs of pixels. All levels are less 128, the result's too. */
DLPK_INLINE vector interpolate(vector upper, vector lower, const bilinear_weights *weights)
{
    vector sum = ADD(TIMES_Q15(V(maddubs_epi16)(weights->across, upper), weights->up),
                     TIMES_Q15(V(maddubs_epi16)(weights->across, lower), weights->down));
    return TIMES_Q15(sum, WORDS(256));
}

DLPK_INLINE vector pack_signed_levels(vector first, vector second)
{
    return V(packs_epi16)(first, second) ^ BYTES(128);
}

/* Where some pixels of an output row come from. */
enum { STRETCH = 4 * DLPK_OP_GROUP };
typedef struct stretch {
    _Alignas(64) int32_t offset[STRETCH];
    int16_t position[2][STRETCH]; /* the low bits */
    size_t x, count;
    int32_t y;
} stretch;

DLPK_INLINE vector whole_pixels(vector positions, int32_t size)
{
    return V(min_epi32)(V(max_epi32)(V(srai_epi32)(positions, DLPK_WARP_BITS), INTS(-2)),
                        INTS(size));
}

DLPK_INLINE void locate(stretch *from, const dlpk_warp_job *job)
{
    const vector row[2] = {INTS(dlpk_warp_row(&job->warp->axis[0], from->y)),
                           INTS(dlpk_warp_row(&job->warp->axis[1], from->y))};
    for (size_t i = 0; i < DLPK_ROUND_UP(from->count, VECTOR_BYTES); i += VECTOR_WORDS) {
        vector position[2][2];
        DLPK_UNROLL
        for (int half = 0; half < 2; half++) {
            size_t at = i + half * VECTOR_WORDS / 2;
            vector x = V(add_epi32)(LOAD(job->column[0] + from->x + at), row[0]);
            vector y = V(add_epi32)(LOAD(job->column[1] + from->x + at), row[1]);
            vector above = V(mullo_epi32)(whole_pixels(y, job->in.height), INTS(job->in.stride));
            STORE(from->offset + at, V(add_epi32)(above, whole_pixels(x, job->in.width)));
            position[0][half] = x & INTS(0xFFFF);
            position[1][half] = y & INTS(0xFFFF);
        }
        DLPK_UNROLL
        for (int axis = 0; axis < 2; axis++)
            STORE(from->position[axis] + i,
                  in_order(V(packus_epi32)(position[axis][0], position[axis][1])));
    }
}

DLPK_INLINE void fetch_nearest(const stretch *from, const dlpk_warp_job *job, int channels)
{
    const dlpk_planes in = job->in, out = job->out;
    size_t start = from->y * out.stride + from->x;
    for (size_t i = 0, count = from->count; i < count; i += 2) {
        ptrdiff_t first = from->offset[i], second = from->offset[i + 1];
        DLPK_UNROLL
        for (int channel = 0; channel < channels; channel++) {
            uint16_t both = (uint16_t)(in.plane[channel][first] | in.plane[channel][second] << 8);
            memcpy(out.plane[channel] + start + i, &both, 2);
        }
    }
}

DLPK_INLINE void fetch_bilinear(const stretch *from, const dlpk_warp_job *job, int channel)
{
    const uint8_t *in = job->in.plane[channel], *below = in + job->in.stride;
    uint8_t *out = dlpk_plane_row(&job->out, channel, from->y) + from->x;
    _Alignas(64) uint16_t upper[STRETCH], lower[STRETCH];
    size_t count = DLPK_ROUND_UP(from->count, VECTOR_BYTES);
    for (size_t i = 0; i < count; i += 4) {
        DLPK_UNROLL
        for (size_t j = 0; j < 4; j++) {
            memcpy(&upper[i + j], in + from->offset[i + j], 2);
            memcpy(&lower[i + j], below + from->offset[i + j], 2);
        }
    }
    for (size_t i = 0; i < count; i += VECTOR_BYTES) {
        vector levels[2];
        DLPK_UNROLL
        for (int half = 0; half < 2; half++) {
            size_t at = i + half * VECTOR_WORDS;
            bilinear_weights weights =
                weigh_positions(LOAD(from->position[0] + at), LOAD(from->position[1] + at));
            levels[half] =
                interpolate(LOAD(upper + at) ^ BYTES(128), LOAD(lower + at) ^ BYTES(128), &weights);
        }
        STORE(out + i, in_order(pack_signed_levels(levels[0], levels[1])));
    }
}

/* Vectors find and weigh the pixels, and plain loads fetch them: many processors gather slowly. */
static void warp_rows(const dlpk_warp_job *job)
{
    stretch from = {0};
    size_t width = job->out.width;
    for (from.y = 0; from.y < job->out.height; from.y++)
        for (from.x = 0; from.x < width; from.x += STRETCH) {
            from.count = DLPK_MIN(width - from.x, STRETCH);
            locate(&from, job);
            if (job->warp->bilinear)
                for (int channel = 0; channel < job->out.channels; channel++)
                    fetch_bilinear(&from, job, channel);
            else if (job->out.channels == 3)
                fetch_nearest(&from, job, 3);
            else
                fetch_nearest(&from, job, 1);
        }
}

#endif
