#include "loader/cuda/image.h"

#include <stddef.h>

#ifdef DLPK_FATBIN
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "dlpk_fatbin:\n"
        ".incbin \"" DLPK_FATBIN "\"\n"
        ".popsection");
extern const unsigned char dlpk_fatbin[] __attribute__((visibility("hidden")));

dlpk_cuda_image dlpk_cuda_get_image(void)
{
    return (dlpk_cuda_image){dlpk_fatbin, DLPK_CUDA_TOOLKIT, DLPK_CUDA_TARGETS};
}
#else
dlpk_cuda_image dlpk_cuda_get_image(void)
{
    return (dlpk_cuda_image){NULL, 0, ""};
}
#endif
