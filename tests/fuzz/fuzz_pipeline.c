/* The input is a request; see request.h. Every level must load the same pixels and labels. */
#include "base/cpu.h"
#include "tests/fuzz/request.h"

/* Memory of the exact size, which starts with other bytes for each level. */
static void *allocate(void *context, const dlpk_tensor *tensor, size_t size, void **handle)
{
    (void)tensor, (void)handle;
    void *data = malloc(size);
    return data ? memset(data, 0x31 + *(dlpk_cpu *)context, size) : NULL;
}

static void release(void *context, void *data, void *handle)
{
    (void)context, (void)handle;
    free(data);
}

static dlpk_buffer load_at(dlpk_cpu level, dlpk_loader_options options)
{
    dlpk_buffer record = {0};
    options.allocator = &(dlpk_allocator){&level, allocate, release};
    setenv("DLPK_CPU", dlpk_cpu_name(level), 1);
    fuzz_request_load(&options, &record);
    return record;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_request request;
    if (fuzz_request_take(data, size, &request)) {
        dlpk_buffer wanted = load_at(DLPK_CPU_C, request.options);
        for (dlpk_cpu level = DLPK_CPU_C + 1; level <= dlpk_cpu_detect(); level++)
            fuzz_records_compare(&wanted, load_at(level, request.options), dlpk_cpu_name(level));
        dlpk_buffer_free(&wanted);
    }
    free(request.text);
    return 0;
}
