/* Completion scripts, printed from the commands' own tables. Each returns the exit status. */
#ifndef DLPK_CLI_COMPLETION_H
#define DLPK_CLI_COMPLETION_H

#include "cli/commands.h"

int dlpk_completion_bash(void);
int dlpk_completion_zsh(void);
int dlpk_completion_fish(void);

/* Prints a list that ends with NULL, with spaces between its words. They need no quoting. */
void dlpk_completion_print_words(const char *const *words);

/* Prints `text` for a place within single quotes, with a backslash before each of `escaped`. */
void dlpk_completion_print_text(const char *text, const char *escaped);

#endif
