#include "unpack/folder.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "codec/codec.h"
#include "format/cursor.h"
#include "unpack/destination.h"
#include "unpack/label.h"
#include "unpack/paths.h"

enum { READ_AHEAD = 64 };

typedef struct job {
    const dlpk_schema *schema;
    const dlpk_listener *listener;
    const char *pack_name;
    dlpk_cursor *cursor;
    dlpk_destination destination;
    size_t first_image, label; /* fields; `label` is the field count if there is none */
    dlpk_unpack_report *report;

    bool writing; /* or only checking */
    dlpk_paths paths;
    dlpk_buffer encoded;
    uint64_t renamed, misfiled;
    bool *filed; /* for each class, whether its folder got an image */
} job;

static bool extension_fits(const char *extension, dlpk_image_format format)
{
    return strcasecmp(extension, dlpk_image_format_extension(format)) == 0 ||
           (format == DLPK_IMAGE_JPEG && strcasecmp(extension, ".jpeg") == 0);
}

/* The key itself for a source file. Further image fields put their name before the extension. */
static char *name_image(const job *j, const char *key, size_t field, const dlpk_stored_image *image,
                        dlpk_error *error)
{
    bool is_first = field == j->first_image;
    if (is_first && (image->is_source || image->original_size > 0))
        return dlpk_strdup(key, error);
    dlpk_image_format format =
        image->info.format == DLPK_IMAGE_RAW ? DLPK_IMAGE_PNG : image->info.format;
    int stem = (int)(strlen(key) - dlpk_image_extension(key));
    return dlpk_format(error, "%.*s%s%s%s", stem, key, is_first ? "" : ".",
                       is_first ? "" : j->schema->fields[field].name,
                       extension_fits(key + stem, format) ? key + stem
                                                          : dlpk_image_format_extension(format));
}

static dlpk_status write_image(job *j, size_t field, const char *path, dlpk_error *error)
{
    dlpk_stored_image image;
    DLPK_TRY(dlpk_cursor_image(j->cursor, field, &image, error));
    const uint8_t *data = image.original ? image.original : image.data;
    size_t size = image.original ? image.original_size : image.size;
    if (!image.original && image.info.format == DLPK_IMAGE_RAW) {
        dlpk_encoding png = {.format = DLPK_IMAGE_PNG, .orientation = image.info.orientation};
        DLPK_TRY(dlpk_image_encode(data, image.info.width, image.info.height, image.info.channels,
                                   &png, &j->encoded, error));
        data = j->encoded.data;
        size = j->encoded.size;
    }
    DLPK_TRY(dlpk_destination_write(&j->destination, path, data, size, error));
    j->report->files++;
    j->report->bytes += size;
    j->report->source_files += image.is_source || image.original;
    return DLPK_OK;
}

/* A folder holds a label only as the name of the image's top folder. */
static dlpk_status check_label(job *j, const char *path, dlpk_error *error)
{
    dlpk_value value;
    DLPK_TRY(dlpk_cursor_value(j->cursor, j->label, &value, error));
    const char *name = dlpk_class_name_of(j->schema, &j->schema->fields[j->label], &value);
    if (name && strncmp(path, name, strlen(name)) == 0 && path[strlen(name)] == '/')
        j->filed[dlpk_class_number(&j->schema->fields[j->label], &value)] = true;
    else
        j->misfiled++;
    return DLPK_OK;
}

static dlpk_status visit_image(job *j, uint64_t index, size_t field, dlpk_error *error)
{
    const char *key;
    dlpk_stored_image image;
    DLPK_TRY(dlpk_cursor_key(j->cursor, &key, error));
    DLPK_TRY(dlpk_cursor_image_info(j->cursor, field, &image, error));
    if (image.is_null)
        return DLPK_OK;
    if (!image.is_source)
        DLPK_TRY(dlpk_cursor_image_index(j->cursor, field, &image, error));
    char path[PATH_MAX], *wanted = name_image(j, key, field, &image, error);
    if (!wanted)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_paths_claim(&j->paths, wanted, index, path, error);
    if (status == DLPK_OK && j->writing && strcmp(wanted, path) != 0 && j->renamed++ == 0)
        dlpk_listener_note(j->listener,
                           "keys that repeat or are no safe path get another name, such as "
                           "'%.300s' for '%.300s'",
                           path, wanted);
    free(wanted);
    DLPK_TRY(status);
    if (!j->writing)
        return dlpk_destination_check(&j->destination, path, error);
    if (field == j->first_image && j->label < j->schema->field_count)
        DLPK_TRY(check_label(j, path, error));
    return write_image(j, field, path, error);
}

