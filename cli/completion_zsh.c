#include <stdio.h>

#include "cli/completion.h"

/* Its last lines let it serve both as a file in $fpath and as a script to source. */
static const char tail[] = "    )\n"
                           "    if ((CURRENT > 2)); then\n"
                           "        local name=$words[2]\n"
                           "        local curcontext=${curcontext%:*:*}:dlpack-$name:\n"
                           "        shift words\n"
                           "        ((CURRENT--))\n"
                           "        (($+functions[_dlpack_$name])) && _dlpack_$name\n"
                           "    elif [[ $PREFIX == -* ]]; then\n"
                           "        _arguments '--help[list the commands]' \\\n"
                           "            '--version[show the version, the CPU level and the GPUs]'\n"
                           "    else\n"
                           "        _describe command subcommands\n"
                           "    fi\n"
                           "}\n\n"
                           "if [[ $funcstack[1] == _dlpack ]]; then\n"
                           "    _dlpack \"$@\"\n"
                           "else\n"
                           "    compdef _dlpack dlpack\n"
                           "fi\n";

static void print_action(const char *title, const char *const *words, dlpk_path_kind path)
{
    printf(":%s:", title);
    if (words) {
        printf("(");
        dlpk_completion_print_words(words);
        printf(")");
    } else {
        fputs(path == DLPK_PATH_NONE  ? " "
              : path == DLPK_PATH_ANY ? "_files"
                                      : "_files -/",
              stdout);
    }
}

static void print_option(const dlpk_option *option)
{
    const char *name = option->name;
    char letter = option->letter;
    if (letter)
        printf("        '(-%c --%s)'{-%c%s,--%s%s}'[", letter, name, letter,
               option->flag ? "" : "+", name, option->flag ? "" : "=");
    else
        printf("        '%s--%s%s[", option->texts ? "*" : "", name, option->flag ? "" : "=");
    dlpk_completion_print_text(option->help, "\\[]");
    printf("]");
    if (!option->flag)
        print_action(option->choice ? name : option->value, option->choices,
                     dlpk_option_path(option));
    printf("' \\\n");
}

static void print_command(const dlpk_usage *usage)
{
    printf("_dlpack_%s() {\n    _arguments -s -S \\\n", usage->command);
    for (size_t i = 0; i < usage->option_count; i++)
        print_option(&usage->options[i]);
    printf("        '(- *)'{-h,--help}'[explain this command]'");
    if (usage->words || usage->operand) {
        printf(" '%s", usage->words ? "1" : "*");
        print_action(usage->words ? "name" : usage->operand, usage->words, DLPK_PATH_ANY);
        printf("'");
    }
    printf("\n}\n\n");
}

int dlpk_completion_zsh(void)
{
    printf("#compdef dlpack\n# zsh completion for dlpack, made by `dlpack completion zsh`\n\n");
    int exit_status = dlpk_commands_describe(print_command);
    printf("_dlpack() {\n    local -a subcommands=(\n");
    const dlpk_command *command;
    for (size_t i = 0; (command = dlpk_command_at(i)); i++) {
        printf("        '%s:", command->name);
        dlpk_completion_print_text(command->summary, "\\");
        printf("'\n");
    }
    fputs(tail, stdout);
    return exit_status;
}
