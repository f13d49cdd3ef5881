#include "pack/prepare.h"

struct dlpk_preparer {
    const dlpk_schema *schema;
    size_t image_field_count;
    dlpk_image_packer **packers; /* by field, as a record needs all its images at once */
    dlpk_record_value *values;
    dlpk_record_builder *builder;
};

static dlpk_status check_options(const dlpk_writer_options *options, dlpk_error *error)
{
    if ((unsigned)options->encode > DLPK_ENCODE_RAW)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "encode must be one of DLPK_ENCODE_*");
    if ((unsigned)options->exif > DLPK_EXIF_IGNORE)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "exif must be one of DLPK_EXIF_*");
    if ((unsigned)options->order > DLPK_DISK_SOURCE)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "order must be one of DLPK_DISK_*");
    if (options->quality > 100)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "quality must be from 1 to 100, not %u",
                         options->quality);
    return DLPK_OK;
}

static bool is_measured_in_pixels(const dlpk_field *field)
{
    return field->meaning == DLPK_MEANING_BOXES || field->meaning == DLPK_MEANING_KEYPOINTS ||
           field->meaning == DLPK_MEANING_MASK || field->meaning == DLPK_MEANING_POLYGONS ||
           field->meaning == DLPK_MEANING_RUN_LENGTHS;
}

static dlpk_status check_shrinkable(const dlpk_schema *schema, dlpk_error *error)
{
    for (size_t i = 0; i < schema->field_count; i++)
        if (is_measured_in_pixels(&schema->fields[i]))
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "field '%s' would no longer fit a shrunk image; leave max_side and "
                             "min_side at 0, and shrink images and labels before adding them",
                             schema->fields[i].name);
    return DLPK_OK;
}

dlpk_status dlpk_prepare_schema(const dlpk_writer_options *options, dlpk_schema **out,
                                dlpk_error *error)
{
    DLPK_TRY(check_options(options, error));
    dlpk_schema_spec spec = {
        .fields = options->fields,
        .field_count = options->field_count,
        .classes = options->classes,
        .class_ids = options->class_ids,
        .class_count = options->class_count,
        .metadata = options->metadata,
        .metadata_count = options->metadata_count,
    };
    dlpk_schema *schema;
    DLPK_TRY(dlpk_schema_create(&spec, &schema, error));
    dlpk_status status = DLPK_OK;
    if (options->max_side || options->min_side)
        status = check_shrinkable(schema, error);
    if (status == DLPK_OK)
        *out = schema;
    else
        dlpk_schema_destroy(schema);
    return status;
}

static dlpk_status equip(dlpk_preparer *preparer, const dlpk_writer_options *options,
                         const dlpk_foreign_codec *foreign, dlpk_cpu cpu, dlpk_error *error)
{
    const dlpk_schema *schema = preparer->schema;
    preparer->packers = dlpk_alloc_zeroed(schema->field_count, sizeof(void *), error);
    preparer->values = dlpk_alloc_zeroed(schema->field_count, sizeof *preparer->values, error);
    if (!preparer->packers || !preparer->values)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (schema->fields[i].meaning != DLPK_MEANING_IMAGE)
            continue;
        DLPK_TRY(dlpk_image_packer_create(options, foreign, cpu, &preparer->packers[i], error));
        preparer->image_field_count++;
    }
    return dlpk_record_builder_create(schema, cpu, &preparer->builder, error);
}

dlpk_status dlpk_preparer_create(const dlpk_schema *schema, const dlpk_writer_options *options,
                                 const dlpk_foreign_codec *foreign, dlpk_cpu cpu,
                                 dlpk_preparer **out, dlpk_error *error)
{
    dlpk_preparer *preparer = dlpk_alloc_zeroed(1, sizeof *preparer, error);
    if (!preparer)
        return DLPK_ERR_MEMORY;
    preparer->schema = schema;
    dlpk_status status = equip(preparer, options, foreign, cpu, error);
    if (status == DLPK_OK)
        *out = preparer;
    else
        dlpk_preparer_destroy(preparer);
    return status;
}

void dlpk_preparer_destroy(dlpk_preparer *preparer)
{
    if (!preparer)
        return;
    for (size_t i = 0; preparer->packers && i < preparer->schema->field_count; i++)
        dlpk_image_packer_destroy(preparer->packers[i]);
    dlpk_record_builder_destroy(preparer->builder);
    free(preparer->packers);
    free(preparer->values);
    free(preparer);
}

void dlpk_pack_counts_add(dlpk_pack_counts *sum, const dlpk_pack_counts *more)
{
    sum->samples += more->samples;
    sum->images += more->images;
    sum->bytes += more->bytes;
    sum->fast_path += more->fast_path;
    sum->slow_jpegs += more->slow_jpegs;
    sum->shrunk += more->shrunk;
    sum->turned += more->turned;
    sum->filtered += more->filtered;
}

static dlpk_status prepare_image(dlpk_preparer *preparer, size_t field, const dlpk_value *value,
                                 dlpk_pack_counts *counts, dlpk_error *error)
{
    dlpk_stored_image *image = &preparer->values[field].image;
    if (value->is_null) {
        *image = (dlpk_stored_image){.is_null = true};
        return DLPK_OK;
    }
    dlpk_image_changes changes;
    dlpk_status status = dlpk_image_pack(preparer->packers[field], value, image, &changes, error);
    if (status != DLPK_OK) {
        if (preparer->image_field_count > 1)
            dlpk_error_prepend(error, "field '%s': ", preparer->schema->fields[field].name);
        return status;
    }
    counts->images++;
    counts->bytes += value->size;
    counts->fast_path += image->index != NULL;
    counts->slow_jpegs += image->info.format == DLPK_IMAGE_JPEG && !image->index;
    counts->shrunk += changes.shrunk;
    counts->turned += changes.turned;
    return DLPK_OK;
}

dlpk_status dlpk_prepare(dlpk_preparer *preparer, const char *key, const dlpk_value *values,
                         dlpk_record *out, dlpk_pack_counts *counts, dlpk_error *error)
{
    dlpk_pack_counts added = {.samples = 1};
    for (size_t i = 0; i < preparer->schema->field_count; i++) {
        if (preparer->packers[i])
            DLPK_TRY(prepare_image(preparer, i, &values[i], &added, error));
        else
            preparer->values[i].value = values[i];
    }
    DLPK_TRY(dlpk_record_build(preparer->builder, key, preparer->values, out, error));
    dlpk_pack_counts_add(counts, &added);
    return DLPK_OK;
}
