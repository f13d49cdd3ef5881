/* One GPU and its primary context, which the CUDA runtime and PyTorch use too. */
#ifndef DLPK_LOADER_CUDA_GPU_H
#define DLPK_LOADER_CUDA_GPU_H

#include "loader/cuda/driver.h"

typedef struct dlpk_gpu {
    const dlpk_driver *driver;
    dlpk_cu_context context;
    int index, handle;
    int capability;  /* 90 for sm_90 */
    char title[192]; /* such as "GPU 0 (NVIDIA H100, sm_90, driver for CUDA 13.0)" */
} dlpk_gpu;

/* Learns what the GPU is, and makes no context. */
dlpk_status dlpk_gpu_find(int32_t index, dlpk_gpu *out, dlpk_error *error);

/* Touches no other device. Close `out` even if this fails. */
dlpk_status dlpk_gpu_open(int32_t index, dlpk_gpu *out, dlpk_error *error);
void dlpk_gpu_close(dlpk_gpu *gpu);

/* Between these two the thread has the context, and may make any call while another thread captures
 * a graph. It is left as it was found. The caller's callbacks are never run in between, as they may
 * change the context. */
typedef struct dlpk_gpu_visit {
    bool has_context, is_relaxed;
    int capture_mode;
} dlpk_gpu_visit;

dlpk_status dlpk_gpu_enter(const dlpk_gpu *gpu, dlpk_gpu_visit *visit, dlpk_error *error);
void dlpk_gpu_leave(const dlpk_gpu *gpu, dlpk_gpu_visit *visit);

/* Sets `status` to that of `work`, which is evaluated in such a visit. */
#define DLPK_ON_GPU(status, gpu, error, work)                                                      \
    do {                                                                                           \
        dlpk_gpu_visit visit_;                                                                     \
        (status) = dlpk_gpu_enter(gpu, &visit_, error);                                            \
        if ((status) == DLPK_OK)                                                                   \
            (status) = (work);                                                                     \
        dlpk_gpu_leave(gpu, &visit_);                                                              \
    } while (0)

/* Makes a driver call, and gives a status. */
#define DLPK_CU(gpu, error, call, ...)                                                             \
    dlpk_gpu_check(gpu, (gpu)->driver->call(__VA_ARGS__), #call, error)

/* Fills `error` for a call that failed. `remedy` is NULL for the usual one. */
void dlpk_gpu_explain(const dlpk_gpu *gpu, int result, const char *call, const char *remedy,
                      dlpk_error *error);

static inline dlpk_status dlpk_gpu_check_with(const dlpk_gpu *gpu, int result, const char *call,
                                              const char *remedy, dlpk_error *error)
{
    if (result == 0)
        return DLPK_OK;
    dlpk_gpu_explain(gpu, result, call, remedy, error);
    return result == DLPK_CUDA_ERROR_OUT_OF_MEMORY ? DLPK_ERR_MEMORY : DLPK_ERR_DEVICE;
}

static inline dlpk_status dlpk_gpu_check(const dlpk_gpu *gpu, int result, const char *call,
                                         dlpk_error *error)
{
    return dlpk_gpu_check_with(gpu, result, call, NULL, error);
}

/* The rest needs a visit. A failure leaves `out` as it was. */

/* `purpose` goes into the message, as in "for a batch". */
dlpk_status dlpk_gpu_allocate(const dlpk_gpu *gpu, uint64_t size, const char *purpose,
                              dlpk_cu_address *out, dlpk_error *error);
dlpk_status dlpk_gpu_make_stream(const dlpk_gpu *gpu, dlpk_cu_stream *out, dlpk_error *error);
dlpk_status dlpk_gpu_make_event(const dlpk_gpu *gpu, dlpk_cu_event *out, dlpk_error *error);

/* These take 0 too. Freeing memory waits for the whole device, so a steady loader never does it. */
void dlpk_gpu_free(const dlpk_gpu *gpu, dlpk_cu_address address);
void dlpk_gpu_destroy_stream(const dlpk_gpu *gpu, dlpk_cu_stream stream);
void dlpk_gpu_destroy_event(const dlpk_gpu *gpu, dlpk_cu_event event);

/* Fails with DLPK_ERR_STATE if work on a stream of the caller's would go into a graph. */
dlpk_status dlpk_gpu_refuse_capture(const dlpk_gpu *gpu, dlpk_cu_stream stream, dlpk_error *error);

/* Device addresses are pointers to the rest of the loader, which never follows them. */
static inline void *dlpk_as_pointer(dlpk_cu_address address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

#endif
