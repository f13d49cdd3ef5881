#include "loader/weights.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/random.h"
#include "loader/collate.h"

/* About this many tickets are shared out, which leaves room for rounding. */
static const double all_tickets = 0x1p62;

static dlpk_status check_count(const dlpk_provider *provider, const dlpk_weights *weights,
                               dlpk_error *error)
{
    if (weights->weighting == DLPK_WEIGHTS_NONE || weights->weighting == DLPK_WEIGHTS_BALANCED) {
        if (!weights->values && weights->count == 0)
            return DLPK_OK;
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "weights are given, but the weighting takes none; use "
                         "DLPK_WEIGHTS_SAMPLES or DLPK_WEIGHTS_CLASSES");
    }
    bool by_class = weights->weighting == DLPK_WEIGHTS_CLASSES;
    uint64_t wanted = by_class ? provider->class_count : provider->sample_count;
    size_t given = weights->values ? weights->count : 0;
    if (given == wanted && given == weights->count)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "there are %zu weights, but the dataset has %" PRIu64
                     " %s; give one for each, selected or not",
                     given, wanted, by_class ? "classes" : "samples");
}

dlpk_status dlpk_weights_check(const dlpk_provider *provider, const dlpk_weights *weights,
                               dlpk_error *error)
{
    if ((unsigned)weights->weighting > DLPK_WEIGHTS_BALANCED)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT, "weighting is %d; use a DLPK_WEIGHTS_ constant",
                         (int)weights->weighting);
    DLPK_TRY(check_count(provider, weights, error));
    for (size_t i = 0; i < weights->count; i++) {
        double weight = weights->values[i];
        const char *fault = isnan(weight) ? "NaN" : weight < 0 ? "negative" : "infinite";
        if (!isfinite(weight) || weight < 0)
            return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                             "weights[%zu] is %s; every weight must be a finite number, 0 or more",
                             i, fault);
    }
    return DLPK_OK;
}

/* The field `label`, or else the only one that holds one class a sample. */
static dlpk_status find_class_field(const dlpk_provider *provider, size_t *out, dlpk_error *error)
{
    size_t found = 0;
    for (size_t i = 0; provider->class_count > 0 && i < provider->field_count; i++) {
        const dlpk_field *field = &provider->fields[i];
        if (field->meaning != DLPK_MEANING_CLASS || field->list_depth > 0 || field->ndim > 0)
            continue;
        *out = i;
        found++;
        if (strcmp(field->name, "label") == 0)
            return DLPK_OK;
    }
    if (found == 1)
        return DLPK_OK;
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "weights by class need one class a sample, but the dataset has %s; give a "
                     "weight for each sample instead",
                     found ? "several class fields and none is named 'label'" : "no such field");
}

static dlpk_status read_class(const dlpk_provider *provider, void *cursor, size_t field,
                              uint64_t sample, uint32_t *out, dlpk_error *error)
{
    const dlpk_field *about = &provider->fields[field];
    dlpk_value value = {0};
    DLPK_TRY(provider->ops->seek(cursor, &sample, error));
    DLPK_TRY(provider->ops->value(cursor, field, &value, error));
    int64_t number = value.is_null ? -1 : dlpk_integer_at(value.data, about->dtype, 0);
    if (number >= 0 && (uint64_t)number < provider->class_count) {
        *out = (uint32_t)number;
        return DLPK_OK;
    }
    char name[sizeof error->message / 2];
    provider->ops->describe(provider->context, sample, name, sizeof name);
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s: it has no class to be weighted by; leave such samples out with the "
                     "filter 'has(%s)'",
                     name, about->name);
}

static dlpk_status read_classes(const dlpk_provider *provider, const dlpk_samples *selected,
                                uint32_t *classes, dlpk_error *error)
{
    size_t field = 0;
    void *cursor;
    DLPK_TRY(find_class_field(provider, &field, error));
    DLPK_TRY(provider->ops->cursor_create(provider->context, &cursor, error));
    dlpk_status status = DLPK_OK;
    for (uint64_t i = 0; i < selected->count && status == DLPK_OK; i++)
        status =
            read_class(provider, cursor, field, dlpk_samples_at(selected, i), &classes[i], error);
    provider->ops->cursor_destroy(cursor);
    return status;
}

