/* The filter language, which docs/filters.md describes. dlpk_select runs it over a dataset. */
#ifndef DLPK_FORMAT_FILTER_H
#define DLPK_FORMAT_FILTER_H

#include "format/record.h"

/* Never changes once made, so threads may share it. */
typedef struct dlpk_filter dlpk_filter;

/* Mistakes fail with DLPK_ERR_ARGUMENT and their position. The schema must outlive the filter. */
dlpk_status dlpk_filter_create(const char *text, const dlpk_schema *schema, dlpk_filter **out,
                               dlpk_error *error);
void dlpk_filter_destroy(dlpk_filter *filter);

/* Whether it asks anything about an image. */
bool dlpk_filter_needs_images(const dlpk_filter *filter);

/* The sample under test. The filter asks only for what it needs, and keeps no answer. */
typedef struct dlpk_filter_sample {
    void *context;
    uint64_t index;
    /* Sets `data` and `size`. */
    dlpk_status (*key)(void *context, dlpk_value *out, dlpk_error *error);
    /* A checked value. Of a field that is DLPK_PLACED_IN_BLOB only `is_null` is looked at. */
    dlpk_status (*value)(void *context, size_t field, dlpk_value *out, dlpk_error *error);
    /* Sets `info` and `is_null`. */
    dlpk_status (*image)(void *context, size_t field, dlpk_stored_image *out, dlpk_error *error);
} dlpk_filter_sample;

dlpk_status dlpk_filter_test(const dlpk_filter *filter, const dlpk_filter_sample *sample,
                             bool *passes, dlpk_error *error);

#endif
