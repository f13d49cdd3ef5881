/* The public writer. */
#include <inttypes.h>
#include <unistd.h>

#include "base/abi.h"
#include "base/thread.h"
#include "base/wait.h"
#include "format/writer.h"
#include "pack/prepare.h"

typedef enum writer_state { OPEN, FINISHED, FAILED } writer_state;

struct dlpk_writer {
    char *path;
    pid_t owner;
    writer_state state;
    uint64_t sample_count;
    dlpk_schema *schema;
    dlpk_preparer *preparer;
    dlpk_record record;
    dlpk_format_writer *file;
};

static dlpk_status open_writer(dlpk_writer *writer, const char *path,
                               const dlpk_writer_options *options, dlpk_error *error)
{
    writer->owner = getpid();
    writer->path = dlpk_strdup(path, error);
    if (!writer->path)
        return DLPK_ERR_MEMORY;
    dlpk_format_writer_options file = {
        .order =
            options->order == DLPK_DISK_SOURCE ? DLPK_WRITE_IN_SOURCE_ORDER : DLPK_WRITE_SPOOLED,
        .seed = options->seed,
        .overwrite = options->overwrite,
    };
    DLPK_TRY(dlpk_cpu_choose(&file.cpu, error));
    DLPK_TRY(dlpk_prepare_schema(options, &writer->schema, error));
    DLPK_TRY(
        dlpk_preparer_create(writer->schema, options, NULL, file.cpu, &writer->preparer, error));
    return dlpk_format_writer_create(path, writer->schema, &file, &writer->file, error);
}

dlpk_status dlpk_writer_create(const char *path, const dlpk_writer_options *options,
                               dlpk_writer **out, dlpk_error *error)
{
    if (!path || !options || !out)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "dlpk_writer_create needs a path, options and a place for the writer");
    *out = NULL;
    dlpk_writer_options copy;
    DLPK_TRY(dlpk_options_copy(&copy, sizeof copy, options, "DLPK_WRITER_OPTIONS_INIT", error));
    dlpk_writer *writer = dlpk_alloc_zeroed(1, sizeof *writer, error);
    if (!writer)
        return DLPK_ERR_MEMORY;
    dlpk_status status = open_writer(writer, path, &copy, error);
    if (status == DLPK_OK)
        *out = writer;
    else
        dlpk_writer_destroy(writer);
    return status;
}

const dlpk_field *dlpk_writer_field_at(const dlpk_writer *writer, size_t field)
{
    return field < writer->schema->field_count ? &writer->schema->fields[field] : NULL;
}

static dlpk_status check_usable(const dlpk_writer *writer, dlpk_error *error)
{
    if (!writer)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the writer is NULL");
    if (writer->owner != getpid())
        return dlpk_fail(error, DLPK_ERR_STATE,
                         "%s: the writer was made before fork(); give each process its own file",
                         writer->path);
    if (writer->state != OPEN)
        return dlpk_fail(error, DLPK_ERR_STATE, "%s: the writer has already %s; make a new one",
                         writer->path, writer->state == FINISHED ? "finished" : "failed");
    return DLPK_OK;
}

dlpk_status dlpk_writer_add(dlpk_writer *writer, const char *key, const dlpk_value *values,
                            size_t value_count, dlpk_error *error)
{
    DLPK_TRY(check_usable(writer, error));
    if (!key || !values || value_count != writer->schema->field_count)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s: a sample needs a key and %zu values, one for each field",
                         writer->path, writer->schema->field_count);

    dlpk_pack_counts counts = {0};
    dlpk_status status = dlpk_prepare(writer->preparer, key, values, &(dlpk_label_frame){0}, NULL,
                                      &writer->record, &counts, error);
    if (status != DLPK_OK)
        dlpk_error_prepend(error, "%s: sample %" PRIu64 " (%.512s): ", writer->path,
                           writer->sample_count, key);
    if (status == DLPK_ERR_ARGUMENT || status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
        return status;
    if (status == DLPK_OK)
        status =
            dlpk_format_writer_append(writer->file, writer->sample_count++, &writer->record, error);
    if (status != DLPK_OK)
        writer->state = FAILED;
    return status;
}

static bool may_go_on(void *context, uint64_t done, uint64_t total)
{
    (void)done, (void)total;
    uint64_t *next_check_ns = context, now = dlpk_now_ns();
    if (now < *next_check_ns)
        return true;
    *next_check_ns = now + DLPK_WAIT_CHECK_MS * 1000000ULL;
    return !dlpk_wait_is_given_up();
}

dlpk_status dlpk_writer_finish(dlpk_writer *writer, dlpk_error *error)
{
    DLPK_TRY(check_usable(writer, error));
    uint64_t next_check_ns = 0;
    dlpk_status status =
        dlpk_format_writer_finish(writer->file, may_go_on, &next_check_ns, NULL, error);
    writer->state = status == DLPK_OK ? FINISHED : FAILED;
    return status;
}

void dlpk_writer_destroy(dlpk_writer *writer)
{
    if (!writer)
        return;
    dlpk_format_writer_destroy(writer->file);
    dlpk_record_free(&writer->record);
    dlpk_preparer_destroy(writer->preparer);
    dlpk_schema_destroy(writer->schema);
    free(writer->path);
    free(writer);
}
