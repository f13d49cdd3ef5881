/* Printing for people and for programs. Users' text is escaped, so it always stays text. */
#ifndef DLPK_CLI_PRINT_H
#define DLPK_CLI_PRINT_H

#include <stdio.h>

#include "base/macros.h"
#include "dlpk.h"

/* One line on stderr. */
void dlpk_cli_say(const char *format, ...) DLPK_PRINTF(1, 2);

/* Reports a failure and returns the exit status for it. */
int dlpk_cli_fail(const dlpk_error *error);

/* Takes words out of the library's message, where they advise what the command does not offer. */
void dlpk_cli_drop_advice(dlpk_error *error, const char *advice);

/* Writes control characters and bytes that are no UTF-8 as \xNN. */
void dlpk_print_text(FILE *stream, const char *text, size_t size);

/* Figures for people, returned by value so that `dlpk_words_size(n).text` can be an argument. */
typedef struct dlpk_words {
    char text[64];
} dlpk_words;

dlpk_words dlpk_words_number(uint64_t number);                 /* "1,281,167" */
dlpk_words dlpk_words_count(uint64_t count, const char *noun); /* "1 image", "10 classes" */
dlpk_words dlpk_words_size(uint64_t bytes);                    /* "28.4 MB" */
dlpk_words dlpk_words_duration(double seconds);                /* "0.3 s", "4 min 10 s" */

#endif
