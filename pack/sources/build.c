/* Workers claim runs of consecutive turns, prepare their records in a ring of slots, and append
 * whatever is ready at the ring's head. So a record seldom changes threads, the lock is taken a
 * few times a run, and failures come up in the order of the file at any thread count. */
#include "pack/sources/build.h"

#include "base/crew.h"
#include "base/file.h"
#include "pack/sources/finished.h"
#include "pack/sources/identity.h"

enum {
    SLOTS_PER_WORKER = 4,
    LONGEST_RUN = 128,
    RUN_BYTES = 512 << 10, /* the aim: long enough to hide the lock, short enough for the cache */
    SLOT_BYTES = 8 << 20,  /* the limit, for when samples turn out larger than those before */
};

typedef struct outcome {
    dlpk_record record;
    dlpk_error *failure; /* NULL if the record is good */
    bool wanted;         /* by the filter, and not yet in the file */
} outcome;

typedef struct slot {
    uint64_t turn; /* of outcomes[0] */
    size_t filled, bytes;
    bool ready;
    dlpk_pack_counts counts;
    outcome outcomes[LONGEST_RUN];
} slot;

typedef struct build {
    dlpk_job job;
    dlpk_crew crew;

    /* Under the crew's lock. */
    slot *slots;
    size_t slot_count;
    uint64_t next_turn, next_run, head_run;
    size_t ready_bytes;
    bool appending;

    /* For the one worker that is appending. */
    dlpk_format_writer *file;
    dlpk_build_report *report;
    dlpk_buffer skipped;
    uint64_t kept_seen; /* of the samples that a resumed file had */
} build;

typedef struct worker {
    build *build;
    dlpk_job_tools tools;
    size_t sample_bytes; /* read and made for a sample, lately */
} worker;

static dlpk_status judge_failure(build *b, uint64_t number, const dlpk_error *failure,
                                 dlpk_error *error)
{
    *error = *failure;
    if (!dlpk_job_can_skip(failure->status) && failure->status != DLPK_ERR_MEMORY)
        return failure->status;
    char place[sizeof error->message];
    b->job.source->locate(b->job.source, number, place, sizeof place);
    dlpk_error_prepend(error, "%s: ", place);
    if (failure->status == DLPK_ERR_MEMORY)
        return failure->status;
    if (!b->job.options.skip_bad) {
        dlpk_error_append(error, "; --on-error skip leaves such files out");
        return failure->status;
    }
    dlpk_skipped skipped = {number, dlpk_strdup(error->message, error)};
    if (skipped.message &&
        dlpk_buffer_append(&b->skipped, &skipped, sizeof skipped, error) == DLPK_OK)
        return DLPK_OK;
    free(skipped.message);
    return DLPK_ERR_MEMORY;
}

static void empty_slot(slot *s, bool keep_memory)
{
    size_t held = 0;
    for (size_t i = 0; i < LONGEST_RUN; i++) {
        outcome *o = &s->outcomes[i];
        free(o->failure);
        o->failure = NULL;
        held += o->record.head.capacity + o->record.body.capacity;
        if (!keep_memory || held > SLOT_BYTES / 2)
            dlpk_record_free(&o->record);
    }
    s->turn += s->filled;
    s->filled = s->bytes = 0;
    s->counts = (dlpk_pack_counts){0};
}

static dlpk_status append_outcome(build *b, uint64_t position, const outcome *o, dlpk_error *error)
{
    uint64_t number = dlpk_share_number(b->job.options.share, position);
    b->kept_seen += dlpk_format_writer_kept(b->file, position);
    if (o->failure)
        return judge_failure(b, number, o->failure, error);
    if (!o->wanted)
        return DLPK_OK;
    if (b->kept_seen == b->report->resumed)
        return dlpk_format_writer_append(b->file, position, &o->record, error);
    char place[sizeof error->message];
    b->job.source->locate(b->job.source, number, place, sizeof place);
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s: it was left out when this build began, but has changed since; build "
                     "anew, with --force and without --resume",
                     place);
}

static dlpk_status append_slot(build *b, slot *s, dlpk_error *error)
{
    for (size_t i = 0; i < s->filled; i++) {
        uint64_t position = dlpk_format_writer_position(b->file, s->turn + i);
        DLPK_TRY(append_outcome(b, position, &s->outcomes[i], error));
    }
    dlpk_pack_counts_add(&b->report->packed, &s->counts);
    b->crew.done += s->filled;
    empty_slot(s, true);
    return DLPK_OK;
}

