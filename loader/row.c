/* One row's way into a batch: order, plan, labels, read, stage. */
#include "loader/row.h"

#include <string.h>

dlpk_status dlpk_row_named(const dlpk_row *row, dlpk_status status, dlpk_error *error)
{
    if (status != DLPK_OK)
        dlpk_draft_name_sample(row->draft, row->samples[row->tile], error);
    return status;
}

dlpk_status dlpk_row_read(dlpk_row *row, int32_t tile, size_t field, dlpk_value *out,
                          dlpk_error *error)
{
    row->tile = tile;
    *out = (dlpk_value){.is_null = field == DLPK_NO_FIELD};
    if (field == DLPK_NO_FIELD)
        return DLPK_OK;
    return row->recipe->provider.ops->value(row->tools->cursors[tile], field, out, error);
}

dlpk_status dlpk_row_read_output(dlpk_row *row, int32_t tile, const dlpk_output *output,
                                 dlpk_value *out, dlpk_error *error)
{
    DLPK_TRY(dlpk_row_read(row, tile, output->field, out, error));
    if (output->view == 0)
        row->tools->meter.bytes_read += out->size;
    if (!out->is_null || output->takes_null)
        return DLPK_OK;
    char *mark = dlpk_presence_name(&row->recipe->provider, output->name, error);
    if (!mark)
        return DLPK_ERR_MEMORY;
    dlpk_error_set(error, DLPK_ERR_CONTENT,
                   "it has no '%s'; add '%s' to the fields, which marks such rows", output->name,
                   mark);
    free(mark);
    return dlpk_row_named(row, DLPK_ERR_CONTENT, error);
}

