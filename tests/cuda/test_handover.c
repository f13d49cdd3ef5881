/* Batches pass between the loader's streams and the trainer's in the right order, whichever of the
 * two is ahead. test_waits.py shows that these tests need every wait in the loader. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cuda/pictures.h"
#include "tests/cuda/reader.h"

enum { BATCH = 3, BATCHES = 14, CAPTURE_GLOBAL = 0 };

#define TINY "random_crop(12, pad_if_needed=true) | hflip"
#define FOR_EACH_SCHEDULE(i)                                                                       \
    for (int i = 0; i < 3 && (test_standin_set("schedule=%s", schedules[i]), true); i++)

static const char *pictures;
static test_trainer keeper;

static int set_up(void **state)
{
    (void)state;
    pictures = make_pictures();
    keeper = test_trainer_start(0);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    test_trainer_end(&keeper);
    return 0;
}

/* Long enough for all memory to be used several times. */
static dlpk_loader_options long_epoch(const char *pipeline)
{
    static const char *const fields[] = {"image", "label", "index"};
    dlpk_loader_options options = gpu_options(pipeline, BATCH);
    options.fields = fields;
    options.field_count = DLPK_COUNT(fields);
    options.epoch_size = (uint64_t)BATCH * BATCHES;
    options.prefetch = 2;
    return options;
}

static void nap(void *milliseconds)
{
    usleep(1000 * *(const int *)milliseconds);
}

/* The stand-in's trainer is as slow as can be without this. */
static void queue_slow_work(const reader *r, bool is_first)
{
    static int first_ms = 100, other_ms = 3;
    if (cuda.is_real)
        CHECK_CUDA(cuLaunchHostFunc(r->trainer.stream, nap, is_first ? &first_ms : &other_ms));
}

static void follow_slowly(reader *r, dlpk_loader_options options)
{
    twins both = open_twins(r, pictures, options);
    for (int i = 0; i < BATCHES; i++) {
        queue_slow_work(r, i == 0);
        assert_true(compare_next(r, both));
    }
    close_twins(r, both);
}

static void test_a_batch_does_not_change_while_queued_work_still_reads_it(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        dlpk_loader_options options = long_epoch(TINY " | erase | mixup");
        follow_slowly(&r, options);
        options.decode = DLPK_DECODE_CPU;
        follow_slowly(&r, options);
    }
    reader_end(&r);
}

static void test_a_hasty_trainer_sees_only_complete_batches(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        twins both = open_twins(&r, pictures, long_epoch(TINY));
        while (compare_next(&r, both))
            reader_settle(&r);
        close_twins(&r, both);
    }
    reader_end(&r);
}

/* A call that does not give up must not wait either, which the stand-in counts. */
static void test_a_wait_for_the_device_can_time_out(void **state)
{
    (void)state;
    reader r = reader_start(0);
    test_standin_set("schedule=late");
    twins both = open_twins(&r, pictures, long_epoch(TINY));
    uint64_t waits = cuda.is_real ? 0 : test_standin_count("host_waits");
    for (int batch = 0; batch < BATCHES; batch++) {
        dlpk_batch *got;
        dlpk_status status;
        while ((status = dlpk_loader_next_within(both.gpu, 0, &got, TEST_ERROR)) == DLPK_NOT_READY)
            usleep(100);
        CHECK_OK(status);
        reader_queue(&r, got, next_batch(both.cpu));
    }
    CHECK(cuda.is_real || test_standin_count("host_waits") == waits, "a call waited");
    close_twins(&r, both);
    reader_end(&r);
}

/* Like PyTorch's in deterministic mode: a released block is given out again at once, and is filled
 * on the trainer's stream. A wary one instead fills it before it returns, and never reuses it. */
typedef struct caching_allocator {
    const reader *owner;
    cu_address memory;
    bool is_wary, is_taken[256];
    cu_stream streams[256]; /* that each block was allocated for */
    size_t used, held;
} caching_allocator;

