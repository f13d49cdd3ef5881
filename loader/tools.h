/* What one of the loader's threads works with. */
#ifndef DLPK_LOADER_TOOLS_H
#define DLPK_LOADER_TOOLS_H

#include "loader/recipe.h"
#include "transform/labels/masks.h"

/* The objects that one view of a row keeps. Those of a tile end where the next one's start. */
typedef struct dlpk_kept_objects {
    dlpk_buffer survivors; /* of dlpk_survivor */
    size_t starts[DLPK_MAX_TILES + 1];
} dlpk_kept_objects;

typedef struct dlpk_tools {
    void *cursors[DLPK_MAX_TILES]; /* all but the first are made when a mosaic needs them */
    void *backend_worker;
    dlpk_meter meter;
    dlpk_plan *plans;           /* room for every view */
    dlpk_buffer classes, crowd; /* of a sample's objects, in the dtypes that filters take */
    dlpk_mask_tools masks;
    dlpk_kept_objects kept[DLPK_MAX_VIEWS];
} dlpk_tools;

/* Free `out` even if this fails. */
dlpk_status dlpk_tools_init(const dlpk_recipe *recipe, dlpk_tools *out, dlpk_error *error);
void dlpk_tools_free(const dlpk_recipe *recipe, dlpk_tools *tools);

static inline dlpk_survivor *dlpk_survivors_of(const dlpk_kept_objects *kept, int32_t tile)
{
    return (dlpk_survivor *)kept->survivors.data + kept->starts[tile];
}

#endif
