#include "unpack/audit.h"

#include <string.h>

#include "base/crew.h"
#include "codec/codec.h"
#include "format/cursor.h"

typedef struct finding {
    uint64_t index;
    char *message;
} finding;

typedef struct audit {
    dlpk_dataset *dataset;
    dlpk_cpu cpu;
    dlpk_crew crew;
    _Atomic uint64_t next_index;
    dlpk_buffer findings; /* under the crew's lock */
} audit;

typedef struct worker {
    dlpk_cursor *cursor;
    dlpk_decoder *decoder;
    dlpk_buffer index;
} worker;

static dlpk_status check_image(worker *w, const dlpk_stored_image *stored, dlpk_error *error)
{
    dlpk_image image = {.info = stored->info, .data = stored->data, .size = stored->size};
    DLPK_TRY(dlpk_decoder_check(w->decoder, &image, &w->index, error));
    if (stored->index_size > 0 && (stored->index_size != w->index.size ||
                                   memcmp(stored->index, w->index.data, w->index.size) != 0))
        return dlpk_fail(error, DLPK_ERR_CORRUPT, "the seek index does not match the image");
    return DLPK_OK;
}

static dlpk_status check_sample(worker *w, const dlpk_schema *schema, uint64_t index,
                                dlpk_error *error)
{
    DLPK_TRY(dlpk_cursor_seek(w->cursor, index, error));
    for (size_t field = 0; field < schema->field_count; field++) {
        if (schema->fields[field].meaning != DLPK_MEANING_IMAGE)
            continue;
        dlpk_stored_image stored;
        DLPK_TRY(dlpk_cursor_image(w->cursor, field, &stored, error));
        dlpk_status status = stored.is_null ? DLPK_OK : check_image(w, &stored, error);
        if (status != DLPK_OK) {
            dlpk_cursor_name_sample(w->cursor, error);
            return status;
        }
    }
    return DLPK_OK;
}

static dlpk_status keep_finding(audit *a, uint64_t index, dlpk_error *error)
{
    finding found = {index, dlpk_strdup(error->message, error)};
    if (!found.message)
        return DLPK_ERR_MEMORY;
    pthread_mutex_lock(&a->crew.lock);
    dlpk_status status = dlpk_buffer_append(&a->findings, &found, sizeof found, error);
    pthread_mutex_unlock(&a->crew.lock);
    if (status != DLPK_OK)
        free(found.message);
    return status;
}

static dlpk_status work(void *context, dlpk_error *error)
{
    audit *a = context;
    worker w = {0};
    dlpk_status status = dlpk_cursor_create(a->dataset, &w.cursor, error);
    if (status == DLPK_OK)
        status = dlpk_decoder_create(a->cpu, &w.decoder, error);
    uint64_t index;
    while (status == DLPK_OK && !a->crew.stopped && (index = a->next_index++) < a->crew.total) {
        status = check_sample(&w, dlpk_dataset_schema(a->dataset), index, error);
        if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_CORRUPT || status == DLPK_ERR_LIMIT)
            status = keep_finding(a, index, error);
        a->crew.done++;
    }
    dlpk_buffer_free(&w.index);
    dlpk_decoder_destroy(w.decoder);
    dlpk_cursor_destroy(w.cursor);
    return status;
}

static int compare_findings(const void *left, const void *right)
{
    const finding *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

dlpk_status dlpk_audit(dlpk_dataset *dataset, uint32_t threads, const dlpk_verify_options *options,
                       dlpk_error *error)
{
    audit a = {.dataset = dataset};
    DLPK_TRY(dlpk_cpu_choose(&a.cpu, error));
    dlpk_crew_init(&a.crew, threads, dlpk_sample_count(dataset));
    dlpk_listener listener = {.context = options->context, .progress = options->progress};
    dlpk_status status = dlpk_crew_run(&a.crew, work, &a, &listener, error);

    finding *findings = (finding *)a.findings.data;
    size_t count = a.findings.size / sizeof *findings;
    if (count > 0)
        qsort(findings, count, sizeof *findings, compare_findings);
    for (size_t i = 0; i < count; i++) {
        dlpk_damage damage = {
            .has_sample = true, .index = findings[i].index, .message = findings[i].message};
        if (options->on_damage)
            options->on_damage(options->context, &damage);
        free(findings[i].message);
    }
    free(findings);
    if (status == DLPK_OK && count > 0)
        return dlpk_fail(error, DLPK_ERR_CORRUPT,
                         "%zu %s not decode as stored; pack the source again", count,
                         count == 1 ? "sample does" : "samples do");
    return status;
}
