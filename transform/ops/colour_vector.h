/* The kernels that treat each pixel by itself, for any vector width. */
#ifndef DLPK_TRANSFORM_OPS_COLOUR_VECTOR_H
#define DLPK_TRANSFORM_OPS_COLOUR_VECTOR_H

#include "transform/ops/vector.h"

/* Where the last vector of a row starts. */
DLPK_INLINE size_t last_vector(const dlpk_planes *picture)
{
    return (size_t)(picture->width - 1) / VECTOR_BYTES * VECTOR_BYTES;
}

/* The bytes of that vector that are pixels. */
DLPK_INLINE vector last_mask(const dlpk_planes *picture)
{
    uint8_t mask[VECTOR_BYTES] = {0};
    memset(mask, 0xFF, picture->width - last_vector(picture));
    return LOAD(mask);
}

static void extremes(const dlpk_planes *picture, int channel, uint8_t out[2])
{
    size_t last = last_vector(picture);
    vector mask = last_mask(picture), low = BYTES(255), high = BYTES(0);
    for (int32_t y = 0; y < picture->height; y++) {
        const uint8_t *row = dlpk_plane_row(picture, channel, y);
        vector row_low = LOAD(row + last) | ~mask, row_high = LOAD(row + last) & mask;
        for (size_t x = 0; x < last; x += VECTOR_BYTES) {
            row_low = V(min_epu8)(row_low, LOAD(row + x));
            row_high = V(max_epu8)(row_high, LOAD(row + x));
        }
        low = V(min_epu8)(low, row_low);
        high = V(max_epu8)(high, row_high);
    }
    uint8_t lows[VECTOR_BYTES], highs[VECTOR_BYTES], lowest = 255, highest = 0;
    STORE(lows, low);
    STORE(highs, high);
    for (int i = 0; i < VECTOR_BYTES; i++) {
        lowest = DLPK_MIN(lowest, lows[i]);
        highest = DLPK_MAX(highest, highs[i]);
    }
    out[0] = lowest;
    out[1] = highest;
}

DLPK_INLINE void load_rgb(vector rgb[3], const dlpk_planes *picture, size_t at)
{
    DLPK_UNROLL
    for (int channel = 0; channel < 3; channel++)
        rgb[channel] = LOAD(picture->plane[channel] + at);
}

/* dlpk_grey for half of the pixels, in the high byte of each word. */
DLPK_INLINE vector high_greys(const vector rgb[3], int half)
{
    return ADD(ADD(V(mulhi_epu16)(unpack(BYTES(0), rgb[0], half), WORDS(DLPK_GREY_RED)),
                   V(mulhi_epu16)(unpack(BYTES(0), rgb[1], half), WORDS(DLPK_GREY_GREEN))),
               V(mulhi_epu16)(unpack(BYTES(0), rgb[2], half), WORDS(DLPK_GREY_BLUE)));
}

DLPK_INLINE vector grey_bytes(const dlpk_planes *picture, size_t at)
{
    if (picture->channels == 1)
        return LOAD(picture->plane[0] + at);
    vector rgb[3];
    load_rgb(rgb, picture, at);
    return V(packus_epi16)(V(srli_epi16)(high_greys(rgb, 0), 8),
                           V(srli_epi16)(high_greys(rgb, 1), 8));
}

static uint64_t sum_grey(const dlpk_planes *picture)
{
    size_t last = last_vector(picture);
    vector mask = last_mask(picture), sums = BYTES(0);
    for (int32_t y = 0; y < picture->height; y++) {
        size_t at = y * picture->stride;
        for (size_t end = at + last; at < end; at += VECTOR_BYTES)
            sums += V(sad_epu8)(grey_bytes(picture, at), BYTES(0));
        sums += V(sad_epu8)(grey_bytes(picture, at) & mask, BYTES(0));
    }
    uint64_t sum = 0;
    for (int i = 0; i < VECTOR_BYTES / 8; i++)
        sum += (uint64_t)sums[i];
    return sum;
}

DLPK_INLINE void saturate_half(vector out[3], const vector rgb[3], int half, split_factor factor)
{
    vector grey = V(srli_epi16)(high_greys(rgb, half), 8);
    DLPK_UNROLL
    for (int channel = 0; channel < 3; channel++)
        out[channel] = scaled_levels(unpack(rgb[channel], BYTES(0), half), grey, factor);
}

DLPK_INLINE void store_rgb(const dlpk_planes *picture, size_t at, const vector low[3],
                           const vector high[3])
{
    DLPK_UNROLL
    for (int channel = 0; channel < 3; channel++)
        STORE(picture->plane[channel] + at, V(packus_epi16)(low[channel], high[channel]));
}

static void saturate(const dlpk_planes *picture, int32_t factor)
{
    const dlpk_planes planes = *picture;
    split_factor parts = split(factor);
    for (int32_t y = 0; y < planes.height; y++)
        for (size_t at = y * planes.stride, end = at + planes.width; at < end; at += VECTOR_BYTES) {
            vector rgb[3], low[3], high[3];
            load_rgb(rgb, &planes, at);
            saturate_half(low, rgb, 0, parts);
            saturate_half(high, rgb, 1, parts);
            store_rgb(&planes, at, low, high);
        }
}

/* dlpk_turn_hue, in unsigned words. */
DLPK_INLINE void turn_half(vector out[3], const vector rgb[3], int half, vector turn)
{
    vector red = V(slli_epi16)(unpack(rgb[0], BYTES(0), half), DLPK_HUE_BITS);
    vector green = V(slli_epi16)(unpack(rgb[1], BYTES(0), half), DLPK_HUE_BITS);
    vector blue = V(slli_epi16)(unpack(rgb[2], BYTES(0), half), DLPK_HUE_BITS);
    vector high = V(max_epu16)(V(max_epu16)(red, green), blue);
    vector sixth = SUB(high, V(min_epu16)(V(min_epu16)(red, green), blue));
    vector third = ADD(sixth, sixth), two_thirds = ADD(third, third);
    vector circle = ADD(third, two_thirds);
    vector hue =
        where_equal(high, green, ADD(third, SUB(blue, red)), ADD(two_thirds, SUB(red, green)));
    hue = ADD(sixth, where_equal(high, red, SUB(green, blue), hue));
    hue = ADD(hue, TIMES_Q15(ADD(two_thirds, two_thirds), turn));
    DLPK_UNROLL
    for (int channel = 2; channel >= 0; channel--) {
        hue = V(min_epu16)(hue, SUB(hue, circle));
        vector fall = V(min_epu16)(V(min_epu16)(hue, sixth), V(subs_epu16)(two_thirds, hue));
        out[channel] = V(mulhi_epu16)(SUB(high, fall), WORDS(DLPK_HUE_TO_LEVEL));
        hue = ADD(hue, third);
    }
}

static void turn_hue(const dlpk_planes *picture, int32_t turn)
{
    const dlpk_planes planes = *picture;
    for (int32_t y = 0; y < planes.height; y++)
        for (size_t at = y * planes.stride, end = at + planes.width; at < end; at += VECTOR_BYTES) {
            vector rgb[3], low[3], high[3];
            load_rgb(rgb, &planes, at);
            turn_half(low, rgb, 0, WORDS(turn));
            turn_half(high, rgb, 1, WORDS(turn));
            store_rgb(&planes, at, low, high);
        }
}

#endif
