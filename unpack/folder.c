/* Each image as a file under its key. */
#include <string.h>

#include "base/names.h"
#include "unpack/label.h"
#include "unpack/picture.h"

typedef struct job {
    size_t label, field; /* the label's field, and that of the image that is being written */
    uint64_t misfiled, reencoded;
    bool *filed; /* for each class, whether its folder got an image */
} job;

static bool key_names_file(const dlpk_export *e)
{
    return dlpk_image_extension(e->key) > 0 ||
           strcmp(dlpk_export_metadata(e, DLPK_BARE_KEYS.key), DLPK_BARE_KEYS.value) != 0;
}

/* The key itself for a source file. Further image fields put their name before the extension. */
static char *name_image(const dlpk_export *e, size_t field, const dlpk_stored_image *image,
                        dlpk_error *error)
{
    bool is_main = field == e->image;
    if (is_main && key_names_file(e) && (image->is_source || image->original_size > 0))
        return dlpk_strdup(e->key, error);
    int stem = (int)(strlen(e->key) - dlpk_image_extension(e->key));
    return dlpk_format(error, "%.*s%s%s%s", stem, e->key, is_main ? "" : ".",
                       is_main ? "" : e->schema->fields[field].name,
                       dlpk_picture_extension(e->key, &image->info));
}

static dlpk_status print_image(dlpk_export *e, void *context, FILE *stream, dlpk_error *error)
{
    job *j = context;
    dlpk_stored_image image;
    dlpk_value file;
    DLPK_TRY(dlpk_cursor_image_index(e->cursor, j->field, &image, error));
    if (image.original_size > 0 && j->field == e->image && key_names_file(e)) {
        DLPK_TRY(dlpk_cursor_image(e->cursor, j->field, &image, error));
        file = (dlpk_value){.data = image.original, .size = image.original_size};
    } else {
        DLPK_TRY(dlpk_picture_file(e, j->field, false, &file, error));
        j->reencoded += !image.is_source;
    }
    fwrite(file.data, 1, file.size, stream);
    return DLPK_OK;
}

/* A folder holds a label only as the name of the image's top folder. */
static dlpk_status check_label(dlpk_export *e, job *j, const char *path, dlpk_error *error)
{
    const dlpk_field *field = &e->schema->fields[j->label];
    dlpk_value value;
    DLPK_TRY(dlpk_export_value(e, j->label, &value, error));
    const char *name = dlpk_class_name_of(e->schema, field, &value);
    if (name && strncmp(path, name, strlen(name)) == 0 && path[strlen(name)] == '/')
        j->filed[dlpk_class_number(field, &value)] = true;
    else
        j->misfiled++;
    return DLPK_OK;
}

static dlpk_status write_image(dlpk_export *e, job *j, dlpk_error *error)
{
    dlpk_stored_image image;
    DLPK_TRY(dlpk_cursor_image_info(e->cursor, j->field, &image, error));
    if (image.is_null)
        return DLPK_OK;
    if (!image.is_source)
        DLPK_TRY(dlpk_cursor_image_index(e->cursor, j->field, &image, error));
    char path[PATH_MAX], *wanted = name_image(e, j->field, &image, error);
    if (!wanted)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_paths_claim(&e->paths, wanted, e->index, path, error);
    if (status == DLPK_OK && strcmp(wanted, path) != 0)
        dlpk_export_note_renaming(e, wanted, path);
    free(wanted);
    DLPK_TRY(status);
    if (e->writing && j->field == e->image && j->label != DLPK_NO_FIELD)
        DLPK_TRY(check_label(e, j, path, error));
    return dlpk_export_file(e, path, print_image, j, error);
}

static dlpk_status write_sample(dlpk_export *e, void *context, dlpk_error *error)
{
    job *j = context;
    dlpk_export_advance(e);
    for (j->field = 0; j->field < e->schema->field_count; j->field++) {
        if (e->schema->fields[j->field].meaning != DLPK_MEANING_IMAGE)
            continue;
        e->held[j->field] = true;
        DLPK_TRY(write_image(e, j, error));
    }
    return DLPK_OK;
}

static dlpk_status write_all(dlpk_export *e, void *j, dlpk_error *error)
{
    return dlpk_export_each(e, write_sample, j, error);
}

/* Whether packing the folder again gives each class its number: they go by name, or by value
 * where all names are numbers. */
static bool folders_keep_class_numbers(const dlpk_schema *schema, const job *j)
{
    bool numeric = true, by_name = true, by_value = true;
    for (size_t i = 0; i < schema->class_count; i++) {
        const char *name = schema->classes[i], *before = schema->classes[i ? i - 1 : 0];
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

static void note_losses(const dlpk_export *e, const job *j)
{
    dlpk_export_note_count(e, j->reencoded,
                           "the pack holds no source file for re-encoded images, so what it "
                           "stores was written");
    if (j->misfiled > 0)
        dlpk_listener_note(e->listener,
                           "a folder cannot hold the field '%s' where keys do not start with "
                           "their class; --to webdataset holds every field",
                           e->schema->fields[j->label].name);
    else if (j->label != DLPK_NO_FIELD && !folders_keep_class_numbers(e->schema, j))
        dlpk_listener_note(e->listener,
                           "the folders alone would number the classes differently; to pack them "
                           "again, give --classes %s",
                           e->pack_name);
}

dlpk_status dlpk_export_folder(dlpk_export *e, dlpk_error *error)
{
    job j = {.label = dlpk_export_hold(e, "label", DLPK_MEANING_CLASS, 0),
             .filed = dlpk_alloc_zeroed(e->schema->class_count + 1, sizeof(bool), error)};
    if (!j.filed)
        return DLPK_ERR_MEMORY;
    dlpk_status status = dlpk_export_run(e, write_all, &j, error);
    if (status == DLPK_OK)
        note_losses(e, &j);
    free(j.filed);
    return status;
}
