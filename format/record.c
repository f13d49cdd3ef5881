#include "format/record.h"

#include <zstd.h>
#include <zstd_errors.h>

#include "format/value.h"

enum { ZSTD_LEVEL = 3, SMALLEST_COMPRESSED = 64 };

struct dlpk_record_builder {
    const dlpk_schema *schema;
    dlpk_checksum_fn *checksum;
    ZSTD_CCtx *zstd;
    uint64_t *group_rows;
    dlpk_buffer joined; /* a value with its prefix */
    /* The record in the making. */
    dlpk_bytes_out head;
    dlpk_buffer *body;
    uint64_t sample_size;
};

void dlpk_record_free(dlpk_record *record)
{
    dlpk_buffer_free(&record->head);
    dlpk_buffer_free(&record->body);
}

dlpk_status dlpk_record_builder_create(const dlpk_schema *schema, dlpk_cpu cpu,
                                       dlpk_record_builder **out, dlpk_error *error)
{
    dlpk_record_builder *builder = dlpk_alloc_zeroed(1, sizeof *builder, error);
    if (!builder)
        return DLPK_ERR_MEMORY;
    builder->schema = schema;
    builder->checksum = dlpk_checksum_for(cpu);
    builder->zstd = ZSTD_createCCtx();
    builder->group_rows = dlpk_alloc(schema->field_count, sizeof(uint64_t), error);
    if (!builder->zstd || !builder->group_rows) {
        dlpk_record_builder_destroy(builder);
        return dlpk_fail_memory(error);
    }
    *out = builder;
    return DLPK_OK;
}

void dlpk_record_builder_destroy(dlpk_record_builder *builder)
{
    if (!builder)
        return;
    ZSTD_freeCCtx(builder->zstd);
    dlpk_buffer_free(&builder->joined);
    free(builder->group_rows);
    free(builder);
}

static dlpk_status count_size(dlpk_record_builder *builder, size_t size, dlpk_error *error)
{
    if (!dlpk_fits(builder->sample_size, size, DLPK_MAX_SAMPLE_SIZE))
        return dlpk_fail(error, DLPK_ERR_LIMIT, "the sample is past the limit of 16 GiB");
    builder->sample_size += size;
    return DLPK_OK;
}

/* Decompressing costs time in every epoch, so it has to save a quarter. Else nothing is added. */
static dlpk_status try_compressing(dlpk_record_builder *builder, const void *data, size_t size,
                                   dlpk_error *error)
{
    dlpk_buffer *body = builder->body;
    size_t room = size - size / 4;
    DLPK_TRY(dlpk_buffer_reserve(body, body->size + size, error));
    size_t result =
        ZSTD_compressCCtx(builder->zstd, body->data + body->size, room, data, size, ZSTD_LEVEL);
    if (!ZSTD_isError(result))
        body->size += result;
    else if (ZSTD_getErrorCode(result) != ZSTD_error_dstSize_tooSmall)
        return dlpk_fail_memory(error);
    return DLPK_OK;
}

static dlpk_status put_blob(dlpk_record_builder *builder, const void *data, size_t size,
                            bool may_compress, dlpk_error *error)
{
    dlpk_buffer *body = builder->body;
    size_t start = body->size;
    DLPK_TRY(count_size(builder, size, error));
    if (may_compress && size >= SMALLEST_COMPRESSED)
        DLPK_TRY(try_compressing(builder, data, size, error));
    bool compressed = body->size > start;
    if (!compressed)
        DLPK_TRY(dlpk_buffer_append(body, data, size, error));

    dlpk_put_varint(&builder->head, body->size - start);
    if (size > 0)
        dlpk_put_varint(&builder->head, compressed ? size : 0);
    for (size_t at = start; at < body->size; at += DLPK_BLOCK_SIZE) {
        size_t block_size = DLPK_MIN(body->size - at, DLPK_BLOCK_SIZE);
        dlpk_put_u64(&builder->head, builder->checksum(body->data + at, block_size, at));
    }
    return builder->head.status;
}

