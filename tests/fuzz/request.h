/* An input as a loader's request for scenes.h: eight bytes of options, and then the text of a
 * pipeline, or of two with a semicolon between them. */
#ifndef DLPK_TESTS_FUZZ_REQUEST_H
#define DLPK_TESTS_FUZZ_REQUEST_H

#include "base/memory.h"
#include "tests/fuzz/fuzz.h"

/* It points into itself. */
typedef struct fuzz_request {
    dlpk_loader_options options;
    char *text;
    const char *views[2];
    uint64_t indices[3];
} fuzz_request;

/* Plans images of extreme sizes, and says whether the request is sound and small enough to load.
 * Free `text` either way. */
bool fuzz_request_take(const uint8_t *data, size_t size, fuzz_request *out);

/* Loads one pass, and appends to `record` every status and all that the batches hold. */
void fuzz_request_load(const dlpk_loader_options *options, dlpk_buffer *record);

/* Frees `got`. */
void fuzz_records_compare(const dlpk_buffer *wanted, dlpk_buffer got, const char *name);

#endif
