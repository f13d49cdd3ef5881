#include "base/lexer.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c);
}

static bool starts_number(const char *at)
{
    at += *at == '-' || *at == '+';
    at += *at == '.';
    return is_digit(*at);
}

static dlpk_status read_number(dlpk_lexer *lexer)
{
    dlpk_token *token = &lexer->token;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return dlpk_fail_memory(lexer->error);
    char *end;
    token->number = strtod_l(token->text, &end, plain);
    freelocale(plain);

    token->kind = DLPK_TOKEN_NUMBER;
    size_t parsed = token->size = (size_t)(end - token->text);
    while (is_in_name(token->text[token->size]) || token->text[token->size] == '.')
        token->size++;
    /* strtod also takes hexadecimal, which "0x224" is hardly meant to be. */
    if (token->size > parsed || strspn(token->text, "+-.0123456789eE") < parsed)
        return dlpk_lexer_fail(lexer, token, "'%.*s' is not a number", DLPK_TOKEN_TEXT(token));
    if (!isfinite(token->number))
        return dlpk_lexer_fail(lexer, token, "%.*s is too large", DLPK_TOKEN_TEXT(token));
    return DLPK_OK;
}

static dlpk_status read_string(dlpk_lexer *lexer)
{
    dlpk_token *token = &lexer->token;
    const char *at = token->text + 1;
    for (; *at != token->text[0]; at++) {
        at += *at == '\\';
        if (!*at)
            return dlpk_lexer_fail(lexer, token, "this text lacks its closing %c", token->text[0]);
    }
    token->kind = DLPK_TOKEN_STRING;
    token->size = (size_t)(at + 1 - token->text);
    return DLPK_OK;
}

dlpk_status dlpk_lexer_next(dlpk_lexer *lexer)
{
    dlpk_token *token = &lexer->token;
    const char *at = token->text + token->size;
    at += strspn(at, " \t\r\n");
    *token = (dlpk_token){.kind = DLPK_TOKEN_END, .text = at};
    if (starts_number(at))
        return read_number(lexer);
    if (*at == '"' || *at == '\'')
        return read_string(lexer);
    if (is_in_name(*at)) {
        token->kind = DLPK_TOKEN_NAME;
        while (is_in_name(at[token->size]))
            token->size++;
    } else if (*at) {
        size_t character = dlpk_utf8_length(at, strnlen(at, 4));
        token->kind = DLPK_TOKEN_SYMBOL;
        token->size = strchr("=!<>", *at) && at[1] == '=' ? 2 : DLPK_MAX(character, 1);
    }
    return DLPK_OK;
}

dlpk_status dlpk_lexer_start(dlpk_lexer *lexer, const char *language, const char *text,
                             dlpk_error *error)
{
    *lexer = (dlpk_lexer){.language = language, .text = text, .token.text = text, .error = error};
    return dlpk_lexer_next(lexer);
}

bool dlpk_token_is(const dlpk_token *token, const char *text)
{
    return strlen(text) == token->size && memcmp(token->text, text, token->size) == 0;
}

void dlpk_token_copy(const dlpk_token *token, char *out, size_t capacity)
{
    size_t quotes = token->kind == DLPK_TOKEN_STRING, used = 0;
    for (size_t at = quotes; at < token->size - quotes && used + 1 < capacity; at++) {
        at += quotes && token->text[at] == '\\';
        out[used++] = token->text[at];
    }
    out[used] = '\0';
}

void dlpk_lexer_locate(const dlpk_lexer *lexer, const dlpk_token *token)
{
    size_t position = 1;
    for (const char *at = lexer->text; at < token->text; at++)
        position += (*at & 0xC0) != 0x80;
    dlpk_error_prepend(lexer->error, "%s, position %zu: ", lexer->language, position);
}

void dlpk_lexer_set_expected(const dlpk_lexer *lexer, const char *what)
{
    const dlpk_token *token = &lexer->token;
    if (token->kind == DLPK_TOKEN_END)
        (void)dlpk_lexer_fail(lexer, token, "expected %s, but the text ends", what);
    else
        (void)dlpk_lexer_fail(lexer, token, "expected %s, but found '%.*s'", what,
                              DLPK_TOKEN_TEXT(token));
}
