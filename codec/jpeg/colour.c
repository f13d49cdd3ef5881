#include "codec/jpeg/colour.h"

#include "codec/jpeg/kernels.h"

void dlpk_jpeg_widen_c(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t gaps,
                       int left_bias, int right_bias)
{
    for (size_t i = 0; i < gaps; i++) {
        int left = dlpk_chroma_mix(near[i], far[i]),
            right = dlpk_chroma_mix(near[i + 1], far[i + 1]);
        out[2 * i] = (uint8_t)((dlpk_chroma_mix(left, right) + left_bias) >> 4);
        out[2 * i + 1] = (uint8_t)((dlpk_chroma_mix(right, left) + right_bias) >> 4);
    }
}

void dlpk_jpeg_blend_c(uint8_t *out, const uint8_t *near, const uint8_t *far, size_t width,
                       int bias)
{
    for (size_t x = 0; x < width; x++)
        out[x] = (uint8_t)((dlpk_chroma_mix(near[x], far[x]) + bias) >> 2);
}

/* A fixed count and pointers that cannot overlap let compilers vectorise this. */
enum { PIXELS = 16 };

static void convert(uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue,
                    const uint8_t *y, const uint8_t *cb, const uint8_t *cr)
{
    for (int x = 0; x < PIXELS; x++) {
        uint8_t pixel[3];
        dlpk_ycbcr_to_rgb(y[x], cb[x], cr[x], pixel);
        red[x] = pixel[0];
        green[x] = pixel[1];
        blue[x] = pixel[2];
    }
}

void dlpk_jpeg_colour_c(uint8_t *const rgb[3], const uint8_t *const ycbcr[3], size_t width)
{
    for (size_t x = 0; x < width; x += PIXELS)
        convert(rgb[0] + x, rgb[1] + x, rgb[2] + x, ycbcr[0] + x, ycbcr[1] + x, ycbcr[2] + x);
}
