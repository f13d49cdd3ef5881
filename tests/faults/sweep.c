/* sweep [--sites FILE] [--spare NAME]... [--nfs] [--gpu] [--status N] COMMAND ARGUMENTS...
 *
 * Runs a subcommand, or a job of rig/jobs.h, once without a fault and then again and again, with
 * one call after the other failing, until a run meets no fault. A run must either do exactly what
 * the first did, or fail cleanly and name the cause. It may change only the folder "out", which is
 * put back each time. With --sites, a place in the code fails only once among all the sweeps that
 * share FILE. Prints the number of runs, and each that went wrong with where its fault struck. */
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/names.h"
#include "cli/commands.h"
#include "tests/faults/rig/fault.h"
#include "tests/faults/rig/folder.h"
#include "tests/faults/rig/jobs.h"
#include "tests/support/gpus.h"

enum { MOST_WORDS = 64, DESCRIPTORS = 64, HANG_SECONDS = 120, MOST_COMPLAINTS = 20 };
enum { EXIT_LIBRARY_CRASHED = 77 };

/* A lasting fault differs from a single one mostly in the cleaning up, so fewer places do. */
static const struct {
    fault_mode mode;
    int site_depth;
} stages[] = {{FAULT_SIGNALS, 0},
              {FAULT_ONCE, 9},
              {FAULT_NO_MEMORY, 4},
              {FAULT_LOW_MEMORY, 5},
              {FAULT_NO_SPACE, 7}};

/* These crash, exit or leak by themselves when some of their allocations fail. */
static const char *const fragile[] = {"libarchive", "libjson-c", "libtiff", "libwebp", NULL};
static const char *const leaky[] = {"libarchive", "libjson-c", NULL};

static const char memory_is_left[] = "memory is left";

static const dlpk_command jobs[] = {{"load", .run = job_load}, {"write", .run = job_write}};

/* Starts with a newline, so that every line stands between two. */
typedef struct transcript {
    char text[1 << 17];
    size_t size;
} transcript;

typedef struct outcome {
    int status;
    const char *leak; /* what kind of thing was not given back, or NULL */
    transcript printed, said;
    folder files;
} outcome;

static const dlpk_command *command;
static char **words;
static int word_count;
static folder before;
static outcome wanted, got;

/* Shared with the children. */
typedef struct sweep_progress {
    size_t stage;
    uint64_t first;
    int runs, crashes, complaints;
    fault met; /* by the run that crashed */
} sweep_progress;
static sweep_progress *progress;

/* ---- One run --------------------------------------------------------------------------------- */

static ssize_t take_down(void *context, const char *data, size_t size)
{
    transcript *t = context;
    if (size >= sizeof t->text - t->size)
        abort();
    memcpy(t->text + t->size, data, size);
    t->size += size;
    t->text[t->size] = '\0';
    return (ssize_t)size;
}

static FILE *open_transcript(transcript *t)
{
    t->size = 0;
    FILE *stream = fopencookie(t, "w", (cookie_io_functions_t){.write = take_down});
    CHECK(stream && setvbuf(stream, NULL, _IONBF, 0) == 0, "out of memory");
    fputc('\n', stream);
    return stream;
}

static int count_free_descriptors(void)
{
    struct pollfd all[DESCRIPTORS];
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    poll(all, DESCRIPTORS, 0);
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        count += all[fd].revents == POLLNVAL;
    return count;
}

static void run(const fault_plan *plan, char *further_word, outcome *out)
{
    char *arguments[MOST_WORDS] = {0};
    memcpy(arguments, words, word_count * sizeof *words);
    arguments[word_count] = further_word;
    FILE *own_out = stdout, *own_error = stderr;
    stdout = open_transcript(&out->printed);
    stderr = open_transcript(&out->said);
    int descriptors = count_free_descriptors();
    alarm(HANG_SECONDS);
    fault_arm(plan);
    out->status = command->run(
        &(dlpk_call){.count = word_count + (further_word != NULL), .arguments = arguments});
    fault_disarm();
    out->leak = fault_held.threads                        ? "a thread is left"
                : fault_held.maps                         ? "a map is left"
                : fault_held.unwritten_pages              ? "pages that the disk lacks are left"
                : fault_held.unsynced_pack                ? "a pack was named before it was synced"
                : descriptors != count_free_descriptors() ? "a descriptor is left"
                : fault_held.blocks                       ? memory_is_left
                                                          : NULL;
    fclose(stdout);
    fclose(stderr);
    stdout = own_out;
    stderr = own_error;
    folder_read("out", &out->files);
    progress->runs++;
}

/* ---- Judging --------------------------------------------------------------------------------- */

static bool is_partial(const folder_entry *entry)
{
    return dlpk_has_extension(entry->path, ".partial");
}

