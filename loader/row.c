/* One row's way into a batch: order, plan, labels, read, stage. */
#include "loader/draft.h"

#include <string.h>

typedef struct row_work {
    dlpk_draft *draft;
    dlpk_tools *tools;
    uint32_t row;
    bool valid;
} row_work;

dlpk_status dlpk_tools_init(const dlpk_recipe *recipe, dlpk_tools *out, dlpk_error *error)
{
    *out = (dlpk_tools){.plans = dlpk_alloc(DLPK_MAX_VIEWS, sizeof(dlpk_plan), error)};
    if (!out->plans)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(recipe->provider.ops->cursor_create(recipe->provider.context, &out->cursor, error));
    return recipe->backend.ops->worker_create(recipe->backend.context, &out->backend_worker, error);
}

void dlpk_tools_free(const dlpk_recipe *recipe, dlpk_tools *tools)
{
    if (tools->backend_worker)
        recipe->backend.ops->worker_destroy(tools->backend_worker);
    if (tools->cursor)
        recipe->provider.ops->cursor_destroy(tools->cursor);
    free(tools->plans);
}

/* For failures of our own, as the provider's messages name the sample already. */
static dlpk_status named(const row_work *work, dlpk_status status, dlpk_error *error)
{
    if (status != DLPK_OK)
        dlpk_draft_name_row(work->draft, work->row, error);
    return status;
}

static dlpk_status read_value(const row_work *work, const dlpk_output *output, dlpk_value *value,
                              dlpk_error *error)
{
    const dlpk_provider *provider = &work->draft->recipe->provider;
    *value = (dlpk_value){0};
    if (output->kind == DLPK_OUTPUT_KEY)
        return provider->ops->key(work->tools->cursor, value, error);
    DLPK_TRY(provider->ops->value(work->tools->cursor, output->field, value, error));
    if (output->view == 0 && output->kind != DLPK_OUTPUT_PRESENT)
        work->tools->meter.bytes_read += value->size;
    if (!value->is_null || output->takes_null)
        return DLPK_OK;
    const char *name = provider->fields[output->field].name;
    dlpk_error_set(error, DLPK_ERR_CONTENT,
                   "it has no '%s'; add 'has_%s' to the fields, which marks such rows", name, name);
    return named(work, DLPK_ERR_CONTENT, error);
}

static void write_size(int64_t *out, int32_t width, int32_t height)
{
    out[0] = height;
    out[1] = width;
}

static void write_matrix(float *out, const dlpk_matrix *matrix)
{
    for (int i = 0; i < 6; i++)
        out[i] = (float)matrix->at[i / 3][i % 3];
}

static dlpk_status write_text(const row_work *work, size_t at, dlpk_error *error)
{
    const dlpk_recipe *recipe = work->draft->recipe;
    const dlpk_output *output = &recipe->renditions->outputs[at];
    dlpk_value value;
    DLPK_TRY(read_value(work, output, &value, error));
    return dlpk_text_cell_set(&work->draft->cells[output->number][work->row], &value,
                              dlpk_holds_text_lists(recipe, output), error);
}

static dlpk_status write_numbers(const row_work *work, size_t at, dlpk_error *error)
{
    const dlpk_recipe *recipe = work->draft->recipe;
    const dlpk_output *output = &recipe->renditions->outputs[at];
    void *out = (uint8_t *)work->draft->batch->tensors[at]->data + work->row * output->row_size;
    const dlpk_image_info *info = &work->draft->rows[work->row].info;
    const dlpk_plan *plan = &work->tools->plans[output->view];
    dlpk_value value;
    switch (output->kind) {
    case DLPK_OUTPUT_INDEX:
        *(int64_t *)out = (int64_t)work->draft->rows[work->row].sample;
        return DLPK_OK;
    case DLPK_OUTPUT_VALID:
        *(uint8_t *)out = work->valid;
        return DLPK_OK;
    case DLPK_OUTPUT_MATRIX:
        write_matrix(out, &plan->trails[0].matrix);
        return DLPK_OK;
    case DLPK_OUTPUT_ORIGINAL_SIZE:
        write_size(out, dlpk_upright_width(info), dlpk_upright_height(info));
        return DLPK_OK;
    case DLPK_OUTPUT_IMAGE_SIZE:
        write_size(out, plan->width, plan->height);
        return DLPK_OK;
    case DLPK_OUTPUT_PRESENT:
        DLPK_TRY(read_value(work, output, &value, error));
        *(uint8_t *)out = !value.is_null;
        return DLPK_OK;
    default:
        DLPK_TRY(read_value(work, output, &value, error));
        const dlpk_field *field = &recipe->provider.fields[output->field];
        return named(work, dlpk_collate_value(output, field, &value, out, error), error);
    }
}

dlpk_status dlpk_draft_plan_row(const dlpk_draft *draft, uint32_t row, uint32_t view,
                                dlpk_plan *out, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    dlpk_place place = dlpk_order_place(&recipe->order, draft->turn, row);
    return dlpk_pipeline_plan(recipe->renditions->items[view].pipeline,
                              dlpk_order_key(&recipe->order, place, view), &draft->rows[row].info,
                              out, error);
}

