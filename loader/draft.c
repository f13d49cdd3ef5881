#include "loader/draft.h"

#include <string.h>

enum { NAME_SIZE = 800 };

dlpk_status dlpk_draft_init(const dlpk_recipe *recipe, dlpk_draft *out, dlpk_error *error)
{
    *out = (dlpk_draft){.recipe = recipe};
    for (size_t view = 0; view < DLPK_MAX_VIEWS; view++)
        out->images[view].sizing = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    dlpk_failure_init(&out->failure);
    out->rows = dlpk_alloc(recipe->max_rows, sizeof *out->rows, error);
    out->cells = dlpk_alloc_zeroed(recipe->outputs.count, sizeof(dlpk_text_cell *), error);
    if (!out->rows || !out->cells)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < recipe->outputs.count; i++) {
        if (!dlpk_output_is_text(&recipe->outputs.items[i]))
            continue;
        out->cells[i] = dlpk_alloc_zeroed(recipe->max_rows, sizeof(dlpk_text_cell), error);
        if (!out->cells[i])
            return DLPK_ERR_MEMORY;
    }
    const dlpk_backend *backend = &recipe->backend;
    return backend->ops->flight_create(backend->context, recipe->max_rows, &out->flight, error);
}

void dlpk_draft_free(dlpk_draft *draft)
{
    const dlpk_recipe *recipe = draft->recipe;
    if (draft->flight)
        recipe->backend.ops->flight_destroy(draft->flight);
    for (size_t i = 0; draft->cells && i < recipe->outputs.count; i++) {
        for (uint32_t row = 0; draft->cells[i] && row < recipe->max_rows; row++)
            dlpk_text_cell_free(&draft->cells[i][row]);
        free(draft->cells[i]);
    }
    free(draft->cells);
    free(draft->rows);
}

static uint32_t view_count(const dlpk_draft *draft)
{
    return draft->recipe->renditions->count;
}

static dlpk_status take_tensors(dlpk_draft *draft, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    for (size_t i = 0; i < recipe->renditions->output_count; i++) {
        const dlpk_output *output = &recipe->renditions->outputs[i];
        if (output->kind == DLPK_OUTPUT_IMAGE || dlpk_output_is_text(output))
            continue;
        size_t size;
        if (__builtin_mul_overflow(output->row_size, draft->row_count, &size))
            return dlpk_fail_memory(error);
        dlpk_tensor **tensor = &draft->batch->tensors[i];
        DLPK_TRY(dlpk_pool_take(output->pool, &output->like, size, NULL, tensor, error));
        (*tensor)->shape[0] = draft->row_count;
    }
    for (uint32_t view = 0; view < view_count(draft); view++)
        DLPK_TRY(dlpk_images_open(&draft->images[view], recipe, view, draft->row_count, error));
    return DLPK_OK;
}

dlpk_status dlpk_draft_open(dlpk_draft *draft, dlpk_turn turn, uint64_t serial, dlpk_error *error)
{
    draft->turn = turn;
    draft->serial = serial;
    draft->row_count = dlpk_order_rows(&draft->recipe->order, turn);
    memset(draft->rows, 0, draft->row_count * sizeof *draft->rows);
    draft->batch =
        dlpk_batch_create(draft->row_count, draft->recipe->renditions->output_count, error);
    dlpk_status status = draft->batch ? take_tensors(draft, error) : DLPK_ERR_MEMORY;
    if (status != DLPK_OK)
        dlpk_draft_drop(draft);
    return status;
}

void dlpk_draft_begin(dlpk_draft *draft)
{
    for (uint32_t view = 0; view < view_count(draft); view++)
        dlpk_images_begin(&draft->images[view]);
    draft->mixing_ns = 0;
    draft->failure.row = DLPK_NO_ROW;
    draft->recipe->backend.ops->begin(draft->flight, draft->row_count);
}

static void mix_view(dlpk_draft *draft, uint32_t view)
{
    const dlpk_recipe *recipe = draft->recipe;
    const dlpk_renditions *renditions = recipe->renditions;
    const dlpk_rendition *rendition = &renditions->items[view];
    const dlpk_images *images = &draft->images[view];
    const dlpk_tensor *pixels = images->tensor;
    if (!rendition->labels.one_hot || images->uneven || (recipe->outputs.image && !pixels))
        return;
    uint64_t start_ns = dlpk_now_ns();
    dlpk_place first = dlpk_order_place(&recipe->order, draft->turn, 0);
    dlpk_batch_plan plan;
    dlpk_pipeline_plan_batch(rendition->pipeline, dlpk_order_key(&recipe->order, first, view),
                             images->width, images->height, &plan);
    for (size_t i = 0; i < renditions->output_count; i++)
        if (renditions->outputs[i].labels == &rendition->labels)
            dlpk_labels_mix(recipe->cpu, &rendition->labels, &plan, draft->batch->tensors[i]->data,
                            draft->row_count);
    if (pixels && plan.mix_count > 0) {
        dlpk_mix_job job = {&plan, pixels->data, draft->row_count,
                            dlpk_pipeline_format(rendition->pipeline)};
        recipe->backend.ops->mix(draft->flight, &job);
    }
    draft->mixing_ns += dlpk_now_ns() - start_ns;
}

