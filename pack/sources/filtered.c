#include "pack/sources/filtered.h"

#include "format/value.h"
#include "pack/sources/images/foreign.h"

typedef struct candidate {
    const dlpk_schema *schema;
    dlpk_exif exif;
    const dlpk_source_sample *sample;
    uint64_t *group_rows;
} candidate;

static dlpk_status give_key(void *context, dlpk_value *out, dlpk_error *error)
{
    (void)error;
    const char *key = ((const candidate *)context)->sample->key;
    *out = (dlpk_value){.data = key, .size = strlen(key)};
    return DLPK_OK;
}

static dlpk_status give_value(void *context, size_t field, dlpk_value *out, dlpk_error *error)
{
    const candidate *c = context;
    *out = c->sample->values[field];
    return out->is_null ? DLPK_OK : dlpk_value_check(c->schema, field, out, c->group_rows, error);
}

static dlpk_status give_image(void *context, size_t field, dlpk_stored_image *out,
                              dlpk_error *error)
{
    const candidate *c = context;
    const dlpk_value *value = &c->sample->values[field];
    *out = (dlpk_stored_image){.is_null = value->is_null};
    if (value->ndim >= 2) {
        out->info.height = (int32_t)value->shape[0];
        out->info.width = (int32_t)value->shape[1];
    } else if (!value->is_null) {
        DLPK_TRY(dlpk_any_image_probe(value->data, value->size, UINT64_MAX, &out->info, error));
    }
    dlpk_label_frame frame = dlpk_frame_complete(c->sample->frame, c->schema, c->sample->values);
    /* A size that does not fit matters only if the sample is packed. */
    dlpk_frame_verdict verdict;
    (void)dlpk_frame_judge(&frame, &out->info, c->exif, &verdict, NULL);
    if (verdict.exif == DLPK_EXIF_IGNORE)
        out->info.orientation = 1;
    return DLPK_OK;
}

dlpk_status dlpk_source_read_filtered(const dlpk_source *source, uint64_t number,
                                      const dlpk_filter *filter, const dlpk_schema *schema,
                                      dlpk_exif exif, dlpk_source_sample *sample, bool *passes,
                                      dlpk_error *error)
{
    bool labels_suffice = sample->labels_only = !dlpk_filter_needs_images(filter);
    dlpk_status status = dlpk_source_read(source, number, sample, error);
    sample->labels_only = false;
    DLPK_TRY(status);

    candidate c = {schema, exif, sample,
                   dlpk_alloc_zeroed(schema->field_count, sizeof(uint64_t), error)};
    if (!c.group_rows)
        return DLPK_ERR_MEMORY;
    dlpk_filter_sample subject = {&c, number, give_key, give_value, give_image};
    status = dlpk_filter_test(filter, &subject, passes, error);
    free(c.group_rows);
    DLPK_TRY(status);
    return *passes && labels_suffice ? dlpk_source_read(source, number, sample, error) : DLPK_OK;
}
