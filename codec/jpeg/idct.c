#include "codec/jpeg/kernels.h"

/* Down each of the eight columns, in a form that compilers vectorise. */
DLPK_INLINE void pass(int16_t out[restrict 8][8], int16_t in[restrict 8][8], uint32_t bias,
                      int shift)
{
    for (int x = 0; x < 8; x++) {
        int32_t column[8];
        DLPK_UNROLL
        for (int y = 0; y < 8; y++)
            column[y] = in[y][x];
        dlpk_idct_pass(column, bias, shift);
        DLPK_UNROLL
        for (int y = 0; y < 8; y++)
            out[y][x] = (int16_t)DLPK_CLAMP(column[y], INT16_MIN, INT16_MAX);
    }
}

static void transform_block(const int16_t *block, const int16_t *quant, uint8_t *out, size_t stride)
{
    /* Columns stay in the order of their slots until the first pass is done. */
    int16_t in[8][8], done[8][8];
    uint8_t pixels[8][8];
    DLPK_UNROLL
    for (int y = 0; y < 8; y++) {
        int first = dlpk_block_slot(y, 0);
        for (int x = 0; x < 8; x++)
            in[y][x] = (int16_t)(block[first + 2 * x] * quant[first + 2 * x]);
    }
    pass(done, in, DLPK_IDCT_COLUMN_BIAS, DLPK_IDCT_COLUMN_SHIFT);
    DLPK_UNROLL
    for (int x = 0; x < 8; x++) {
        DLPK_UNROLL
        for (int y = 0; y < 8; y++)
            in[x][y] = done[y][dlpk_block_slot(0, x) / 2];
    }
    pass(done, in, DLPK_IDCT_ROW_BIAS, DLPK_IDCT_ROW_SHIFT);
    for (int x = 0; x < 8; x++)
        for (int y = 0; y < 8; y++)
            pixels[x][y] = (uint8_t)DLPK_CLAMP(done[x][y], 0, 255);
    for (int y = 0; y < 8; y++, out += stride) {
        DLPK_UNROLL
        for (int x = 0; x < 8; x++)
            out[x] = pixels[x][y];
    }
}

void dlpk_jpeg_idct_c(const dlpk_block_row *row, uint8_t *out, size_t stride)
{
    for (size_t i = 0; i < row->count; i++) {
        int16_t *block = row->blocks + i / 2 * row->pair_step + i % 2 * row->neighbour_step;
        transform_block(block, row->quant, out + 8 * i, stride);
        memset(block, 0, 64 * sizeof *block);
    }
}
