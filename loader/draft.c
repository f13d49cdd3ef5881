#include "loader/draft.h"

#include <string.h>

enum { NAME_SIZE = 800 };

dlpk_status dlpk_draft_init(const dlpk_recipe *recipe, dlpk_draft *out, dlpk_error *error)
{
    *out = (dlpk_draft){.recipe = recipe, .sizing = PTHREAD_MUTEX_INITIALIZER};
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

static const dlpk_allocator *allocator_of(const dlpk_recipe *recipe)
{
    return recipe->allocator.allocate ? &recipe->allocator : NULL;
}

static size_t batch_image_size(const dlpk_draft *draft)
{
    return draft->row_count * dlpk_recipe_image_size(draft->recipe, draft->width, draft->height);
}

static dlpk_status take_images(const dlpk_draft *draft, const dlpk_allocator *allocator,
                               dlpk_tensor **out, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    dlpk_tensor like =
        dlpk_recipe_image_tensor(recipe, draft->row_count, draft->width, draft->height);
    return dlpk_pool_take(recipe->outputs.image->pool, &like, batch_image_size(draft), allocator,
                          out, error);
}

static dlpk_status take_tensors(dlpk_draft *draft, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    for (size_t i = 0; i < recipe->outputs.count; i++) {
        const dlpk_output *output = &recipe->outputs.items[i];
        if (output->kind == DLPK_OUTPUT_IMAGE || dlpk_output_is_text(output))
            continue;
        size_t size;
        if (__builtin_mul_overflow(output->row_size, draft->row_count, &size))
            return dlpk_fail_memory(error);
        dlpk_tensor **tensor = &draft->batch->tensors[i];
        DLPK_TRY(dlpk_pool_take(output->pool, &output->like, size, NULL, tensor, error));
        (*tensor)->shape[0] = draft->row_count;
    }
    draft->width = recipe->width;
    draft->height = recipe->height;
    if (recipe->outputs.image && recipe->width) {
        dlpk_tensor *images;
        DLPK_TRY(take_images(draft, allocator_of(recipe), &images, error));
        draft->images = images;
    }
    return DLPK_OK;
}

dlpk_status dlpk_draft_open(dlpk_draft *draft, dlpk_turn turn, uint64_t serial, dlpk_error *error)
{
    draft->turn = turn;
    draft->serial = serial;
    draft->row_count = dlpk_order_rows(&draft->recipe->order, turn);
    memset(draft->rows, 0, draft->row_count * sizeof *draft->rows);
    draft->batch = dlpk_batch_create(draft->row_count, draft->recipe->outputs.count, error);
    dlpk_status status = draft->batch ? take_tensors(draft, error) : DLPK_ERR_MEMORY;
    if (status != DLPK_OK)
        dlpk_draft_drop(draft);
    return status;
}

void dlpk_draft_begin(dlpk_draft *draft)
{
    /* A stand-in need not have the size of the image that it replaces. */
    if (!draft->recipe->width) {
        dlpk_tensor_release(atomic_exchange(&draft->images, NULL));
        draft->width = draft->height = 0;
    }
    draft->failure.row = DLPK_NO_ROW;
    draft->recipe->backend.ops->begin(draft->flight, draft->row_count);
}

/* The caller's allocator may not be called on this thread, so the memory is our own. If there is
 * none, dlpk_draft_judge says so, unless the sizes differ, which is then the better explanation. */
static dlpk_tensor *settle_size(dlpk_draft *draft, int32_t width, int32_t height)
{
    pthread_mutex_lock(&draft->sizing);
    dlpk_tensor *images = draft->images;
    if (!draft->width) {
        draft->width = width;
        draft->height = height;
        if (take_images(draft, NULL, &images, NULL) == DLPK_OK)
            draft->images = images;
    }
    pthread_mutex_unlock(&draft->sizing);
    return images;
}

void *dlpk_draft_image_row(dlpk_draft *draft, uint32_t row, int32_t width, int32_t height)
{
    draft->rows[row].width = width;
    draft->rows[row].height = height;
    dlpk_tensor *images = draft->images;
    if (!images)
        images = settle_size(draft, width, height);
    if (!images || width != draft->width || height != draft->height)
        return NULL;
    return (uint8_t *)images->data +
           row * (size_t)images->strides[0] * dlpk_dtype_size(images->dtype);
}

void dlpk_draft_submit(dlpk_draft *draft)
{
    const dlpk_recipe *recipe = draft->recipe;
    if (recipe->backend.ops->submit)
        recipe->backend.ops->submit(draft->flight);
    for (size_t i = 0; i < recipe->outputs.count && draft->failure.row == DLPK_NO_ROW; i++) {
        if (!draft->cells[i])
            continue;
        const dlpk_output *output = &recipe->outputs.items[i];
        dlpk_tensor **tensor = &draft->batch->tensors[i];
        dlpk_tensor_release(*tensor); /* of an earlier round */
        *tensor = NULL;
        dlpk_error error;
        if (dlpk_collate_text(output, draft->cells[i], draft->row_count,
                              dlpk_holds_text_lists(recipe, output), tensor, &error) != DLPK_OK)
            dlpk_failure_record(&draft->failure, 0, &error);
    }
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

static dlpk_status check_sizes(const dlpk_draft *draft, dlpk_error *error)
{
    if (draft->recipe->width || !draft->recipe->outputs.image)
        return DLPK_OK;
    const dlpk_draft_row *first = &draft->rows[0];
    for (uint32_t row = 1; row < draft->row_count; row++) {
        const dlpk_draft_row *other = &draft->rows[row];
        if (other->width == first->width && other->height == first->height)
            continue;
        char first_name[NAME_SIZE], other_name[NAME_SIZE];
        describe_row(draft, 0, first_name);
        describe_row(draft, row, other_name);
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the images of a batch must have one size, but %s comes out as %dx%d and "
                         "%s as %dx%d; use a pipeline that fixes the size, such as 'resize(256) | "
                         "center_crop(224)', or a batch_size of 1",
                         first_name, first->width, first->height, other_name, other->width,
                         other->height);
    }
    return draft->images ? DLPK_OK : dlpk_fail_memory(error);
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

/* Only now is the size known on a thread that may call the allocator. */
static dlpk_status move_to_allocator(dlpk_draft *draft, dlpk_error *error)
{
    dlpk_tensor *ours = draft->images, *theirs;
    DLPK_TRY(take_images(draft, allocator_of(draft->recipe), &theirs, error));
    memcpy(theirs->data, ours->data, batch_image_size(draft));
    dlpk_tensor_release(ours);
    draft->images = theirs;
    return DLPK_OK;
}

dlpk_status dlpk_draft_deliver(dlpk_draft *draft, dlpk_batch **out, dlpk_error *error)
{
    const dlpk_recipe *recipe = draft->recipe;
    if (recipe->outputs.image) {
        if (!recipe->width && allocator_of(recipe))
            DLPK_TRY(move_to_allocator(draft, error));
        draft->batch->tensors[recipe->outputs.image - recipe->outputs.items] =
            atomic_exchange(&draft->images, NULL);
    }
    *out = draft->batch;
    draft->batch = NULL;
    return DLPK_OK;
}

void dlpk_draft_drop(dlpk_draft *draft)
{
    dlpk_tensor_release(atomic_exchange(&draft->images, NULL));
    dlpk_batch_release(draft->batch);
    draft->batch = NULL;
}
