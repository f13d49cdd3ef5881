#include "loader/tools.h"

dlpk_status dlpk_tools_init(const dlpk_recipe *recipe, dlpk_tools *out, dlpk_error *error)
{
    *out = (dlpk_tools){.plans = dlpk_alloc(DLPK_MAX_VIEWS, sizeof(dlpk_plan), error)};
    if (!out->plans)
        return DLPK_ERR_MEMORY;
    const dlpk_provider *provider = &recipe->provider;
    DLPK_TRY(provider->ops->cursor_create(provider->context, &out->cursors[0], error));
    return recipe->backend.ops->worker_create(recipe->backend.context, &out->backend_worker, error);
}

void dlpk_tools_free(const dlpk_recipe *recipe, dlpk_tools *tools)
{
    if (tools->backend_worker)
        recipe->backend.ops->worker_destroy(tools->backend_worker);
    for (size_t tile = 0; tile < DLPK_MAX_TILES && tools->cursors[tile]; tile++)
        recipe->provider.ops->cursor_destroy(tools->cursors[tile]);
    for (size_t view = 0; view < DLPK_MAX_VIEWS; view++)
        dlpk_buffer_free(&tools->kept[view].survivors);
    dlpk_mask_tools_free(&tools->masks);
    dlpk_buffer_free(&tools->classes);
    dlpk_buffer_free(&tools->crowd);
    free(tools->plans);
}
