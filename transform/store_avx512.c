/* Writing pixels out. Masks end each row exactly. */
#include <immintrin.h>

#include "transform/kernels.h"

DLPK_INLINE __mmask64 first_bytes(ptrdiff_t count)
{
    return _bzhi_u64(UINT64_MAX, (unsigned)DLPK_CLAMP(count, 0, 64));
}

DLPK_INLINE __m512i byte_numbers(void)
{
    return _mm512_set_epi64(0x3F3E3D3C3B3A3938, 0x3736353433323130, 0x2F2E2D2C2B2A2928,
                            0x2726252423222120, 0x1F1E1D1C1B1A1918, 0x1716151413121110,
                            0x0F0E0D0C0B0A0908, 0x0706050403020100);
}

DLPK_INLINE __m512i counting_down_from(ptrdiff_t top)
{
    return _mm512_sub_epi8(_mm512_set1_epi8((char)top), byte_numbers());
}

/* Half vectors cross cache lines half as often, which is what narrow rows cost. */
DLPK_INLINE void move_narrow(dlpk_band out, dlpk_band in, int32_t width, int32_t height,
                             bool mirrored)
{
    __mmask32 mask = (__mmask32)first_bytes(width);
    __m256i reverse = _mm512_castsi512_si256(counting_down_from(width - 1));
    for (int32_t y = 0; y < height; y++) {
        __m256i levels = _mm256_loadu_epi8(dlpk_band_row(&in, y, 0));
        _mm256_mask_storeu_epi8(dlpk_band_row(&out, y, 0), mask,
                                mirrored ? _mm256_permutexvar_epi8(reverse, levels) : levels);
    }
}

DLPK_INLINE void move(dlpk_band out, dlpk_band in, int32_t width, int32_t height, bool mirrored)
{
    if (width <= 32) {
        move_narrow(out, in, width, height, mirrored);
        return;
    }
    ptrdiff_t last = (width - 1) & ~63;
    __mmask64 tail = first_bytes(width - last);
    __m512i reverse = counting_down_from(63), reverse_tail = counting_down_from(width - last - 1);
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *source = dlpk_band_row(&in, y, 0);
        uint8_t *row = dlpk_band_row(&out, y, 0);
        for (ptrdiff_t x = 0; x < last; x += 64) {
            __m512i levels = _mm512_loadu_si512(source + (mirrored ? width - 64 - x : x));
            _mm512_storeu_si512(row + x,
                                mirrored ? _mm512_permutexvar_epi8(reverse, levels) : levels);
        }
        __m512i levels = _mm512_loadu_si512(source + (mirrored ? 0 : last));
        _mm512_mask_storeu_epi8(row + last, tail,
                                mirrored ? _mm512_permutexvar_epi8(reverse_tail, levels) : levels);
    }
}

static void copy(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    move(*out, *in, width, height, false);
}

static void mirror(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    move(*out, *in, width, height, true);
}

/* Where each of 192 interleaved bytes lies in red followed by green, or in blue. */
#define PIXEL(x) (x), (x) + 64, (x)
#define PIXELS_4(x) PIXEL(x), PIXEL((x) + 1), PIXEL((x) + 2), PIXEL((x) + 3)
#define PIXELS_16(x) PIXELS_4(x), PIXELS_4((x) + 4), PIXELS_4((x) + 8), PIXELS_4((x) + 12)
static const uint8_t interleaving[192] = {PIXELS_16(0), PIXELS_16(16), PIXELS_16(32),
                                          PIXELS_16(48)};
static const __mmask64 blue_bytes[3] = {0x4924924924924924, 0x2492492492492492, 0x9249249249249249};

DLPK_INLINE void interleave_64(uint8_t *out, const uint8_t *in, ptrdiff_t plane_step,
                               const __mmask64 *masks)
{
    __m512i red = _mm512_loadu_si512(in), green = _mm512_loadu_si512(in + plane_step);
    __m512i blue = _mm512_loadu_si512(in + 2 * plane_step);
#pragma GCC unroll 16
    for (int i = 0; i < 3; i++) {
        __m512i index = _mm512_loadu_si512(interleaving + 64 * i);
        __m512i bytes = _mm512_mask_permutexvar_epi8(_mm512_permutex2var_epi8(red, index, green),
                                                     blue_bytes[i], index, blue);
        if (!masks)
            _mm512_storeu_si512(out + 64 * i, bytes);
        else if (masks[i])
            _mm512_mask_storeu_epi8(out + 64 * i, masks[i], bytes);
    }
}

static void interleave(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height)
{
    ptrdiff_t last = (width - 1) & ~63, rest = 3 * (width - last), plane_step = in->plane_step;
    const __mmask64 tail[3] = {first_bytes(rest), first_bytes(rest - 64), first_bytes(rest - 128)};
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *source = dlpk_band_row(in, y, 0);
        uint8_t *row = dlpk_band_row(out, y, 0);
        for (ptrdiff_t x = 0; x < last; x += 64)
            interleave_64(row + 3 * x, source + x, plane_step, NULL);
        interleave_64(row + 3 * last, source + last, plane_step, tail);
    }
}