/* Marks a run as ready and, unless another worker is at it, appends all that is due. */
static dlpk_status hand_in(build *b, slot *finished, dlpk_error *error)
{
    dlpk_status status = DLPK_OK;
    pthread_mutex_lock(&b->crew.lock);
    finished->ready = true;
    b->ready_bytes += finished->bytes;
    slot *head;
    while (!b->appending && (head = &b->slots[b->head_run % b->slot_count])->ready) {
        b->appending = true;
        size_t bytes = head->bytes;
        pthread_mutex_unlock(&b->crew.lock);
        status = append_slot(b, head, error);
        if (status != DLPK_OK)
            return status; /* `appending` stays set, so nothing follows the failure */
        pthread_mutex_lock(&b->crew.lock);
        b->appending = head->ready = false;
        b->ready_bytes -= bytes;
        b->head_run++;
        pthread_cond_broadcast(&b->crew.changed);
    }
    pthread_mutex_unlock(&b->crew.lock);
    return status;
}

/* Makes room in a run that is not finished. Nobody else appends while it is the head. */
static dlpk_status append_early(build *b, uint64_t run, slot *s, dlpk_error *error)
{
    pthread_mutex_lock(&b->crew.lock);
    while (!b->crew.stopped && b->head_run != run)
        pthread_cond_wait(&b->crew.changed, &b->crew.lock);
    pthread_mutex_unlock(&b->crew.lock);
    return b->crew.stopped ? DLPK_OK : append_slot(b, s, error);
}

/* Waits for a free slot. Returns the run's length, or 0 when there is no more to do. */
static size_t claim_run(worker *w, uint64_t *run)
{
    build *b = w->build;
    pthread_mutex_lock(&b->crew.lock);
    while (!b->crew.stopped && (b->next_run - b->head_run == b->slot_count ||
                                b->ready_bytes > (size_t)b->crew.size * SLOT_BYTES))
        pthread_cond_wait(&b->crew.changed, &b->crew.lock);
    uint64_t left = b->crew.stopped ? 0 : b->crew.total - b->next_turn;
    size_t length = DLPK_CLAMP(RUN_BYTES / w->sample_bytes, 1, LONGEST_RUN);
    length = DLPK_MIN(length, DLPK_DIV_UP(left, b->crew.size));
    if (length > 0) {
        *run = b->next_run++;
        b->slots[*run % b->slot_count].turn = b->next_turn;
        b->next_turn += length;
    }
    pthread_mutex_unlock(&b->crew.lock);
    return length;
}

/* Keeps a remote source's requests in flight. What a filter may drop is not asked for. */
static void read_ahead(const build *b, uint64_t turn)
{
    enum { AHEAD = 128 };
    const dlpk_job *job = &b->job;
    if (!job->source->expect || job->filter)
        return;
    uint64_t end = DLPK_MIN(turn + AHEAD + 1, b->crew.total);
    for (uint64_t later = turn == 0 ? 1 : turn + AHEAD; later < end; later++) {
        uint64_t position = dlpk_format_writer_position(b->file, later);
        if (!dlpk_format_writer_kept(b->file, position))
            job->source->expect(job->source, dlpk_share_number(job->options.share, position));
    }
}

/* A sample's own failure is kept in the slot, to be judged in its turn. What an earlier run left
 * out is tried again, so that the report is that of an unbroken build. */
static dlpk_status prepare_next(worker *w, slot *s, dlpk_error *error)
{
    const build *b = w->build;
    read_ahead(b, s->turn + s->filled);
    uint64_t position = dlpk_format_writer_position(b->file, s->turn + s->filled);
    outcome *o = &s->outcomes[s->filled++];
    o->wanted = false;
    if (dlpk_format_writer_kept(b->file, position)) {
        w->sample_bytes -= w->sample_bytes / 4;
        return DLPK_OK;
    }
    dlpk_status status =
        dlpk_job_prepare(&b->job, &w->tools, position, &o->record, &o->wanted, &s->counts, error);
    if (status != DLPK_OK) {
        o->failure = dlpk_alloc(1, sizeof *o->failure, error);
        if (!o->failure)
            return DLPK_ERR_MEMORY;
        *o->failure = *error;
        return DLPK_OK;
    }
    if (!o->wanted)
        return DLPK_OK;
    size_t made = o->record.head.size + o->record.body.size;
    s->bytes += made;
    w->sample_bytes = (3 * w->sample_bytes + DLPK_MAX(made, w->tools.sample.bytes.size)) / 4 + 1;
    return DLPK_OK;
}

