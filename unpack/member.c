#include "unpack/member.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#include "base/names.h"
#include "base/npy.h"
#include "format/type.h"
#include "unpack/json.h"

enum { LONGEST_STEM = 40 };
enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS, GZIP_MEMORY_LEVEL = 8, GZIP_PIECE = 1 << 20 };

static dlpk_member_form choose_form(const dlpk_field *field)
{
    if (field->meaning == DLPK_MEANING_IMAGE)
        return DLPK_AS_IMAGE;
    if (field->list_depth > 1)
        return DLPK_AS_JSON;
    if (field->meaning == DLPK_MEANING_TEXT || field->meaning == DLPK_MEANING_BYTES)
        return DLPK_AS_IS;
    if (field->dtype == DLPK_INT64 && field->list_depth == 0 && field->ndim == 0)
        return DLPK_AS_INTEGER;
    return field->meaning == DLPK_MEANING_MASK ? DLPK_AS_GZIPPED_NPY : DLPK_AS_NPY;
}

/* The name of a field that came from a shard is its members' suffix already. `name` is as in a
 * member, with a key and a dot before it. */
static const char *choose_extension(const dlpk_field *field, dlpk_member_form form,
                                    const char *name)
{
    static const char *const by_form[] = {
        [DLPK_AS_IMAGE] = ".*",   [DLPK_AS_INTEGER] = ".cls",
        [DLPK_AS_NPY] = ".npy",   [DLPK_AS_GZIPPED_NPY] = ".npy.gz",
        [DLPK_AS_JSON] = ".json",
    };
    if (form != DLPK_AS_IS)
        return by_form[form];
    const char *own = strrchr(name, '.');
    if (field->meaning == DLPK_MEANING_TEXT)
        return strcmp(own, ".json") == 0 ? "" : ".txt";
    return dlpk_image_extension(name) || strcmp(own, ".gz") == 0 ? ".bin" : "";
}

void dlpk_member_plan_make(const dlpk_field *field, dlpk_member_plan *out)
{
    static const char *const usual[][2] = {
        {"image.*", "*"}, {"label.cls", "cls"}, {"text.txt", "txt"}};
    /* WebDataset reads suffixes in lower case. */
    char name[LONGEST_STEM + 3];
    snprintf(name, sizeof name, "_.%s", field->name);
    for (char *c = name + 2; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) ? tolower(*c) : strchr(".-", *c) ? *c : '_');
    out->form = choose_form(field);
    snprintf(out->suffix, sizeof out->suffix, "%s%s", name + 2,
             choose_extension(field, out->form, name));
    for (size_t i = 0; i < DLPK_COUNT(usual); i++)
        if (strcmp(out->suffix, usual[i][0]) == 0)
            snprintf(out->suffix, sizeof out->suffix, "%s", usual[i][1]);
}

bool dlpk_member_keeps_type(const dlpk_field *field)
{
    return choose_form(field) != DLPK_AS_JSON ||
           (field->meaning != DLPK_MEANING_BYTES && field->dtype != DLPK_FLOAT16 &&
            field->dtype != DLPK_BFLOAT16 && !dlpk_type_shape_varies(field));
}

static dlpk_status append_npy(const dlpk_field *field, const dlpk_value *value, dlpk_buffer *out,
                              dlpk_error *error)
{
    dlpk_npy array = {.dtype = field->dtype};
    if (field->list_depth > 0)
        array.shape[array.ndim++] = (int64_t)value->length;
    for (uint32_t i = 0; i < value->ndim; i++)
        array.shape[array.ndim++] = value->shape[i];
    DLPK_TRY(dlpk_npy_append_header(&array, out, error));
    return dlpk_buffer_append(out, value->data, value->size, error);
}

static dlpk_status append_gzipped(const dlpk_buffer *plain, dlpk_buffer *out, dlpk_error *error)
{
    z_stream z = {0};
    if (deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return dlpk_fail_memory(error);
    dlpk_status status = DLPK_OK;
    for (int result = Z_OK; result == Z_OK;) {
        status = dlpk_buffer_reserve(out, z.total_out + GZIP_PIECE, error);
        if (status != DLPK_OK)
            break;
        size_t left = plain->size - z.total_in;
        z.next_in = plain->data + z.total_in;
        z.avail_in = (uInt)DLPK_MIN(left, GZIP_PIECE);
        z.next_out = out->data + z.total_out;
        z.avail_out = GZIP_PIECE;
        result = deflate(&z, left <= GZIP_PIECE ? Z_FINISH : Z_NO_FLUSH);
        out->size = z.total_out;
    }
    deflateEnd(&z);
    return status;
}

static dlpk_status append_gzipped_npy(const dlpk_field *field, const dlpk_value *value,
                                      dlpk_buffer *out, dlpk_error *error)
{
    dlpk_buffer plain = {0};
    dlpk_status status = append_npy(field, value, &plain, error);
    if (status == DLPK_OK)
        status = append_gzipped(&plain, out, error);
    dlpk_buffer_free(&plain);
    return status;
}

static dlpk_status append_json(const dlpk_field *field, const dlpk_value *value, dlpk_buffer *out,
                               dlpk_error *error)
{
    FILE *stream = dlpk_buffer_stream(out);
    if (stream)
        dlpk_print_json_value(stream, field, value);
    return dlpk_buffer_stream_close(stream, error);
}

dlpk_status dlpk_member_encode(const dlpk_field *field, dlpk_member_form form,
                               const dlpk_value *value, dlpk_buffer *out, dlpk_error *error)
{
    out->size = 0;
    switch (form) {
    case DLPK_AS_IS:
        return dlpk_buffer_append(out, value->data, value->size, error);
    case DLPK_AS_NPY:
        return append_npy(field, value, out, error);
    case DLPK_AS_GZIPPED_NPY:
        return append_gzipped_npy(field, value, out, error);
    default:
        return append_json(field, value, out, error);
    }
}
