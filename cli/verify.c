#include "format/verify.h"

#include <string.h>

#include "base/thread.h"
#include "cli/commands.h"
#include "cli/dataset.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "format/paths.h"
#include "format/volume.h"
#include "unpack/audit.h"

typedef struct job {
    bool deep, quiet;
    uint64_t threads;
    const dlpk_error *refusal; /* why the files did not open together; reported last */
} job;

static void print_damage(void *context, const dlpk_damage *damage)
{
    dlpk_progress_clear(context);
    dlpk_cli_say("%s", damage->message);
}

static dlpk_status verify(const job *j, dlpk_dataset *dataset, dlpk_error *error)
{
    dlpk_progress progress;
    dlpk_progress_start(&progress, "Checking", "byte", j->quiet);
    dlpk_verify_options options = {&progress, print_damage, progress.listener.progress,
                                   j->threads ? (uint32_t)j->threads : dlpk_usable_processors()};
    dlpk_status status = dlpk_verify(dataset, &options, error);
    dlpk_progress_clear(&progress);
    if (status != DLPK_OK || !j->deep)
        return status;
    dlpk_progress_start(&progress, "Decoding", "sample", j->quiet);
    status = dlpk_audit(dataset, (uint32_t)j->threads, &options, error);
    dlpk_progress_clear(&progress);
    return status;
}

/* `name` may be NULL. */
static void print_sound(const job *j, const dlpk_dataset *dataset, const char *name)
{
    if (j->quiet)
        return;
    if (name) {
        dlpk_print_text(stdout, name, strlen(name));
        printf(": ");
    }
    printf("OK: %s in %s; every checksum matches%s.\n",
           dlpk_words_count(dlpk_sample_count(dataset), "sample").text,
           dlpk_words_size(dlpk_dataset_summary(dataset)->bytes).text,
           j->deep ? " and every image decodes" : "");
}

static bool is_news(const job *j, const dlpk_error *error)
{
    return strcmp(error->message, j->refusal->message) != 0;
}

static dlpk_status verify_file(void *context, const char *file, dlpk_error *error)
{
    job *j = context;
    dlpk_dataset *dataset;
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = DLPK_IO_PREAD;
    dlpk_status status = dlpk_dataset_open_alone(file, &options, &dataset, error);
    if (status == DLPK_OK)
        status = verify(j, dataset, error);
    if (status == DLPK_OK)
        print_sound(j, dataset, dlpk_dataset_volume(dataset, 0)->storage->name);
    else if (status != DLPK_ERR_CANCELLED && is_news(j, error))
        dlpk_cli_fail(error);
    dlpk_close(dataset);
    return status == DLPK_ERR_CANCELLED ? status : DLPK_OK;
}

/* One cut file must not hide the state of the others that were copied with it. */
static void verify_singly(job *j, int count, char **paths)
{
    dlpk_error error;
    for (int i = 0; i < count; i++) {
        dlpk_status status = dlpk_paths_visit(NULL, paths[i], verify_file, j, &error);
        if (status != DLPK_OK && is_news(j, &error))
            dlpk_cli_fail(&error);
        if (status == DLPK_ERR_CANCELLED)
            return;
    }
}

int dlpk_cli_verify(dlpk_call *call)
{
    job j = {0};
    const dlpk_option options[] = {
        {"deep", .help = "also decode every image and check its seek index", .flag = &j.deep},
        {"threads", 'j', "N", DLPK_THREADS_HELP, .number = &j.threads, .least = 1,
         .most = DLPK_MAX_THREADS},
        {"quiet", 'q', .help = "print only what is damaged", .flag = &j.quiet},
    };
    const dlpk_usage usage = {
        .command = "verify",
        .synopsis = "DATASET",
        .operand = "DATASET",
        .about = "Checks every byte against its checksum, and names each damaged sample. The exit "
                 "status is 1 if anything is damaged." DLPK_DATASET_HELP,
        .example = "dlpack verify train.dlpk --deep",
        .options = options,
        .option_count = DLPK_COUNT(options),
    };
    int exit_status;
    if (!dlpk_cli_parse(&usage, call, &exit_status))
        return exit_status;
    dlpk_dataset *dataset;
    dlpk_error error;
    dlpk_status status =
        dlpk_cli_open(call, (dlpk_open_options)DLPK_OPEN_OPTIONS_INIT, &dataset, &error);
    if (status == DLPK_OK) {
        status = verify(&j, dataset, &error);
    } else {
        j.refusal = &error;
        verify_singly(&j, call->count, call->arguments);
    }
    if (status == DLPK_OK)
        print_sound(&j, dataset, NULL);
    dlpk_close(dataset);
    return status == DLPK_OK ? DLPK_EXIT_DONE : dlpk_cli_fail(&error);
}
