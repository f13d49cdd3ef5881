/* The script needs nothing of the bash-completion package, and leaves file names to bash itself. */
#include <stdio.h>

#include "cli/completion.h"

/* Bash makes three words of --name=value, and breaks a value such as cuda:1 as well. */
static const char head[] =
    "# bash completion for dlpack, made by `dlpack completion bash`\n"
    "_dlpack() {\n"
    "    local word=$2 option=${COMP_WORDS[COMP_CWORD - 1]} words= options=--help paths= i\n"
    "    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    local is_option=${word%%[!-]*}\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        [[ ${COMP_WORDS[i]} == -- ]] && option= is_option=\n"
    "    done\n"
    "    local command=${COMP_WORDS[1]}\n"
    "    ((COMP_CWORD > 1)) || command=\n"
    "    case $command in\n";

static const char tail[] =
    "    esac\n"
    "    if [[ $is_option ]]; then\n"
    "        words=$options\n"
    "    elif [[ $paths ]]; then\n"
    "        compopt -o \"$paths\"\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(IFS=' ' compgen -W \"$words\" -- \"$word\")\n"
    "}\n"
    "complete -F _dlpack dlpack\n";

static void print_offer(const char *const *words, dlpk_path_kind path)
{
    if (words) {
        printf(" words='");
        dlpk_completion_print_words(words);
        printf("'");
    } else if (path != DLPK_PATH_NONE) {
        printf(" paths=%s", path == DLPK_PATH_FOLDER ? "dirnames" : "default");
    }
    printf(" ;;\n");
}

static void print_command(const dlpk_usage *usage)
{
    printf("    %s)\n        options+='", usage->command);
    for (size_t i = 0; i < usage->option_count; i++)
        printf(" --%s", usage->options[i].name);
    printf("'\n        case $option in\n");
    for (size_t i = 0; i < usage->option_count; i++) {
        const dlpk_option *option = &usage->options[i];
        if (option->flag)
            continue;
        printf("        --%s", option->name);
        if (option->letter)
            printf(" | -%c", option->letter);
        printf(")");
        print_offer(option->choices, dlpk_option_path(option));
    }
    printf("        %s)", usage->words ? "\"$command\"" : "*");
    print_offer(usage->words, usage->operand ? DLPK_PATH_ANY : DLPK_PATH_NONE);
    printf("        esac\n        ;;\n");
}

int dlpk_completion_bash(void)
{
    printf("%s    '')\n        options+=' --version' words='", head);
    const dlpk_command *command;
    for (size_t i = 0; (command = dlpk_command_at(i)); i++)
        printf("%s%s", i ? " " : "", command->name);
    printf("'\n        ;;\n");
    int exit_status = dlpk_commands_describe(print_command);
    fputs(tail, stdout);
    return exit_status;
}
