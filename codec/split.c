#include "codec/split.h"

void dlpk_split_rgb_c(uint8_t *red, uint8_t *green, uint8_t *blue, const uint8_t *rgb, size_t width)
{
    for (size_t x = 0; x < width; x++) {
        red[x] = rgb[3 * x];
        green[x] = rgb[3 * x + 1];
        blue[x] = rgb[3 * x + 2];
    }
}

dlpk_split_fn *dlpk_split_choose(dlpk_cpu cpu)
{
#if defined(__x86_64__)
    if (cpu >= DLPK_CPU_AVX512)
        return dlpk_split_rgb_avx512;
    if (cpu >= DLPK_CPU_AVX2)
        return dlpk_split_rgb_avx2;
#endif
    (void)cpu;
    return dlpk_split_rgb_c;
}
