#include <string.h>

#include "base/cpu.h"
#include "base/thread.h"
#include "cli/help.h"
#include "cli/print.h"
#include "format/summary.h"
#include "loader/cuda/gpu.h"
#include "loader/cuda/image.h"

static void print_trouble(const char *heading, dlpk_error *error)
{
    dlpk_cli_drop_advice(error, ", or set the device to cpu");
    printf("%-10s ", heading);
    dlpk_print_text(stdout, error->message, strlen(error->message));
    putchar('\n');
}

static void print_cpu(void)
{
    dlpk_cpu level;
    dlpk_error error;
    if (dlpk_cpu_choose(&level, &error) != DLPK_OK) {
        print_trouble("CPU", &error);
        return;
    }
    printf("CPU        level %s", dlpk_cpu_name(level));
    if (level != dlpk_cpu_detect())
        printf(" (DLPK_CPU caps it from %s)", dlpk_cpu_name(dlpk_cpu_detect()));
    printf(", %s\n", dlpk_words_count(dlpk_usable_processors(), "usable processor").text);
}

static void print_kernels(dlpk_cuda_image image)
{
    if (!image.fatbin)
        printf("GPU code   none; to decode on a GPU, build dlpack with nvcc on the PATH\n");
    else
        printf("GPU code   built with CUDA %d: %s%sPTX for any GPU from sm_%d on\n", image.toolkit,
               image.targets, *image.targets ? ", and " : "", DLPK_OLDEST_CAPABILITY);
}

/* Only the self-check, which needs a context, could prove that it does decode. */
static const char *hindrance(const dlpk_gpu *gpu, dlpk_cuda_image image)
{
    if (!image.fatbin)
        return "without GPU code";
    if (gpu->capability < DLPK_OLDEST_CAPABILITY)
        return "as it is older than the GPU code allows";
    if (gpu->driver->version / 1000 < image.toolkit)
        return "as the driver is older than the GPU code";
    return NULL;
}

static void print_gpu(int index, dlpk_cuda_image image)
{
    dlpk_gpu gpu;
    dlpk_error error;
    if (dlpk_gpu_find(index, &gpu, &error) != DLPK_OK) {
        print_trouble("device", &error);
        return;
    }
    printf("device     %s", gpu.title);
    if (hindrance(&gpu, image))
        printf(" takes batches but cannot decode, %s", hindrance(&gpu, image));
    putchar('\n');
}

void dlpk_cli_print_version(void)
{
    printf("dlpack %s\nformat     version %d\n", dlpk_version(), DLPK_FORMAT_VERSION);
    print_cpu();
    dlpk_cuda_image image = dlpk_cuda_get_image();
    print_kernels(image);
    /* A sick driver may hang. */
    fflush(stdout);
    const dlpk_driver *driver;
    dlpk_error error;
    if (dlpk_driver_get(&driver, &error) != DLPK_OK) {
        print_trouble("driver", &error);
        return;
    }
    printf("driver     for CUDA %d.%d, with %s\n", driver->version / 1000,
           driver->version % 1000 / 10,
           dlpk_words_count((uint64_t)driver->device_count, "GPU").text);
    for (int index = 0; index < driver->device_count; index++)
        print_gpu(index, image);
}
