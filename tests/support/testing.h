/* What every C test includes: cmocka, and helpers that fail the test when they cannot deliver. */
#ifndef DLPK_TESTS_SUPPORT_TESTING_H
#define DLPK_TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "base/random.h"

/* Pass TEST_ERROR as the call's error argument. Unlike cmocka's own assertions, these are known
 * not to return on failure, which the static analyser needs. */
extern _Thread_local dlpk_error test_error;
#define TEST_ERROR (&test_error)
#define CHECK(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))
#define CHECK_OK(call) CHECK((call) == DLPK_OK, "%s: %s", #call, test_error.message)
#define CHECK_FAILS(call, expected, words)                                                         \
    CHECK((call) == (expected) && strstr(test_error.message, words),                               \
          "%s: wanted %s with '%s'; the last error was %d: %s", #call, #expected, words,           \
          test_error.status, test_error.message)

_Noreturn void test_fail(const char *file, int line, const char *format, ...) DLPK_PRINTF(3, 4);

#define FOR_EACH_CPU(level) for (dlpk_cpu level = DLPK_CPU_C; level <= dlpk_cpu_detect(); level++)

void test_fill_random(dlpk_random *random, void *out, size_t size);

/* A path in this program's own scratch folder, which is removed when it exits. Like the next
 * function's result, the string lasts until then. */
const char *test_scratch_path(const char *name);

/* A path in the test data, which is $DLPK_TEST_DATA or ../shared/data. Where that is absent the
 * test is skipped, or fails if $CI is set. */
const char *test_data_path(const char *name);

/* Calls `visit` with the content of each file below `folder`, in sorted order. Counts them. */
typedef void test_visitor(const char *path, const uint8_t *data, size_t size, void *context);
size_t test_visit_files(const char *folder, test_visitor *visit, void *context);

/* The buffer is exactly as large as the file, so that the sanitizer sees a read past its end. */
dlpk_buffer test_read_file(const char *path);
void test_write_file(const char *path, const void *data, size_t size);

#endif
