#include "loader/selection.h"

#include <inttypes.h>
#include <string.h>

#include "base/checksum.h"

/* Never 0, which stands for an option that is not given. */
static uint64_t fingerprint(const void *data, size_t size, uint64_t kind)
{
    return dlpk_checksum(data, size, kind) | 1;
}

/* NULL is copied as NULL. */
static dlpk_status duplicate(const void *data, size_t size, void **out, dlpk_error *error)
{
    *out = data ? dlpk_alloc(size, 1, error) : NULL;
    if (*out)
        memcpy(*out, data, size);
    return data && !*out ? DLPK_ERR_MEMORY : DLPK_OK;
}

static size_t bitmap_size(const dlpk_provider *provider)
{
    return DLPK_DIV_UP(provider->sample_count, 8);
}

static dlpk_status run_filter(const dlpk_provider *provider, const char *filter,
                              dlpk_selection *out, dlpk_error *error)
{
    if (!filter)
        return DLPK_OK;
    if (!provider->ops->select)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "only packs can be filtered; pack the samples");
    uint64_t *numbers, count;
    DLPK_TRY(provider->ops->select(provider->context, filter, &numbers, &count, error));
    out->passing = dlpk_alloc_zeroed(bitmap_size(provider), 1, error);
    for (uint64_t i = 0; out->passing && i < count; i++)
        out->passing[numbers[i] / 8] |= 1U << numbers[i] % 8;
    free(numbers);
    if (!out->passing)
        return DLPK_ERR_MEMORY;
    if (count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "none of the %" PRIu64
                         " samples passes the filter '%.1000s', which leaves "
                         "nothing to load; widen it",
                         provider->sample_count, filter);
    /* Of what it selects, so that it may be spelled in another way after a restart. */
    out->filter_fingerprint = fingerprint(out->passing, bitmap_size(provider), 0);
    return DLPK_OK;
}

static dlpk_status check_indices(const dlpk_provider *provider, const uint64_t *indices,
                                 size_t count, dlpk_error *error)
{
    if (!indices && count > 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "indices is NULL, but its count is %zu; give both or neither", count);
    if (indices && count == 0)
        return dlpk_fail(
            error, DLPK_ERR_ARGUMENT,
            "indices is empty, which leaves nothing to load; name at least one sample");
    for (size_t i = 0; i < count; i++)
        if (indices[i] >= provider->sample_count)
            return dlpk_fail(error, DLPK_ERR_RANGE,
                             "indices[%zu] is %" PRId64 ", but the dataset has %" PRIu64
                             " samples; use numbers from 0 to %" PRIu64,
                             i, (int64_t)indices[i], provider->sample_count,
                             provider->sample_count - 1);
    return DLPK_OK;
}

/* Counts the candidates that pass, and lists them unless `out` is NULL. */
static uint64_t sift(const dlpk_samples *candidates, const uint8_t *passing, uint64_t *out)
{
    uint64_t count = 0;
    for (uint64_t i = 0; i < candidates->count; i++) {
        uint64_t sample = dlpk_samples_at(candidates, i);
        bool passes = !passing || passing[sample / 8] >> sample % 8 & 1;
        if (passes && out)
            out[count] = sample;
        count += passes;
    }
    return count;
}

/* Follows the filter. */
static dlpk_status list_samples(const dlpk_provider *provider, const uint64_t *indices,
                                size_t count, dlpk_selection *out, dlpk_error *error)
{
    DLPK_TRY(check_indices(provider, indices, count, error));
    dlpk_samples candidates = {(uint64_t *)indices, indices ? count : provider->sample_count};
    if (!indices && !out->passing) {
        out->samples = candidates;
        return DLPK_OK;
    }
    out->samples.count = sift(&candidates, out->passing, NULL);
    if (out->samples.count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "none of the %zu indices passes the filter, which leaves nothing to load; "
                         "widen one of the two",
                         count);
    out->samples.numbers = dlpk_alloc(out->samples.count, sizeof(uint64_t), error);
    if (!out->samples.numbers)
        return DLPK_ERR_MEMORY;
    sift(&candidates, out->passing, out->samples.numbers);
    if (indices)
        out->fingerprints[DLPK_CHOICE_INDICES] = fingerprint(indices, count * sizeof *indices, 0);
    return DLPK_OK;
}

