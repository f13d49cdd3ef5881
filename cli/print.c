#include "cli/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"

void dlpk_cli_say(const char *format, ...)
{
    char raw[4096], line[4 * sizeof raw];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    dlpk_text_escape(line, sizeof line, raw, strlen(raw));
    fprintf(stderr, "%s\n", line);
}

int dlpk_cli_fail(const dlpk_error *error)
{
    dlpk_cli_say("dlpack: %s", error->message);
    return DLPK_EXIT_FAILED;
}

void dlpk_cli_drop_advice(dlpk_error *error, const char *advice)
{
    char *found = strstr(error->message, advice);
    if (found)
        memmove(found, found + strlen(advice), strlen(found) - strlen(advice) + 1);
}

void dlpk_print_text(FILE *stream, const char *text, size_t size)
{
    enum { PIECE = 256, LONGEST_CHARACTER = 4 };
    char escaped[4 * (PIECE + LONGEST_CHARACTER) + 1];
    while (size > 0) {
        size_t piece = 0;
        while (piece < DLPK_MIN(size, PIECE)) {
            size_t length = dlpk_utf8_length(text + piece, size - piece);
            piece += DLPK_MAX(length, 1);
        }
        fwrite(escaped, 1, dlpk_text_escape(escaped, sizeof escaped, text, piece), stream);
        text += piece;
        size -= piece;
    }
}

dlpk_words dlpk_words_number(uint64_t number)
{
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    dlpk_words words = {{0}};
    char *out = words.text;
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return words;
}

dlpk_words dlpk_words_count(uint64_t count, const char *noun)
{
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    dlpk_words words = dlpk_words_number(count);
    size_t used = strlen(words.text);
    snprintf(words.text + used, sizeof words.text - used, " %s%s", noun, count == 1 ? "" : plural);
    return words;
}

dlpk_words dlpk_words_size(uint64_t bytes)
{
    if (bytes < 1000)
        return dlpk_words_count(bytes, "byte");
    const char *prefix = "kMGTPE";
    double size = (double)bytes / 1000;
    for (; size >= 999.95; prefix++)
        size /= 1000;
    dlpk_words words;
    snprintf(words.text, sizeof words.text, "%.1f %cB", size, *prefix);
    return words;
}

dlpk_words dlpk_words_duration(double seconds)
{
    dlpk_words words;
    long whole = lround(seconds);
    if (whole < 60)
        snprintf(words.text, sizeof words.text, "%.*f s", whole < 10, seconds);
    else if (whole < 3600)
        snprintf(words.text, sizeof words.text, "%ld min %ld s", whole / 60, whole % 60);
    else
        snprintf(words.text, sizeof words.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    return words;
}
