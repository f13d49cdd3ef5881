#include "unpack/sheet.h"

#include <math.h>
#include <string.h>

#include "base/lexer.h"
#include "codec/codec.h"
#include "format/dataset.h"
#include "format/subset.h"
#include "loader/outputs.h"
#include "transform/pipeline.h"
#include "transform/render.h"
#include "unpack/overlay.h"

enum { CELL = 320, GAP = 8, CAPTION = DLPK_TEXT_HEIGHT + 2, PAPER = 32, INK = 230, MAX_BATCH = 16 };

typedef struct artist {
    const dlpk_schema *schema;
    dlpk_buffer fields; /* names for the loader */
    char *pipeline;
    bool joins_samples; /* in a mosaic, for which one sample's class or text would be wrong */
    dlpk_loader *loader;
    dlpk_decoder *decoder;
    dlpk_renderer *renderer;
    dlpk_canvas canvas;
    uint32_t columns;
} artist;

/* These change how numbers are written down but not what a sample shows. */
static bool is_notation(const dlpk_token *step)
{
    static const char *const names[] = {"to_float", "normalize", "box_format", "one_hot", "remap"};
    for (size_t i = 0; i < DLPK_COUNT(names); i++)
        if (dlpk_token_is(step, names[i]))
            return true;
    return false;
}

/* Copies a sound pipeline without such steps. */
static dlpk_status strip_notation(const char *text, char *out, dlpk_error *error)
{
    dlpk_lexer lexer;
    DLPK_TRY(dlpk_lexer_start(&lexer, "pipeline", text, error));
    for (char *end = out; lexer.token.kind != DLPK_TOKEN_END;) {
        const dlpk_token step = lexer.token;
        for (int depth = 0; lexer.token.kind != DLPK_TOKEN_END &&
                            (depth > 0 || !dlpk_token_is(&lexer.token, "|"));) {
            depth += dlpk_token_is(&lexer.token, "(") - dlpk_token_is(&lexer.token, ")");
            DLPK_TRY(dlpk_lexer_next(&lexer));
        }
        if (!is_notation(&step))
            end = mempcpy(stpcpy(end, end > out ? "|" : ""), step.text,
                          (size_t)(lexer.token.text - step.text));
        DLPK_TRY(dlpk_lexer_next(&lexer));
    }
    return DLPK_OK;
}

/* Samples of one size come in batches, so that mixing shows. Others come one by one. */
static dlpk_status choose_pipeline(artist *a, const char *text, uint32_t count,
                                   dlpk_loader_options *options, dlpk_error *error)
{
    dlpk_pipeline *checked;
    int32_t width, height;
    DLPK_TRY(dlpk_pipeline_create(text, (dlpk_pixel_format){0}, &checked, error));
    options->batch_size =
        dlpk_pipeline_fixed_size(checked, &width, &height) ? DLPK_MIN(count, MAX_BATCH) : 1;
    a->joins_samples = dlpk_pipeline_has_mosaic(checked);
    dlpk_pipeline_destroy(checked);
    options->pipeline = a->pipeline = dlpk_alloc_zeroed(strlen(text) + 1, 1, error);
    return a->pipeline ? strip_notation(text, a->pipeline, error) : DLPK_ERR_MEMORY;
}

static dlpk_status add_name(artist *a, char *name, dlpk_error *error)
{
    dlpk_status status =
        name ? dlpk_buffer_append(&a->fields, &name, sizeof name, error) : DLPK_ERR_MEMORY;
    if (status != DLPK_OK)
        free(name);
    return status;
}

static bool is_drawn(const artist *a, const dlpk_field *field)
{
    if (a->joins_samples && !field->group && field->meaning != DLPK_MEANING_MASK)
        return false;
    if (field->meaning == DLPK_MEANING_TEXT)
        return strcmp(field->name, "text") == 0 || strcmp(field->name, "captions") == 0;
    return field->meaning == DLPK_MEANING_CLASS || field->meaning == DLPK_MEANING_BOXES ||
           field->meaning == DLPK_MEANING_KEYPOINTS || field->meaning == DLPK_MEANING_MASK;
}

