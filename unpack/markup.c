#include "unpack/markup.h"

#include <stdint.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define REPLACEMENT "\xEF\xBF\xBD"
#define NO_CHARACTER UINT32_MAX

static uint32_t first_character(const char *text, size_t size, size_t *length)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t valid = dlpk_utf8_length(text, size);
    *length = DLPK_MAX(valid, 1);
    if (valid <= 1)
        return valid ? bytes[0] : NO_CHARACTER;
    uint32_t character = bytes[0] & 0x7F >> valid;
    for (size_t i = 1; i < valid; i++)
        character = character << 6 | (bytes[i] & 0x3F);
    return character;
}

/* Controls, the other line breaks of YAML, the byte order mark and the two non-characters. */
static bool is_invisible(uint32_t c)
{
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || c == 0x2028 || c == 0x2029 || c == 0xFEFF ||
           c == 0xFFFE || c == 0xFFFF;
}

static bool xml_allows(uint32_t c)
{
    return c < 0x20 ? c == '\t' || c == '\n' || c == '\r'
                    : c != 0xFFFE && c != 0xFFFF && c != NO_CHARACTER;
}

bool dlpk_print_xml_text(FILE *stream, const char *text)
{
    bool exact = true;
    for (size_t at = 0, size = strlen(text), length; at < size; at += length) {
        uint32_t c = first_character(text + at, size - at, &length);
        exact &= xml_allows(c);
        if (!xml_allows(c))
            fputs(REPLACEMENT, stream);
        else if (c == '&' || c == '<' || c == '>')
            fputs(c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;", stream);
        else if (is_invisible(c))
            fprintf(stream, "&#%u;", c);
        else
            fwrite(text + at, 1, length, stream);
    }
    return exact;
}

bool dlpk_print_yaml_string(FILE *stream, const char *text, size_t size)
{
    bool exact = true;
    putc('"', stream);
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t c = first_character(text + at, size - at, &length);
        exact &= c != NO_CHARACTER;
        if (c == NO_CHARACTER)
            fputs(REPLACEMENT, stream);
        else if (c == '"' || c == '\\')
            fprintf(stream, "\\%c", (char)c);
        else if (is_invisible(c))
            fprintf(stream, "\\u%04X", c);
        else
            fwrite(text + at, 1, length, stream);
    }
    putc('"', stream);
    return exact;
}