static dlpk_status weigh_by_class(const dlpk_provider *provider, const dlpk_samples *selected,
                                  const dlpk_weights *weights, double *out, dlpk_error *error)
{
    uint32_t *classes = dlpk_alloc(selected->count, sizeof *classes, error);
    uint64_t *sizes = dlpk_alloc_zeroed(provider->class_count, sizeof *sizes, error);
    dlpk_status status =
        classes && sizes ? read_classes(provider, selected, classes, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK) {
        for (uint64_t i = 0; i < selected->count; i++)
            sizes[classes[i]]++;
        for (uint64_t i = 0; i < selected->count; i++)
            out[i] = weights->weighting == DLPK_WEIGHTS_BALANCED ? 1 / (double)sizes[classes[i]]
                                                                 : weights->values[classes[i]];
    }
    free(classes);
    free(sizes);
    return status;
}

/* Gives each selected sample its weight. */
static dlpk_status weigh(const dlpk_provider *provider, const dlpk_samples *selected,
                         const dlpk_weights *weights, double *out, dlpk_error *error)
{
    if (weights->weighting != DLPK_WEIGHTS_SAMPLES)
        return weigh_by_class(provider, selected, weights, out, error);
    for (uint64_t i = 0; i < selected->count; i++)
        out[i] = weights->values[dlpk_samples_at(selected, i)];
    return DLPK_OK;
}

static dlpk_status share_tickets(const dlpk_samples *selected, const double *weights,
                                 dlpk_lottery *out, dlpk_error *error)
{
    double largest = 0, sum = 0;
    uint64_t holders = 0, tickets = 0;
    for (uint64_t i = 0; i < selected->count; i++) {
        largest = DLPK_MAX(largest, weights[i]);
        holders += weights[i] > 0;
    }
    if (holders == 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the weights of the selected samples are all zero, so none can be drawn; "
                         "give at least one of them a weight");
    out->holders.numbers = dlpk_alloc(holders, sizeof(uint64_t), error);
    out->ends = dlpk_alloc(holders, sizeof(uint64_t), error);
    if (!out->holders.numbers || !out->ends)
        return DLPK_ERR_MEMORY;

    /* Dividing by the largest first keeps the sum finite. */
    for (uint64_t i = 0; i < selected->count; i++)
        sum += weights[i] / largest;
    for (uint64_t i = 0; i < selected->count; i++) {
        if (weights[i] == 0)
            continue;
        uint64_t share = (uint64_t)(weights[i] / largest / sum * all_tickets);
        tickets += DLPK_MAX(share, 1);
        out->ends[out->holders.count] = tickets;
        out->holders.numbers[out->holders.count++] = dlpk_samples_at(selected, i);
    }
    return DLPK_OK;
}

dlpk_status dlpk_lottery_init(const dlpk_provider *provider, const dlpk_samples *selected,
                              const dlpk_weights *weights, dlpk_lottery *out, dlpk_error *error)
{
    *out = (dlpk_lottery){0};
    double *own = dlpk_alloc(selected->count, sizeof *own, error);
    dlpk_status status = own ? weigh(provider, selected, weights, own, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = share_tickets(selected, own, out, error);
    free(own);
    return status;
}

void dlpk_lottery_free(dlpk_lottery *lottery)
{
    free(lottery->holders.numbers);
    free(lottery->ends);
}

uint64_t dlpk_lottery_draw(const dlpk_lottery *lottery, uint64_t key)
{
    uint64_t count = lottery->holders.count, first = 0;
    uint64_t ticket = dlpk_random_below(&(dlpk_random){key}, lottery->ends[count - 1]);
    for (; count > 1; count -= count / 2) {
        if (lottery->ends[first + count / 2 - 1] <= ticket)
            first += count / 2;
    }
    return lottery->holders.numbers[first];
}