/* Follows the list of samples. */
static dlpk_status add_weights(const dlpk_provider *provider, const dlpk_weights *weights,
                               dlpk_selection *out, dlpk_error *error)
{
    DLPK_TRY(dlpk_weights_check(provider, weights, error));
    if (weights->weighting == DLPK_WEIGHTS_NONE)
        return DLPK_OK;
    size_t size = weights->count * sizeof(double);
    void *values;
    DLPK_TRY(duplicate(weights->values, size, &values, error));
    out->weights = (dlpk_weights){weights->weighting, values, weights->count};
    out->fingerprints[DLPK_CHOICE_WEIGHTS] = fingerprint(values, size, weights->weighting);
    return dlpk_lottery_init(provider, &out->samples, weights, &out->lottery, error);
}

static dlpk_status copy_filter(const dlpk_provider *provider, const dlpk_selection *old,
                               dlpk_selection *out, dlpk_error *error)
{
    void *passing;
    DLPK_TRY(duplicate(old->passing, bitmap_size(provider), &passing, error));
    out->passing = passing;
    out->filter_fingerprint = old->filter_fingerprint;
    return DLPK_OK;
}

static dlpk_status copy_samples(const dlpk_selection *old, dlpk_selection *out, dlpk_error *error)
{
    void *numbers;
    DLPK_TRY(
        duplicate(old->samples.numbers, old->samples.count * sizeof(uint64_t), &numbers, error));
    out->samples = (dlpk_samples){numbers, old->samples.count};
    out->fingerprints[DLPK_CHOICE_INDICES] = old->fingerprints[DLPK_CHOICE_INDICES];
    return DLPK_OK;
}

/* The last step of making a selection, whose earlier ones ended with `status`. */
static dlpk_status complete(const dlpk_provider *provider, dlpk_selection *made, dlpk_status status,
                            const dlpk_weights *weights, dlpk_selection **out, dlpk_error *error)
{
    if (status == DLPK_OK)
        status = add_weights(provider, weights, made, error);
    if (status == DLPK_OK)
        *out = made;
    else
        dlpk_selection_destroy(made);
    return status;
}

dlpk_status dlpk_selection_create(const dlpk_provider *provider, const dlpk_loader_options *options,
                                  dlpk_selection **out, dlpk_error *error)
{
    if (provider->sample_count == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the dataset has no samples to load; check what was packed");
    dlpk_selection *made = dlpk_alloc_zeroed(1, sizeof *made, error);
    dlpk_status status =
        made ? run_filter(provider, options->filter, made, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = list_samples(provider, options->indices, options->index_count, made, error);
    dlpk_weights weights = {options->weighting, options->weights, options->weight_count};
    return complete(provider, made, status, &weights, out, error);
}

dlpk_status dlpk_selection_with_indices(const dlpk_provider *provider, const dlpk_selection *old,
                                        const uint64_t *indices, size_t count, dlpk_selection **out,
                                        dlpk_error *error)
{
    dlpk_selection *made = dlpk_alloc_zeroed(1, sizeof *made, error);
    dlpk_status status = made ? copy_filter(provider, old, made, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = list_samples(provider, indices, count, made, error);
    return complete(provider, made, status, &old->weights, out, error);
}

dlpk_status dlpk_selection_with_weights(const dlpk_provider *provider, const dlpk_selection *old,
                                        const dlpk_weights *weights, dlpk_selection **out,
                                        dlpk_error *error)
{
    dlpk_selection *made = dlpk_alloc_zeroed(1, sizeof *made, error);
    dlpk_status status = made ? copy_filter(provider, old, made, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = copy_samples(old, made, error);
    return complete(provider, made, status, weights, out, error);
}

void dlpk_selection_destroy(dlpk_selection *selection)
{
    if (!selection)
        return;
    dlpk_lottery_free(&selection->lottery);
    free(selection->samples.numbers);
    free(selection->passing);
    free((void *)selection->weights.values);
    free(selection);
}
