/* What the annotated*.c files share. Parsers use annotated.h. */
#ifndef DLPK_PACK_SOURCES_ANNOTATED_ANNOTATED_TABLE_H
#define DLPK_PACK_SOURCES_ANNOTATED_ANNOTATED_TABLE_H

#include "pack/sources/annotated/annotated.h"
#include "pack/sources/text/name_map.h"

/* What one call of dlpk_annotated_append gave. */
typedef struct dlpk_piece {
    struct dlpk_piece *next;
    size_t field, size;
    uint8_t data[];
} dlpk_piece;

typedef struct dlpk_further_field {
    dlpk_field_spec spec;
    dlpk_field parsed;
} dlpk_further_field;

typedef struct dlpk_named_class {
    const char *name;
    int64_t id;
    int64_t number; /* as the parser knows it */
} dlpk_named_class;

struct dlpk_annotated {
    dlpk_source base;
    const dlpk_tree *tree;
    const dlpk_source_options *options;
    const dlpk_listener *listener; /* until the table is finished */
    dlpk_annotated_traits traits;
    dlpk_finder *finder;
    dlpk_arena arena;

    dlpk_entry **by_file;
    dlpk_buffer entries;  /* pointers to those with an image: in the end, the samples */
    dlpk_name_map absent; /* the others */
    const char *first_absent;
    const dlpk_tree_file *first_absent_near;

    dlpk_buffer further;  /* of dlpk_further_field */
    dlpk_buffer metadata; /* of dlpk_metadata */
    dlpk_buffer classes;  /* pointers to dlpk_named_class */
    dlpk_name_map class_by_name;
    bool classes_declared;

    /* Set when it is finished. The further fields come last, and the mask just before them. */
    dlpk_buffer fields; /* of dlpk_field_spec */
    size_t first_further;
    bool has_masks, wide_masks;
    size_t *wrapping; /* by root: how much of a path its key leaves out */
};

static inline dlpk_entry **dlpk_table_entries(const dlpk_annotated *table, size_t *count)
{
    *count = table->entries.size / sizeof(void *);
    return (dlpk_entry **)table->entries.data;
}

static inline dlpk_further_field *dlpk_table_further(const dlpk_annotated *table, size_t *count)
{
    *count = table->further.size / sizeof(dlpk_further_field);
    return (dlpk_further_field *)table->further.data;
}

/* Whether an entry that got nothing for the field has an empty list rather than null. */
bool dlpk_table_defaults_to_empty(const dlpk_field *field);

/* Gives the source its classes, and the samples' labels their final numbers. */
dlpk_status dlpk_table_number_classes(dlpk_annotated *table, dlpk_error *error);

/* Adds the fields of the objects, in the order in which dlpk_table_read fills them. */
dlpk_status dlpk_table_add_object_fields(dlpk_annotated *table, dlpk_error *error);

/* The source's `read`. */
dlpk_status dlpk_table_read(const dlpk_source *source, uint64_t number, dlpk_source_sample *sample,
                            dlpk_error *error);

#endif
