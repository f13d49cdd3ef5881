/* shard-000000.tar and so on. Each starts with a manifest of the fields and classes, under a name
 * that WebDataset's readers pass over. pack/sources/webdataset/manifest.c reads it. */
#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/names.h"
#include "format/type.h"
#include "unpack/json.h"
#include "unpack/member.h"
#include "unpack/picture.h"

#define MANIFEST_NAME "__dlpack__"
#define SHARD_NAME "shard-%06" PRIu64 ".tar"
enum { SHARD_BYTES = 256000000, MOST_SHARD_SAMPLES = 10000 };

typedef struct job {
    dlpk_member_plan *plans; /* for each field */
    bool has_geometry;
    uint64_t shard_samples, first; /* `first` is the position at which the current shard starts */
    uint64_t empty;
    dlpk_buffer manifest, content;
    FILE *stream;
    struct archive *tar;
    struct archive_entry *entry;
} job;

/* ---- The manifest ---------------------------------------------------------------------------- */

static void print_string(FILE *stream, const char *before, const char *text)
{
    fputs(before, stream);
    dlpk_print_json_string(stream, text, strlen(text));
}

static void print_manifest(const dlpk_schema *schema, const job *j, FILE *stream)
{
    fputs("{\"version\": 1,\n\"fields\": [", stream);
    for (size_t i = 0; i < schema->field_count; i++) {
        const dlpk_field *field = &schema->fields[i];
        bool keeps_type = dlpk_member_keeps_type(field);
        print_string(stream, i ? "},\n{\"name\": " : "\n{\"name\": ", field->name);
        print_string(stream, ", \"type\": ", keeps_type ? field->type : "text");
        print_string(stream, ", \"group\": ", keeps_type && field->group ? field->group : "");
        print_string(stream, ", \"suffix\": ", j->plans[i].suffix);
    }
    fputs("}],\n\"classes\": [", stream);
    for (size_t i = 0; i < schema->class_count; i++)
        print_string(stream, i ? ", " : "", schema->classes[i]);
    fputs("],\n\"class_ids\": [", stream);
    for (size_t i = 0; i < schema->class_count; i++)
        fprintf(stream, "%s%" PRId64, i ? ", " : "", schema->class_ids[i]);
    fputs("],\n\"metadata\": {", stream);
    for (size_t i = 0; i < schema->metadata_count; i++) {
        print_string(stream, i ? ", " : "", schema->metadata[i].key);
        print_string(stream, ": ", schema->metadata[i].value);
    }
    fputs("}}\n", stream);
}

/* ---- Samples --------------------------------------------------------------------------------- */

static bool starts_with_hidden_folder(const char *path)
{
    char folder[NAME_MAX + 1];
    size_t size = strcspn(path, "/");
    snprintf(folder, sizeof folder, "%.*s", (int)size, path);
    return path[size] && dlpk_is_hidden(folder);
}

/* A dot would end the key. The rest would hide the member, or lead out of a folder in `tar x`. */
static bool needs_escape(const char *key, size_t at, size_t size)
{
    if (key[at] == '/')
        return at == 0 || at + 1 == size || key[at - 1] == '/';
    if (key[at] == '.')
        return at == 0 || key[at - 1] == '/' || !memchr(key + at, '/', size - at);
    return key[at] == '%' || (at == 0 && strncmp(key, "__", 2) == 0) ||
           ((at == 0 || key[at - 1] == '/') && starts_with_hidden_folder(key + at));
}

/* Writes the key without its image extension and with %NN for what a member's name cannot have.
 * One that is empty or taken gets "%~" and the sample's number, or readers would join the two. */
static dlpk_status name_sample(dlpk_export *e, char *out, dlpk_error *error)
{
    size_t size = strlen(e->key) - dlpk_image_extension(e->key);
    char *end = out;
    for (size_t at = 0; at < size; at++) {
        if (needs_escape(e->key, at, size))
            end += sprintf(end, "%%%02X", e->key[at]);
        else
            *end++ = e->key[at];
    }
    *end = '\0';
    bool was_free;
    DLPK_TRY(dlpk_paths_take(&e->paths, out, &was_free, error));
    if (!was_free || size == 0)
        end += sprintf(end, "%%~%" PRIu64, e->index);
    if ((size_t)(end - out) != size)
        dlpk_export_note_renaming(e, e->key, out);
    return DLPK_OK;
}