static dlpk_status visit_samples(job *j, const dlpk_subset *subset, bool writing, dlpk_error *error)
{
    j->writing = writing;
    dlpk_paths_free(&j->paths);
    for (uint64_t i = 0; i < subset->count; i++) {
        uint64_t index = dlpk_subset_at(subset, i);
        DLPK_TRY(dlpk_listener_progress(j->listener, writing ? i : 0, subset->count, error));
        if (writing && i + READ_AHEAD < subset->count)
            dlpk_cursor_prefetch(j->cursor, dlpk_subset_at(subset, i + READ_AHEAD));
        DLPK_TRY(dlpk_cursor_seek(j->cursor, index, error));
        for (size_t field = 0; field < j->schema->field_count; field++)
            if (j->schema->fields[field].meaning == DLPK_MEANING_IMAGE)
                DLPK_TRY(visit_image(j, index, field, error));
    }
    return DLPK_OK;
}

/* Whether packing the folder again gives each class its number: they go by name, or by value
 * where all names are numbers. */
static bool folders_keep_class_numbers(const job *j)
{
    bool numeric = true, by_name = true, by_value = true;
    for (size_t i = 0; i < j->schema->class_count; i++) {
        const char *name = j->schema->classes[i], *before = j->schema->classes[i ? i - 1 : 0];
        if (!j->filed[i])
            return false;
        char *end;
        long long value = strtoll(name, &end, 10);
        numeric = numeric && *end == '\0' && strspn(name, "-0123456789") > 0;
        by_name = by_name && strcmp(before, name) <= 0;
        by_value = by_value && strtoll(before, NULL, 10) <= value;
    }
    return numeric ? by_value : by_name;
}

static void note_losses(const job *j)
{
    if (j->label < j->schema->field_count && j->misfiled == 0 && !folders_keep_class_numbers(j))
        dlpk_listener_note(j->listener,
                           "the folders alone would number the classes differently; to pack them "
                           "again, give --classes %s",
                           j->pack_name);
    if (j->renamed > 1)
        dlpk_listener_note(j->listener, "%" PRIu64 " files were renamed so", j->renamed);
    for (size_t i = 0; i < j->schema->field_count; i++)
        if (j->schema->fields[i].meaning != DLPK_MEANING_IMAGE &&
            (i != j->label || j->misfiled > 0))
            dlpk_listener_note(j->listener,
                               "a folder cannot hold the field '%s'%s; 'dlpack ls --json' lists it",
                               j->schema->fields[i].name,
                               i == j->label ? " where keys do not start with their class" : "");
}

static dlpk_status unpack(job *j, const dlpk_subset *subset, const char *folder, bool overwrite,
                          dlpk_error *error)
{
    j->first_image = j->label = j->schema->field_count;
    for (size_t i = j->schema->field_count; i-- > 0;) {
        const dlpk_field *field = &j->schema->fields[i];
        if (field->meaning == DLPK_MEANING_IMAGE)
            j->first_image = i;
        else if (field->meaning == DLPK_MEANING_CLASS && field->list_depth == 0)
            j->label = i;
    }
    if (j->first_image == j->schema->field_count)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s has no images to unpack; 'dlpack ls --json' lists its fields",
                         dlpk_dataset_file_name(subset->dataset, 0));
    if (subset->indices && subset->count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: no sample passes the filter",
                         dlpk_dataset_file_name(subset->dataset, 0));
    j->pack_name = dlpk_dataset_file_name(subset->dataset, 0);
    j->filed = dlpk_alloc_zeroed(j->schema->class_count + 1, sizeof *j->filed, error);
    if (!j->filed)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_cursor_create(subset->dataset, &j->cursor, error));
    DLPK_TRY(dlpk_destination_open(folder, overwrite, &j->destination, error));
    if (!j->destination.is_new)
        DLPK_TRY(visit_samples(j, subset, false, error));
    DLPK_TRY(visit_samples(j, subset, true, error));
    note_losses(j);
    return DLPK_OK;
}

dlpk_status dlpk_unpack_folder(const dlpk_subset *subset, const char *folder, bool overwrite,
                               const dlpk_listener *listener, dlpk_unpack_report *report,
                               dlpk_error *error)
{
    *report = (dlpk_unpack_report){0};
    job j = {
        .schema = dlpk_dataset_schema(subset->dataset), .listener = listener, .report = report};
    dlpk_status status = unpack(&j, subset, folder, overwrite, error);
    free(j.filed);
    dlpk_buffer_free(&j.encoded);
    dlpk_paths_free(&j.paths);
    dlpk_destination_close(&j.destination);
    dlpk_cursor_destroy(j.cursor);
    return status;
}
