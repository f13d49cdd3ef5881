#include "tests/support/testing.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/process.h"

enum { OWN_BYTES = 24 << 20, MAPPED_BYTES = 48 << 20 };

/* Leaves its memory use in output[0] before, and in output[1] after, touching both kinds. */
static dlpk_status touch_memory(const void *input, void *output, const dlpk_listener *listener,
                                dlpk_error *error)
{
    (void)listener;
    dlpk_memory_peak *peaks = output;
    dlpk_memory_sample(getpid(), &peaks[0]);
    int file = *(const int *)input;
    char *own = mmap(NULL, OWN_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    volatile char *mapped = mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_SHARED, file, 0);
    if (own == MAP_FAILED || mapped == MAP_FAILED)
        return dlpk_fail_memory(error);
    memset(own, 1, OWN_BYTES);
    for (size_t at = 0; at < MAPPED_BYTES; at += 4096)
        (void)mapped[at];
    dlpk_memory_sample(getpid(), &peaks[1]);
    return DLPK_OK;
}

static void test_own_memory_is_told_from_mapped_files(void **state)
{
    (void)state;
    FILE *file = fopen(test_scratch_path("mapped"), "w+");
    CHECK(file && ftruncate(fileno(file), MAPPED_BYTES) == 0, "cannot make the file");
    int descriptor = fileno(file);
    dlpk_memory_peak peaks[2] = {0};
    const dlpk_bench_job job = {touch_memory, &descriptor, peaks, sizeof peaks};
    CHECK_OK(dlpk_job_run(&job, NULL, NULL, TEST_ERROR));
    fclose(file);
    /* The margin is for the kernel's lazy counters and a sanitizer's shadow memory. */
    assert_in_range(peaks[1].own_bytes - peaks[0].own_bytes, OWN_BYTES * 0.8, OWN_BYTES * 1.6);
    assert_in_range(peaks[1].mapped_bytes - peaks[0].mapped_bytes, MAPPED_BYTES * 0.9,
                    MAPPED_BYTES * 1.2);
}

static dlpk_status die(const void *input, void *output, const dlpk_listener *listener,
                       dlpk_error *error)
{
    (void)input, (void)output, (void)listener, (void)error;
    raise(SIGKILL);
    return DLPK_OK;
}

static void test_a_job_that_is_killed_is_a_failure(void **state)
{
    (void)state;
    int unused = 0;
    const dlpk_bench_job job = {die, NULL, &unused, sizeof unused};
    CHECK_FAILS(dlpk_job_run(&job, NULL, NULL, TEST_ERROR), DLPK_ERR_STATE, "memory may have run");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_own_memory_is_told_from_mapped_files),
        cmocka_unit_test(test_a_job_that_is_killed_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