/* A cache's content depends on the order of the replies. What is read from it is what counts. */
static bool is_cache(const folder_entry *entry)
{
    return strncmp(entry->path, "out/cache", 9) == 0;
}

/* Nothing can be done about a file that the system refuses to remove. */
static bool is_litter(const folder_entry *entry, const fault *met)
{
    return met->call && strcmp(met->call, "unlinkat") == 0 &&
           (strstr(entry->path, "/.dlpack-") || is_partial(entry));
}

static bool did_the_same(const fault *met)
{
    for (const folder_entry *e = got.files.entries; e < got.files.entries + got.files.count; e++)
        if (!folder_holds(&wanted.files, e) && !is_cache(e) && !is_litter(e, met))
            return false;
    for (size_t i = 0; i < wanted.files.count; i++)
        if (!folder_holds(&got.files, &wanted.files.entries[i]) &&
            !is_cache(&wanted.files.entries[i]))
            return false;
    return got.status == wanted.status && strcmp(got.printed.text, wanted.printed.text) == 0 &&
           strcmp(got.said.text, wanted.said.text) == 0;
}

static bool has_words(const char *line, size_t size, const char *phrase)
{
    return memmem(line, size, phrase, strlen(phrase)) != NULL;
}

static bool names_cause(const char *line, size_t size, const fault *met)
{
    static const char *const blame[] = {"is damaged", "cut short", "--on-error", "again"};
    for (size_t i = 0; i < DLPK_COUNT(blame); i++)
        if (has_words(line, size, blame[i]))
            return false;
    if (strncmp(line, "\ndlpack: ", 9) != 0)
        return false;
    if (met->code == ENOMEM)
        return has_words(line, size, "memory") || has_words(line, size, "another thread");
    return has_words(line, size, strerror(met->code));
}

/* verify goes on to check files singly when they do not open together. */
static const char *judge_words(const fault *met)
{
    for (const char *line = got.printed.text, *end; (end = strchr(line + 1, '\n')); line = end)
        if (!memmem(wanted.printed.text, wanted.printed.size, line, end + 1 - line) &&
            !has_words(line, end - line, ": OK: ")) {
            dprintf(STDERR_FILENO, "%.*s", (int)(end - line), line);
            return "it printed a wrong result";
        }
    bool is_named = false;
    for (const char *line = got.said.text, *end; (end = strchr(line + 1, '\n')); line = end) {
        size_t size = end + 1 - line;
        if (names_cause(line, size, met))
            is_named = true;
        else if (!memmem(wanted.said.text, wanted.said.size, line, size) &&
                 !has_words(line, size, "for --resume"))
            return "it names a wrong cause";
    }
    return is_named ? NULL : "it names no cause";
}

/* Each file must be as it was or as it should become. A partial one must be good to resume. */
static const char *judge_files(const fault *met)
{
    bool has_partial = false;
    for (const folder_entry *e = before.entries; e < before.entries + before.count; e++)
        if (!folder_find(&got.files, e->path) && folder_find(&wanted.files, e->path) &&
            !is_cache(e))
            return "a file is gone";
    for (const folder_entry *e = got.files.entries; e < got.files.entries + got.files.count; e++) {
        if (folder_holds(&before, e) || folder_holds(&wanted.files, e) || is_cache(e))
            continue;
        has_partial |= is_partial(e);
        if (!is_partial(e) && !is_litter(e, met))
            return "it left a wrong file";
    }
    if (!has_partial)
        return NULL;
    run(&(fault_plan){.mode = FAULT_NONE}, "--resume", &got);
    return did_the_same(met) ? NULL : "it cannot be resumed";
}

static const char *judge(const fault *met)
{
    if (got.leak || did_the_same(met))
        return got.leak;
    if (got.status != DLPK_EXIT_FAILED || !met->call)
        return "its result differs";
    const char *wrong = judge_words(met);
    return wrong ? wrong : judge_files(met);
}

/* ---- Sweeping -------------------------------------------------------------------------------- */

/* NOLINTBEGIN(bugprone-signal-handler): the process ends either way */
static void complain(const char *wrong, const fault *met)
{
    dprintf(STDERR_FILENO, "\n%s, after call %lu (%s) in mode %d; status %d%s", wrong, met->number,
            met->call ? met->call : "none", stages[progress->stage].mode, got.status,
            got.said.text);
    backtrace_symbols_fd(met->frames, met->frame_count, STDERR_FILENO);
    if (wrong == memory_is_left) {
        dprintf(STDERR_FILENO, "\nallocated by:\n");
        heap_print_holders(STDERR_FILENO);
    }
    progress->complaints++;
}

