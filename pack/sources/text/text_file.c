#include "pack/sources/text/text_file.h"

#include <iconv.h>
#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static bool starts_with(const dlpk_buffer *content, const char *bytes, size_t size)
{
    return content->size >= size && memcmp(content->data, bytes, size) == 0;
}

static bool has_few_zeroes(const dlpk_buffer *content)
{
    size_t zeroes = 0;
    for (size_t i = 0; i < content->size; i++)
        zeroes += content->data[i] == 0;
    return zeroes < content->size / 32 + 2 && content->size > 16;
}

/* NULL for UTF-8. */
static const char *detect_encoding(const dlpk_buffer *content)
{
    if (starts_with(content, "\xFF\xFE\0\0", 4) || starts_with(content, "\0\0\xFE\xFF", 4))
        return "UTF-32";
    if (starts_with(content, "\xFF\xFE", 2) || starts_with(content, "\xFE\xFF", 2))
        return "UTF-16";
    /* Without a mark, UTF-16 shows by the zero half of its line ends and Latin letters. */
    const uint8_t *zero = memchr(content->data, 0, content->size);
    bool is_utf8 = dlpk_utf8_valid((const char *)content->data, content->size);
    if (zero && !(is_utf8 && has_few_zeroes(content)))
        return (zero - content->data) % 2 ? "UTF-16LE" : "UTF-16BE";
    return is_utf8 ? NULL : "WINDOWS-1252";
}

static dlpk_status fail_not_text(const char *name, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CONTENT, "%s cannot be read as text; save it as UTF-8", name);
}

static dlpk_status convert(const char *name, const char *encoding, dlpk_buffer *content,
                           dlpk_error *error)
{
    /* No byte of these encodings takes more than three in UTF-8. */
    dlpk_buffer converted = {0};
    size_t in_left = content->size, out_left = 3 * content->size;
    DLPK_TRY(dlpk_buffer_reserve(&converted, out_left, error));
    char *in = (char *)content->data, *out = (char *)converted.data;
    errno = 0;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool lacks_memory = (intptr_t)converter == -1 && errno == ENOMEM;
    if ((intptr_t)converter != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    converted.size = (size_t)(out - (char *)converted.data);
    dlpk_buffer_free(content);
    *content = converted;
    if (lacks_memory)
        return dlpk_fail_memory(error);
    return in_left == 0 ? DLPK_OK : fail_not_text(name, error);
}

dlpk_status dlpk_text_file_decode(const char *name, dlpk_buffer *content, dlpk_error *error)
{
    const char *encoding = detect_encoding(content);
    if (encoding)
        DLPK_TRY(convert(name, encoding, content, error));
    if (memchr(content->data, 0, content->size))
        return fail_not_text(name, error);
    size_t from = starts_with(content, BYTE_ORDER_MARK, 3) ? 3 : 0, size = content->size, used = 0;
    DLPK_TRY(dlpk_buffer_append(content, "", 1, error));
    for (uint8_t *text = content->data; from <= size; from++)
        if (text[from] != '\r' || text[from + 1] != '\n')
            text[used++] = text[from] == '\r' ? '\n' : text[from];
    content->size = used - 1;
    return DLPK_OK;
}

dlpk_status dlpk_text_file_decode_as(const char *name, const char *encoding, dlpk_buffer *content,
                                     dlpk_error *error)
{
    DLPK_TRY(convert(name, encoding, content, error));
    return dlpk_text_file_decode(name, content, error);
}

/* The length of the blank that `text` starts with, or 0. A mark within a file is left over from
 * joining files, and 0x1A ends those from DOS. */
static size_t blank_length(const char *text)
{
    static const char *const blanks[] = {
        " ", "\t", "\x1A", "\xC2\xA0", "\xE2\x80\x8B", "\xE3\x80\x80", BYTE_ORDER_MARK};
    if (*text > ' ' && *text <= '~')
        return 0;
    for (size_t i = 0; i < DLPK_COUNT(blanks); i++)
        if (strncmp(text, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

char *dlpk_text_trim(char *text)
{
    while (blank_length(text) > 0)
        text += blank_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t blank = blank_length(at);
        at += blank ? blank : 1;
        if (!blank)
            end = at;
    }
    *end = '\0';
    return text;
}
