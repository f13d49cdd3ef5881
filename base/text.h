/* Text that comes from users: names, keys and words that may be mistyped. */
#ifndef DLPK_BASE_TEXT_H
#define DLPK_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Bytes in the UTF-8 character that starts `text`, or 0 if none does. */
size_t dlpk_utf8_length(const char *text, size_t size);
bool dlpk_utf8_valid(const char *text, size_t size);

/* Copies `text`, writing control characters and bytes that are no UTF-8 as \xNN, so 4 * size + 1
 * bytes always suffice. What does not fit is left out. Ends with NUL and returns the length. */
size_t dlpk_text_escape(char *out, size_t capacity, const char *text, size_t size);

/* Finds what the user probably meant: start from the word, offer each name, then read `best`,
 * which stays NULL while no name is near. */
typedef struct dlpk_nearest {
    const char *word;
    size_t size;
    const char *best;
    size_t distance;
} dlpk_nearest;

void dlpk_nearest_offer(dlpk_nearest *nearest, const char *name);

#endif
