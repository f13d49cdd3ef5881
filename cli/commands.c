#include "cli/commands.h"

#include <string.h>

#include "cli/help.h"

static const dlpk_command commands[] = {
    {"build", "pack a folder or archive of images into one file", dlpk_cli_build},
    {"info", "show what a dataset holds", dlpk_cli_info},
    {"ls", "list a dataset's samples and their labels", dlpk_cli_ls},
    {"verify", "check a dataset for damage", dlpk_cli_verify},
    {"repair", "save the intact samples of a damaged dataset", dlpk_cli_repair},
    {"unpack", "write the images back as files, or in another format", dlpk_cli_unpack},
    {"preview", "draw some samples with their labels", dlpk_cli_preview},
    {"bench", "time loading your images from files, tar shards and a pack", dlpk_cli_bench},
    {"completion", "print a script that lets a shell complete these commands", dlpk_cli_completion},
    {"manual", "print the manual page", dlpk_cli_manual},
    {"help", "explain a command", dlpk_cli_help},
};

const dlpk_command *dlpk_command_at(size_t position)
{
    return position < DLPK_COUNT(commands) ? &commands[position] : NULL;
}

const dlpk_command *dlpk_command_named(const char *name)
{
    for (size_t i = 0; i < DLPK_COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

int dlpk_commands_describe(dlpk_usage_printer *print)
{
    int exit_status = DLPK_EXIT_DONE;
    for (size_t i = 0; i < DLPK_COUNT(commands) && exit_status == DLPK_EXIT_DONE; i++)
        exit_status = commands[i].run(&(dlpk_call){.describe = print});
    return exit_status;
}

int dlpk_cli_help(dlpk_call *call)
{
    const char *names[DLPK_COUNT(commands) + 1] = {0};
    for (size_t i = 0; i < DLPK_COUNT(commands); i++)
        names[i] = commands[i].name;
    const dlpk_usage usage = {
        .command = "help",
        .synopsis = "[COMMAND]",
        .words = names,
        .about = "Lists the commands, or explains one as its --help does.",
        .example = "dlpack help build",
    };
    int exit_status, chosen;
    if (!dlpk_cli_parse_word(&usage, call, &chosen, &exit_status))
        return exit_status;
    if (chosen >= 0)
        return commands[chosen].run(&(dlpk_call){.describe = dlpk_cli_print_usage});
    dlpk_cli_print_overview(stdout);
    return DLPK_EXIT_DONE;
}