enum { BLOCK_SIZE = 4096 };

static void *take_block(void *context, const dlpk_tensor *tensor, size_t size, void **handle)
{
    caching_allocator *cache = context;
    CHECK(size <= BLOCK_SIZE && tensor->device.type == DLPK_DEVICE_CUDA, "an unlikely request");
    bool *block = memchr(cache->is_taken, false, sizeof cache->is_taken);
    CHECK(block, "the loader holds too many tensors");
    *block = true;
    *handle = block;
    cache->used = DLPK_MAX(cache->used, (size_t)(block - cache->is_taken) + 1);
    cache->streams[block - cache->is_taken] = cache->owner->trainer.stream;
    cache->held++;
    cu_address address = cache->memory + (size_t)(block - cache->is_taken) * BLOCK_SIZE;
    CHECK_CUDA(cuMemsetD8Async(address, 0xA5, BLOCK_SIZE, cache->owner->trainer.stream));
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void give_block(void *context, void *data, void *handle)
{
    caching_allocator *cache = context;
    *(bool *)handle = cache->is_wary;
    cache->held--;
    cu_stream stream = cache->streams[(bool *)handle - cache->is_taken];
    CHECK_CUDA(cuMemsetD8Async((uintptr_t)data, 0x5A, BLOCK_SIZE, stream));
    if (cache->is_wary)
        CHECK_CUDA(cuStreamSynchronize(stream));
}

static dlpk_allocator start_allocator(caching_allocator *cache, const reader *owner, bool is_wary)
{
    *cache = (caching_allocator){.owner = owner, .is_wary = is_wary};
    CHECK_CUDA(cuMemAlloc_v2(&cache->memory, sizeof cache->is_taken * BLOCK_SIZE));
    return (dlpk_allocator){cache, take_block, give_block};
}

/* Whatever the loader wrote after it gave a block back is still there. */
static void end_allocator(caching_allocator *cache)
{
    static uint8_t content[sizeof cache->is_taken * BLOCK_SIZE];
    CHECK(cache->used > 0 && cache->held == 0, "%zu blocks were not given back", cache->held);
    cu_stream stream = cache->owner->trainer.stream;
    CHECK_CUDA(cuStreamSynchronize(stream));
    test_standin_set("drain=1");
    CHECK_CUDA(cuMemcpyDtoHAsync_v2(content, cache->memory, BLOCK_SIZE * cache->used, stream));
    CHECK_CUDA(cuStreamSynchronize(stream));
    for (size_t i = 0; i < BLOCK_SIZE * cache->used; i++)
        CHECK(content[i] == 0x5A, "block %zu was written after its release", i / BLOCK_SIZE);
    CHECK_CUDA(cuMemFree_v2(cache->memory));
}

static void test_the_trainers_memory_is_written_only_after_its_earlier_work(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        caching_allocator cache;
        dlpk_allocator allocator = start_allocator(&cache, &r, false);
        dlpk_loader_options options = long_epoch(TINY);
        options.allocator = &allocator;
        follow_slowly(&r, options);
        /* These shapes are known too late to ask for memory beforehand. */
        options.pipeline = "resize(max_size=12) | rotate90";
        options.collate = DLPK_COLLATE_PAD;
        options.fields = (const char *[]){"image", "boxes", "index"};
        follow_slowly(&r, options);
        end_allocator(&cache);
    }
    reader_end(&r);
}