static dlpk_status put_cell(dlpk_record_builder *builder, const void *data, size_t size,
                            dlpk_error *error)
{
    if (!dlpk_fits(builder->head.buffer->size, size, DLPK_MAX_HEAD_SIZE))
        return dlpk_fail(error, DLPK_ERR_LIMIT,
                         "the sample's labels are past the limit of 1 GiB; store them as bytes");
    DLPK_TRY(count_size(builder, size, error));
    dlpk_put_varint(&builder->head, size + 1);
    dlpk_put_bytes(&builder->head, data, size);
    return builder->head.status;
}

static dlpk_status put_image(dlpk_record_builder *builder, const dlpk_stored_image *image,
                             dlpk_error *error)
{
    dlpk_image_cell cell;
    DLPK_TRY(dlpk_image_cell_make(image, &cell, error));
    DLPK_TRY(put_cell(builder, &cell, sizeof cell, error));
    DLPK_TRY(put_blob(builder, image->index, image->index_size, false, error));
    DLPK_TRY(put_blob(builder, image->data, image->size, cell.format == DLPK_IMAGE_RAW, error));
    return put_blob(builder, image->original, image->original_size, true, error);
}

static dlpk_status put_value(dlpk_record_builder *builder, size_t field, dlpk_value value,
                             dlpk_error *error)
{
    const dlpk_schema *schema = builder->schema;
    DLPK_TRY(dlpk_value_check(schema, field, &value, builder->group_rows, error));

    builder->joined.size = 0;
    dlpk_bytes_out joined = {&builder->joined, error, DLPK_OK};
    dlpk_value_put_prefix(&schema->fields[field], &value, &joined);
    if (builder->joined.size > 0) {
        dlpk_put_bytes(&joined, value.data, value.size);
        value.data = builder->joined.data;
        value.size = builder->joined.size;
    }
    DLPK_TRY(joined.status);

    if (schema->layouts[field].placement == DLPK_PLACED_IN_CELL)
        return put_cell(builder, value.data, value.size, error);
    DLPK_TRY(put_cell(builder, NULL, 0, error));
    return put_blob(builder, value.data, value.size, true, error);
}

static dlpk_status put_field(dlpk_record_builder *builder, size_t field,
                             const dlpk_record_value *given, dlpk_error *error)
{
    const dlpk_field *about = &builder->schema->fields[field];
    bool is_image = about->meaning == DLPK_MEANING_IMAGE;
    if (is_image && !given->image.is_null)
        return put_image(builder, &given->image, error);
    if (!is_image && !given->value.is_null)
        return put_value(builder, field, given->value, error);
    if (!about->nullable)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "it is null; give a value, or declare it '%s?'",
                         about->type);
    dlpk_put_varint(&builder->head, 0);
    return builder->head.status;
}

dlpk_status dlpk_record_build(dlpk_record_builder *builder, const char *key,
                              const dlpk_record_value *values, dlpk_record *out, dlpk_error *error)
{
    const dlpk_schema *schema = builder->schema;
    size_t key_size = strnlen(key, DLPK_MAX_KEY_SIZE + 1);
    if (key_size > DLPK_MAX_KEY_SIZE)
        return dlpk_fail(error, DLPK_ERR_LIMIT, "the key is past the limit of 64 KiB; shorten it");

    out->head.size = out->body.size = 0;
    builder->head = (dlpk_bytes_out){&out->head, error, DLPK_OK};
    builder->body = &out->body;
    builder->sample_size = 0;
    memset(builder->group_rows, 0, schema->field_count * sizeof(uint64_t));

    dlpk_put_varint(&builder->head, key_size);
    dlpk_put_bytes(&builder->head, key, key_size);
    for (size_t i = 0; i < schema->field_count; i++) {
        dlpk_status status = put_field(builder, i, &values[i], error);
        if (status != DLPK_OK) {
            dlpk_error_prepend(error, "field '%s': ", schema->fields[i].name);
            return status;
        }
    }
    return builder->head.status;
}
