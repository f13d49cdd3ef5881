/* The C versions, which define what the others must give. */
#include "transform/kernels.h"

#include "transform/lanes.h"

/* Taps 2 * `pair` and the next of `pixel`, applied to two levels. */
DLPK_INLINE int32_t pair_product(const dlpk_taps *taps, int32_t pair, int32_t pixel, uint8_t even,
                                 uint8_t odd)
{
    size_t at = (size_t)pair * taps->pitch + (size_t)pixel;
    int32_t even_weight = taps->coarse ? taps->coarse[at] & 0xFF : (int16_t)taps->fine[at];
    int32_t odd_weight = taps->coarse ? taps->coarse[at] >> 8 : (int16_t)(taps->fine[at] >> 16);
    return dlpk_tap_product(even_weight, even) + dlpk_tap_product(odd_weight, odd);
}

static void resize_rows(const dlpk_band *out, const dlpk_band *in, int32_t height,
                        const dlpk_taps *shared_taps)
{
    const dlpk_taps taps = *shared_taps;
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *source = dlpk_band_row(in, y, 0);
        uint8_t *row = dlpk_band_row(out, y, 0);
        for (int32_t x = 0; x < taps.filter.count; x++) {
            const uint8_t *level = source + taps.first[x];
            int32_t sum = 0;
            for (int32_t pair = 0; pair < taps.pairs; pair++, level += 2)
                sum += pair_product(&taps, pair, x, level[0], level[1]);
            row[x] = dlpk_sum_to_level(sum, taps.filter.bits) ^ DLPK_LEVEL_FLIP;
        }
    }
}

/* Up to DLPK_LANES pixels of row `y`. */
static void resize_column_group(uint8_t *out, size_t count, const uint8_t *in, ptrdiff_t step,
                                const dlpk_taps *taps, int32_t y)
{
    int32_t sum[DLPK_LANES] = {0};
    uint8_t level[DLPK_LANES];
    for (int32_t pair = 0; pair < taps->pairs; pair++, in += 2 * step)
        for (int32_t i = 0; i < DLPK_LANES; i++)
            sum[i] += pair_product(taps, pair, y, in[i] ^ DLPK_LEVEL_FLIP,
                                   in[step + i] ^ DLPK_LEVEL_FLIP);
    for (int32_t i = 0; i < DLPK_LANES; i++)
        level[i] = dlpk_sum_to_level(sum[i], taps->filter.bits);
    memcpy(out, level, count);
}

static void resize_columns(const dlpk_column_job *job, const dlpk_taps *taps)
{
    for (int32_t y = job->from; y < job->to; y++) {
        for (int32_t plane = 0; plane < job->channels; plane++) {
            const uint8_t *in = dlpk_band_row(&job->in, taps->first[y] - job->in_top, plane);
            uint8_t *out = dlpk_band_row(&job->out, y - job->from, plane);
            for (int32_t x = 0; x < job->width; x += DLPK_LANES)
                resize_column_group(out + x, DLPK_MIN(job->width - x, DLPK_LANES), in + x,
                                    job->in.row_step, taps, y);
        }
    }
}

static void copy(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    for (int32_t y = 0; y < height; y++)
        memcpy(dlpk_band_row(out, y, 0), dlpk_band_row(in, y, 0), (size_t)width);
}

static void mirror(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *source = dlpk_band_row(in, y, 0);
        uint8_t *row = dlpk_band_row(out, y, 0);
        for (int32_t x = 0; x < width; x++)
            row[x] = source[width - 1 - x];
    }
}

static void interleave(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    for (int32_t y = 0; y < height; y++) {
        for (int32_t plane = 0; plane < 3; plane++) {
            const uint8_t *source = dlpk_band_row(in, y, plane);
            uint8_t *row = dlpk_band_row(out, y, 0) + plane;
            for (ptrdiff_t x = 0; x < width; x++)
                row[3 * x] = source[x];
        }
    }
}

void dlpk_transpose_c(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    for (int32_t y = 0; y < height; y++) {
        uint8_t *row = dlpk_band_row(out, y, 0);
        for (int32_t x = 0; x < width; x++)
            row[x] = dlpk_band_row(in, x, 0)[y];
    }
}

DLPK_INLINE void look_up(uint8_t *out, size_t size, const uint8_t *in, ptrdiff_t width,
                         const dlpk_values *values, int channel)
{
    bool interleaved = channel == DLPK_INTERLEAVED;
    ptrdiff_t period = interleaved ? 3 : 1;
    for (ptrdiff_t phase = 0; phase < period; phase++) {
        const uint32_t *bits = values->bits[interleaved ? phase : channel];
        for (ptrdiff_t x = phase; x < width; x += period)
            memcpy(out + x * size, &bits[in[x]], size);
    }
}

void dlpk_convert_c(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height,
                    const dlpk_values *values, int channel, bool stream)
{
    (void)stream;
    for (int32_t y = 0; y < height; y++) {
        if (values->dtype == DLPK_FLOAT32)
            look_up(dlpk_band_row(out, y, 0), 4, dlpk_band_row(in, y, 0), width, values, channel);
        else
            look_up(dlpk_band_row(out, y, 0), 2, dlpk_band_row(in, y, 0), width, values, channel);
    }
}

void dlpk_kernels_init(dlpk_kernels *kernels, dlpk_cpu cpu)
{
    *kernels = (dlpk_kernels){
        .weigh = dlpk_weigh_lanes,
        .resize_rows = resize_rows,
        .resize_columns = resize_columns,
        .to_grey = dlpk_to_grey_lanes,
        .copy = copy,
        .mirror = mirror,
        .interleave = interleave,
        .transpose = dlpk_transpose_c,
        .convert = dlpk_convert_c,
    };
#if defined(__x86_64__)
    if (cpu >= DLPK_CPU_AVX2) {
        dlpk_resize_kernels_avx2(kernels);
        dlpk_store_kernels_avx2(kernels);
    }
    if (cpu >= DLPK_CPU_AVX512) {
        dlpk_resize_kernels_avx512(kernels);
        dlpk_store_kernels_avx512(kernels);
    }
#else
    (void)cpu;
#endif
}