static void test_batches_that_are_given_up_leave_memory_alone(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        for (int is_own = 0; is_own < 2; is_own++) {
            caching_allocator cache;
            dlpk_allocator allocator = start_allocator(&cache, &r, true);
            dlpk_loader_options options = long_epoch(TINY);
            options.allocator = is_own ? NULL : &allocator;
            twins both = open_twins(&r, pictures, options);
            for (int pass = 0; pass < 3; pass++) {
                CHECK_OK(dlpk_loader_end_pass(both.gpu, TEST_ERROR));
                CHECK_OK(dlpk_loader_end_pass(both.cpu, TEST_ERROR));
                queue_slow_work(&r, false);
                assert_true(compare_next(&r, both) && compare_next(&r, both));
                usleep(3000); /* so that more batches are under way */
            }
            close_twins(&r, both);
            if (is_own)
                CHECK_CUDA(cuMemFree_v2(cache.memory));
            else
                end_allocator(&cache);
        }
    }
    reader_end(&r);
}

/* Labels are copied last, so the kernels are queued by then. */
static void test_so_does_a_batch_that_fails_half_way(void **state)
{
    (void)state;
    if (cuda.is_real)
        skip();
    reader r = reader_start(0);
    caching_allocator cache;
    dlpk_allocator allocator = start_allocator(&cache, &r, true);
    dlpk_loader_options options = long_epoch(TINY);
    options.allocator = &allocator;
    options.threads = 1;
    twins both = open_twins(&r, pictures, options);
    test_standin_set("schedule=late,only=DtoD,fail=1");
    dlpk_batch *batch;
    CHECK_FAILS(dlpk_loader_next(both.gpu, &batch, TEST_ERROR), DLPK_ERR_DEVICE, "DtoD");
    close_twins(&r, both);
    end_allocator(&cache);
    reader_end(&r);
}

static void test_an_allocators_stream_waits_for_a_batch_that_went_to_another(void **state)
{
    (void)state;
    reader first = reader_start(0), second = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        caching_allocator cache;
        dlpk_allocator allocator = start_allocator(&cache, &first, true);
        dlpk_loader_options options = long_epoch(TINY);
        options.allocator = &allocator;
        twins both = open_twins(&first, pictures, options);
        assert_true(compare_next(&first, both));
        CHECK_OK(dlpk_loader_set_stream(both.gpu, second.trainer.stream, TEST_ERROR));
        cache.owner = &second;
        dlpk_batch_release(next_batch(both.gpu));
        close_twins(&first, both);
        end_allocator(&cache);
    }
    reader_end(&second);
    reader_end(&first);
}

static void test_the_trainer_may_change_its_stream(void **state)
{
    (void)state;
    reader first = reader_start(0), second = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        twins both = open_twins(&first, pictures, long_epoch(TINY));
        for (int batch = 0; batch < BATCHES; batch++) {
            reader *r = batch % 3 ? &second : &first;
            CHECK_OK(dlpk_loader_set_stream(both.gpu, r->trainer.stream, TEST_ERROR));
            queue_slow_work(r, false);
            assert_true(compare_next(r, both));
        }
        reader_settle(&second);
        close_twins(&first, both);
    }
    reader_end(&second);
    reader_end(&first);
}

static void test_the_default_streams_work(void **state)
{
    (void)state;
    static const cu_stream defaults[] = {NULL, (cu_stream)1, (cu_stream)2};
    reader r = reader_start(0);
    cu_stream own = r.trainer.stream;
    for (size_t i = 0; i < 2 * DLPK_COUNT(defaults); i++) {
        test_standin_set("schedule=%s", schedules[i % 2]);
        r.trainer.stream = defaults[i / 2];
        follow_slowly(&r, long_epoch(TINY));
    }
    r.trainer.stream = own;
    reader_end(&r);
}

static void test_a_tensor_can_be_used_on_a_further_stream(void **state)
{
    (void)state;
    reader first = reader_start(0), side = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        twins both = open_twins(&first, pictures, long_epoch(TINY));
        for (int batch = 0; batch < BATCHES; batch++) {
            dlpk_batch *got = next_batch(both.gpu);
            queue_slow_work(&side, false);
            for (size_t t = 0; t < dlpk_batch_tensor_count(got); t++)
                CHECK_OK(
                    dlpk_tensor_use_on(dlpk_batch_at(got, t), side.trainer.stream, TEST_ERROR));
            reader_queue(&side, got, next_batch(both.cpu));
            if (batch < 2)
                reader_settle(&side);
        }
        close_twins(&side, both);
    }
    reader_end(&side);
    reader_end(&first);
}

