/* The first half of writing: a sample is checked, compressed and checksummed into a record. That
 * needs no writer, so any thread can do it; format/writer.h then appends the records. */
#ifndef DLPK_FORMAT_RECORD_H
#define DLPK_FORMAT_RECORD_H

#include "base/cpu.h"
#include "base/image.h"
#include "format/schema.h"

/* An image as a pack holds it. */
typedef struct dlpk_stored_image {
    dlpk_image_info info;
    const uint8_t *data; /* a file or, for DLPK_IMAGE_RAW, the pixels, never compressed here */
    size_t size;
    const uint8_t *index; /* the seek index; NULL and 0 without one */
    size_t index_size;
    const uint8_t *original; /* the source file, where `data` is another and it was kept; or NULL */
    size_t original_size;
    bool is_source; /* `data` is the source file, untouched */
    bool is_null;
} dlpk_stored_image;

/* An image field takes `image`, and every other field `value`. Of a value, `length` is needed
 * with two or more lists, and `shape` and `ndim` where the field's shape has a -1. */
typedef struct dlpk_record_value {
    dlpk_value value;
    dlpk_stored_image image;
} dlpk_record_value;

/* Start from all zeroes. Building into a used record reuses its memory. */
typedef struct dlpk_record {
    dlpk_buffer head; /* key, cells, and the sizes and checksums of the blobs */
    dlpk_buffer body; /* the blobs */
} dlpk_record;

void dlpk_record_free(dlpk_record *record);

/* Working memory for one thread. The schema must outlive it. */
typedef struct dlpk_record_builder dlpk_record_builder;

dlpk_status dlpk_record_builder_create(const dlpk_schema *schema, dlpk_cpu cpu,
                                       dlpk_record_builder **out, dlpk_error *error);
void dlpk_record_builder_destroy(dlpk_record_builder *builder);

/* Copies the key and one value for each field into `out`. A value that does not fit its field
 * gives DLPK_ERR_ARGUMENT (null, size, shape, offsets), DLPK_ERR_CONTENT (class, UTF-8, rows of a
 * group, coordinates that are not finite) or DLPK_ERR_LIMIT. The message names the field; the
 * caller puts the sample's name in front. */
dlpk_status dlpk_record_build(dlpk_record_builder *builder, const char *key,
                              const dlpk_record_value *values, dlpk_record *out, dlpk_error *error);

#endif
