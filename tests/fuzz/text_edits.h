/* Edits that leave JSON, XML, YAML and tables well formed far more often than libFuzzer's do. */
#ifndef DLPK_TESTS_FUZZ_TEXT_EDITS_H
#define DLPK_TESTS_FUZZ_TEXT_EDITS_H

#include <stddef.h>
#include <stdint.h>

/* Replaces a value, or repeats or removes an element. Returns the new size, or 0 if it did neither.
 * The edit is a function of the text and `seed`. */
size_t edit_text(uint8_t *text, size_t size, size_t capacity, unsigned seed);

#endif
