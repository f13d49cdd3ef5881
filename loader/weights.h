/* Draws samples by weight. Weights become whole numbers of tickets once, by arithmetic that IEEE
 * 754 fixes to the bit, so every platform draws the same samples. Saved states rely on that. */
#ifndef DLPK_LOADER_WEIGHTS_H
#define DLPK_LOADER_WEIGHTS_H

#include "loader/provider.h"

/* As the caller gave them. */
typedef struct dlpk_weights {
    dlpk_weighting weighting;
    const double *values;
    size_t count;
} dlpk_weights;

/* Some samples of a dataset. Without `numbers` they are the first `count`. */
typedef struct dlpk_samples {
    uint64_t *numbers;
    uint64_t count;
} dlpk_samples;

static inline uint64_t dlpk_samples_at(const dlpk_samples *samples, uint64_t at)
{
    return samples->numbers ? samples->numbers[at] : at;
}

typedef struct dlpk_lottery {
    dlpk_samples holders; /* those whose weight is not zero */
    uint64_t *ends;       /* holder i has the tickets from ends[i - 1] up to ends[i] */
} dlpk_lottery;

/* Whether the weights suit the dataset, whatever is selected. */
dlpk_status dlpk_weights_check(const dlpk_provider *provider, const dlpk_weights *weights,
                               dlpk_error *error);

/* Takes checked weights and at least one sample. Free `out` even if this fails. */
dlpk_status dlpk_lottery_init(const dlpk_provider *provider, const dlpk_samples *selected,
                              const dlpk_weights *weights, dlpk_lottery *out, dlpk_error *error);
void dlpk_lottery_free(dlpk_lottery *lottery);

/* The sample that a random key wins. */
uint64_t dlpk_lottery_draw(const dlpk_lottery *lottery, uint64_t key);

#endif
