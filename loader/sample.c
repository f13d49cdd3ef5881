/* Single samples. The cursor never moves, so all that it hands out lasts as long as the sample. */
#include <string.h>

#include "loader/stored.h"
#include "transform/render.h"

/* Pixels are kept, so asking again for the same ones costs neither time nor memory. */
typedef struct decoded {
    struct decoded *next;
    size_t field;
    int channels;
    dlpk_value value;
    _Alignas(16) uint8_t pixels[];
} decoded;

struct dlpk_sample {
    dlpk_cursor *cursor;
    const dlpk_schema *schema;
    const char *key;
    decoded *images;
};

dlpk_status dlpk_sample_open(dlpk_dataset *dataset, uint64_t index, dlpk_sample **out,
                             dlpk_error *error)
{
    *out = NULL;
    if (!dataset)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the dataset is NULL; open one with dlpk_open");
    dlpk_sample *sample = dlpk_alloc_zeroed(1, sizeof *sample, error);
    if (!sample)
        return DLPK_ERR_MEMORY;
    sample->schema = dlpk_dataset_schema(dataset);
    dlpk_status status = dlpk_cursor_create(dataset, &sample->cursor, error);
    if (status == DLPK_OK)
        status = dlpk_cursor_seek(sample->cursor, index, error);
    if (status == DLPK_OK)
        status = dlpk_cursor_key(sample->cursor, &sample->key, error);
    if (status != DLPK_OK) {
        dlpk_sample_release(sample);
        return status;
    }
    *out = sample;
    return DLPK_OK;
}

void dlpk_sample_release(dlpk_sample *sample)
{
    if (!sample)
        return;
    while (sample->images) {
        decoded *next = sample->images->next;
        free(sample->images);
        sample->images = next;
    }
    dlpk_cursor_destroy(sample->cursor);
    free(sample);
}

const char *dlpk_sample_key(const dlpk_sample *sample)
{
    return sample->key;
}

static dlpk_status find_field(const dlpk_sample *sample, const char *name, size_t *out,
                              dlpk_error *error)
{
    if (!name)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "the field's name is NULL");
    return dlpk_schema_find(sample->schema, name, out, error);
}

dlpk_status dlpk_sample_get(dlpk_sample *sample, const char *field, dlpk_value *out,
                            dlpk_error *error)
{
    size_t number;
    DLPK_TRY(find_field(sample, field, &number, error));
    return dlpk_cursor_value(sample->cursor, number, out, error);
}

static dlpk_status render_upright(const dlpk_image *image, const dlpk_plan *plan, decoded *into,
                                  dlpk_error *error)
{
    dlpk_cpu cpu;
    DLPK_TRY(dlpk_cpu_choose(&cpu, error));
    dlpk_pixel_format format = {DLPK_UINT8, into->channels, true};
    dlpk_target target = dlpk_dense_target(into->pixels, plan->width, plan->height, format);
    dlpk_decoder *decoder = NULL;
    dlpk_renderer *renderer = NULL;
    dlpk_row_source rows;
    dlpk_status status = dlpk_decoder_create(cpu, &decoder, error);
    if (status == DLPK_OK)
        status = dlpk_renderer_create(cpu, &renderer, error);
    if (status == DLPK_OK)
        status = dlpk_decoder_start(decoder, image, plan->tiles[0].window, &rows, error);
    if (status == DLPK_OK)
        status = dlpk_render(renderer, &plan->tiles[0], &rows, &target, error);
    dlpk_renderer_destroy(renderer);
    dlpk_decoder_destroy(decoder);
    return status;
}

/* Adds the pixels to the front of the sample's list. */
static dlpk_status decode(dlpk_sample *sample, size_t field, int channels,
                          const dlpk_image_info *info, dlpk_error *error)
{
    dlpk_plan plan;
    dlpk_plan_upright(info, &plan);
    dlpk_image image;
    DLPK_TRY(dlpk_stored_read(sample->cursor, field, plan.tiles[0].window, true, &image, error));
    size_t size = (size_t)plan.width * (size_t)plan.height * (size_t)channels;
    decoded *made = dlpk_alloc(1, sizeof *made + size, error);
    if (!made)
        return DLPK_ERR_MEMORY;
    *made = (decoded){.next = sample->images, .field = field, .channels = channels};
    made->value = (dlpk_value){.data = made->pixels,
                               .size = size,
                               .shape = {plan.height, plan.width, channels},
                               .ndim = 3};
    dlpk_status status = render_upright(&image, &plan, made, error);
    if (status != DLPK_OK) {
        dlpk_cursor_name_sample(sample->cursor, error);
        free(made);
        return status;
    }
    sample->images = made;
    return DLPK_OK;
}

dlpk_status dlpk_sample_decode(dlpk_sample *sample, const char *field, int channels,
                               dlpk_value *out, dlpk_error *error)
{
    size_t number;
    DLPK_TRY(find_field(sample, field, &number, error));
    if (sample->schema->fields[number].meaning != DLPK_MEANING_IMAGE)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the field '%s' is no image; read it with dlpk_sample_get", field);
    if (channels != 1 && channels != 3)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "channels is %d, but must be 1 or 3", channels);
    for (const decoded *known = sample->images; known; known = known->next) {
        if (known->field == number && known->channels == channels) {
            *out = known->value;
            return DLPK_OK;
        }
    }
    dlpk_stored_image stored;
    DLPK_TRY(dlpk_cursor_image_info(sample->cursor, number, &stored, error));
    if (stored.is_null) {
        *out = (dlpk_value){.is_null = true};
        return DLPK_OK;
    }
    DLPK_TRY(decode(sample, number, channels, &stored.info, error));
    *out = sample->images->value;
    return DLPK_OK;
}
