/* Which kernels this processor can run. */
#ifndef DLPK_BASE_CPU_H
#define DLPK_BASE_CPU_H

#include "dlpk.h"

/* Each level includes those before it. Files named *_avx2.c may use AVX2, BMI1, BMI2, LZCNT,
 * POPCNT and F16C; *_avx512.c adds Ice Lake's F, BW, DQ, VL, CD, VBMI, VBMI2 and VNNI. */
typedef enum dlpk_cpu { DLPK_CPU_C, DLPK_CPU_AVX2, DLPK_CPU_AVX512 } dlpk_cpu;

dlpk_cpu dlpk_cpu_detect(void);

/* The level to use: the detected one, capped by the variable DLPK_CPU. A wrong value fails. */
dlpk_status dlpk_cpu_choose(dlpk_cpu *out, dlpk_error *error);

/* "c", "avx2" or "avx512". */
const char *dlpk_cpu_name(dlpk_cpu level);

#endif
