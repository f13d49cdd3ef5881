#include "tests/faults/rig/jobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/macros.h"
#include "dlpk.h"

enum { MOST_FAILURES = 3, MOST_FIELDS = 32 };

typedef struct job {
    char **words;
    int word_count, path_count, failures;
    dlpk_error error;
} job;

static job begin(dlpk_call *call)
{
    job j = {.words = call->arguments, .word_count = call->count};
    while (j.path_count < j.word_count && !strchr(j.words[j.path_count], '='))
        j.path_count++;
    return j;
}

static const char *text_of(const job *j, const char *name)
{
    size_t size = strlen(name);
    for (int i = j->path_count; i < j->word_count; i++)
        if (strncmp(j->words[i], name, size) == 0 && j->words[i][size] == '=')
            return j->words[i] + size + 1;
    return NULL;
}

static uint32_t number_of(const job *j, const char *name)
{
    const char *text = text_of(j, name);
    return text ? (uint32_t)strtoul(text, NULL, 10) : 0;
}

/* Damage that is really there is a result like any other. */
static bool succeeds(job *j, dlpk_status status)
{
    if (status == DLPK_OK)
        return true;
    bool is_damage = status == DLPK_ERR_CORRUPT || status == DLPK_ERR_CONTENT;
    bool is_fault = status == DLPK_ERR_MEMORY || (status == DLPK_ERR_IO && j->error.system_errno);
    if (status != j->error.status || !(is_damage || is_fault))
        printf("status %d, with %d and errno %d: %s\n", status, j->error.status,
               j->error.system_errno, j->error.message);
    if (is_damage) /* without the sample's key, which a fault may keep from being read */
        printf("damage%s\n", strrchr(j->error.message, ':'));
    else
        fprintf(stderr, "dlpack: %s\n", j->error.message);
    j->failures += !is_damage;
    j->error = (dlpk_error){0};
    return false;
}

static void print_bytes(const char *where, const char *name, const void *data, size_t size)
{
    printf("%s: %s %zu %016" PRIx64 "\n", where, name, size,
           dlpk_checksum(size ? data : "", size, 0));
}

/* ---- Loading --------------------------------------------------------------------------------- */

static void print_sample(job *j, dlpk_dataset *dataset, uint64_t index)
{
    dlpk_sample *sample;
    if (!succeeds(j, dlpk_sample_open(dataset, index, &sample, &j->error)))
        return;
    const dlpk_field *field;
    for (size_t i = 0; (field = dlpk_field_at(dataset, i)); i++) {
        dlpk_value value;
        /* A call that failed must be able to succeed the next time. */
        for (int again = 0; again < 2; again++) {
            if (succeeds(j, dlpk_sample_get(sample, field->name, &value, &j->error)))
                print_bytes(dlpk_sample_key(sample), field->name, value.data, value.size);
            if (field->meaning == DLPK_MEANING_IMAGE &&
                succeeds(j, dlpk_sample_decode(sample, field->name, 3, &value, &j->error)))
                print_bytes(dlpk_sample_key(sample), "pixels", value.data, value.size);
        }
    }
    dlpk_sample_release(sample);
}

static void print_batch(job *j, const dlpk_batch *batch, const char *where)
{
    static uint8_t copy[1 << 20];
    const dlpk_tensor *tensor;
    for (size_t i = 0; (tensor = dlpk_batch_at(batch, i)); i++) {
        size_t size = dlpk_dtype_size(tensor->dtype);
        for (int axis = 0; axis < tensor->ndim; axis++)
            size *= (size_t)tensor->shape[axis];
        if (size > sizeof copy)
            abort();
        if (succeeds(j, dlpk_tensor_read(tensor, copy, size, &j->error)))
            print_bytes(where, tensor->name, copy, size);
    }
}

/* Goes on after a failure. Each batch is printed with the state after it, so one that comes in
 * the wrong place is a line that the run without faults does not have. */
static void print_batches(job *j, dlpk_loader *loader, uint64_t count, const char *pass)
{
    dlpk_batch *held = NULL, *batch;
    while (count > 0 && j->failures < MOST_FAILURES) {
        dlpk_status status = dlpk_loader_next(loader, &batch, &j->error);
        if (status == DLPK_END_OF_EPOCH)
            break;
        if (!succeeds(j, status))
            continue;
        count--;
        dlpk_state state;
        char where[sizeof state + 16];
        if (succeeds(j, dlpk_loader_save(loader, &state, &j->error))) {
            snprintf(where, sizeof where, "%s %s", pass, state.text);
            print_batch(j, batch, where);
        }
        dlpk_batch_release(held);
        held = batch;
    }
    dlpk_batch_release(held);
}

static bool change_settings(job *j, dlpk_loader *loader)
{
    static const uint64_t indices[] = {2, 0, 1, 1};
    return succeeds(j, dlpk_loader_set_pipeline(loader, text_of(j, "then"), &j->error)) &&
           succeeds(j, dlpk_loader_set_indices(loader, indices, DLPK_COUNT(indices), &j->error)) &&
           succeeds(j, dlpk_loader_set_weights(loader, DLPK_WEIGHTS_BALANCED, NULL, 0, &j->error));
}

