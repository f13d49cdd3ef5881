/* What a pack's samples are made of: fields, classes and metadata. docs/fields.md lists the types.
 */
#ifndef DLPK_FORMAT_SCHEMA_H
#define DLPK_FORMAT_SCHEMA_H

#include "base/memory.h"

#define DLPK_MAX_FIELDS 4096
#define DLPK_MAX_CLASSES (1U << 24)
#define DLPK_MAX_OBJECTS (1U << 20)
#define DLPK_MAX_PARTS (1U << 20)
#define DLPK_MAX_KEY_SIZE 65536
#define DLPK_MAX_SAMPLE_SIZE (16ULL << 30)

/* The entry of a pack whose keys are no names of files, so that unpacking adds an extension. */
#define DLPK_BARE_KEYS ((dlpk_metadata){"keys", "bare"})

typedef struct dlpk_schema_spec {
    const dlpk_field_spec *fields; /* a group of "" means none, whatever the default */
    size_t field_count;
    const char *const *classes; /* without any, a class field may hold any number */
    const int64_t *class_ids;   /* may be NULL */
    size_t class_count;
    const dlpk_metadata *metadata;
    size_t metadata_count;
} dlpk_schema_spec;

/* How a field is stored. Each value has a small cell, kept in its record and again in a column,
 * and may have blobs, kept in the record alone. */
typedef enum dlpk_placement {
    DLPK_PLACED_IN_CELL = 0,  /* the cell is the value, so reading it touches no chunk */
    DLPK_PLACED_IN_BLOB = 1,  /* the cell is empty */
    DLPK_PLACED_AS_IMAGE = 2, /* the cell describes the image, and three blobs follow */
} dlpk_placement;

#define DLPK_CELL_VARIES UINT64_MAX

typedef struct dlpk_field_layout {
    dlpk_placement placement;
    uint64_t cell_size; /* DLPK_CELL_VARIES unless all cells have one size and none is null */
    size_t leader;      /* the first field of its group; itself if it is in none */
    char *type;         /* owns dlpk_field's `type` */
} dlpk_field_layout;

/* Never changes once made, so threads may share it. Owns all that it points to. */
typedef struct dlpk_schema {
    dlpk_field *fields;
    dlpk_field_layout *layouts;
    size_t field_count;
    const char **classes;
    int64_t *class_ids; /* always filled */
    size_t class_count;
    dlpk_metadata *metadata;
    size_t metadata_count;
    dlpk_buffer encoded; /* as in a pack's header */
    size_t shared_size;  /* how much of that the files of one dataset must have in common */
} dlpk_schema;

/* Fails with DLPK_ERR_ARGUMENT or DLPK_ERR_LIMIT, naming the field. Copies what it needs. */
dlpk_status dlpk_schema_create(const dlpk_schema_spec *spec, dlpk_schema **out, dlpk_error *error);

/* The same from a header's bytes. Fails with DLPK_ERR_CORRUPT. */
dlpk_status dlpk_schema_decode(const uint8_t *data, size_t size, dlpk_schema **out,
                               dlpk_error *error);
void dlpk_schema_destroy(dlpk_schema *schema);

/* Whether batches and filters use this name themselves. */
bool dlpk_field_name_is_reserved(const char *name);

/* Finds a field's number, or fails with DLPK_ERR_RANGE and suggests the nearest name. */
dlpk_status dlpk_schema_find(const dlpk_schema *schema, const char *name, size_t *out,
                             dlpk_error *error);

/* NULL if there is no such key. */
const char *dlpk_schema_metadata(const dlpk_schema *schema, const char *key);

#endif
