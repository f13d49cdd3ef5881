#include "cli/completion.h"

#include <stdio.h>
#include <string.h>

void dlpk_completion_print_words(const char *const *words)
{
    for (size_t i = 0; words[i]; i++)
        printf("%s%s", i ? " " : "", words[i]);
}

void dlpk_completion_print_text(const char *text, const char *escaped)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(escaped, *text) ? "\\" : "", *text);
    }
}

int dlpk_cli_completion(dlpk_call *call)
{
    static const char *const shells[] = {"bash", "zsh", "fish", NULL};
    static int (*const scripts[])(void) = {dlpk_completion_bash, dlpk_completion_zsh,
                                           dlpk_completion_fish};
    const dlpk_usage usage = {
        .command = "completion",
        .synopsis = "bash|zsh|fish",
        .operand = "shell's name",
        .words = shells,
        .about =
            "Prints a script with which that shell completes commands, options, their choices "
            "and file names. 'make install' installs all three. Otherwise put one of the lines "
            "below into the file that it names.",
        .example = "source <(dlpack completion bash)   # ~/.bashrc\n"
                   "source <(dlpack completion zsh)    # ~/.zshrc, after compinit\n"
                   "dlpack completion fish | source    # ~/.config/fish/config.fish",
    };
    int exit_status, shell;
    return dlpk_cli_parse_word(&usage, call, &shell, &exit_status) ? scripts[shell]() : exit_status;
}