static void print_passes(job *j, dlpk_loader *loader)
{
    dlpk_state state;
    if (text_of(j, "restore")) {
        print_batches(j, loader, 1, "whole");
        if (j->failures || !succeeds(j, dlpk_loader_save(loader, &state, &j->error)) ||
            !succeeds(j, dlpk_loader_set_epoch(loader, 5, &j->error)) ||
            !succeeds(j, dlpk_loader_restore(loader, state.text, &j->error)))
            return;
    }
    print_batches(j, loader, UINT64_MAX, "whole");
    if (text_of(j, "then") && change_settings(j, loader))
        print_batches(j, loader, UINT64_MAX, "changed");
    if (text_of(j, "trace") &&
        succeeds(j, dlpk_loader_write_trace(loader, text_of(j, "trace"), false, &j->error)))
        remove(text_of(j, "trace")); /* it holds times */
}

static void load(job *j, dlpk_dataset *dataset)
{
    const char *views[] = {text_of(j, "pipeline"), text_of(j, "view")};
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.pipelines = views;
    options.pipeline_count = views[1] ? 2 : 1;
    options.batch_size = 2;
    options.threads = DLPK_MAX(number_of(j, "threads"), 1);
    options.shuffle = number_of(j, "shuffle");
    options.on_error = number_of(j, "on_error");
    options.filter = text_of(j, "filter");
    options.weighting = number_of(j, "weighting");
    options.collate = number_of(j, "collate");
    options.group_by = number_of(j, "group_by");
    options.world_size = number_of(j, "world_size");
    options.reuse = number_of(j, "reuse");
    options.device.type = number_of(j, "device");
    options.decode = number_of(j, "decode");
    options.scaled_decode = number_of(j, "scaled_decode");
    options.trace = text_of(j, "trace") != NULL;
    const char *fields[MOST_FIELDS];
    for (int i = j->path_count; i < j->word_count; i++)
        if (strncmp(j->words[i], "field=", 6) == 0)
            fields[options.field_count++] = j->words[i] + 6;
    options.fields = options.field_count ? fields : NULL;
    dlpk_loader *loader;
    if (!succeeds(j, dlpk_loader_create(dataset, &options, &loader, &j->error)))
        return;
    print_passes(j, loader);
    dlpk_loader_destroy(loader);
}

int job_load(dlpk_call *call)
{
    job j = begin(call);
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    options.io = number_of(&j, "io");
    options.cache_dir = text_of(&j, "cache_dir");
    options.cache_size = number_of(&j, "cache_size");
    dlpk_dataset *dataset;
    if (!succeeds(&j, dlpk_open_many((const char *const *)j.words, (size_t)j.path_count, &options,
                                     &dataset, &j.error)))
        return 1;
    printf("%" PRIu64 " samples\n", dlpk_sample_count(dataset));
    for (uint64_t i = 0; i < number_of(&j, "samples"); i++)
        print_sample(&j, dataset, i);
    if (text_of(&j, "pipeline"))
        load(&j, dataset);
    dlpk_close(dataset);
    return j.failures > 0;
}

/* ---- Writing --------------------------------------------------------------------------------- */

static bool copy_sample(job *j, dlpk_dataset *dataset, uint64_t index, dlpk_writer *writer)
{
    dlpk_sample *sample;
    if (!succeeds(j, dlpk_sample_open(dataset, index, &sample, &j->error)))
        return false;
    dlpk_value values[MOST_FIELDS];
    size_t count = dlpk_field_count(dataset);
    bool is_read = true;
    for (size_t i = 0; i < count && is_read; i++)
        is_read = succeeds(
            j, dlpk_sample_get(sample, dlpk_field_at(dataset, i)->name, &values[i], &j->error));
    if (is_read)
        succeeds(j, dlpk_writer_add(writer, dlpk_sample_key(sample), values, count, &j->error));
    dlpk_sample_release(sample);
    return is_read;
}

/* It tries to finish after a failed add too, which must not give a pack that lacks the sample. */
static void copy_samples(job *j, dlpk_dataset *dataset, dlpk_writer *writer)
{
    for (uint64_t i = 0; i < dlpk_sample_count(dataset) && !j->failures; i++)
        if (!copy_sample(j, dataset, i, writer))
            return;
    if (j->failures)
        (void)dlpk_writer_finish(writer, NULL);
    else
        succeeds(j, dlpk_writer_finish(writer, &j->error));
}

int job_write(dlpk_call *call)
{
    job j = begin(call);
    dlpk_dataset *dataset;
    if (!succeeds(&j, dlpk_open(j.words[1], &dataset, &j.error)))
        return 1;
    dlpk_field_spec fields[MOST_FIELDS];
    const char *classes[MOST_FIELDS];
    dlpk_writer_options options = DLPK_WRITER_OPTIONS_INIT;
    for (const dlpk_field *field; (field = dlpk_field_at(dataset, options.field_count));)
        fields[options.field_count++] = (dlpk_field_spec){field->name, field->type, field->group};
    while ((classes[options.class_count] = dlpk_class_name(dataset, options.class_count)))
        options.class_count++;
    options.fields = fields;
    options.classes = classes;
    options.metadata = &(dlpk_metadata){"origin", "a test"};
    options.metadata_count = 1;
    options.encode = number_of(&j, "encode");
    options.max_side = number_of(&j, "max_side");
    options.order = number_of(&j, "order");
    options.overwrite = number_of(&j, "overwrite");
    dlpk_writer *writer;
    if (succeeds(&j, dlpk_writer_create(j.words[0], &options, &writer, &j.error))) {
        copy_samples(&j, dataset, writer);
        dlpk_writer_destroy(writer);
    }
    dlpk_close(dataset);
    return j.failures > 0;
}
