#include "loader/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libcuda.so.1"
#define USE_THE_CPU ", or set the device to cpu"

/* The driver's state belongs to the process, and so does this. */
static dlpk_driver the_driver;
static atomic_bool is_ready;
static _Atomic pid_t starter;
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

const char *dlpk_driver_error_name(const dlpk_driver *driver, int result)
{
    const char *name = NULL;
    return driver->cuGetErrorName(result, &name) == 0 && name ? name : "an unknown error";
}

static dlpk_status fail_forked(dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_STATE,
                     "CUDA was started before fork(), and does not work in the child; start "
                     "processes with 'spawn', or use no GPU before the fork");
}

dlpk_status dlpk_driver_check_process(dlpk_error *error)
{
    pid_t process = starter;
    return process == 0 || process == getpid() ? DLPK_OK : fail_forked(error);
}

static dlpk_status look_up(void *library, const char *symbol, void *member, dlpk_error *error)
{
    void *address = dlsym(library, symbol);
    if (!address)
        return dlpk_fail(error, DLPK_ERR_DEVICE,
                         "NVIDIA's driver is too old, as it lacks %s; update it" USE_THE_CPU,
                         symbol);
    memcpy(member, (const void *)&address, sizeof address);
    return DLPK_OK;
}

static dlpk_status fail_start(const dlpk_driver *driver, int result, dlpk_error *error)
{
    if (result == DLPK_CUDA_ERROR_NO_DEVICE || result == DLPK_CUDA_ERROR_STUB_LIBRARY)
        return dlpk_fail(error, DLPK_ERR_DEVICE, "no GPU was found: %s" USE_THE_CPU,
                         result == DLPK_CUDA_ERROR_NO_DEVICE
                             ? "the driver sees none; check nvidia-smi and CUDA_VISIBLE_DEVICES"
                             : LIBRARY " is the CUDA toolkit's stub; take its folder off "
                                       "LD_LIBRARY_PATH and install NVIDIA's driver");
    /* Another library had started it in the parent. */
    if (result == DLPK_CUDA_ERROR_NOT_INITIALIZED)
        return fail_forked(error);
    return dlpk_fail(error, DLPK_ERR_DEVICE,
                     "NVIDIA's driver does not start, and gives %s (%d); check that nvidia-smi "
                     "works" USE_THE_CPU,
                     dlpk_driver_error_name(driver, result), result);
}

/* The library is never closed, as it starts threads. */
static dlpk_status start(dlpk_driver *driver, dlpk_error *error)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return dlpk_fail(error, DLPK_ERR_DEVICE,
                         "no GPU was found: %s; install NVIDIA's driver or give the container the "
                         "GPUs" USE_THE_CPU,
                         dlerror());
    const struct {
        const char *symbol;
        void *member;
    } calls[] = {
#define CALL(symbol, parameters) {#symbol, (void *)&driver->symbol},
        DLPK_CUDA_CALLS(CALL)};
    for (size_t i = 0; i < DLPK_COUNT(calls); i++)
        DLPK_TRY(look_up(library, calls[i].symbol, calls[i].member, error));
    int result = driver->cuInit(0);
    if (result == 0)
        result = driver->cuDriverGetVersion(&driver->version);
    if (result == 0)
        result = driver->cuDeviceGetCount(&driver->device_count);
    if (result == 0 && driver->device_count == 0)
        result = DLPK_CUDA_ERROR_NO_DEVICE;
    return result == 0 ? DLPK_OK : fail_start(driver, result, error);
}

dlpk_status dlpk_driver_get(const dlpk_driver **out, dlpk_error *error)
{
    *out = &the_driver;
    DLPK_TRY(dlpk_driver_check_process(error));
    if (is_ready)
        return DLPK_OK;
    /* Set before the lock is taken, so that a child never meets it locked. */
    starter = getpid();
    pthread_mutex_lock(&starting);
    dlpk_status status = is_ready ? DLPK_OK : start(&the_driver, error);
    is_ready = status == DLPK_OK;
    starter = is_ready ? getpid() : 0;
    pthread_mutex_unlock(&starting);
    return status;
}

int32_t dlpk_cuda_device_count(void)
{
    const dlpk_driver *driver;
    return dlpk_driver_get(&driver, NULL) == DLPK_OK ? driver->device_count : 0;
}
