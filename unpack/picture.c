#include "unpack/picture.h"

#include <string.h>
#include <strings.h>

#include "base/names.h"
#include "base/text.h"
#include "codec/codec.h"

enum { TURNED_JPEG_QUALITY = 95 };

/* Stems are claimed with this after them, which keeps room for any real extension. */
#define STAND_IN ".____"

static dlpk_image_format file_format(const dlpk_image_info *info)
{
    return info->format == DLPK_IMAGE_RAW ? DLPK_IMAGE_PNG : info->format;
}

const char *dlpk_picture_extension(const char *key, const dlpk_image_info *info)
{
    const char *own = key + strlen(key) - dlpk_image_extension(key);
    const char *usual = dlpk_image_format_extension(file_format(info));
    bool fits = strcasecmp(own, usual) == 0 ||
                (info->format == DLPK_IMAGE_JPEG && strcasecmp(own, ".jpeg") == 0);
    return fits ? own : usual;
}

static dlpk_status encode_upright(dlpk_export *e, size_t field, const dlpk_image_info *info,
                                  dlpk_error *error)
{
    dlpk_sample *sample;
    DLPK_TRY(dlpk_sample_open(e->subset->dataset, e->index, &sample, error));
    dlpk_value pixels;
    dlpk_status status =
        dlpk_sample_decode(sample, e->schema->fields[field].name, info->channels, &pixels, error);
    dlpk_encoding encoding = {file_format(info), TURNED_JPEG_QUALITY, true, .orientation = 1};
    if (status == DLPK_OK)
        status = dlpk_image_encode(pixels.data, dlpk_upright_width(info), dlpk_upright_height(info),
                                   info->channels, &encoding, &e->encoded, error);
    dlpk_sample_release(sample);
    e->turned++;
    return status;
}

/* A pack that ignored a file's orientation stores 1, while other readers would still apply it. */
static dlpk_status has_orientation(const dlpk_stored_image *image, bool *out, dlpk_error *error)
{
    dlpk_image_info own = image->info;
    dlpk_status status = DLPK_OK;
    if (own.orientation == 1 && own.format != DLPK_IMAGE_RAW)
        status = dlpk_image_probe(image->data, image->size, UINT64_MAX, &own, error);
    *out = status == DLPK_OK && own.orientation > 1;
    return status == DLPK_ERR_MEMORY ? status : DLPK_OK;
}

dlpk_status dlpk_picture_file(dlpk_export *e, size_t field, bool upright, dlpk_value *out,
                              dlpk_error *error)
{
    dlpk_stored_image image;
    DLPK_TRY(dlpk_cursor_image(e->cursor, field, &image, error));
    const dlpk_image_info *info = &image.info;
    bool needs_turning = false;
    if (upright)
        DLPK_TRY(has_orientation(&image, &needs_turning, error));
    if (needs_turning) {
        DLPK_TRY(encode_upright(e, field, info, error));
    } else if (info->format == DLPK_IMAGE_RAW) {
        dlpk_encoding png = {.format = DLPK_IMAGE_PNG, .orientation = info->orientation};
        DLPK_TRY(dlpk_image_encode(image.data, info->width, info->height, info->channels, &png,
                                   &e->encoded, error));
    } else {
        *out = (dlpk_value){.data = image.data, .size = image.size};
        return DLPK_OK;
    }
    *out = (dlpk_value){.data = e->encoded.data, .size = e->encoded.size};
    return DLPK_OK;
}

static dlpk_status measure_shared_folders(dlpk_export *e, dlpk_gallery *gallery, dlpk_error *error)
{
    DLPK_TRY(dlpk_export_seek(e, 0, error));
    char *first = dlpk_strdup(e->key, error);
    if (!first)
        return DLPK_ERR_MEMORY;
    size_t shared = strlen(first);
    dlpk_status status = DLPK_OK;
    for (uint64_t i = 0; i < e->subset->count && shared > 0 && status == DLPK_OK; i++) {
        status = dlpk_export_seek(e, i, error);
        while (status == DLPK_OK && shared > 0 &&
               (first[shared - 1] != '/' || strncmp(first, e->key, shared) != 0))
            shared--;
    }
    free(first);
    gallery->shared_size = shared;
    gallery->is_measured = true;
    return status;
}

