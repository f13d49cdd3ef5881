/* Draws from the standard normal distribution. */
#ifndef DLPK_TRANSFORM_NORMAL_H
#define DLPK_TRANSFORM_NORMAL_H

#include <math.h>

#include "base/random.h"

/* Two independent ones, by Marsaglia's polar method. */
static inline void dlpk_draw_normals(dlpk_random *random, float out[2])
{
    float x, y, square;
    do {
        uint64_t bits = dlpk_random_bits(random);
        x = (float)(int32_t)bits * 0x1p-31F;
        y = (float)(int32_t)(bits >> 32) * 0x1p-31F;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    float scale = sqrtf(-2 * logf(square) / square);
    out[0] = x * scale;
    out[1] = y * scale;
}

#endif