static void expect_readable(dlpk_batch *got, dlpk_batch *wanted)
{
    uint8_t bytes[BLOCK_SIZE];
    const dlpk_tensor *image = tensor_of(got, "image");
    CHECK_OK(dlpk_tensor_read(image, bytes, bytes_of(image), TEST_ERROR));
    expect_bytes("a held batch", &(queued_copy){tensor_of(wanted, "image"), bytes, 0});
    dlpk_batch_release(got);
    dlpk_batch_release(wanted);
}

static void test_held_batches_outlive_the_loader_and_can_be_read(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        twins both = open_twins(&r, pictures, long_epoch(TINY));
        expect_readable(next_batch(both.gpu), next_batch(both.cpu));
        dlpk_batch *got[BATCHES - 1], *wanted[BATCHES - 1];
        for (size_t j = 0; j < DLPK_COUNT(got); j++) {
            got[j] = next_batch(both.gpu);
            wanted[j] = next_batch(both.cpu);
        }
        close_twins(&r, both);
        test_standin_set("only=StreamCreate,fail=1"); /* the first read's stream serves them all */
        for (size_t j = 0; j < DLPK_COUNT(got); j++)
            expect_readable(got[j], wanted[j]);
        test_standin_set("only=cu,fail=0");
    }
    reader_end(&r);
}

static void test_timed_kernels_give_the_same_batches(void **state)
{
    (void)state;
    reader r = reader_start(0);
    FOR_EACH_SCHEDULE(i)
    {
        dlpk_loader_options options = long_epoch(TINY);
        options.time_kernels = true;
        twins both = open_twins(&r, pictures, options);
        while (compare_next(&r, both))
            continue;
        dlpk_kernel_time each;
        size_t timed = 0;
        for (size_t k = 0; dlpk_loader_kernel_time(both.gpu, k, &each); k++)
            timed += each.launches > 0 && each.seconds > 0;
        CHECK(timed > 3, "only %zu kernels were timed", timed);
        close_twins(&r, both);
    }
    reader_end(&r);
}

/* In PyTorch's mode, a capture is spoilt by an unsafe call on any thread. */
static void test_a_graph_can_be_captured_while_the_loader_works(void **state)
{
    (void)state;
    reader r = reader_start(0);
    dlpk_loader_options options = long_epoch(TINY);
    options.prefetch = 6;
    FOR_EACH_SCHEDULE(i)
    {
        twins both = open_twins(&r, pictures, options);
        dlpk_batch *held = next_batch(both.gpu), *refused;
        dlpk_batch_release(next_batch(both.cpu));
        cu_graph graph;
        CHECK_CUDA(cuStreamBeginCapture_v2(r.trainer.stream, CAPTURE_GLOBAL));
        dlpk_status status = dlpk_loader_next(both.gpu, &refused, TEST_ERROR);
        dlpk_batch_release(held);
        usleep(20000);
        CHECK_CUDA(cuStreamEndCapture(r.trainer.stream, &graph));
        CHECK_CUDA(cuGraphDestroy(graph));
        CHECK_FAILS(status, DLPK_ERR_STATE, "captur");
        while (compare_next(&r, both))
            continue;
        assert_int_equal(close_twins(&r, both).batches, BATCHES);
    }
    reader_end(&r);
}

