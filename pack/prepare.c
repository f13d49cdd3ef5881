#include "pack/prepare.h"

struct dlpk_preparer {
    const dlpk_schema *schema;
    dlpk_exif exif;
    bool labels_follow_image;
    dlpk_label_mover mover;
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
    return dlpk_schema_create(&spec, out, error);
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
    preparer->exif = options->exif;
    preparer->labels_follow_image = dlpk_labels_follow_image(schema);
    DLPK_TRY(dlpk_label_mover_init(&preparer->mover, schema, error));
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
    dlpk_label_mover_free(&preparer->mover);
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
    sum->exif_overruled += more->exif_overruled;
    sum->exif_unproven += more->exif_unproven;
    sum->labels_turned += more->labels_turned;
    dlpk_label_counts_add(&sum->labels, &more->labels);
    sum->filtered += more->filtered;
}

static dlpk_status name_image(const dlpk_preparer *preparer, size_t field, dlpk_status status,
                              dlpk_error *error)
{
    if (status != DLPK_OK && preparer->image_field_count > 1)
        dlpk_error_prepend(error, "field '%s': ", preparer->schema->fields[field].name);
    return status;
}

static dlpk_status prepare_image(dlpk_preparer *preparer, size_t field, const dlpk_value *value,
                                 dlpk_exif exif, dlpk_pack_counts *counts, dlpk_error *error)
{
    dlpk_stored_image *image = &preparer->values[field].image;
    if (value->is_null) {
        *image = (dlpk_stored_image){.is_null = true};
        return DLPK_OK;
    }
    dlpk_image_changes changes;
    dlpk_status status =
        dlpk_image_pack(preparer->packers[field], value, exif, image, &changes, error);
    DLPK_TRY(name_image(preparer, field, status, error));
    counts->images++;
    counts->bytes += value->size;
    counts->fast_path += image->index != NULL;
    counts->slow_jpegs += image->info.format == DLPK_IMAGE_JPEG && !image->index;
    counts->shrunk += changes.shrunk;
    counts->turned += changes.turned;
    return DLPK_OK;
}

static dlpk_status prepare_values(dlpk_preparer *preparer, const dlpk_value *values, dlpk_exif exif,
                                  dlpk_pack_counts *counts, dlpk_error *error)
{
    for (size_t i = 0; i < preparer->schema->field_count; i++) {
        if (preparer->packers[i])
            DLPK_TRY(prepare_image(preparer, i, &values[i], exif, counts, error));
        else
            preparer->values[i].value = values[i];
    }
    return DLPK_OK;
}

/* The same for a sample whose labels lie on the image in `field`. */
static dlpk_status prepare_labelled(dlpk_preparer *preparer, const dlpk_value *values, size_t field,
                                    dlpk_label_frame frame, dlpk_pack_counts *counts,
                                    dlpk_error *error)
{
    dlpk_image_info given;
    dlpk_status status =
        dlpk_image_measure(preparer->packers[field], &values[field], &given, error);
    DLPK_TRY(name_image(preparer, field, status, error));
    frame = dlpk_frame_complete(frame, preparer->schema, values);
    dlpk_frame_verdict verdict;
    DLPK_TRY(dlpk_frame_judge(&frame, &given, preparer->exif, &verdict, error));
    DLPK_TRY(prepare_values(preparer, values, verdict.exif, counts, error));
    counts->exif_overruled = verdict.overruled;
    counts->exif_unproven = verdict.unproven;
    counts->labels_turned = verdict.label_turn > 1;

    const dlpk_image_info *stored = &preparer->values[field].image.info;
    dlpk_label_map map = {verdict.width, verdict.height, verdict.label_turn,
                          dlpk_upright_width(stored), dlpk_upright_height(stored)};
    return dlpk_labels_move(&preparer->mover, &map, frame.normalised, preparer->values,
                            &counts->labels, error);
}

/* An image that passes unchanged from pack to pack stays what it was to its source file. */
static void inherit_origins(dlpk_preparer *preparer, const dlpk_stored_image *stored)
{
    for (size_t i = 0; i < preparer->schema->field_count; i++) {
        dlpk_stored_image *image = &preparer->values[i].image;
        if (!preparer->packers[i] || !image->is_source)
            continue;
        image->is_source = stored[i].is_source;
        image->original = stored[i].original;
        image->original_size = stored[i].original_size;
    }
}

dlpk_status dlpk_prepare(dlpk_preparer *preparer, const char *key, const dlpk_value *values,
                         const dlpk_label_frame *frame, const dlpk_stored_image *stored,
                         dlpk_record *out, dlpk_pack_counts *counts, dlpk_error *error)
{
    size_t first_image = 0, field_count = preparer->schema->field_count;
    while (first_image < field_count &&
           (!preparer->packers[first_image] || values[first_image].is_null))
        first_image++;
    dlpk_pack_counts added = {.samples = 1};
    if (preparer->labels_follow_image && first_image < field_count)
        DLPK_TRY(prepare_labelled(preparer, values, first_image, *frame, &added, error));
    else
        DLPK_TRY(prepare_values(preparer, values,
                                frame->ignores_exif ? DLPK_EXIF_IGNORE : preparer->exif, &added,
                                error));
    if (stored)
        inherit_origins(preparer, stored);
    DLPK_TRY(dlpk_record_build(preparer->builder, key, preparer->values, out, error));
    dlpk_pack_counts_add(counts, &added);
    return DLPK_OK;
}