static dlpk_status make_plans(const row_work *work, dlpk_error *error)
{
    dlpk_draft *draft = work->draft;
    dlpk_tools *tools = work->tools;
    const dlpk_recipe *recipe = draft->recipe;
    DLPK_TRY(recipe->provider.ops->image_info(tools->cursor, recipe->outputs.planned_field,
                                              &draft->rows[work->row].info, error));
    dlpk_meter_enter(&tools->meter, DLPK_STAGE_TRANSFORM);
    for (uint32_t view = 0; view < recipe->renditions->count; view++)
        DLPK_TRY(named(
            work, dlpk_draft_plan_row(draft, work->row, view, &tools->plans[view], error), error));
    dlpk_meter_enter(&tools->meter, DLPK_STAGE_READ);
    return DLPK_OK;
}

static dlpk_rect around_both(dlpk_rect a, dlpk_rect b)
{
    int32_t x = DLPK_MIN(a.x, b.x), y = DLPK_MIN(a.y, b.y);
    return (dlpk_rect){x, y, DLPK_MAX(a.x + a.width, b.x + b.width) - x,
                       DLPK_MAX(a.y + a.height, b.y + b.height) - y};
}

static void count_image(dlpk_meter *meter, const dlpk_image *image, dlpk_rect window)
{
    dlpk_range ranges[DLPK_MAX_IMAGE_RANGES];
    for (size_t i = 0, count = dlpk_image_ranges(image, window, ranges); i < count; i++)
        meter->bytes_read += ranges[i].size;
    meter->bytes_read += image->index_size;
    meter->slow_path += image->index_size == 0;
}

/* The image is verified before its size counts, so a damaged one never sets the batch's size. */
static dlpk_status stage_image(const row_work *work, dlpk_error *error)
{
    dlpk_draft *draft = work->draft;
    dlpk_tools *tools = work->tools;
    const dlpk_recipe *recipe = draft->recipe;
    dlpk_image image;
    dlpk_target targets[DLPK_MAX_VIEWS];
    dlpk_job job = {work->row, recipe->renditions->count,       tools->plans, targets,
                    &image,    tools->plans[0].tiles[0].window, &tools->meter};
    for (uint32_t view = 1; view < job.view_count; view++)
        job.window = around_both(job.window, job.plans[view].tiles[0].window);
    DLPK_TRY(recipe->provider.ops->image_read(tools->cursor, recipe->outputs.planned_field,
                                              job.window, &image, error));
    count_image(&tools->meter, &image, job.window);

    bool fits = true;
    for (uint32_t view = 0; view < job.view_count; view++) {
        const dlpk_plan *plan = &job.plans[view];
        void *memory = dlpk_images_row(&draft->images[view], work->row, plan->width, plan->height);
        targets[view] =
            dlpk_pipeline_target(recipe->renditions->items[view].pipeline, plan, memory);
        fits &= memory != NULL;
    }
    if (fits)
        recipe->backend.ops->stage(tools->backend_worker, draft->flight, &job);
    return DLPK_OK;
}

static dlpk_status try_row(dlpk_draft *draft, dlpk_tools *tools, uint32_t row, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    dlpk_draft_row *state = &draft->rows[row];
    dlpk_place place = dlpk_order_place(&recipe->order, draft->turn, row);
    dlpk_pick pick = state->substitutes == 0
                         ? dlpk_order_pick(&recipe->order, place)
                         : dlpk_order_substitute(&recipe->order, place, state->substitutes - 1);
    state->sample = pick.sample;
    DLPK_TRY(recipe->provider.ops->seek(tools->cursor, &state->sample, error));

    row_work work = {.draft = draft, .tools = tools, .row = row, .valid = pick.valid};
    if (recipe->outputs.planned_field != DLPK_NO_FIELD)
        DLPK_TRY(make_plans(&work, error));
    for (size_t i = 0; i < recipe->renditions->output_count; i++) {
        const dlpk_output *output = &recipe->renditions->outputs[i];
        if (dlpk_output_is_text(output))
            DLPK_TRY(write_text(&work, i, error));
        else if (output->kind != DLPK_OUTPUT_IMAGE)
            DLPK_TRY(write_numbers(&work, i, error));
    }
    return recipe->outputs.image ? stage_image(&work, error) : DLPK_OK;
}

bool dlpk_draft_replace_row(dlpk_draft *draft, uint32_t row, dlpk_status status, dlpk_error *error)
{
    bool sample_to_blame =
        status == DLPK_ERR_CORRUPT || status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT;
    if (!sample_to_blame || draft->recipe->on_error != DLPK_ON_ERROR_SKIP)
        return false;
    uint32_t most = dlpk_order_substitute_count(&draft->recipe->order);
    if (draft->rows[row].substitutes == most) {
        dlpk_error_append(error, " (skipping gave up: none of %u samples tried was readable)",
                          most);
        return false;
    }
    draft->rows[row].substitutes++;
    return true;
}

void dlpk_draft_load_row(dlpk_draft *draft, dlpk_tools *tools, uint32_t row)
{
    dlpk_error error;
    /* A batch fails for its first bad row, so those after one are of no use. */
    while (row < draft->failure.row) {
        dlpk_status status = try_row(draft, tools, row, &error);
        if (status == DLPK_OK)
            break;
        if (!dlpk_draft_replace_row(draft, row, status, &error))
            dlpk_failure_record(&draft->failure, row, &error);
    }
    dlpk_meter_end_row(&tools->meter);
}