/* The first image comes first. */
static dlpk_status choose_fields(artist *a, const char *path, dlpk_error *error)
{
    const dlpk_field *fields = a->schema->fields, *end = fields + a->schema->field_count,
                     *image = fields;
    while (image < end && image->meaning != DLPK_MEANING_IMAGE)
        image++;
    if (image == end)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s has no images to show; 'dlpack ls' lists its fields", path);
    DLPK_TRY(add_name(a, dlpk_strdup(image->name, error), error));
    DLPK_TRY(add_name(a, dlpk_strdup("index", error), error));
    const dlpk_provider pack = {.fields = fields,
                                .field_count = a->schema->field_count,
                                .class_count = a->schema->class_count};
    for (const dlpk_field *field = fields; field < end; field++) {
        if (!is_drawn(a, field) || !dlpk_batches_can_hold(&pack, field->name))
            continue;
        DLPK_TRY(add_name(a, dlpk_strdup(field->name, error), error));
        if (field->nullable)
            DLPK_TRY(add_name(a, dlpk_presence_name(&pack, field->name, error), error));
    }
    const char *outlines = "instance_masks";
    if (dlpk_provider_find(&pack, outlines) != DLPK_NO_FIELD ||
        !dlpk_batches_can_hold(&pack, outlines))
        return DLPK_OK;
    return add_name(a, dlpk_strdup(outlines, error), error);
}

/* Scales a row's picture to fill `frame`. */
static dlpk_status draw_picture(artist *a, const dlpk_tensor *images, size_t row,
                                const dlpk_canvas *frame, dlpk_error *error)
{
    const dlpk_image image = {
        .info = {(int32_t)images->shape[2], (int32_t)images->shape[1], DLPK_IMAGE_RAW, 3, 1},
        .data = (const uint8_t *)images->data + row * (size_t)images->strides[0],
        .size = (size_t)images->strides[0],
    };
    dlpk_plan plan;
    dlpk_plan_resized(&image.info, frame->width, frame->height,
                      frame->width > 2 * image.info.width ? DLPK_NEAREST : DLPK_BILINEAR, &plan);
    dlpk_target target = {.data = frame->pixels,
                          .row_stride = frame->stride,
                          .format = {DLPK_UINT8, 3, true},
                          .is_scratch = true};
    dlpk_row_source rows;
    DLPK_TRY(dlpk_decoder_start(a->decoder, &image, plan.tiles[0].window, &rows, error));
    return dlpk_render(a->renderer, &plan.tiles[0], &rows, &target, error);
}

static dlpk_status draw_cell(artist *a, const dlpk_batch *batch, size_t row, uint32_t cell,
                             dlpk_error *error)
{
    const dlpk_tensor *images = dlpk_batch_at(batch, 0);
    int64_t longer = DLPK_MAX(images->shape[1], images->shape[2]);
    int32_t width = (int32_t)DLPK_MAX(images->shape[2] * CELL / longer, 1);
    int32_t height = (int32_t)DLPK_MAX(images->shape[1] * CELL / longer, 1);
    int32_t x = GAP + (int32_t)(cell % a->columns) * (CELL + GAP);
    int32_t y = GAP + (int32_t)(cell / a->columns) * (CELL + CAPTION + GAP);
    dlpk_canvas frame = dlpk_canvas_part(
        &a->canvas, (dlpk_rect){x + (CELL - width) / 2, y + (CELL - height) / 2, width, height});
    DLPK_TRY(draw_picture(a, images, row, &frame, error));
    dlpk_overlay_labels(&frame, a->schema, batch, images, row);

    char caption[256];
    dlpk_canvas below = dlpk_canvas_part(&a->canvas, (dlpk_rect){x, y + CELL, CELL, CAPTION});
    dlpk_overlay_caption(a->schema, batch, row, caption, sizeof caption);
    dlpk_draw_text(&below, 0, CAPTION - DLPK_TEXT_HEIGHT, caption, (dlpk_colour){{INK, INK, INK}},
                   (dlpk_colour){{PAPER, PAPER, PAPER}});
    return DLPK_OK;
}