dlpk_room dlpk_row_room(const dlpk_row *row, const dlpk_output *output)
{
    return dlpk_extents_room(&row->draft->extents[output->view],
                             *dlpk_draft_tensor(row->draft, output), row->number);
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

/* What a mosaic joins is there only if every tile has it. */
static dlpk_status write_presence(dlpk_row *row, const dlpk_output *output, uint8_t *out,
                                  dlpk_error *error)
{
    const dlpk_field *field = &row->recipe->provider.fields[output->field];
    bool is_joined = field->group || field->meaning == DLPK_MEANING_MASK;
    *out = true;
    for (int32_t tile = 0; tile < (is_joined ? row->tile_count : 1); tile++) {
        dlpk_value value;
        DLPK_TRY(dlpk_row_read(row, tile, output->field, &value, error));
        *out &= !value.is_null;
    }
    return DLPK_OK;
}

static dlpk_status write_text(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    dlpk_value value = {0};
    row->tile = 0;
    DLPK_TRY(output->kind == DLPK_OUTPUT_KEY
                 ? row->recipe->provider.ops->key(row->tools->cursors[0], &value, error)
                 : dlpk_row_read_output(row, 0, output, &value, error));
    return dlpk_text_cell_set(&dlpk_draft_cells(row->draft, output)[row->number], &value,
                              dlpk_holds_text_lists(row->recipe, output), error);
}

static dlpk_status write_numbers(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    const dlpk_tensor *tensor = *dlpk_draft_tensor(row->draft, output);
    void *out = (uint8_t *)tensor->data + row->number * output->row_size;
    const dlpk_plan *plan = &row->tools->plans[output->view];
    dlpk_value value;
    switch (output->kind) {
    case DLPK_OUTPUT_INDEX:
        *(int64_t *)out = (int64_t)row->samples[0];
        return DLPK_OK;
    case DLPK_OUTPUT_VALID:
        *(uint8_t *)out = row->valid;
        return DLPK_OK;
    case DLPK_OUTPUT_MATRIX:
        write_matrix(out, &plan->trails[0].matrix);
        return DLPK_OK;
    case DLPK_OUTPUT_ORIGINAL_SIZE:
        write_size(out, dlpk_upright_width(row->infos), dlpk_upright_height(row->infos));
        return DLPK_OK;
    case DLPK_OUTPUT_IMAGE_SIZE:
        write_size(out, plan->width, plan->height);
        return DLPK_OK;
    case DLPK_OUTPUT_OBJECT_COUNT:
        *(int64_t *)out = row->draft->extents[output->view].rows[row->number].objects;
        return DLPK_OK;
    case DLPK_OUTPUT_PRESENT:
        return write_presence(row, output, out, error);
    default:
        DLPK_TRY(dlpk_row_read_output(row, 0, output, &value, error));
        const dlpk_field *field = &row->recipe->provider.fields[output->field];
        return dlpk_row_named(row, dlpk_collate_value(output, field, &value, out, error), error);
    }
}

static dlpk_status write_label(dlpk_row *row, const dlpk_output *output, dlpk_error *error)
{
    if (output->kind == DLPK_OUTPUT_IMAGE || (output->needs_survey && !row->has_room))
        return DLPK_OK;
    if (output->kind == DLPK_OUTPUT_MASK)
        return dlpk_row_write_mask(row, output, error);
    if (output->kind == DLPK_OUTPUT_INSTANCE_MASKS)
        return dlpk_row_write_instance_masks(row, output, error);
    if (output->kind > DLPK_OUTPUT_INSTANCE_MASKS)
        return dlpk_row_write_objects(row, output, error);
    return dlpk_output_is_text(output) ? write_text(row, output, error)
                                       : write_numbers(row, output, error);
}

/* Each attempt at a row has other partners. */
static dlpk_status seek_partner(dlpk_row *row, dlpk_error *error)
{
    const dlpk_provider *provider = &row->recipe->provider;
    const dlpk_draft_row *state = &row->draft->rows[row->number];
    int32_t tile = row->tile = row->tile_count++;
    if (!row->tools->cursors[tile])
        DLPK_TRY(
            provider->ops->cursor_create(provider->context, &row->tools->cursors[tile], error));
    uint64_t attempt = (uint64_t)state->substitutes + state->redraws;
    DLPK_TRY(dlpk_order_partner(&row->recipe->order, row->tools->cursors[tile], row->place,
                                attempt * DLPK_MAX_TILES + tile, &row->samples[tile], error));
    return provider->ops->seek(row->tools->cursors[tile], &row->samples[tile], error);
}

/* The views share their partners, so that each image is read once. */
static dlpk_status seek_samples(dlpk_row *row, dlpk_error *error)
{
    const dlpk_recipe *recipe = row->recipe;
    dlpk_draft_row *state = &row->draft->rows[row->number];
    void *cursor = row->tools->cursors[0];
    dlpk_pick pick;
    if (state->substitutes > 0)
        pick = dlpk_order_substitute(&recipe->order, row->place, state->substitutes - 1);
    else
        DLPK_TRY(
            dlpk_grouping_pick(recipe->grouping, &recipe->order, cursor, row->place, &pick, error));
    row->valid = pick.valid;
    state->sample = pick.sample;
    DLPK_TRY(recipe->provider.ops->seek(cursor, &state->sample, error));
    row->samples[0] = state->sample;

    const dlpk_renditions *renditions = recipe->renditions;
    for (uint32_t view = 0; renditions->has_mosaic && view < renditions->count; view++) {
        uint64_t key = dlpk_order_key(&recipe->order, row->place, view);
        while (row->tile_count < dlpk_pipeline_tile_count(renditions->items[view].pipeline, key))
            DLPK_TRY(seek_partner(row, error));
    }
    return DLPK_OK;
}

dlpk_status dlpk_row_plan(dlpk_row *row, size_t field, dlpk_error *error)
{
    const dlpk_recipe *recipe = row->recipe;
    dlpk_tools *tools = row->tools;
    for (row->tile = 0; row->tile < row->tile_count; row->tile++)
        DLPK_TRY(recipe->provider.ops->image_info(tools->cursors[row->tile], field,
                                                  &row->infos[row->tile], error));
    row->tile = 0;
    dlpk_meter_enter(&tools->meter, DLPK_STAGE_TRANSFORM);
    for (uint32_t view = 0; view < recipe->renditions->count; view++) {
        uint64_t key = dlpk_order_key(&recipe->order, row->place, view);
        dlpk_status status = dlpk_pipeline_plan_tiles(recipe->renditions->items[view].pipeline, key,
                                                      row->infos, &tools->plans[view], error);
        DLPK_TRY(dlpk_row_named(row, status, error));
    }
    dlpk_meter_enter(&tools->meter, DLPK_STAGE_READ);
    return DLPK_OK;
}

/* After a survey a row comes out otherwise if it has been given a stand-in since. */
static void note_extents(dlpk_row *row)
{
    dlpk_draft *draft = row->draft;
    const dlpk_renditions *renditions = row->recipe->renditions;
    for (uint32_t view = 0; view < renditions->count; view++) {
        const dlpk_plan *plan = &row->tools->plans[view];
        dlpk_extent now = {plan->width, plan->height, 0};
        if (row->recipe->outputs.has_objects)
            now.objects = (int32_t)row->tools->kept[view].starts[plan->tile_count];
        dlpk_extent *noted = &draft->extents[view].rows[row->number];
        if (!renditions->needs_survey || draft->surveying) {
            *noted = now;
        } else if (memcmp(noted, &now, sizeof now) != 0) {
            row->has_room = false;
            draft->misshapen = true;
        }
    }
}

static dlpk_status try_row(dlpk_row *row, dlpk_error *error)
{
    const dlpk_outputs *chosen = &row->recipe->outputs;
    const dlpk_renditions *renditions = row->recipe->renditions;
    row->tile = 0;
    row->tile_count = 1;
    row->has_room = true;
    DLPK_TRY(seek_samples(row, error));
    if (chosen->planned_field != DLPK_NO_FIELD) {
        DLPK_TRY(dlpk_row_plan(row, chosen->planned_field, error));
        if (chosen->has_objects)
            DLPK_TRY(dlpk_row_move_objects(row, error));
        note_extents(row);
    }
    if (row->draft->surveying)
        return DLPK_OK;
    for (size_t i = 0; i < renditions->output_count; i++)
        DLPK_TRY(write_label(row, &renditions->outputs[i], error));
    return dlpk_row_stage_images(row, error);
}

static bool skips(const dlpk_recipe *recipe, dlpk_status status)
{
    return recipe->on_error == DLPK_ON_ERROR_SKIP && dlpk_blames_sample(status);
}

bool dlpk_draft_replace_row(dlpk_draft *draft, uint32_t row, dlpk_status status, dlpk_error *error)
{
    if (!skips(draft->recipe, status))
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

/* A damaged partner does not cost the row's own sample its turn. */
static bool replace_partners(const dlpk_row *row, dlpk_status status)
{
    enum { MAX_REDRAWS = 256 };
    dlpk_draft_row *state = &row->draft->rows[row->number];
    bool replaces = row->tile > 0 && skips(row->recipe, status) && state->redraws < MAX_REDRAWS;
    state->redraws += replaces;
    return replaces;
}

void dlpk_draft_load_row(dlpk_draft *draft, dlpk_tools *tools, uint32_t number)
{
    dlpk_row row = {.draft = draft, .recipe = draft->recipe, .tools = tools, .number = number};
    row.place = dlpk_order_place(&draft->recipe->order, draft->turn, number);
    dlpk_error error;
    /* A batch fails for its first bad row, so those after one are of no use. */
    while (number < draft->failure.row) {
        dlpk_status status = try_row(&row, &error);
        /* A survey leaves failures to the sweep after it, which meets those of all kinds. */
        if (status == DLPK_OK || (draft->surveying && !skips(draft->recipe, status)))
            break;
        if (!replace_partners(&row, status) &&
            !dlpk_draft_replace_row(draft, number, status, &error))
            dlpk_failure_record(&draft->failure, number, &error);
    }
    dlpk_meter_end_row(&tools->meter);
}
