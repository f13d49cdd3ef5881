/* Splits the text of a pipeline or a filter into tokens, whatever the locale. */
#ifndef DLPK_BASE_LEXER_H
#define DLPK_BASE_LEXER_H

#include "base/error.h"

typedef enum dlpk_token_kind {
    DLPK_TOKEN_END,
    DLPK_TOKEN_NAME,   /* ASCII letters, digits and _, not starting with a digit */
    DLPK_TOKEN_NUMBER, /* decimal and finite, with its sign */
    DLPK_TOKEN_STRING, /* in ' or "; a backslash makes the next character plain */
    DLPK_TOKEN_SYMBOL, /* one of ==, !=, <= and >=, or any other single character */
} dlpk_token_kind;

typedef struct dlpk_token {
    dlpk_token_kind kind;
    const char *text; /* as written, within the lexer's text */
    size_t size;
    double number;
} dlpk_token;

typedef struct dlpk_lexer {
    const char *language; /* starts each message, as in "pipeline" */
    const char *text;
    dlpk_token token; /* the current one; a copy of the lexer can look ahead */
    dlpk_error *error;
} dlpk_lexer;

/* Reads the first token. `text` must outlive the lexer and its tokens. */
dlpk_status dlpk_lexer_start(dlpk_lexer *lexer, const char *language, const char *text,
                             dlpk_error *error);
dlpk_status dlpk_lexer_next(dlpk_lexer *lexer);

/* Whether the token is written exactly as `text`. */
bool dlpk_token_is(const dlpk_token *token, const char *text);

/* Copies a string's content, or any other token as it is written. Ends with NUL and leaves out
 * what does not fit; `token->size` + 1 bytes always suffice. */
void dlpk_token_copy(const dlpk_token *token, char *out, size_t capacity);

/* Fails with DLPK_ERR_ARGUMENT and the position of `token`, in characters from 1. */
#define dlpk_lexer_fail(lexer, token, ...)                                                         \
    (dlpk_error_set((lexer)->error, DLPK_ERR_ARGUMENT, __VA_ARGS__),                               \
     dlpk_lexer_locate(lexer, token), DLPK_ERR_ARGUMENT)

/* The same for the current token: "expected `what`, but found ...". */
#define dlpk_lexer_unexpected(lexer, what) (dlpk_lexer_set_expected(lexer, what), DLPK_ERR_ARGUMENT)

void dlpk_lexer_locate(const dlpk_lexer *lexer, const dlpk_token *token);
void dlpk_lexer_set_expected(const dlpk_lexer *lexer, const char *what);

/* The arguments for "%.*s" that quote a token in a message, cut to a readable length. */
#define DLPK_TOKEN_TEXT(token) (int)DLPK_MIN((token)->size, 64), (token)->text

#endif