static dlpk_status lay_out(artist *a, dlpk_sheet *sheet, dlpk_error *error)
{
    a->columns = (uint32_t)ceil(sqrt(sheet->count));
    sheet->width = GAP + (int32_t)a->columns * (CELL + GAP);
    sheet->height = GAP + (int32_t)DLPK_DIV_UP(sheet->count, a->columns) * (CELL + CAPTION + GAP);
    size_t stride = (size_t)sheet->width * 3;
    DLPK_TRY(dlpk_buffer_scratch(&sheet->pixels, stride * (size_t)sheet->height, error));
    memset(sheet->pixels.data, PAPER, sheet->pixels.size);
    a->canvas = (dlpk_canvas){sheet->pixels.data, stride, sheet->width, sheet->height};
    return DLPK_OK;
}

static dlpk_status draw(artist *a, dlpk_dataset *dataset, const dlpk_sheet_options *wanted,
                        dlpk_sheet *sheet, dlpk_error *error)
{
    dlpk_subset subset;
    DLPK_TRY(dlpk_subset_choose(dataset, wanted->filter, &subset, error));
    free(subset.indices);
    sheet->count = (uint32_t)DLPK_MIN(wanted->count, subset.count);

    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    options.filter = wanted->filter;
    options.seed = wanted->seed;
    options.shuffle = DLPK_SHUFFLE_ON;
    options.layout = DLPK_LAYOUT_NHWC;
    options.prefetch = 1;
    DLPK_TRY(choose_pipeline(a, wanted->pipeline ? wanted->pipeline : "", wanted->count, &options,
                             error));
    DLPK_TRY(choose_fields(a, dlpk_dataset_file_name(dataset, 0), error));
    options.fields = (const char *const *)a->fields.data;
    options.field_count = a->fields.size / sizeof *options.fields;
    DLPK_TRY(dlpk_loader_create(dataset, &options, &a->loader, error));

    dlpk_cpu cpu;
    DLPK_TRY(dlpk_cpu_choose(&cpu, error));
    DLPK_TRY(dlpk_decoder_create(cpu, &a->decoder, error));
    DLPK_TRY(dlpk_renderer_create(cpu, &a->renderer, error));
    DLPK_TRY(lay_out(a, sheet, error));
    dlpk_status status = DLPK_OK;
    for (uint32_t cell = 0; cell < sheet->count && status == DLPK_OK;) {
        dlpk_batch *batch;
        DLPK_TRY(dlpk_loader_next(a->loader, &batch, error));
        for (size_t row = 0;
             row < dlpk_batch_rows(batch) && cell < sheet->count && status == DLPK_OK; row++)
            status = draw_cell(a, batch, row, cell++, error);
        dlpk_batch_release(batch);
    }
    return status;
}

dlpk_status dlpk_sheet_draw(dlpk_dataset *dataset, const dlpk_sheet_options *options,
                            dlpk_sheet *out, dlpk_error *error)
{
    artist a = {.schema = dlpk_dataset_schema(dataset)};
    dlpk_status status = draw(&a, dataset, options, out, error);
    dlpk_loader_destroy(a.loader);
    dlpk_decoder_destroy(a.decoder);
    dlpk_renderer_destroy(a.renderer);
    for (size_t i = 0; i < a.fields.size / sizeof(char *); i++)
        free(((char **)a.fields.data)[i]);
    dlpk_buffer_free(&a.fields);
    free(a.pipeline);
    return status;
}
