/* The samples that epochs are made of: what the filter, the indices and the weights leave. It is
 * settled before anything is ordered, and never changes; a setter makes another. With none of the
 * three it takes no memory for each sample. */
#ifndef DLPK_LOADER_SELECTION_H
#define DLPK_LOADER_SELECTION_H

#include "loader/weights.h"

/* The parts of a selection that a setter can replace. */
typedef enum dlpk_choice { DLPK_CHOICE_INDICES, DLPK_CHOICE_WEIGHTS, DLPK_CHOICES } dlpk_choice;

typedef struct dlpk_selection {
    dlpk_samples samples; /* at least one */
    dlpk_lottery lottery; /* all zeroes without weights */

    /* A saved state has these. Each is 0 where the option is not given. */
    uint64_t filter_fingerprint, fingerprints[DLPK_CHOICES];

    /* What the next selection is made from. */
    uint8_t *passing; /* a bit for each sample of the dataset; NULL without a filter */
    dlpk_weights weights;
} dlpk_selection;

/* Takes `filter`, `indices` and the weights from the options. */
dlpk_status dlpk_selection_create(const dlpk_provider *provider, const dlpk_loader_options *options,
                                  dlpk_selection **out, dlpk_error *error);
void dlpk_selection_destroy(dlpk_selection *selection);

/* A selection like `old` but for one choice. */
dlpk_status dlpk_selection_with_indices(const dlpk_provider *provider, const dlpk_selection *old,
                                        const uint64_t *indices, size_t count, dlpk_selection **out,
                                        dlpk_error *error);
dlpk_status dlpk_selection_with_weights(const dlpk_provider *provider, const dlpk_selection *old,
                                        const dlpk_weights *weights, dlpk_selection **out,
                                        dlpk_error *error);

static inline bool dlpk_selection_is_weighted(const dlpk_selection *selection)
{
    return selection->weights.weighting != DLPK_WEIGHTS_NONE;
}

/* The samples that can come in an epoch, and so may stand in for a damaged one. */
static inline const dlpk_samples *dlpk_selection_eligible(const dlpk_selection *selection)
{
    return dlpk_selection_is_weighted(selection) ? &selection->lottery.holders
                                                 : &selection->samples;
}

#endif
