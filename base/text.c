#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"

size_t dlpk_utf8_length(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (size == 0)
        return 0;
    unsigned first = bytes[0];
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC2 || first > 0xF4 || size < length)
        return 0;
    /* The second byte rules out overlong forms, surrogates and code points past U+10FFFF. */
    unsigned low = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    unsigned high = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    return length;
}

bool dlpk_utf8_valid(const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        length = dlpk_utf8_length(text + at, size - at);
        if (length == 0)
            return false;
    }
    return true;
}

size_t dlpk_text_escape(char *out, size_t capacity, const char *text, size_t size)
{
    size_t used = 0;
    for (size_t at = 0; at < size;) {
        const unsigned char *bytes = (const unsigned char *)text + at;
        size_t length = dlpk_utf8_length(text + at, size - at);
        bool plain = length > 0 && bytes[0] >= 0x20 && bytes[0] != 0x7F &&
                     !(bytes[0] == 0xC2 && bytes[1] < 0xA0);
        size_t needed = plain ? length : 4;
        if (used + needed >= capacity)
            break;
        if (plain)
            memcpy(out + used, bytes, length);
        else
            snprintf(out + used, 5, "\\x%02x", bytes[0]);
        used += needed;
        at += plain ? length : 1;
    }
    out[used] = '\0';
    return used;
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

enum { LONGEST_WORD = 64 };

/* Letters added, dropped, replaced, or swapped with their neighbour. Case does not count. */
static size_t edits_between(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = DLPK_MIN(edits[i - 1][j], edits[i][j - 1]) + 1U;
                best = DLPK_MIN(best,
                                edits[i - 1][j - 1] + (size_t)(lower(a[i - 1]) != lower(b[j - 1])));
            }
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) &&
                lower(a[i - 2]) == lower(b[j - 1]))
                best = DLPK_MIN(best, edits[i - 2][j - 2] + 1U);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_size][b_size];
}

void dlpk_nearest_offer(dlpk_nearest *nearest, const char *name)
{
    size_t size = strlen(name);
    if (size > LONGEST_WORD || nearest->size > LONGEST_WORD)
        return;
    size_t distance = edits_between(nearest->word, nearest->size, name, size);
    if (2 * distance <= DLPK_MAX(size, nearest->size) &&
        (!nearest->best || distance < nearest->distance)) {
        nearest->best = name;
        nearest->distance = distance;
    }
}