static void on_crash(int number)
{
    void *frames[FAULT_FRAMES];
    fault_disarm();
    int count = __backtrace(frames, FAULT_FRAMES);
    progress->met = fault_met;
    if (number != SIGALRM && fault_met.call && fault_lies_in(frames, count, fragile))
        _exit(EXIT_LIBRARY_CRASHED);
    complain(number == SIGALRM ? "it hangs" : "it crashes", &fault_met);
    dprintf(STDERR_FILENO, "\nin:\n");
    backtrace_symbols_fd(frames, count, STDERR_FILENO);
    _exit(EXIT_FAILURE);
}
/* NOLINTEND(bugprone-signal-handler) */

static void on_exit_within_run(void)
{
    if (fault_is_armed)
        on_crash(0);
}

static const char *try_plan(const fault_plan *plan, fault *met)
{
    folder_restore(&got.files, &before);
    run(plan, NULL, &got);
    *met = fault_met;
    if (got.leak == memory_is_left && fault_lies_in(met->frames, met->frame_count, leaky))
        got.leak = NULL;
    return judge(met);
}

static void sweep(fault_plan plan)
{
    while (progress->stage < DLPK_COUNT(stages) && progress->complaints < MOST_COMPLAINTS) {
        fault met;
        plan.mode = stages[progress->stage].mode;
        plan.site_depth = stages[progress->stage].site_depth;
        plan.first = progress->first;
        const char *wrong = try_plan(&plan, &met);
        if (wrong)
            complain(wrong, &met);
        progress->first = met.call ? met.number + 1 : 0;
        progress->stage += !met.call;
    }
}

/* A crash must leave the files as a kill does. Like tar, unpack leaves the one that it was at. */
static void sweep_in_children(const fault_plan *plan)
{
    for (;;) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            sweep(*plan);
            _exit(EXIT_SUCCESS);
        }
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status), "the sweep was killed");
        if (WEXITSTATUS(status) != EXIT_LIBRARY_CRASHED) {
            progress->complaints += WEXITSTATUS(status) != EXIT_SUCCESS;
            return;
        }
        folder_read("out", &got.files);
        const char *wrong = command->run == dlpk_cli_unpack ? NULL : judge_files(&progress->met);
        if (wrong)
            complain(wrong, &progress->met);
        progress->crashes++;
        progress->first = progress->met.number + 1;
    }
}

static uint64_t *map_sites(const char *path)
{
    size_t size = FAULT_SITES * sizeof(uint64_t);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    CHECK(fd >= 0 && ftruncate(fd, (off_t)size) == 0, "cannot open %s", path);
    void *sites = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(sites != MAP_FAILED && close(fd) == 0, "cannot map %s", path);
    return sites;
}

int main(int argc, char **argv)
{
    static const char *spared[MOST_WORDS];
    fault_plan plan = {.spared = spared};
    bool has_gpu = false;
    int at = 1, spared_count = 0, status = 0;
    CHECK(argc < MOST_WORDS, "too many arguments");
    for (; at + 1 < argc && argv[at][0] == '-'; at++) {
        if (strcmp(argv[at], "--sites") == 0)
            plan.sites = map_sites(argv[++at]);
        else if (strcmp(argv[at], "--spare") == 0)
            spared[spared_count++] = argv[++at];
        else if (strcmp(argv[at], "--status") == 0)
            status = (int)strtol(argv[++at], NULL, 10);
        else if (strcmp(argv[at], "--gpu") == 0)
            has_gpu = true;
        else if (strcmp(argv[at], "--nfs") == 0)
            plan.like_nfs = true;
    }
    command = at < argc ? dlpk_command_named(argv[at]) : NULL;
    for (size_t i = 0; i < DLPK_COUNT(jobs) && at < argc; i++)
        if (strcmp(argv[at], jobs[i].name) == 0)
            command = &jobs[i];
    CHECK(command, "name a command");
    words = argv + at + 1;
    word_count = argc - at - 1;

    /* Fresh pages would cost more than all else. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGALRM};
    for (size_t i = 0; i < DLPK_COUNT(crashes); i++)
        signal(crashes[i], on_crash);
    atexit(on_exit_within_run);
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(progress != MAP_FAILED, "out of memory");
    fault_leave_uncounted(_r_debug.r_brk); /* the dynamic linker keeps ended threads' variables */
    if (has_gpu) {
        test_load_standin();
        test_standin_set("leaks=1");
        fault_leave_uncounted((uintptr_t)cuda.cuInit);
    }

    folder_read("out", &before);
    run(&plan, NULL, &wanted);
    CHECK(wanted.status == status, "without a fault it gives %d%s", wanted.status,
          wanted.said.text);
    folder_read("out", &got.files);
    if (has_gpu) /* its driver does not work after a fork */
        sweep(plan);
    else
        sweep_in_children(&plan);
    printf("%d runs, %d crashes of other libraries%s%s", progress->runs, progress->crashes,
           wanted.printed.text, wanted.said.text + 1);
    return progress->complaints > 0;
}
