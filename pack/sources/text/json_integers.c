#include "pack/sources/text/json_integers.h"

#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_number(char c)
{
    return is_digit(c) || c == '.' || c == '-' || c == '+' || c == 'e' || c == 'E';
}

static bool is_wide_integer(const char *number, size_t size)
{
    static const char least[] = "-9223372036854775808", most[] = "18446744073709551615";
    _Static_assert(sizeof least == sizeof most, "one length serves both");
    bool is_negative = *number == '-';
    if (size < strlen(most))
        return false;
    for (size_t i = is_negative; i < size; i++)
        if (!is_digit(number[i]))
            return false;
    return size > strlen(most) || memcmp(number, is_negative ? least : most, size) > 0;
}

/* Where the string, the number or else the one character at `at` ends. */
static size_t end_of_token(const char *text, size_t size, size_t at)
{
    if (text[at] == '"') {
        for (at++; at < size && text[at] != '"'; at++)
            at += text[at] == '\\';
        return DLPK_MIN(at + 1, size);
    }
    if (!is_in_number(text[at]))
        return at + 1;
    while (at < size && is_in_number(text[at]))
        at++;
    return at;
}

dlpk_status dlpk_json_quote_wide_integers(const char *text, size_t size, dlpk_buffer *out,
                                          dlpk_error *error)
{
    size_t copied = 0;
    for (size_t at = 0, end; at < size; at = end) {
        end = end_of_token(text, size, at);
        if (!is_wide_integer(text + at, end - at))
            continue;
        DLPK_TRY(dlpk_buffer_append(out, text + copied, at - copied, error));
        DLPK_TRY(dlpk_buffer_append(out, "\"", 1, error));
        DLPK_TRY(dlpk_buffer_append(out, text + at, end - at, error));
        DLPK_TRY(dlpk_buffer_append(out, "\"", 1, error));
        copied = end;
    }
    return copied ? dlpk_buffer_append(out, text + copied, size - copied, error) : DLPK_OK;
}
