/* A pack of small images of several formats, with every kind of label. */
#ifndef DLPK_TESTS_FUZZ_SCENES_H
#define DLPK_TESTS_FUZZ_SCENES_H

#include <stdint.h>

enum { FUZZ_SCENES = 6 };

/* Writes `count` of them, from number `first` on. */
void fuzz_scenes_write(const char *path, uint32_t first, uint32_t count);

#endif