/* Replaces what a flat, visible name in a list, XML or JSON cannot have. */
static void flatten(char *name)
{
    size_t size = strlen(name);
    for (size_t at = 0; at < size;) {
        size_t length = dlpk_utf8_length(name + at, size - at);
        unsigned char byte = (unsigned char)name[at];
        if (length == 0 || byte < ' ' || byte == '/' || byte == '\\' ||
            (at == 0 && strchr(". #", byte)))
            name[at] = '_';
        at += DLPK_MAX(length, 1);
    }
}

static dlpk_status name_picture(dlpk_export *e, dlpk_gallery *gallery, const dlpk_image_info *info,
                                dlpk_error *error)
{
    const char *key = e->key + gallery->shared_size;
    int size = (int)(strlen(key) - dlpk_image_extension(key));
    char claimed[PATH_MAX], *wanted = dlpk_format(error, "%.*s" STAND_IN, size, key);
    if (!wanted)
        return DLPK_ERR_MEMORY;
    flatten(wanted);
    dlpk_status status =
        dlpk_paths_claim(&e->paths, size ? wanted : "_" STAND_IN, e->index, claimed, error);
    free(wanted);
    DLPK_TRY(status);

    dlpk_picture *picture = &gallery->picture;
    snprintf(picture->stem, sizeof picture->stem, "%.*s", (int)(strlen(claimed) - strlen(STAND_IN)),
             claimed);
    snprintf(picture->name, sizeof picture->name, "%s%s", picture->stem,
             dlpk_picture_extension(key, info));
    picture->width = dlpk_upright_width(info);
    picture->height = dlpk_upright_height(info);
    picture->channels = info->channels;
    return DLPK_OK;
}

static dlpk_status visit_picture(dlpk_export *e, void *job, dlpk_error *error)
{
    dlpk_gallery *gallery = job;
    dlpk_stored_image image;
    DLPK_TRY(dlpk_cursor_image_info(e->cursor, e->image, &image, error));
    e->imageless += image.is_null;
    if (image.is_null)
        return DLPK_OK;
    DLPK_TRY(name_picture(e, gallery, &image.info, error));
    return gallery->visit(e, gallery, error);
}

dlpk_status dlpk_gallery_each(dlpk_export *e, dlpk_gallery *gallery, dlpk_export_step *visit,
                              dlpk_error *error)
{
    if (!gallery->is_measured)
        DLPK_TRY(measure_shared_folders(e, gallery, error));
    e->imageless = 0;
    gallery->visit = visit;
    return dlpk_export_each(e, visit_picture, gallery, error);
}

static dlpk_status print_image(dlpk_export *e, void *job, FILE *stream, dlpk_error *error)
{
    (void)job;
    dlpk_value file;
    DLPK_TRY(dlpk_picture_file(e, e->image, true, &file, error));
    fwrite(file.data, 1, file.size, stream);
    return DLPK_OK;
}

dlpk_status dlpk_gallery_write_image(dlpk_export *e, dlpk_gallery *gallery, const char *folder,
                                     dlpk_error *error)
{
    const dlpk_picture *picture = &gallery->picture;
    const char *key = e->key + gallery->shared_size;
    size_t size = strlen(key) - dlpk_image_extension(key);
    if (strlen(picture->stem) != size || strncmp(picture->stem, key, size) != 0)
        dlpk_export_note_renaming(e, e->key, picture->name);
    dlpk_export_advance(e);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, picture->name);
    return dlpk_export_file(e, path, print_image, NULL, error);
}

dlpk_status dlpk_gallery_write_labels(dlpk_export *e, dlpk_gallery *gallery, const char *folder,
                                      const char *extension, dlpk_export_printer *print,
                                      dlpk_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", folder, gallery->picture.stem, extension);
    return dlpk_export_file(e, path, print, gallery, error);
}
