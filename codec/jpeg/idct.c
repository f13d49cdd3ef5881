#include "codec/jpeg/kernels.h"

static void transform_block(const int16_t *block, const int16_t *quant, uint8_t *out, size_t stride)
{
    int32_t rows[8][8];
    for (int x = 0; x < 8; x++) {
        int32_t column[8];
        DLPK_UNROLL
        for (int y = 0; y < 8; y++)
            column[y] = (int16_t)(block[dlpk_block_slot(y, x)] * quant[dlpk_block_slot(y, x)]);
        dlpk_idct_pass(column, DLPK_IDCT_COLUMN_BIAS, DLPK_IDCT_COLUMN_SHIFT);
        DLPK_UNROLL
        for (int y = 0; y < 8; y++)
            rows[y][x] = DLPK_CLAMP(column[y], INT16_MIN, INT16_MAX);
    }
    for (int y = 0; y < 8; y++, out += stride) {
        dlpk_idct_pass(rows[y], DLPK_IDCT_ROW_BIAS, DLPK_IDCT_ROW_SHIFT);
        for (int x = 0; x < 8; x++)
            out[x] = (uint8_t)DLPK_CLAMP(rows[y][x], 0, 255);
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
