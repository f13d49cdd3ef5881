/* Modules, and launches of their kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/standin/kernels.h"
#include "tests/cuda/standin/standin.h"

/* Never freed, so that a use after unloading is seen. */
struct CUmod_st {
    cu_module next;
    cu_context context;
    uint64_t resets;
    const char *ptx;
    size_t ptx_size;
    bool is_unloaded;
    struct CUfunc_st {
        cu_module module;
        const standin_kernel *kernel;
    } functions[DLPK_KERNEL_COUNT];
};

static cu_module modules;

/* A fatbin is a header and then images, each behind a header of its own. */
typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} fatbin_header;

typedef struct image_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size, unknown;
    uint16_t minor, major;
    uint32_t capability;
} image_header;

#define FATBIN_MAGIC 0xBA55ED50U
enum { IMAGE_PTX = 1, CUDA_MAJOR_OVER_PTX_MAJOR = 4 };

static int read_fatbin(const char *fatbin, cu_module module)
{
    const fatbin_header *header = (const fatbin_header *)fatbin;
    if (!fatbin || (uintptr_t)fatbin % 8 || header->magic != FATBIN_MAGIC)
        return broken_rule(CUDA_INVALID_VALUE, "the image is no aligned fatbin");
    bool fits = false, is_too_new = false;
    for (uint64_t at = 0; at < header->size;) {
        image_header image;
        memcpy(&image, fatbin + header->header_size + at, sizeof image);
        bool is_ptx = image.kind == IMAGE_PTX;
        fits |= image.capability <= settings.capability &&
                (is_ptx || image.capability / 10 == settings.capability / 10);
        if (is_ptx) {
            module->ptx = fatbin + header->header_size + at + image.header_size;
            module->ptx_size = image.size;
            is_too_new = image.major > settings.version / 1000 - CUDA_MAJOR_OVER_PTX_MAJOR;
        }
        at += image.header_size + image.size;
    }
    return !fits ? CUDA_NO_BINARY_FOR_GPU : is_too_new ? CUDA_UNSUPPORTED_PTX_VERSION : 0;
}

int cuModuleLoadData(cu_module *out, const void *image)
{
    int status = enter(__func__, NEEDS_CONTEXT | NEEDS_NO_CAPTURE);
    struct CUmod_st module = {.next = modules, .context = current_context()};
    if (!status)
        status = read_fatbin(image, &module);
    if (!status) {
        module.resets = module.context->resets;
        *out = modules = memcpy(zeroed(sizeof module), &module, sizeof module);
        counts.modules++;
        counts.blocking_calls++;
    }
    return leave(status);
}

static int check_module(cu_module module)
{
    if (!module || module->is_unloaded || module->context != current_context() ||
        module->resets != module->context->resets)
        return broken_rule(CUDA_INVALID_HANDLE, "the module is not loaded in this context");
    return 0;
}

int cuModuleUnload(cu_module module)
{
    int status = enter(__func__, NEEDS_CONTEXT | NEEDS_NO_CAPTURE);
    if (!module || module->is_unloaded || (!status && check_module(module)))
        return leave(check_module(module));
    if (is_in_use(module, 1))
        broken_rule(0, "queued work still uses the module");
    module->is_unloaded = true;
    counts.modules--;
    return leave(status);
}

int cuModuleGetFunction(cu_function *out, cu_module module, const char *name)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status)
        status = check_module(module);
    if (status)
        return leave(status);
    char entry[128];
    int length = snprintf(entry, sizeof entry, ".entry %s(", name);
    for (size_t i = 0; i < DLPK_COUNT(module->functions); i++) {
        if (strcmp(name, standin_kernels[i].entry) == 0 && module->ptx &&
            memmem(module->ptx, module->ptx_size, entry, (size_t)length)) {
            module->functions[i] = (struct CUfunc_st){module, &standin_kernels[i]};
            *out = &module->functions[i];
            return leave(0);
        }
    }
    return leave(CUDA_NOT_FOUND);
}

typedef struct grid {
    work work;
    const standin_kernel *kernel;
    cu_context context;
    uint32_t blocks;
    dlpk_launch launch; /* with the host's view of each pointer */
} grid;

