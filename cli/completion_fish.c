/* Fish offers file names unless it is told not to. */
#include <stdio.h>

#include "cli/completion.h"

static const char head[] =
    "# fish completion for dlpack, made by `dlpack completion fish`\n"
    "function __dlpack_in --argument-names name\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = \"$name\"\n"
    "end\n\n"
    "complete -c dlpack -l help -d 'explain the command'\n"
    "complete -c dlpack -n __dlpack_in -l version -d 'show the version, the CPU level and the "
    "GPUs'\n";

static void print_words(const char *const *words)
{
    printf(" -a '");
    dlpk_completion_print_words(words);
    printf("'");
}

static void print_description(const char *text)
{
    printf(" -d '");
    dlpk_completion_print_text(text, "\\");
    printf("'\n");
}

static void print_option(const char *command, const dlpk_option *option)
{
    printf("complete -c dlpack -n '__dlpack_in %s' -l %s", command, option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (!option->flag)
        fputs(dlpk_option_path(option) == DLPK_PATH_ANY ? " -r" : " -x", stdout);
    if (option->choices)
        print_words(option->choices);
    else if (dlpk_option_path(option) == DLPK_PATH_FOLDER)
        printf(" -a '(__fish_complete_directories)'");
    print_description(option->help);
}

static void print_command(const dlpk_usage *usage)
{
    printf("\ncomplete -c dlpack -n __dlpack_in -f -a %s", usage->command);
    print_description(dlpk_command_named(usage->command)->summary);
    for (size_t i = 0; i < usage->option_count; i++)
        print_option(usage->command, &usage->options[i]);
    if (usage->operand && !usage->words)
        return;
    printf("complete -c dlpack -n '__dlpack_in %s' -f", usage->command);
    if (usage->words)
        print_words(usage->words);
    putchar('\n');
}

int dlpk_completion_fish(void)
{
    fputs(head, stdout);
    return dlpk_commands_describe(print_command);
}
