#include "cli/help.h"

#include <string.h>

#include "cli/commands.h"

enum { HELP_WIDTH = 80, HELP_INDENT = 24 };

void dlpk_cli_print_overview(FILE *stream)
{
    fputs("Usage: dlpack COMMAND [arguments]\n\n" DLPK_ABOUT "\n\nCommands:\n", stream);
    const dlpk_command *command;
    for (size_t i = 0; (command = dlpk_command_at(i)); i++)
        fprintf(stream, "  %-11s %s\n", command->name, command->summary);
    fputs("\n'dlpack COMMAND --help' explains a command. 'dlpack --version' prints the\n"
          "version, and what this machine's processor and GPUs offer.\n\n"
          "Example:\n"
          "  dlpack build imagenet/train -o train.dlpk\n",
          stream);
}

/* The cursor is at column `indent` already. */
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int word = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + word > HELP_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf("%s%.*s", column > indent ? " " : "", word, text);
        text += word;
        if (*text && *text++ == '\n')
            column = printf("\n%*s", indent, "") - 1;
    }
    putchar('\n');
}

static void print_option(const dlpk_option *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s", option->name);
    if (!option->flag)
        column += printf(" %s", dlpk_option_value(option).text);
    if (column + 2 > HELP_INDENT) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_INDENT - column, "");
    print_wrapped(option->help, HELP_INDENT);
}

void dlpk_cli_print_usage(const dlpk_usage *usage)
{
    printf("Usage: dlpack %s%s%s%s\n\n", usage->command, *usage->synopsis ? " " : "",
           usage->synopsis, usage->option_count ? " [options]" : "");
    print_wrapped(usage->about, 0);
    printf("\nOptions:\n");
    for (size_t i = 0; i < usage->option_count; i++)
        print_option(&usage->options[i]);
    bool unused;
    print_option(
        &(dlpk_option){.name = "help", .letter = 'h', .help = "show this", .flag = &unused});
    printf("\nExample:\n");
    for (const char *line = usage->example; *line;) {
        int size = (int)strcspn(line, "\n");
        printf("  %.*s\n", size, line);
        line += size + (line[size] == '\n');
    }
}
