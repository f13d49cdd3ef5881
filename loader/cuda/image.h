/* The compiled kernels, which the build embeds in the library. */
#ifndef DLPK_LOADER_CUDA_IMAGE_H
#define DLPK_LOADER_CUDA_IMAGE_H

/* That of the PTX, which the driver compiles for a GPU that has no code of its own. */
enum { DLPK_OLDEST_CAPABILITY = 75 };

typedef struct dlpk_cuda_image {
    const void *fatbin;  /* NULL in a build without nvcc */
    int toolkit;         /* the major version of the CUDA toolkit that compiled it */
    const char *targets; /* the GPUs that have code of their own, as in "sm_80 sm_90" */
} dlpk_cuda_image;

dlpk_cuda_image dlpk_cuda_get_image(void);

#endif