static void join_texts(dlpk_draft *draft)
{
    const dlpk_recipe *recipe = draft->recipe;
    const dlpk_renditions *renditions = recipe->renditions;
    for (size_t i = 0; i < renditions->output_count && draft->failure.row == DLPK_NO_ROW; i++) {
        const dlpk_output *output = &renditions->outputs[i];
        if (!dlpk_output_is_text(output))
            continue;
        dlpk_tensor **tensor = &draft->batch->tensors[i];
        dlpk_tensor_release(*tensor); /* of an earlier round */
        *tensor = NULL;
        dlpk_error error;
        if (dlpk_collate_text(output, draft->cells[output->number], draft->row_count,
                              dlpk_holds_text_lists(recipe, output), tensor, &error) != DLPK_OK)
            dlpk_failure_record(&draft->failure, 0, &error);
    }
}

void dlpk_draft_submit(dlpk_draft *draft)
{
    const dlpk_backend_ops *backend = draft->recipe->backend.ops;
    for (uint32_t view = 0; view < view_count(draft) && draft->failure.row == DLPK_NO_ROW; view++)
        mix_view(draft, view);
    if (backend->submit)
        backend->submit(draft->flight);
    join_texts(draft);
}

static void describe_row(const dlpk_draft *draft, uint32_t row, char name[NAME_SIZE])
{
    const dlpk_provider *provider = &draft->recipe->provider;
    provider->ops->describe(provider->context, draft->rows[row].sample, name, NAME_SIZE);
}

void dlpk_draft_name_row(const dlpk_draft *draft, uint32_t row, dlpk_error *error)
{
    char name[NAME_SIZE];
    describe_row(draft, row, name);
    dlpk_error_prepend(error, "%s: ", name);
}

/* Chance decided which row set the size, so the rows to name are found by planning them again. */
static dlpk_status refuse_uneven(const dlpk_draft *draft, uint32_t view, dlpk_error *error)
{
    dlpk_plan first, other;
    DLPK_TRY(dlpk_draft_plan_row(draft, 0, view, &first, error));
    uint32_t row = 0;
    do
        DLPK_TRY(dlpk_draft_plan_row(draft, ++row, view, &other, error));
    while (other.width == first.width && other.height == first.height &&
           row + 1 < draft->row_count);
    char first_name[NAME_SIZE], other_name[NAME_SIZE];
    describe_row(draft, 0, first_name);
    describe_row(draft, row, other_name);
    dlpk_error_set(error, DLPK_ERR_ARGUMENT,
                   "the images of a batch must have one size, but %s comes out as %dx%d and "
                   "%s as %dx%d; use a pipeline that fixes the size, such as 'resize(256) | "
                   "center_crop(224)', or a batch_size of 1",
                   first_name, first.width, first.height, other_name, other.width, other.height);
    if (view_count(draft) > 1)
        dlpk_error_prepend(error, "view %u: ", view);
    return DLPK_ERR_ARGUMENT;
}

/* Where memory ran out too, sizes that differ are the better explanation. */
static dlpk_status check_sizes(const dlpk_draft *draft, dlpk_error *error)
{
    for (uint32_t view = 0; view < view_count(draft); view++)
        if (draft->images[view].uneven)
            return refuse_uneven(draft, view, error);
    for (uint32_t view = 0; view < view_count(draft); view++)
        if (draft->recipe->outputs.image && !draft->images[view].tensor)
            return dlpk_fail_memory(error);
    return DLPK_OK;
}

static dlpk_status report(const dlpk_error *failure, dlpk_error *error)
{
    if (error)
        *error = *failure;
    return failure->status;
}

static dlpk_status judge_decoding(dlpk_draft *draft, dlpk_outcome outcome, dlpk_error *error)
{
    uint32_t first = outcome.first->row;
    dlpk_error failure = outcome.first->error;
    if (!dlpk_draft_replace_row(draft, first, failure.status, &failure)) {
        dlpk_draft_name_row(draft, first, &failure);
        return report(&failure, error);
    }
    /* A row that gets no stand-in here fails again, and is then the first. */
    for (uint32_t row = first + 1; row < draft->row_count; row++)
        dlpk_draft_replace_row(draft, row, outcome.statuses[row], NULL);
    return DLPK_NOT_READY;
}

dlpk_status dlpk_draft_judge(dlpk_draft *draft, dlpk_error *error)
{
    dlpk_outcome outcome = draft->recipe->backend.ops->finish(draft->flight);
    uint32_t unread = draft->failure.row, undecoded = outcome.first->row;
    if (unread == DLPK_NO_ROW) {
        /* Where sizes differ, chance decided which rows were decoded, so that goes first. */
        DLPK_TRY(check_sizes(draft, error));
        return undecoded == DLPK_NO_ROW ? DLPK_OK : judge_decoding(draft, outcome, error);
    }
    if (undecoded < unread && draft->recipe->on_error == DLPK_ON_ERROR_RAISE)
        return judge_decoding(draft, outcome, error);
    return report(&draft->failure.error, error);
}

dlpk_status dlpk_draft_deliver(dlpk_draft *draft, dlpk_batch **out, dlpk_error *error)
{
    uint32_t views = draft->recipe->outputs.image ? view_count(draft) : 0;
    for (uint32_t view = 0; view < views; view++)
        DLPK_TRY(dlpk_images_settle(&draft->images[view], error));
    for (dlpk_images *images = draft->images; images < draft->images + views; images++)
        draft->batch->tensors[images->rendition->image_at] = dlpk_images_take(images);
    *out = draft->batch;
    draft->batch = NULL;
    return DLPK_OK;
}

void dlpk_draft_drop(dlpk_draft *draft)
{
    for (uint32_t view = 0; view < view_count(draft); view++)
        dlpk_tensor_release(dlpk_images_take(&draft->images[view]));
    dlpk_batch_release(draft->batch);
    draft->batch = NULL;
}