typedef struct factors {
    __m512 mean, std, inverse_std;
} factors;

DLPK_INLINE factors load_factors(const dlpk_value_pattern *pattern, int phase)
{
    return (factors){_mm512_loadu_ps(pattern->mean + phase), _mm512_loadu_ps(pattern->std + phase),
                     _mm512_loadu_ps(pattern->inverse_std + phase)};
}

/* The formula with FMA of values.h. */
DLPK_INLINE __m512 compute(const uint8_t *in, const factors *by)
{
    __m512 level = _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_epi8(in)));
    __m512 unit = _mm512_fmadd_ps(level, _mm512_set1_ps(DLPK_UNIT_LOW),
                                  _mm512_mul_ps(level, _mm512_set1_ps(DLPK_UNIT_HIGH)));
    __m512 centred = _mm512_sub_ps(unit, by->mean), guess = _mm512_mul_ps(centred, by->inverse_std);
    return _mm512_fmadd_ps(_mm512_fnmadd_ps(guess, by->std, centred), by->inverse_std, guess);
}

DLPK_INLINE __m256i to_bfloat16(__m512 value)
{
    __m512i bits = _mm512_castps_si512(value);
    __mmask16 odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    bits = _mm512_mask_add_epi32(_mm512_add_epi32(bits, _mm512_set1_epi32(0x7FFF)), odd, bits,
                                 _mm512_set1_epi32(0x8000));
    return _mm512_cvtepi32_epi16(_mm512_srli_epi32(bits, 16));
}

/* When streaming, the mask is always full. */
DLPK_INLINE void store_values(uint8_t *row, ptrdiff_t x, __mmask16 mask, __m512 value,
                              dlpk_dtype dtype, bool stream)
{
    if (dtype == DLPK_FLOAT32) {
        if (stream)
            _mm512_stream_ps((float *)row + x, value);
        else
            _mm512_mask_storeu_ps(row + 4 * x, mask, value);
        return;
    }
    __m256i halves = dtype == DLPK_FLOAT16 ? _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)
                                           : to_bfloat16(value);
    if (stream)
        _mm256_stream_si256((__m256i *)(row + 2 * x), halves);
    else
        _mm256_mask_storeu_epi16(row + 2 * x, mask, halves);
}

/* 16 elements move the channels' pattern on by one place, so it repeats after three vectors. */
DLPK_INLINE void convert_to(dlpk_band out, dlpk_band in, int32_t width, int32_t height,
                            const dlpk_value_pattern *pattern, dlpk_dtype dtype, bool stream)
{
    stream &= dlpk_band_can_stream(&out, (size_t)width * (dtype == DLPK_FLOAT32 ? 4 : 2), 64);
    const factors by[3] = {load_factors(pattern, 0), load_factors(pattern, 1),
                           load_factors(pattern, 2)};
    ptrdiff_t whole = width - width % 48;
    __mmask64 tail = first_bytes(width - whole);
    for (int32_t y = 0; y < height; y++) {
        const uint8_t *source = dlpk_band_row(&in, y, 0);
        uint8_t *row = dlpk_band_row(&out, y, 0);
        for (ptrdiff_t x = 0; x < whole; x += 48) {
#pragma GCC unroll 16
            for (int i = 0; i < 3; i++)
                store_values(row, x + 16 * i, 0xFFFF, compute(source + x + 16 * i, &by[i]), dtype,
                             stream);
        }
#pragma GCC unroll 16
        for (int i = 0; i < 3; i++) {
            ptrdiff_t x = whole + 16 * i;
            if (x < width)
                store_values(row, x, (__mmask16)(tail >> 16 * i), compute(source + x, &by[i]),
                             dtype, stream);
        }
    }
}

static void convert(const dlpk_band *out, const dlpk_band *in, int32_t width, int32_t height,
                    const dlpk_values *values, int channel, bool stream)
{
    const dlpk_value_pattern *pattern = &values->pattern[channel];
    if (!values->computable)
        dlpk_convert_c(out, in, width, height, values, channel, stream);
    else if (values->dtype == DLPK_FLOAT32)
        convert_to(*out, *in, width, height, pattern, DLPK_FLOAT32, stream);
    else if (values->dtype == DLPK_FLOAT16)
        convert_to(*out, *in, width, height, pattern, DLPK_FLOAT16, stream);
    else
        convert_to(*out, *in, width, height, pattern, DLPK_BFLOAT16, stream);
}

void dlpk_store_kernels_avx512(dlpk_kernels *kernels)
{
    kernels->copy = copy;
    kernels->mirror = mirror;
    kernels->interleave = interleave;
    kernels->convert = convert;
}
