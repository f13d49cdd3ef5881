#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/print.h"
#include "cli/progress.h"

/* What other tools call them. By its spelling, "pack" would lead to "unpack". */
static const dlpk_synonym synonyms[] = {
    {"pack", "build"},   {"create", "build"},   {"convert", "build"},  {"merge", "build"},
    {"inspect", "info"}, {"stats", "info"},     {"check", "verify"},   {"validate", "verify"},
    {"fix", "repair"},   {"recover", "repair"}, {"extract", "unpack"}, {"export", "unpack"},
    {"man", "manual"},   {"-v", "--version"},
};

static int refuse_unknown(const char *name)
{
    /* A URL may hold secrets, so a path is not repeated. */
    if (strchr(name, '/') || strstr(name, ".dlpk"))
        return dlpk_cli_misuse(NULL, "a command must come first, as in 'dlpack info DATASET'");
    dlpk_nearest nearest = {.word = name, .size = strlen(name)};
    for (size_t i = 0; name[0] != '-' && dlpk_command_at(i); i++)
        dlpk_nearest_offer(&nearest, dlpk_command_at(i)->name);
    dlpk_nearest_offer(&nearest, "--help");
    dlpk_nearest_offer(&nearest, "--version");
    /* "--json" is no misspelt "--version". */
    const char *guess = name[0] == '-' && nearest.distance > 2 ? NULL : nearest.best;
    for (size_t i = 0; i < DLPK_COUNT(synonyms); i++)
        if (strcmp(name, synonyms[i].word) == 0)
            guess = synonyms[i].name;
    if (guess)
        return dlpk_cli_misuse(NULL, "unknown %s '%s'; did you mean '%s'?",
                               name[0] == '-' ? "option" : "command", name, guess);
    if (name[0] == '-')
        return dlpk_cli_misuse(NULL, "a command must come first, and '%s' after it", name);
    return dlpk_cli_misuse(NULL, "unknown command '%s'", name);
}

static int run(int count, char **arguments)
{
    if (count < 1) {
        dlpk_cli_print_overview(stderr);
        return DLPK_EXIT_USAGE;
    }
    const char *name = arguments[0];
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        dlpk_cli_print_version();
        return DLPK_EXIT_DONE;
    }
    bool is_help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    const dlpk_command *command = dlpk_command_named(is_help ? "help" : name);
    if (!command)
        return refuse_unknown(name);
    return command->run(&(dlpk_call){.count = count - 1, .arguments = arguments + 1});
}

/* The first files to be opened would take the numbers of closed streams, and a message could then
 * land in a pack. These open the wrong way round, so that using such a stream still fails. */
static bool fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    return true;
}

/* A reader that has seen enough, as head does, is no failure. If an earlier write failed and this
 * flush has nothing to write, errno no longer tells why, so the descriptor is asked. */
static bool finish_output(void)
{
    int cause = fflush(stdout) == 0 ? 0 : errno;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (!ferror(stdout) || cause == EPIPE ||
        (cause == 0 && poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP))))
        return true;
    dlpk_cli_say("dlpack: cannot write the output: %s",
                 cause ? strerror(cause) : "a write failed; is the disk full?");
    return false;
}

int main(int argc, char **argv)
{
    if (!fill_closed_streams())
        return DLPK_EXIT_FAILED;
    /* These two become failed writes, which are cleaned up after. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int status = run(argc - 1, argv + 1);
    if (!finish_output())
        status = DLPK_EXIT_FAILED;
    /* Ending by the signal tells a shell to stop its script too. */
    if (dlpk_cli_caught_signal() && status != DLPK_EXIT_DONE)
        raise(dlpk_cli_caught_signal());
    return status;
}