static dlpk_status fail_tar(const job *j, dlpk_error *error)
{
    if (errno == ENOMEM)
        return dlpk_fail_memory(error);
    const char *cause = archive_error_string(j->tar);
    return dlpk_fail(error, DLPK_ERR_IO, "cannot write a shard: %s", cause ? cause : "no cause");
}

/* The stream keeps its own failure. Told of one, libarchive would not free its buffer. */
static la_ssize_t write_block(struct archive *tar, void *stream, const void *data, size_t size)
{
    (void)tar;
    fwrite(data, 1, size, stream);
    return (la_ssize_t)size;
}

static dlpk_status add_member(job *j, const char *name, const void *data, size_t size,
                              dlpk_error *error)
{
    errno = 0;
    archive_entry_copy_pathname(j->entry, name);
    archive_entry_set_size(j->entry, (la_int64_t)size);
    if (archive_write_header(j->tar, j->entry) < ARCHIVE_WARN)
        return fail_tar(j, error);
    for (size_t done = 0; done < size;) {
        la_ssize_t written = archive_write_data(j->tar, (const char *)data + done, size - done);
        if (written <= 0)
            return fail_tar(j, error);
        done += (size_t)written;
    }
    return ferror(j->stream) ? dlpk_fail(error, DLPK_ERR_IO, "cannot write a shard") : DLPK_OK;
}

/* Appends the member's suffix to `name`, and gives its content or a null. */
static dlpk_status encode_field(dlpk_export *e, job *j, size_t field, char *name, dlpk_value *out,
                                dlpk_error *error)
{
    const dlpk_member_plan *plan = &j->plans[field];
    char *end = name + sprintf(name, ".%s", plan->suffix);
    if (plan->form == DLPK_AS_IMAGE) {
        dlpk_stored_image image;
        DLPK_TRY(dlpk_cursor_image_info(e->cursor, field, &image, error));
        sprintf(end - strlen(".*"), "%s", dlpk_picture_extension("", &image.info));
        *out = (dlpk_value){.is_null = true};
        return image.is_null ? DLPK_OK : dlpk_picture_file(e, field, j->has_geometry, out, error);
    }
    DLPK_TRY(dlpk_export_value(e, field, out, error));
    if (out->is_null)
        return DLPK_OK;
    DLPK_TRY(dlpk_member_encode(&e->schema->fields[field], plan->form, out, &j->content, error));
    *out = (dlpk_value){.data = j->content.data, .size = j->content.size};
    return DLPK_OK;
}

static dlpk_status add_members(dlpk_export *e, job *j, char *name, dlpk_error *error)
{
    DLPK_TRY(name_sample(e, name, error));
    char *suffix = name + strlen(name);
    bool is_empty = true;
    for (size_t field = 0; field < e->schema->field_count; field++) {
        dlpk_value content;
        DLPK_TRY(encode_field(e, j, field, suffix, &content, error));
        if (!content.is_null)
            DLPK_TRY(add_member(j, name, content.data, content.size, error));
        is_empty &= content.is_null;
    }
    j->empty += is_empty;
    return DLPK_OK;
}

static dlpk_status add_samples(dlpk_export *e, job *j, dlpk_error *error)
{
    enum { ROOM_FOR_NUMBER_AND_SUFFIX = 32 + sizeof j->plans->suffix };
    char *name = dlpk_alloc(1, 3 * (size_t)DLPK_MAX_KEY_SIZE + ROOM_FOR_NUMBER_AND_SUFFIX, error);
    if (!name)
        return DLPK_ERR_MEMORY;
    uint64_t count = DLPK_MIN(j->shard_samples, e->subset->count - j->first);
    dlpk_status status = DLPK_OK;
    for (uint64_t i = 0; i < count && status == DLPK_OK; i++) {
        status = dlpk_export_seek(e, j->first + i, error);
        dlpk_export_advance(e);
        if (status == DLPK_OK)
            status = add_members(e, j, name, error);
    }
    free(name);
    return status;
}

/* ---- Shards ---------------------------------------------------------------------------------- */

static dlpk_status fill_tar(dlpk_export *e, job *j, dlpk_error *error)
{
    errno = 0;
    archive_entry_set_filetype(j->entry, AE_IFREG);
    archive_entry_set_perm(j->entry, 0644);
    /* GNU's format takes names of any length and any bytes. */
    if (archive_write_set_format_gnutar(j->tar) != ARCHIVE_OK ||
        archive_write_open(j->tar, j->stream, NULL, write_block, NULL) != ARCHIVE_OK)
        return fail_tar(j, error);
    DLPK_TRY(add_member(j, MANIFEST_NAME, j->manifest.data, j->manifest.size, error));
    DLPK_TRY(add_samples(e, j, error));
    return archive_write_close(j->tar) == ARCHIVE_OK ? DLPK_OK : fail_tar(j, error);
}

