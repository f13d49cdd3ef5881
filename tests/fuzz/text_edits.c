#include "tests/fuzz/text_edits.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum { LONGEST_PIECE = 512 };

typedef struct span {
    size_t at, size;
} span;

static bool is_in_word(uint8_t c)
{
    return isalnum(c) || c == '.' || c == '-' || c == '_' || c >= 0x80;
}

static span word_near(const uint8_t *text, size_t size, size_t at)
{
    while (at < size && !is_in_word(text[at]))
        at++;
    size_t end = at;
    while (at > 0 && is_in_word(text[at - 1]))
        at--;
    while (end < size && is_in_word(text[end]))
        end++;
    return (span){at, end - at};
}

static span number_near(const uint8_t *text, size_t size, size_t at)
{
    while (at < size && !isdigit(text[at]))
        at++;
    return word_near(text, size, at);
}

/* From the next `mark` up to the one after it, or to the end of the brackets that it lies in. */
static span element_near(const uint8_t *text, size_t size, size_t at, const char *mark)
{
    const uint8_t *start = memmem(text + at, size - at, mark, strlen(mark));
    if (!start)
        return (span){0};
    size_t end = (at = (size_t)(start - text)) + 1;
    for (int depth = 0; end < size; end++) {
        if (depth == 0 && size - end >= strlen(mark) && memcmp(text + end, mark, strlen(mark)) == 0)
            break;
        depth += (text[end] == '[' || text[end] == '{') - (text[end] == ']' || text[end] == '}');
        if (depth < 0)
            break;
    }
    return (span){at, end - at};
}

static size_t replace(uint8_t *text, size_t size, size_t capacity, span old, const void *piece,
                      size_t piece_size)
{
    uint8_t copy[LONGEST_PIECE];
    if (piece_size > sizeof copy || size - old.size + piece_size > capacity ||
        old.size + piece_size == 0)
        return 0;
    memcpy(copy, piece, piece_size);
    memmove(text + old.at + piece_size, text + old.at + old.size, size - old.at - old.size);
    memcpy(text + old.at, copy, piece_size);
    return size - old.size + piece_size;
}

size_t edit_text(uint8_t *text, size_t size, size_t capacity, unsigned seed)
{
    /* clang-format off */
    static const char *const values[] = {
        "0", "1", "2", "-1", "0.5", "1.5", "-0.0", "255", "65536", "2147483647", "4294967296",
        "9223372036854775806", "-9223372036854775807", "18446744073709551615", "1e9", "3e38",
        "-3e38", "1e-45", "1e308", "NaN", "null", "true", "[]", "{}", "[[1]]", "\"\"", "\"1\"", "",
    };
    /* clang-format on */
    static const char *const marks[] = {",", ",", "\n", "\n@@ ", " ", "<object>"};
    size_t here = (size_t)rand_r(&seed) % size, there = (size_t)rand_r(&seed) % size;
    const char *value = values[(size_t)rand_r(&seed) % DLPK_COUNT(values)];
    const char *mark = marks[(size_t)rand_r(&seed) % DLPK_COUNT(marks)];
    span element = element_near(text, size, here, mark), word = word_near(text, size, there);
    switch (rand_r(&seed) % 6) {
    case 0:
    case 1:
        return replace(text, size, capacity, number_near(text, size, here), value, strlen(value));
    case 2:
        return replace(text, size, capacity, word_near(text, size, here), text + word.at,
                       word.size);
    case 3:
        return replace(text, size, capacity, element, "", 0);
    case 4:
        there = here;
        /* fall through */
    default:
        return replace(text, size, capacity, (span){element_near(text, size, there, mark).at, 0},
                       text + element.at, element.size);
    }
}