/* The legacy stream would wait for the captured one, so any use of it spoils the capture. */
static void test_the_default_stream_is_left_alone_while_a_blocking_one_is_captured(void **state)
{
    (void)state;
    reader r = reader_start(0);
    twins both = open_twins(&r, pictures, long_epoch(TINY));
    cu_stream blocking;
    cu_graph graph;
    CHECK_CUDA(cuStreamCreate(&blocking, 0));
    CHECK_OK(dlpk_loader_set_stream(both.gpu, NULL, TEST_ERROR));
    dlpk_batch *refused;
    dlpk_batch_release(next_batch(both.gpu));
    dlpk_batch_release(next_batch(both.cpu));
    CHECK_CUDA(cuStreamBeginCapture_v2(blocking, CAPTURE_GLOBAL));
    CHECK_FAILS(dlpk_loader_next(both.gpu, &refused, TEST_ERROR), DLPK_ERR_STATE, "captur");
    CHECK_OK(dlpk_loader_set_stream(both.gpu, r.trainer.stream, TEST_ERROR));
    dlpk_batch *got = next_batch(both.gpu);
    CHECK_CUDA(cuStreamEndCapture(blocking, &graph));
    CHECK_CUDA(cuGraphDestroy(graph));
    CHECK_CUDA(cuStreamDestroy_v2(blocking));
    expect_readable(got, next_batch(both.cpu));
    close_twins(&r, both);
    reader_end(&r);
}

/* The stand-in aborts at any driver call in the child. */
static void test_a_child_after_fork_is_refused_and_harms_nothing(void **state)
{
    (void)state;
    reader r = reader_start(0);
    dlpk_loader_options options = long_epoch(TINY);
    twins both = open_twins(&r, pictures, options);
    dlpk_batch *got = next_batch(both.gpu), *batch;
    dlpk_dataset *dataset = open_pack(pictures, DLPK_IO_AUTO);
    pid_t child = fork();
    if (child == 0) {
        dlpk_loader *another;
        uint8_t byte;
        const dlpk_tensor *image = tensor_of(got, "image");
        int wrong = dlpk_loader_next(both.gpu, &batch, NULL) != DLPK_ERR_STATE;
        wrong += 2 * (dlpk_loader_create(dataset, &options, &another, TEST_ERROR) == DLPK_OK ||
                      !strstr(test_error.message, "fork"));
        wrong += 4 * (dlpk_tensor_read(image, &byte, 1, NULL) != DLPK_ERR_STATE);
        wrong += 8 * (dlpk_tensor_use_on(image, NULL, NULL) != DLPK_ERR_STATE);
        dlpk_batch_release(got);
        dlpk_loader_destroy(both.gpu);
        _exit(wrong);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0, "the child ended with %#x", status);
    dlpk_close(dataset);
    reader_queue(&r, got, next_batch(both.cpu));
    while (compare_next(&r, both))
        continue;
    close_twins(&r, both);
    reader_end(&r);
}

int main(int argc, char **argv)
{
    start_gpu_tests(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_hasty_trainer_sees_only_complete_batches),
        cmocka_unit_test(test_a_batch_does_not_change_while_queued_work_still_reads_it),
        cmocka_unit_test(test_a_wait_for_the_device_can_time_out),
        cmocka_unit_test(test_the_trainers_memory_is_written_only_after_its_earlier_work),
        cmocka_unit_test(test_batches_that_are_given_up_leave_memory_alone),
        cmocka_unit_test(test_so_does_a_batch_that_fails_half_way),
        cmocka_unit_test(test_an_allocators_stream_waits_for_a_batch_that_went_to_another),
        cmocka_unit_test(test_the_trainer_may_change_its_stream),
        cmocka_unit_test(test_the_default_streams_work),
        cmocka_unit_test(test_a_tensor_can_be_used_on_a_further_stream),
        cmocka_unit_test(test_held_batches_outlive_the_loader_and_can_be_read),
        cmocka_unit_test(test_timed_kernels_give_the_same_batches),
        cmocka_unit_test(test_a_graph_can_be_captured_while_the_loader_works),
        cmocka_unit_test(test_the_default_stream_is_left_alone_while_a_blocking_one_is_captured),
        cmocka_unit_test(test_a_child_after_fork_is_refused_and_harms_nothing),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
