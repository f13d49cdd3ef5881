/* Packs a fuzzer's input as `dlpack build` does, and aborts unless it either fails with a message
 * and leaves nothing, or gives a pack that verifies deeply, loads and unpacks.
 *
 * An input is four bytes that choose options, then a tree of files as bundle.h describes it.
 * With FUZZ_SAY in the environment, the notes and the outcome are printed. */
#ifndef DLPK_TESTS_FUZZ_SOURCES_H
#define DLPK_TESTS_FUZZ_SOURCES_H

#include "tests/fuzz/fuzz.h"

/* `kind` is a value of --from. */
int fuzz_source(const char *kind, const uint8_t *data, size_t size);

#endif
