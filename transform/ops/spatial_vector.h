/* The kernels of sharpness, blur and warp, for any vector width. */
#ifndef DLPK_TRANSFORM_OPS_SPATIAL_VECTOR_H
#define DLPK_TRANSFORM_OPS_SPATIAL_VECTOR_H

#include "transform/ops/vector.h"

/* Each pair of bytes, weighed and added. */
DLPK_INLINE vector pairs(vector bytes, int first, int second)
{
    return V(maddubs_epi16)(bytes, WORDS(first | second << 8));
}

/* `sum` already has the 6 that rounds. The product divides by 13, exactly in this range. */
DLPK_INLINE vector sharpened(vector centre, vector sum, split_factor factor)
{
    return scaled_levels(centre, V(mulhi_epu16)(sum, WORDS(5042)), factor);
}

/* Even and odd pixels are worked out apart, from the same two loads of each row. */
static void sharpen(uint8_t *out, const uint8_t *const rows[3], size_t width, int32_t factor)
{
    const uint8_t *const in[3] = {rows[0], rows[1], rows[2]};
    split_factor parts = split(factor);
    for (size_t x = 0; x < width; x += VECTOR_BYTES) {
        vector even = WORDS(6), odd = WORDS(6);
        DLPK_UNROLL
        for (int i = 0; i < 3; i++) {
            vector left = LOAD(in[i] + x), right = LOAD(in[i] + x + 2);
            int middle = i == 1 ? 5 : 1;
            even = ADD(even, ADD(pairs(left, 1, middle), right & WORDS(0xFF)));
            odd = ADD(odd, ADD(V(srli_epi16)(left, 8), pairs(right, middle, 1)));
        }
        even = sharpened(V(srli_epi16)(LOAD(in[1] + x), 8), even, parts);
        odd = sharpened(LOAD(in[1] + x + 2) & WORDS(0xFF), odd, parts);
        STORE(out + x, V(packus_epi16)(V(unpacklo_epi16)(even, odd), V(unpackhi_epi16)(even, odd)));
    }
}

static void widen(int16_t *out, const uint8_t *in, size_t width)
{
    for (size_t x = 0; x < width; x += VECTOR_WORDS)
        STORE(out + x, V(slli_epi16)(V(cvtepu8_epi16)(LOAD_HALF(in + x)), DLPK_BLUR_BITS));
}

enum { BLUR_VECTORS = DLPK_OP_GROUP / VECTOR_WORDS };

DLPK_INLINE void blur_sums(vector sum[BLUR_VECTORS], const int16_t *centre, ptrdiff_t step,
                           const dlpk_blur_axis *axis)
{
    DLPK_UNROLL
    for (int i = 0; i < BLUR_VECTORS; i++) {
        vector levels = LOAD(centre + i * VECTOR_WORDS);
        sum[i] = TIMES_Q15(ADD(levels, levels), WORDS(axis->weight[0]));
    }
    for (ptrdiff_t k = 1, radius = axis->radius; k <= radius; k++) {
        DLPK_UNROLL
        for (int i = 0; i < BLUR_VECTORS; i++) {
            const int16_t *at = centre + i * VECTOR_WORDS;
            vector both = ADD(LOAD(at - k * step), LOAD(at + k * step));
            sum[i] = ADD(sum[i], TIMES_Q15(both, WORDS(axis->weight[k])));
        }
    }
}

static void blur_across(int16_t *out, const int16_t *in, size_t width, const dlpk_blur_axis *axis)
{
    for (size_t x = 0; x < width; x += DLPK_OP_GROUP) {
        vector sum[BLUR_VECTORS];
        blur_sums(sum, in + x, 1, axis);
        DLPK_UNROLL
        for (int i = 0; i < BLUR_VECTORS; i++)
            STORE(out + x + i * VECTOR_WORDS, sum[i]);
    }
}

static void blur_down(uint8_t *out, const int16_t *in, ptrdiff_t pitch, size_t width,
                      const dlpk_blur_axis *axis)
{
    const vector unit = WORDS(1 << (15 - DLPK_BLUR_BITS));
    for (size_t x = 0; x < width; x += DLPK_OP_GROUP) {
        vector sum[BLUR_VECTORS];
        blur_sums(sum, in + x, pitch, axis);
        DLPK_UNROLL
        for (int i = 0; i < BLUR_VECTORS; i += 2)
            STORE(out + x + i * VECTOR_WORDS,
                  in_order(V(packus_epi16)(TIMES_Q15(sum[i], unit), TIMES_Q15(sum[i + 1], unit))));
    }
}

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

DLPK_INLINE void fetch_nearest(const stretch *from, const dlpk_warp_job *job, int channel)
{
    const uint8_t *in = job->in.plane[channel];
    uint8_t *out = dlpk_plane_row(&job->out, channel, from->y) + from->x;
    for (size_t i = 0, count = from->count; i < count; i += 8) {
        DLPK_UNROLL
        for (size_t j = 0; j < 8; j++)
            out[i + j] = in[from->offset[i + j]];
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
    stretch from;
    size_t width = job->out.width;
    for (from.y = 0; from.y < job->out.height; from.y++)
        for (from.x = 0; from.x < width; from.x += STRETCH) {
            from.count = DLPK_MIN(width - from.x, STRETCH);
            locate(&from, job);
            for (int channel = 0; channel < job->out.channels; channel++)
                if (job->warp->bilinear)
                    fetch_bilinear(&from, job, channel);
                else
                    fetch_nearest(&from, job, channel);
        }
}

#endif