static dlpk_status pack_runs(worker *w, dlpk_error *error)
{
    build *b = w->build;
    uint64_t run = 0;
    for (size_t length; (length = claim_run(w, &run)) > 0;) {
        slot *s = &b->slots[run % b->slot_count];
        for (; length > 0 && !b->crew.stopped; length--) {
            DLPK_TRY(prepare_next(w, s, error));
            if (length > 1 && s->bytes > SLOT_BYTES)
                DLPK_TRY(append_early(b, run, s, error));
        }
        if (!b->crew.stopped)
            DLPK_TRY(hand_in(b, s, error));
    }
    return DLPK_OK;
}

static dlpk_status work(void *context, dlpk_error *error)
{
    build *b = context;
    worker w = {.build = b, .sample_bytes = RUN_BYTES};
    dlpk_status status = dlpk_job_tools_init(&b->job, &w.tools, error);
    if (status == DLPK_OK)
        status = pack_runs(&w, error);
    dlpk_job_tools_free(&w.tools);
    return status;
}

static dlpk_status create_file(build *b, const char *path, const dlpk_listener *listener,
                               dlpk_error *error)
{
    dlpk_job *job = &b->job;
    job->file.listener = listener;
    if (job->options.resumable)
        DLPK_TRY(dlpk_identify_run(job->source, job->schema, &job->options, listener,
                                   &job->file.stamp, error));
    DLPK_TRY(dlpk_format_writer_create(path, job->schema, &job->file, &b->file, error));
    b->report->resumed = dlpk_format_writer_kept_count(b->file);
    return DLPK_OK;
}

static bool heed_listener(void *context, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    const dlpk_format_writer_options *file = context;
    return dlpk_listener_progress(file->listener, file->listing_count, file->listing_count, NULL) ==
           DLPK_OK;
}

static dlpk_status pack_all(build *b, const char *path, const dlpk_listener *listener,
                            dlpk_error *error)
{
    const dlpk_build_options *options = &b->job.options;
    dlpk_build_report *report = b->report;
    struct stat finished = {0};
    if (options->resume && !options->writer.overwrite)
        DLPK_TRY(dlpk_file_look(path, &finished, error));
    if (finished.st_mode) {
        report->was_finished = true;
        return dlpk_finished_check(&b->job, path, &report->resumed, error);
    }
    DLPK_TRY(create_file(b, path, listener, error));
    dlpk_crew_init(&b->crew, options->threads, b->job.file.listing_count);
    b->slot_count = (size_t)b->crew.size * SLOTS_PER_WORKER;
    b->slots = dlpk_alloc_zeroed(b->slot_count, sizeof *b->slots, error);
    if (!b->slots)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_crew_run(&b->crew, work, b, listener, error));
    /* An empty part is needed all the same, to complete its set. */
    if (report->resumed + report->packed.samples == 0 && options->share.count <= 1)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "%s was not written: %s", path,
                         report->packed.filtered ? "no sample passes the filter"
                                                 : "every sample was skipped");
    dlpk_summary summary;
    DLPK_TRY(dlpk_format_writer_finish(b->file, heed_listener, &b->job.file, &summary, error));
    report->pack_bytes = summary.bytes;
    return DLPK_OK;
}

static int compare_skipped(const void *left, const void *right)
{
    const dlpk_skipped *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

dlpk_status dlpk_build(const dlpk_source *source, const char *path,
                       const dlpk_build_options *options, const dlpk_listener *listener,
                       dlpk_build_report *report, dlpk_error *error)
{
    *report = (dlpk_build_report){0};
    build b = {.report = report};
    dlpk_status status = dlpk_job_init(&b.job, source, options, error);
    if (status == DLPK_OK)
        status = pack_all(&b, path, listener, error);

    if (b.file && dlpk_format_writer_partial(b.file))
        report->partial = dlpk_strdup(dlpk_format_writer_partial(b.file), NULL);
    report->skipped = (dlpk_skipped *)b.skipped.data;
    report->skipped_count = b.skipped.size / sizeof *report->skipped;
    if (report->skipped_count > 0)
        qsort(report->skipped, report->skipped_count, sizeof *report->skipped, compare_skipped);
    for (size_t i = 0; b.slots && i < b.slot_count; i++)
        empty_slot(&b.slots[i], false);
    free(b.slots);
    dlpk_format_writer_destroy(b.file);
    dlpk_job_free(&b.job);
    return status;
}

void dlpk_build_report_free(dlpk_build_report *report)
{
    for (size_t i = 0; i < report->skipped_count; i++)
        free(report->skipped[i].message);
    free(report->skipped);
    free(report->partial);
    *report = (dlpk_build_report){0};
}