static void check_address(const grid *job, const void *base, uint64_t offset, const char *what)
{
    if (host_view(job->context, (uintptr_t)base + offset + DEVICE_SHIFT, 0))
        return;
    fprintf(stderr, "stand-in driver: %s: %s is not in this device's memory\n", job->kernel->entry,
            what);
    abort();
}

/* A wrong offset could reach another block, which no guard would notice. */
static void check_tasks(const grid *job)
{
    const dlpk_launch *launch = &job->launch;
    check_address(job, launch->upload, launch->table, "the table");
    check_address(job, launch->upload, launch->tasks, "a task");
    const dlpk_launch_task *task = (const dlpk_launch_task *)(launch->upload + launch->tasks);
    for (uint64_t warp = 0; warp < launch->warps; task++) {
        check_address(job, launch->statuses, task->row * sizeof(uint32_t), "a status word");
        if (task->output != DLPK_NO_OUTPUT)
            check_address(job, launch->output, (uint64_t)task->output, "an output");
        warp += DLPK_MAX(DLPK_DIV_UP((uint64_t)task->threads, DLPK_WARP_THREADS), 1);
    }
}

static void run_grid(work *piece)
{
    const grid *job = (const grid *)piece;
    check_tasks(job);
    uint64_t key = dlpk_random_bits(&dice);
    for (uint32_t i = 0; i < job->blocks; i++) {
        uint32_t block = (uint32_t)dlpk_permute(key, job->blocks, i);
        job->kernel->run_block(&job->launch, block, (uint32_t)dlpk_derive(key, i));
    }
}

/* Later kernels may trust what this one would have written, and zeroes are safe to trust. */
static void spoil_grid(work *piece)
{
    clear_block(((const grid *)piece)->launch.scratch);
}

/* NULL stays NULL. */
static void *map_pointer(cu_context context, const void *pointer, int *status)
{
    void *view = pointer ? host_view(context, (uintptr_t)pointer, 0) : NULL;
    if (pointer && !view)
        *status = broken_rule(CUDA_INVALID_VALUE, "%p is not in this device's memory", pointer);
    return view;
}

static int queue_grid(cu_function function, uint32_t blocks, dlpk_launch launch, cu_stream stream)
{
    cu_context context = function->module->context;
    int status = 0;
    launch.upload = map_pointer(context, launch.upload, &status);
    launch.scratch = map_pointer(context, launch.scratch, &status);
    launch.output = map_pointer(context, launch.output, &status);
    launch.statuses = map_pointer(context, launch.statuses, &status);
    if (status)
        return status;
    const char *name = function->kernel->entry + strlen("dlpk_");
    bool is_left_out = !strcmp(settings.corrupt, name) || !strcmp(settings.corrupt, "all");
    grid *job = zeroed(sizeof *job);
    *job = (grid){{.run = is_left_out ? spoil_grid : run_grid, .produces = true},
                  function->kernel,
                  context,
                  blocks,
                  launch};
    const void *touches[] = {launch.upload, launch.scratch, launch.output, launch.statuses,
                             function->module};
    memcpy(job->work.touches, touches, sizeof touches);
    queue(stream, &job->work);
    return 0;
}

int cuLaunchKernel(cu_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   cu_stream stream, void **arguments, void **extra)
{
    int status = enter(__func__, NEEDS_CONTEXT);
    if (!status)
        status = find_stream(stream, &stream);
    if (!status)
        status = check_module(function ? function->module : NULL);
    if (status || !function)
        return leave(status);
    if (stream_context(stream) != current_context())
        return leave(broken_rule(CUDA_INVALID_HANDLE, "the stream is another context's"));
    if (grid_x == 0 || grid_x > INT32_MAX || block_x != DLPK_BLOCK_THREADS || grid_y != 1 ||
        grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || extra || !arguments)
        return leave(broken_rule(CUDA_INVALID_VALUE, "the kernels take no such launch"));
    if (!is_idle())
        status = queue_grid(function, grid_x, *(const dlpk_launch *)arguments[0], stream);
    counts.launches++;
    return leave(status);
}

int cuProfilerStart(void)
{
    return leave(enter(__func__, NEEDS_CONTEXT));
}
