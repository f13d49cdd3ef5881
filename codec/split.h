/* Splitting interleaved RGB, as the libraries give it, into planes. */
#ifndef DLPK_CODEC_SPLIT_H
#define DLPK_CODEC_SPLIT_H

#include "base/cpu.h"

/* Reads exactly 3 * `width` bytes and writes exactly `width` to each plane, at any alignment. */
typedef void dlpk_split_fn(uint8_t *red, uint8_t *green, uint8_t *blue, const uint8_t *rgb,
                           size_t width);

dlpk_split_fn dlpk_split_rgb_c, dlpk_split_rgb_avx2, dlpk_split_rgb_avx512;

dlpk_split_fn *dlpk_split_choose(dlpk_cpu cpu);

#endif
