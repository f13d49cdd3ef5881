/* One row's way into a batch: order, plan, labels, read, stage. */
#include "loader/draft.h"

#include <string.h>

typedef struct row_work {
    dlpk_draft *draft;
    const dlpk_tools *tools;
    uint32_t row;
    bool valid;
    dlpk_image_info info;
    dlpk_plan plan;
} row_work;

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

static void write_matrix(float *out, const dlpk_tile *tile)
{
    for (int i = 0; i < 6; i++)
        out[i] = (float)tile->matrix[i / 3][i % 3];
}

static dlpk_status write_text(const row_work *work, size_t at, dlpk_error *error)
{
    const dlpk_recipe *recipe = work->draft->recipe;
    const dlpk_output *output = &recipe->outputs.items[at];
    dlpk_value value;
    DLPK_TRY(read_value(work, output, &value, error));
    return dlpk_text_cell_set(&work->draft->cells[at][work->row], &value,
                              dlpk_holds_text_lists(recipe, output), error);
}

static dlpk_status write_numbers(const row_work *work, size_t at, dlpk_error *error)
{
    const dlpk_recipe *recipe = work->draft->recipe;
    const dlpk_output *output = &recipe->outputs.items[at];
    void *out = (uint8_t *)work->draft->batch->tensors[at]->data + work->row * output->row_size;
    dlpk_value value;
    switch (output->kind) {
    case DLPK_OUTPUT_INDEX:
        *(int64_t *)out = (int64_t)work->draft->rows[work->row].sample;
        return DLPK_OK;
    case DLPK_OUTPUT_VALID:
        *(uint8_t *)out = work->valid;
        return DLPK_OK;
    case DLPK_OUTPUT_MATRIX:
        write_matrix(out, &work->plan.tiles[0]);
        return DLPK_OK;
    case DLPK_OUTPUT_ORIGINAL_SIZE:
        write_size(out, dlpk_upright_width(&work->info), dlpk_upright_height(&work->info));
        return DLPK_OK;
    case DLPK_OUTPUT_IMAGE_SIZE:
        write_size(out, work->plan.width, work->plan.height);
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

static dlpk_status make_plan(row_work *work, dlpk_place place, dlpk_error *error)
{
    const dlpk_recipe *recipe = work->draft->recipe;
    DLPK_TRY(recipe->provider.ops->image_info(work->tools->cursor, recipe->outputs.planned_field,
                                              &work->info, error));
    uint64_t key = dlpk_order_key(&recipe->order, place, 0);
    return named(work, dlpk_pipeline_plan(recipe->pipeline, key, &work->info, &work->plan, error),
                 error);
}

/* The image is verified before its size counts, so a damaged one never sets the batch's size. */
static dlpk_status stage_image(const row_work *work, dlpk_error *error)
{
    dlpk_draft *draft = work->draft;
    const dlpk_recipe *recipe = draft->recipe;
    dlpk_image image;
    DLPK_TRY(recipe->provider.ops->image_read(work->tools->cursor, recipe->outputs.planned_field,
                                              work->plan.tiles[0].window, &image, error));
    dlpk_job job = {work->row, &work->plan, &image,
                    dlpk_draft_image_row(draft, work->row, work->plan.width, work->plan.height)};
    if (job.output)
        recipe->backend.ops->stage(work->tools->backend_worker, draft->flight, &job);
    return DLPK_OK;
}

static dlpk_status try_row(dlpk_draft *draft, const dlpk_tools *tools, uint32_t row,
                           dlpk_error *error)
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
        DLPK_TRY(make_plan(&work, place, error));
    for (size_t i = 0; i < recipe->outputs.count; i++) {
        if (draft->cells[i])
            DLPK_TRY(write_text(&work, i, error));
        else if (recipe->outputs.items[i].kind != DLPK_OUTPUT_IMAGE)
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

void dlpk_draft_load_row(dlpk_draft *draft, const dlpk_tools *tools, uint32_t row)
{
    dlpk_error error;
    /* A batch fails for its first bad row, so those after one are of no use. */
    while (row < draft->failure.row) {
        dlpk_status status = try_row(draft, tools, row, &error);
        if (status == DLPK_OK)
            return;
        if (!dlpk_draft_replace_row(draft, row, status, &error))
            dlpk_failure_record(&draft->failure, row, &error);
    }
}
