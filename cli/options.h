/* A subcommand's arguments, parsed and explained from one table. */
#ifndef DLPK_CLI_OPTIONS_H
#define DLPK_CLI_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

/* The values of an option that may repeat. `items` needs room for as many as there are arguments.
 */
typedef struct dlpk_texts {
    const char **items;
    size_t count;
} dlpk_texts;

/* Exactly one of `flag`, `text`, `texts`, `number` and `choice` points to where the value goes. It
 * is left alone when the option is not given. */
typedef struct dlpk_option {
    const char *name;  /* without the dashes */
    char letter;       /* or 0 */
    const char *value; /* what the help calls the value, such as "N"; see dlpk_option_path */
    const char *help;
    bool required; /* for `text` */
    bool written;  /* for `text`: it names a place to write to, so a URL or "-" is refused */
    bool once;     /* for `text` without a default: a second value could be meant to add to it */

    bool *flag;
    const char **text;
    dlpk_texts *texts;
    uint64_t *number; /* from `least` to `most` */
    uint64_t least, most;
    int *choice;                /* the position in `choices` */
    const char *const *choices; /* ends with NULL; for `text`, values for a shell to offer */
} dlpk_option;

#define DLPK_THREADS_HELP "how many threads; default: one for each usable processor"

typedef struct dlpk_usage {
    const char *command;      /* "build" */
    const char *synopsis;     /* "SOURCE... -o OUT.dlpk" */
    const char *operand;      /* "SOURCE"; at least one must be given, or with NULL none */
    const char *const *words; /* the choices of dlpk_cli_parse_word; ends with NULL */
    const char *about;        /* the help wraps it; a newline starts a new line */
    const char *example;      /* one command a line */
    const dlpk_option *options;
    size_t option_count;
} dlpk_usage;

typedef void dlpk_usage_printer(const dlpk_usage *usage);

/* What a command is asked to do: run with the arguments after its name, or describe itself. */
typedef struct dlpk_call {
    int count;
    char **arguments;
    dlpk_usage_printer *describe;
} dlpk_call;

/* Stores the options' values, and leaves only the operands in `call`. Returns false when the
 * command should end with `*exit_status` instead: after describing it, or a mistake. */
bool dlpk_cli_parse(const dlpk_usage *usage, dlpk_call *call, int *exit_status);

/* The same where the one operand is among `usage->words`, and `*chosen` gets its position. Without
 * `usage->operand` it may be left out, which gives -1. */
bool dlpk_cli_parse_word(const dlpk_usage *usage, dlpk_call *call, int *chosen, int *exit_status);

/* A typing mistake should come to light before any work is done. Returns the exit status. */
int dlpk_cli_check_pipeline(const char *command, const char *text);

/* "N", or "stop|skip" for a choice. */
typedef struct dlpk_value_name {
    char text[256];
} dlpk_value_name;

dlpk_value_name dlpk_option_value(const dlpk_option *option);

/* A value called DIR is a folder. PATH, FILE, PACK and one with an extension are any path. */
typedef enum dlpk_path_kind { DLPK_PATH_NONE, DLPK_PATH_ANY, DLPK_PATH_FOLDER } dlpk_path_kind;

dlpk_path_kind dlpk_option_path(const dlpk_option *option);

/* A word that users bring from other tools, and the name to suggest for it. */
typedef struct dlpk_synonym {
    const char *word, *name;
} dlpk_synonym;

/* Prints a mistake and where to find help. Returns DLPK_EXIT_USAGE. `command` may be NULL. */
int dlpk_cli_misuse(const char *command, const char *format, ...) DLPK_PRINTF(2, 3);

#endif
