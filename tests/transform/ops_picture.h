/* Pictures for the tests of ops. */
#ifndef DLPK_TESTS_TRANSFORM_OPS_PICTURE_H
#define DLPK_TESTS_TRANSFORM_OPS_PICTURE_H

#include "tests/support/testing.h"
#include "transform/ops/kernels.h"

/* From dense planes. Each plane is allocated by itself with the least slack that is allowed, so
 * that the sanitizer sees any step outside it. The slack holds noise. */
static inline dlpk_planes make_picture(const uint8_t *pixels, int32_t width, int32_t height,
                                       int32_t channels)
{
    dlpk_planes picture = {{NULL}, (size_t)width + DLPK_ROW_SLACK, width, height, channels};
    dlpk_random random = {1};
    for (int channel = 0; channel < channels; channel++) {
        picture.plane[channel] = dlpk_alloc(height, picture.stride, TEST_ERROR);
        CHECK(picture.plane[channel], "out of memory");
        for (int32_t y = 0; y < height; y++, pixels += width) {
            uint8_t *row = dlpk_plane_row(&picture, channel, y);
            memcpy(row, pixels, width);
            test_fill_random(&random, row + width, DLPK_ROW_SLACK);
        }
    }
    return picture;
}

/* Applies ops to dense planes. */
static inline void apply_ops(dlpk_cpu cpu, const dlpk_op *ops, size_t count, uint8_t *pixels,
                             const int32_t size[2], int32_t channels)
{
    dlpk_planes picture = make_picture(pixels, size[0], size[1], channels);
    dlpk_buffer scratch = {0};
    CHECK_OK(dlpk_ops_apply(cpu, ops, count, &picture, &scratch, TEST_ERROR));
    dlpk_buffer_free(&scratch);
    for (int channel = 0; channel < channels; channel++) {
        for (int32_t y = 0; y < picture.height; y++, pixels += picture.width)
            memcpy(pixels, dlpk_plane_row(&picture, channel, y), picture.width);
        free(picture.plane[channel]);
    }
}

#endif
