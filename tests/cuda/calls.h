/* The driver calls that the stand-in has, as X(name, parameters): those of the loader, and those
 * with which tests play the trainer. Each returns a CUresult. */
#ifndef DLPK_TESTS_CUDA_CALLS_H
#define DLPK_TESTS_CUDA_CALLS_H

#include "loader/cuda/driver.h"

typedef dlpk_cu_context cu_context;
typedef dlpk_cu_stream cu_stream;
typedef dlpk_cu_event cu_event;
typedef dlpk_cu_module cu_module;
typedef dlpk_cu_function cu_function;
typedef struct CUgraph_st *cu_graph;
typedef dlpk_cu_address cu_address;

/* clang-format off */
#define TEST_CUDA_CALLS(X) \
    DLPK_CUDA_CALLS(X) \
    X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *)) \
    X(cuCtxGetCurrent, (cu_context *)) \
    X(cuCtxSetCurrent, (cu_context)) \
    X(cuLaunchHostFunc, (cu_stream, void (*)(void *), void *)) \
    X(cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(cuMemsetD8Async, (cu_address, unsigned char, size_t, cu_stream)) \
    X(cuStreamBeginCapture_v2, (cu_stream, int)) \
    X(cuStreamEndCapture, (cu_stream, cu_graph *)) \
    X(cuGraphDestroy, (cu_graph)) \
    X(cuProfilerStart, (void))

/* Only the stand-in has these. The first takes what DLPK_STANDIN does, and changes only the
 * settings that it names. The second gives one of the counts in standin/standin.h. */
#define TEST_STANDIN_CALLS(X) \
    X(dlpk_standin_set, (const char *)) \
    X(dlpk_standin_count, (const char *, uint64_t *))
/* clang-format on */

#endif
