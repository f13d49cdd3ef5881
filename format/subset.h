/* The samples of a dataset that a command goes through: all, or those that a filter selects. */
#ifndef DLPK_FORMAT_SUBSET_H
#define DLPK_FORMAT_SUBSET_H

#include "dlpk.h"

typedef struct dlpk_subset {
    dlpk_dataset *dataset;
    uint64_t *indices; /* NULL for all; the caller frees it */
    uint64_t count;
} dlpk_subset;

/* `filter` may be NULL. */
static inline dlpk_status dlpk_subset_choose(dlpk_dataset *dataset, const char *filter,
                                             dlpk_subset *out, dlpk_error *error)
{
    *out = (dlpk_subset){.dataset = dataset, .count = dlpk_sample_count(dataset)};
    return filter ? dlpk_select(dataset, filter, &out->indices, &out->count, error) : DLPK_OK;
}

static inline uint64_t dlpk_subset_at(const dlpk_subset *subset, uint64_t position)
{
    return subset->indices ? subset->indices[position] : position;
}

#endif
