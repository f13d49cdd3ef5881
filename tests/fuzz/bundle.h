/* A tree of files as one string of bytes, in a form that a fuzzer's edits seldom break.
 *
 *   "\n@@ NAME\n"   starts a file, which runs to the next such line
 *   "\n@@ NAME{\n"  starts an archive of the kind that its extension says, and "\n@@ }\n" ends it
 *   "\n@@ --NAME\n" starts the value of an option
 *
 * The contents "=jpeg", "=turned" and "=mask" stand for sound pictures of 24x16 pixels. The
 * checksums of PNG chunks and of tar headers are made valid, so that edits get past them. */
#ifndef DLPK_TESTS_FUZZ_BUNDLE_H
#define DLPK_TESTS_FUZZ_BUNDLE_H

#include "base/memory.h"

enum { BUNDLE_MOST_OPTIONS = 8 };

typedef struct bundle_option {
    char *name, *value;
} bundle_option;

typedef struct bundle {
    bundle_option options[BUNDLE_MOST_OPTIONS];
    size_t option_count;
} bundle;

/* Writes the files into `folder`, but for those whose names would lead out of it. */
void bundle_write(const uint8_t *data, size_t size, const char *folder, bundle *out);
void bundle_free(bundle *b);

/* Whether a relative path stays within the folder that it starts from. */
bool bundle_stays_inside(const char *path);

#endif
