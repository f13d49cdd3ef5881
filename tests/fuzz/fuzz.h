/* What every fuzz target includes; see docs/fuzzing.md. */
#ifndef DLPK_TESTS_FUZZ_FUZZ_H
#define DLPK_TESTS_FUZZ_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *left, size_t left_size, const uint8_t *right,
                                 size_t right_size, uint8_t *out, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

/* Makes the input a finding unless the condition holds. */
#define REQUIRE(condition, ...)                                                                    \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: ", __FILE__, __LINE__), fprintf(stderr, __VA_ARGS__),  \
                    fputc('\n', stderr), abort()))

/* The input as a string, which ends at its first NUL. The caller frees it. */
char *fuzz_text(const uint8_t *data, size_t size);

/* Whether a call succeeded. A failure must come with its status and one line of clean UTF-8. */
bool fuzz_succeeded(dlpk_status status, const dlpk_error *error);

#endif
