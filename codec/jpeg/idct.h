/* The inverse DCT that libjpeg calls "islow". That algorithm rounds only at the end of each of its
 * two passes, so multiplying its constants out into a matrix gives the very same integers. */
#ifndef DLPK_CODEC_JPEG_IDCT_H
#define DLPK_CODEC_JPEG_IDCT_H

#include <stdint.h>

#include "base/macros.h"

enum {
    DLPK_IDCT_COLUMN_SHIFT = 11,
    DLPK_IDCT_COLUMN_BIAS = 1 << 10,
    DLPK_IDCT_ROW_SHIFT = 18,
    DLPK_IDCT_ROW_BIAS = (1 << 17) + (128 << 18), /* also moves -128..127 to 0..255 */
};

/* A pass multiplies its inputs in the pairs (0, 4), (2, 6), (1, 3) and (5, 7). Blocks lie in
 * memory with rows and columns in that order and each pair of rows interleaved, which is how the
 * multiply-add instructions want them. */
DLPK_SHARED int dlpk_block_slot(int row, int column)
{
    const uint32_t ranks = 0x73615240;
    int row_rank = ranks >> 4 * row & 7, column_rank = ranks >> 4 * column & 7;
    return row_rank / 2 * 16 + column_rank * 2 + row_rank % 2;
}

/* The slot of the coefficient that comes kth in the stream's zigzag order. */
#define DLPK_ZIGZAG_SLOTS                                                                          \
    0, 8, 32, 16, 40, 4, 10, 36, 24, 33, 1, 41, 20, 42, 2, 12, 34, 26, 37, 9, 48, 17, 56, 5, 43,   \
        18, 44, 6, 14, 38, 28, 35, 11, 52, 25, 49, 57, 21, 58, 3, 45, 22, 46, 30, 39, 13, 50, 27,  \
        53, 59, 19, 60, 7, 47, 15, 54, 29, 51, 61, 23, 62, 31, 55, 63

/* The factors of each pair of inputs. Outputs i and 7 - i are the sum and the difference of an even
 * part, from the first two pairs, and an odd part, from the last two. The even parts of outputs i
 * and 3 - i differ only in the sign of their second term. */
DLPK_SHARED int dlpk_idct_factor(int output, int pair, int member)
{
    static const int16_t factors[4][4][2] = {
        {{8192, 8192}, {10703, 4433}, {11363, 9633}, {6437, 2260}},
        {{8192, -8192}, {4433, -10704}, {9633, -2259}, {-11362, -6436}},
        {{8192, -8192}, {-4433, 10704}, {6437, -11362}, {2261, 9633}},
        {{8192, 8192}, {-10703, -4433}, {2260, -6436}, {9633, -11363}},
    };
    return factors[output][pair][member];
}

/* Both factors of a pair, as a multiply-add instruction takes them. */
DLPK_SHARED int32_t dlpk_idct_factors(int output, int pair)
{
    return dlpk_idct_factor(output, pair, 1) * 65536 + (uint16_t)dlpk_idct_factor(output, pair, 0);
}

/* One pass over eight 16-bit values, in place. Sums wrap as they do in vector registers. */
DLPK_SHARED void dlpk_idct_pass(int32_t v[8], uint32_t bias, int shift)
{
    const int32_t in[4][2] = {{v[0], v[4]}, {v[2], v[6]}, {v[1], v[3]}, {v[5], v[7]}};
    DLPK_UNROLL
    for (int i = 0; i < 4; i++) {
        uint32_t part[2] = {bias, 0};
        DLPK_UNROLL
        for (int pair = 0; pair < 4; pair++)
            part[pair / 2] += (uint32_t)(in[pair][0] * dlpk_idct_factor(i, pair, 0) +
                                         in[pair][1] * dlpk_idct_factor(i, pair, 1));
        v[i] = (int32_t)(part[0] + part[1]) >> shift;
        v[7 - i] = (int32_t)(part[0] - part[1]) >> shift;
    }
}

#endif
