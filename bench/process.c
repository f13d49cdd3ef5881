#include "bench/process.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WATCH_INTERVAL_MS = 5, NOTE_SIZE = 2048 };

/* Memory that both processes see. Notes go through a socket, as none may be lost. */
typedef struct mailbox {
    int note_socket;
    _Atomic uint64_t done, total;
    dlpk_status status;
    dlpk_error error;
    max_align_t output[];
} mailbox;

void dlpk_memory_sample(pid_t process, dlpk_memory_peak *peak)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)process);
    FILE *file = fopen(line, "re");
    if (!file)
        return;
    dlpk_memory_peak now = {0};
    while (fgets(line, sizeof line, file)) {
        char name[16];
        uint64_t kib;
        if (sscanf(line, "%15[^:]: %" SCNu64, name, &kib) != 2)
            continue;
        if (!strcmp(name, "RssAnon") || !strcmp(name, "VmSwap") || !strcmp(name, "VmPTE"))
            now.own_bytes += kib * 1024;
        else if (!strcmp(name, "RssFile") || !strcmp(name, "RssShmem"))
            now.mapped_bytes += kib * 1024;
    }
    fclose(file);
    peak->own_bytes = DLPK_MAX(peak->own_bytes, now.own_bytes);
    peak->mapped_bytes = DLPK_MAX(peak->mapped_bytes, now.mapped_bytes);
}

static void post_note(void *context, const char *text)
{
    const mailbox *box = context;
    send(box->note_socket, text, strlen(text) + 1, MSG_NOSIGNAL);
}

static bool post_progress(void *context, uint64_t done, uint64_t total)
{
    mailbox *box = context;
    box->total = total;
    box->done = done;
    return true;
}

static _Noreturn void be_child(const dlpk_bench_job *job, mailbox *box, pid_t parent)
{
    /* Ctrl-C reaches both processes, and the parent decides what follows. */
    signal(SIGINT, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    const dlpk_listener listener = {.context = box, .note = post_note, .progress = post_progress};
    box->status = job->run(job->input, box->output, &listener, &box->error);
    _exit(0);
}

/* Returns when the child's end of the socket closes, which is when it exits. */
static dlpk_status watch(pid_t child, int note_socket, const mailbox *box,
                         const dlpk_listener *listener, dlpk_memory_peak *peak, dlpk_error *error)
{
    for (bool running = true; running;) {
        struct pollfd wanted = {.fd = note_socket, .events = POLLIN};
        if (poll(&wanted, 1, WATCH_INTERVAL_MS) > 0) {
            char note[NOTE_SIZE + 1] = {0};
            ssize_t size = recv(note_socket, note, NOTE_SIZE, MSG_DONTWAIT);
            if (size > 0)
                dlpk_listener_note(listener, "%s", note);
            running = size != 0;
        }
        if (peak)
            dlpk_memory_sample(child, peak);
        DLPK_TRY(dlpk_listener_progress(listener, box->done, box->total, error));
    }
    return DLPK_OK;
}

static dlpk_status reap(pid_t child, const mailbox *box, dlpk_error *error)
{
    int outcome = 0;
    while (waitpid(child, &outcome, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(outcome))
        return dlpk_fail(error, DLPK_ERR_STATE, "a benchmark process was ended: %s%s",
                         strsignal(WTERMSIG(outcome)),
                         WTERMSIG(outcome) == SIGKILL ? "; memory may have run out" : "");
    if (box->status != DLPK_OK && error)
        *error = box->error;
    return box->status;
}

static dlpk_status fork_and_watch(const dlpk_bench_job *job, mailbox *box,
                                  const dlpk_listener *listener, dlpk_memory_peak *peak,
                                  dlpk_error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return dlpk_fail_errno(error, "cannot start a benchmark process");
    box->note_socket = sockets[1];
    pid_t parent = getpid(), child = fork();
    if (child == 0)
        be_child(job, box, parent);
    dlpk_status status =
        child < 0 ? dlpk_fail_errno(error, "cannot start a benchmark process") : DLPK_OK;
    close(sockets[1]);
    if (status == DLPK_OK)
        status = watch(child, sockets[0], box, listener, peak, error);
    if (status == DLPK_OK) {
        status = reap(child, box, error);
    } else if (child > 0) {
        kill(child, SIGKILL);
        reap(child, box, NULL);
    }
    close(sockets[0]);
    return status;
}

dlpk_status dlpk_job_run(const dlpk_bench_job *job, const dlpk_listener *listener,
                         dlpk_memory_peak *peak, dlpk_error *error)
{
    size_t size = sizeof(mailbox) + job->output_size;
    mailbox *box = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (box == MAP_FAILED)
        return dlpk_fail_memory(error);
    box->status = dlpk_fail(&box->error, DLPK_ERR_STATE, "a benchmark process ended early");
    memcpy(box->output, job->output, job->output_size);
    dlpk_status status = fork_and_watch(job, box, listener, peak, error);
    memcpy(job->output, box->output, job->output_size);
    munmap(box, size);
    return status;
}
