#include "base/cpu.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"

#ifdef __x86_64__
dlpk_cpu dlpk_cpu_detect(void)
{
    /* The builtin reads flags that were cached at start-up. CPUID itself traps in a virtual
     * machine, and every processor with AVX2 and BMI2 has LZCNT and F16C too. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
        !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("popcnt"))
        return DLPK_CPU_C;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512cd") || !__builtin_cpu_supports("avx512vbmi") ||
        !__builtin_cpu_supports("avx512vbmi2") || !__builtin_cpu_supports("avx512vnni"))
        return DLPK_CPU_AVX2;
    return DLPK_CPU_AVX512;
}
#else
dlpk_cpu dlpk_cpu_detect(void)
{
    return DLPK_CPU_C;
}
#endif

const char *dlpk_cpu_name(dlpk_cpu level)
{
    static const char *const names[] = {"c", "avx2", "avx512"};
    return names[level];
}

dlpk_status dlpk_cpu_choose(dlpk_cpu *out, dlpk_error *error)
{
    const char *cap = getenv("DLPK_CPU");
    *out = dlpk_cpu_detect();
    if (!cap || !*cap)
        return DLPK_OK;
    for (dlpk_cpu level = DLPK_CPU_C; level <= DLPK_CPU_AVX512; level++) {
        if (strcasecmp(cap, dlpk_cpu_name(level)) == 0) {
            *out = DLPK_MIN(*out, level);
            return DLPK_OK;
        }
    }
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "DLPK_CPU is '%s'; set it to c, avx2 or avx512, or unset it", cap);
}
