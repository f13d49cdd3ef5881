#include "loader/cuda/gpu.h"

#include <stdio.h>

#define SAVE_MEMORY "lower batch_size or prefetch, hold fewer batches, or free memory on that GPU"

static const char *usual_remedy(int result)
{
    if (result == DLPK_CUDA_ERROR_INVALID_HANDLE)
        return "check that the stream still exists and belongs to this GPU";
    return "a fault of any kernel in the process shows like this, so restart it, and set decode to "
           "cpu to rule out the loader's";
}

void dlpk_gpu_explain(const dlpk_gpu *gpu, int result, const char *call, const char *remedy,
                      dlpk_error *error)
{
    if (result == DLPK_CUDA_ERROR_OUT_OF_MEMORY)
        dlpk_error_set(error, DLPK_ERR_MEMORY, "%s: out of memory in %s; " SAVE_MEMORY, gpu->title,
                       call);
    else
        dlpk_error_set(error, DLPK_ERR_DEVICE, "%s: %s failed with %s (%d); %s", gpu->title, call,
                       dlpk_driver_error_name(gpu->driver, result), result,
                       remedy ? remedy : usual_remedy(result));
}

static dlpk_status describe(dlpk_gpu *gpu, dlpk_error *error)
{
    char name[96] = "";
    int major, minor, version = gpu->driver->version;
    DLPK_TRY(DLPK_CU(gpu, error, cuDeviceGetName, name, sizeof name - 1, gpu->handle));
    DLPK_TRY(DLPK_CU(gpu, error, cuDeviceGetAttribute, &major,
                     DLPK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->handle));
    DLPK_TRY(DLPK_CU(gpu, error, cuDeviceGetAttribute, &minor,
                     DLPK_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu->handle));
    gpu->capability = 10 * major + minor;
    snprintf(gpu->title, sizeof gpu->title, "GPU %d (%s, sm_%d%d, driver for CUDA %d.%d)",
             gpu->index, name, major, minor, version / 1000, version % 1000 / 10);
    return DLPK_OK;
}

dlpk_status dlpk_gpu_find(int32_t index, dlpk_gpu *out, dlpk_error *error)
{
    *out = (dlpk_gpu){.index = index};
    DLPK_TRY(dlpk_driver_get(&out->driver, error));
    int count = out->driver->device_count;
    if (index < 0 || index >= count)
        return dlpk_fail(error, DLPK_ERR_DEVICE,
                         "there is no GPU %d, as this process sees %d; choose a number from 0 to "
                         "%d, or check CUDA_VISIBLE_DEVICES",
                         index, count, count - 1);
    snprintf(out->title, sizeof out->title, "GPU %d", index);
    DLPK_TRY(DLPK_CU(out, error, cuDeviceGet, &out->handle, index));
    return describe(out, error);
}

dlpk_status dlpk_gpu_open(int32_t index, dlpk_gpu *out, dlpk_error *error)
{
    DLPK_TRY(dlpk_gpu_find(index, out, error));
    dlpk_cu_context context;
    int result = out->driver->cuDevicePrimaryCtxRetain(&context, out->handle);
    DLPK_TRY(dlpk_gpu_check_with(out, result, "cuDevicePrimaryCtxRetain",
                                 "see in nvidia-smi whether another process has that GPU to itself",
                                 error));
    out->context = context;
    return DLPK_OK;
}

void dlpk_gpu_close(dlpk_gpu *gpu)
{
    if (gpu->context)
        gpu->driver->cuDevicePrimaryCtxRelease_v2(gpu->handle);
    gpu->context = NULL;
}

dlpk_status dlpk_gpu_enter(const dlpk_gpu *gpu, dlpk_gpu_visit *visit, dlpk_error *error)
{
    *visit = (dlpk_gpu_visit){.capture_mode = DLPK_CU_STREAM_CAPTURE_MODE_RELAXED};
    DLPK_TRY(DLPK_CU(gpu, error, cuCtxPushCurrent_v2, gpu->context));
    visit->has_context = true;
    DLPK_TRY(DLPK_CU(gpu, error, cuThreadExchangeStreamCaptureMode, &visit->capture_mode));
    visit->is_relaxed = true;
    return DLPK_OK;
}

void dlpk_gpu_leave(const dlpk_gpu *gpu, dlpk_gpu_visit *visit)
{
    dlpk_cu_context popped;
    if (visit->is_relaxed)
        gpu->driver->cuThreadExchangeStreamCaptureMode(&visit->capture_mode);
    if (visit->has_context)
        gpu->driver->cuCtxPopCurrent_v2(&popped);
}

dlpk_status dlpk_gpu_allocate(const dlpk_gpu *gpu, uint64_t size, const char *purpose,
                              dlpk_cu_address *out, dlpk_error *error)
{
    dlpk_cu_address address;
    dlpk_status status = DLPK_CU(gpu, error, cuMemAlloc_v2, &address, size);
    if (status == DLPK_OK)
        *out = address;
    else if (status == DLPK_ERR_MEMORY)
        dlpk_error_set(error, status, "%s: out of memory, with no %.1f MiB left %s; " SAVE_MEMORY,
                       gpu->title, (double)size / (1 << 20), purpose);
    return status;
}

dlpk_status dlpk_gpu_make_stream(const dlpk_gpu *gpu, dlpk_cu_stream *out, dlpk_error *error)
{
    dlpk_cu_stream stream;
    DLPK_TRY(DLPK_CU(gpu, error, cuStreamCreate, &stream, DLPK_CU_STREAM_NON_BLOCKING));
    *out = stream;
    return DLPK_OK;
}

dlpk_status dlpk_gpu_make_event(const dlpk_gpu *gpu, dlpk_cu_event *out, dlpk_error *error)
{
    /* Without the first flag, a thread that waits spins. */
    dlpk_cu_event event;
    DLPK_TRY(DLPK_CU(gpu, error, cuEventCreate, &event,
                     DLPK_CU_EVENT_BLOCKING_SYNC | DLPK_CU_EVENT_DISABLE_TIMING));
    *out = event;
    return DLPK_OK;
}

void dlpk_gpu_free(const dlpk_gpu *gpu, dlpk_cu_address address)
{
    if (address)
        gpu->driver->cuMemFree_v2(address);
}

void dlpk_gpu_destroy_stream(const dlpk_gpu *gpu, dlpk_cu_stream stream)
{
    if (stream)
        gpu->driver->cuStreamDestroy_v2(stream);
}

void dlpk_gpu_destroy_event(const dlpk_gpu *gpu, dlpk_cu_event event)
{
    if (event)
        gpu->driver->cuEventDestroy_v2(event);
}

dlpk_status dlpk_gpu_refuse_capture(const dlpk_gpu *gpu, dlpk_cu_stream stream, dlpk_error *error)
{
    int capturing = 0;
    int result = gpu->driver->cuStreamIsCapturing(stream, &capturing);
    /* The legacy stream answers so while a stream that it waits for is captured. */
    if (result == DLPK_CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || (result == 0 && capturing))
        return dlpk_fail(error, DLPK_ERR_STATE,
                         "a batch cannot be handed to a stream that is capturing a CUDA graph; "
                         "take it before the capture, and copy it into the graph's input");
    return dlpk_gpu_check(gpu, result, "cuStreamIsCapturing", error);
}
