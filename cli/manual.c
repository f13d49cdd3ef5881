/* dlpack manual: the manual page, in roff, from the commands' own tables. */
#include <string.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "dlpk.h"

typedef struct entry {
    const char *term, *meaning;
} entry;

static const char conventions[] = DLPK_ABOUT
    " A pack keeps the original JPEGs and adds a small seek index, so that a random crop "
    "decodes only the blocks under it. Trainers read packs through the C library libdlpk "
    "or the Python package dlpk.\n\n"
    "Results go to standard output. Messages go to standard error, with a progress bar "
    "only on a terminal. Options may stand anywhere after the command, as --name value "
    "or --name=value, and -- ends them. Every command has --help.";

static const entry general_options[] = {
    {"-h, --help", "list the commands"},
    {"-V, --version", "print the version, the level of CPU code in use, the GPU code that is built "
                      "in, and the driver and its GPUs, or why there are none"},
};

static const entry exit_statuses[] = {
    {"0", "done"},
    {"1", "failed, or verify found damage"},
    {"2", "wrong usage; nothing was read or written"},
};

static const entry variables[] = {
    {"DLPK_CPU", "c, avx2 or avx512: the highest level of CPU code to use"},
    {"DLPK_HTTP_TIMEOUT", "seconds to wait for a connection or the next kilobyte"},
    {"DLPK_HTTP_RETRIES", "failures in a row that one request outlasts"},
    {"AWS_PROFILE, AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL and the like",
     "settings for s3:// URLs, as AWS's own tools take them, also from ~/.aws"},
    {"CURL_CA_BUNDLE, https_proxy, no_proxy and the like", "as for curl"},
    {"TMPDIR", "where bench works, unless --dir is given"},
};

/* Roff would turn these into typographic marks, which a shell refuses when they are pasted. */
static void print_character(char c)
{
    static const char special[] = "-\\'`\"^~";
    static const char *const escapes[] = {"\\-",   "\\e",   "\\(aq", "\\(ga",
                                          "\\(dq", "\\(ha", "\\(ti"};
    const char *found = strchr(special, c);
    if (found)
        fputs(escapes[found - special], stdout);
    else
        putchar(c);
}

static void print_words(const char *text)
{
    for (; *text; text++)
        print_character(*text);
}

/* An empty line of `text` starts a paragraph. A line that began with a dot would be a request. */
static void print_lines(const char *text)
{
    while (*text) {
        fputs(*text == '\n' ? ".PP" : *text == '.' ? "\\&" : "", stdout);
        for (; *text && *text != '\n'; text++)
            print_character(*text);
        putchar('\n');
        text += *text == '\n';
    }
}

static void print_entries(const char *heading, const entry *entries, size_t count)
{
    printf(".SH %s\n", heading);
    for (size_t i = 0; i < count; i++) {
        printf(".TP\n\\fB");
        print_words(entries[i].term);
        printf("\\fR\n");
        print_lines(entries[i].meaning);
    }
}

static void print_synopsis(const dlpk_usage *usage)
{
    printf("\\fBdlpack %s\\fR%s", usage->command, *usage->synopsis ? " " : "");
    print_words(usage->synopsis);
    printf("%s\n.br\n", usage->option_count ? " [\\fIoptions\\fR]" : "");
}

static void print_option(const dlpk_option *option)
{
    printf(".TP\n");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    printf("\\fB\\-\\-");
    print_words(option->name);
    if (!option->flag) {
        fputs(option->choice ? " " : "\\fR \\fI", stdout);
        print_words(dlpk_option_value(option).text);
    }
    printf("\\fR\n");
    print_lines(option->help);
}

static void print_command(const dlpk_usage *usage)
{
    printf(".SS %s\n", usage->command);
    print_synopsis(usage);
    printf(".PP\n");
    print_lines(usage->about);
    for (size_t i = 0; i < usage->option_count; i++)
        print_option(&usage->options[i]);
    printf(".PP\nExample:\n.RS 2\n.nf\n");
    print_lines(usage->example);
    printf(".fi\n.RE\n");
}

static int print_page(void)
{
    printf(".TH DLPACK 1 \"\" \"dlpack %s\" \"User Commands\"\n.nh\n.ad l\n"
           ".SH NAME\ndlpack \\- pack image datasets for fast training\n.SH SYNOPSIS\n",
           dlpk_version());
    int exit_status = dlpk_commands_describe(print_synopsis);
    if (exit_status != DLPK_EXIT_DONE)
        return exit_status;
    printf("\\fBdlpack \\-\\-version\\fR\n.SH DESCRIPTION\n");
    print_lines(conventions);
    print_entries("OPTIONS", general_options, DLPK_COUNT(general_options));
    printf(".SH COMMANDS\n");
    exit_status = dlpk_commands_describe(print_command);
    print_entries("EXIT STATUS", exit_statuses, DLPK_COUNT(exit_statuses));
    print_entries("ENVIRONMENT", variables, DLPK_COUNT(variables));
    printf(".SH SEE ALSO\n");
    print_lines("The folder docs/ of dlpack's source explains pipelines, filters, each kind of "
                "source and the loaders, and spec/ the file format.");
    return exit_status;
}

int dlpk_cli_manual(dlpk_call *call)
{
    const dlpk_usage usage = {
        .command = "manual",
        .synopsis = "",
        .about = "Prints the manual page in the form that man reads. 'make install' installs it.",
        .example = "dlpack manual | man -l -",
    };
    int exit_status;
    return dlpk_cli_parse(&usage, call, &exit_status) ? print_page() : exit_status;
}
