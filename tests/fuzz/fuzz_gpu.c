/* The GPU's kernels against the CPU. An input that starts as a JPEG does is one for forgery.h, and
 * is decoded in buffers of exact sizes. Any other is a request, loaded through the stand-in. */
#include "loader/cuda/image.h"
#include "loader/cuda/jpeg/stage.h"
#include "loader/cuda/task_list.h"
#include "tests/fuzz/forgery.h"
#include "tests/fuzz/request.h"
#include "tests/support/task_runner.h"

/* The stand-in reads only the kernels' names from a fatbin, so this one needs no nvcc. */
__typeof__(dlpk_cuda_get_image) __wrap_dlpk_cuda_get_image;

dlpk_cuda_image __wrap_dlpk_cuda_get_image(void)
{
#define ENTRY(name) ".entry dlpk_" #name "("
    enum { PTX_SIZE = 1024, IMAGE_HEADER_SIZE = 32 };
    static const struct {
        uint64_t words[6];
        char ptx[PTX_SIZE];
    } fatbin = {{0xBA55ED50 | 16ULL << 48, IMAGE_HEADER_SIZE + PTX_SIZE,
                 1 | (uint64_t)IMAGE_HEADER_SIZE << 32, PTX_SIZE},
                DLPK_KERNELS(ENTRY)};
    return (dlpk_cuda_image){.fatbin = &fatbin, .toolkit = 12};
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    setenv("DLPK_STANDIN", "devices=1", 1);
    /* So little that some batches are split. */
    setenv("DLPK_GPU_SCRATCH", "200000", 1);
    return 0;
}

static void expect_planes(const test_runner *runner, const dlpk_task_planes *planes,
                          const uint8_t *wanted)
{
    const uint8_t *got = test_runner_planes(runner, planes);
    for (size_t y = 0; y < (size_t)planes->height; y++)
        for (size_t x = 0; x < (size_t)planes->width; x++)
            for (size_t c = 0; c < (size_t)planes->channels; c++)
                REQUIRE(got[c * planes->plane_stride + y * planes->row_stride + x] == *wanted++,
                        "channel %zu differs at (%zu, %zu)", c, x, y);
}

/* What a forgery looks like is not defined. */
static void decode_on_both(dlpk_image image, dlpk_random *random, bool is_sound)
{
    dlpk_rect window = choose_window(random, image, 1);
    if (!dlpk_cuda_jpeg_can_stage(&image, window))
        return;
    dlpk_buffer fetched = fetch_window(&image, window), pixels = {0};
    image.data = fetched.data;
    test_runner runner;
    test_runner_init(&runner);
    dlpk_task_planes planes;
    dlpk_status status = dlpk_cuda_jpeg_stage(&runner.tasks, &image, window, &planes, TEST_ERROR);
    if (fuzz_succeeded(status, &test_error))
        test_runner_run(&runner, random);
    bool decoded = status == DLPK_OK && runner.status == 0;

    dlpk_decoder *decoder = new_decoder(dlpk_cpu_detect());
    REQUIRE(decoded == (decode_window(decoder, &image, window, &pixels) == DLPK_OK),
            "only the %s decodes it", decoded ? "GPU" : "CPU");
    REQUIRE(decoded || !is_sound, "a sound image fails: %s", test_error.message);
    if (is_sound)
        expect_planes(&runner, &planes, pixels.data);
    dlpk_decoder_destroy(decoder);
    test_runner_free(&runner);
    dlpk_buffer_free(&pixels);
    dlpk_buffer_free(&fetched);
}

static void try_jpeg(const uint8_t *data, size_t size)
{
    specimen sound, forged;
    plot wanted;
    if (!specimen_take(data, size, &sound, &wanted))
        return;
    if (admit(&sound.file, &sound.image, &sound.index) == DLPK_OK && sound.image.index) {
        dlpk_random random = {dlpk_mix(wanted.seed)};
        decode_on_both(sound.image, &random, true);
        if (specimen_forge(&sound, &wanted, &forged))
            decode_on_both(forged.image, &random, false);
        specimen_free(&forged);
    }
    specimen_free(&sound);
}

static void try_request(const uint8_t *data, size_t size)
{
    fuzz_request request;
    if (fuzz_request_take(data, size, &request)) {
        dlpk_buffer wanted = {0}, got = {0};
        request.options.scaled_decode = false;
        fuzz_request_load(&request.options, &wanted);
        request.options.device.type = DLPK_DEVICE_CUDA;
        request.options.decode = DLPK_DECODE_GPU;
        fuzz_request_load(&request.options, &got);
        fuzz_records_compare(&wanted, got, "the GPU");
        dlpk_buffer_free(&wanted);
    }
    free(request.text);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return fuzz_image_mutate(data, size, room, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= 2 && memcmp(data, "\xFF\xD8", 2) == 0)
        try_jpeg(data, size);
    else
        try_request(data, size);
    return 0;
}