static dlpk_status print_shard(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    dlpk_paths_free(&e->paths);
    j->stream = stream;
    j->tar = archive_write_new();
    j->entry = archive_entry_new();
    dlpk_status status = j->tar && j->entry ? fill_tar(e, j, error) : dlpk_fail_memory(error);
    archive_entry_free(j->entry);
    archive_write_free(j->tar);
    return status;
}

static dlpk_status write_all(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    char name[32];
    uint64_t count = DLPK_DIV_UP(e->subset->count, j->shard_samples);
    for (uint64_t shard = 0; shard < count; shard++) {
        snprintf(name, sizeof name, SHARD_NAME, shard);
        j->first = shard * j->shard_samples;
        DLPK_TRY(dlpk_export_file(e, name, print_shard, j, error));
    }
    dlpk_destination untouched = e->destination;
    untouched.overwrite = false;
    snprintf(name, sizeof name, SHARD_NAME, count);
    dlpk_status status = e->writing ? dlpk_destination_check(&untouched, name, error) : DLPK_OK;
    if (status == DLPK_ERR_EXISTS)
        dlpk_listener_note(e->listener,
                           "%s and any later shards in %s are from before; remove "
                           "them",
                           name, e->options->folder);
    return status == DLPK_ERR_EXISTS ? DLPK_OK : status;
}

/* Shards of equal length keep the ranks that read them in step. */
static uint64_t choose_shard_samples(const dlpk_export *e)
{
    const dlpk_summary *summary = dlpk_dataset_summary(e->subset->dataset);
    uint64_t bytes = DLPK_MAX(summary->bytes, summary->totals.image_bytes) / summary->samples;
    uint64_t most = DLPK_CLAMP(SHARD_BYTES / (bytes + 1), 1, MOST_SHARD_SAMPLES);
    return DLPK_DIV_UP(e->subset->count, DLPK_DIV_UP(e->subset->count, most));
}

static dlpk_status plan_member(dlpk_export *e, job *j, size_t number, dlpk_error *error)
{
    const dlpk_field *field = &e->schema->fields[number];
    dlpk_member_plan *plan = &j->plans[number];
    dlpk_member_plan_make(field, plan);
    bool was_free;
    DLPK_TRY(dlpk_paths_take(&e->paths, plan->suffix, &was_free, error));
    if (!was_free) {
        /* No plan has a "~" of its own. */
        dlpk_member_plan taken = *plan;
        snprintf(plan->suffix, sizeof plan->suffix, "~%u.%.50s", (unsigned)number, taken.suffix);
    }
    if (!dlpk_member_keeps_type(field))
        dlpk_listener_note(
            e->listener, "the field '%s' is written as JSON, and packs again as text", field->name);
    j->has_geometry |= dlpk_type_lists_objects(field) || field->meaning == DLPK_MEANING_MASK;
    e->held[number] = true;
    return DLPK_OK;
}

static dlpk_status plan_and_write(dlpk_export *e, job *j, dlpk_error *error)
{
    if (e->schema->field_count == 0)
        return dlpk_export_refuse(e, "fields", error);
    j->plans = dlpk_alloc(e->schema->field_count, sizeof *j->plans, error);
    if (!j->plans)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < e->schema->field_count; i++)
        DLPK_TRY(plan_member(e, j, i, error));
    FILE *stream = dlpk_buffer_stream(&j->manifest);
    if (stream)
        print_manifest(e->schema, j, stream);
    DLPK_TRY(dlpk_buffer_stream_close(stream, error));
    j->shard_samples =
        e->options->shard_samples ? e->options->shard_samples : choose_shard_samples(e);
    DLPK_TRY(dlpk_export_run(e, write_all, j, error));
    dlpk_export_note_count(e, j->empty, "WebDataset cannot hold samples whose every field is null");
    return DLPK_OK;
}

dlpk_status dlpk_export_webdataset(dlpk_export *e, dlpk_error *error)
{
    job j = {0};
    dlpk_status status = plan_and_write(e, &j, error);
    free(j.plans);
    dlpk_buffer_free(&j.manifest);
    dlpk_buffer_free(&j.content);
    return status;
}
