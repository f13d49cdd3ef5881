/* One open pack: its header and footer, checked, and where its sections lie. */
#ifndef DLPK_FORMAT_VOLUME_H
#define DLPK_FORMAT_VOLUME_H

#include <stdatomic.h>

#include "format/dataset.h"
#include "format/layout.h"
#include "format/storage.h"

typedef struct dlpk_section {
    dlpk_section_entry entry;
    uint64_t offset;     /* in the file */
    uint64_t first_page; /* counted over all sections */
} dlpk_section;

struct dlpk_volume {
    dlpk_storage *storage;
    const dlpk_schema *schema;
    dlpk_checksum_fn *checksum;
    dlpk_header header;
    dlpk_summary summary;
    uint64_t sections_offset;
    /* The known sections by dlpk_section_slot, and after them the optional ones. */
    dlpk_section *sections;
    size_t section_count;
    uint64_t page_count; /* of them all */
    /* For a mapped file, a bit for each page that has passed its checksum. Nothing else changes. */
    _Atomic uint64_t *sound_pages;
    /* Its content id within the map. Those bits are void once someone has written over it. */
    const uint8_t *mapped_id;
};

/* What the files of one dataset share. The first one to be opened sets `schema` and `first`,
 * and later ones must agree with it. Those may be opened on many threads at once. The caller
 * destroys the schema. */
typedef struct dlpk_volume_context {
    dlpk_io io;
    dlpk_cpu cpu;
    dlpk_storage_budget budget;
    struct dlpk_remote *remote; /* for URLs */
    dlpk_schema *schema;
    const dlpk_volume *first;
} dlpk_volume_context;

/* `rank` counts the files listed before this one. A file that proves to be that part of the
 * first one's set is opened by a single read, of its footer, which vouches for its header. */
dlpk_status dlpk_volume_open(const char *path, size_t rank, dlpk_volume_context *context,
                             dlpk_volume **out, dlpk_error *error);
void dlpk_volume_close(dlpk_volume *volume);

/* Frees what a volume holds, but not the struct. */
void dlpk_volume_free(dlpk_volume *volume);

/* Gives the volume the schema of `first`, and the header that part `number` of its set has. */
dlpk_status dlpk_volume_presume_header(dlpk_volume *volume, const dlpk_volume *first,
                                       uint32_t number, dlpk_error *error);

/* The second half of opening, for a volume that has its storage, schema, checksum and header. */
dlpk_status dlpk_volume_read_footer(dlpk_volume *volume, dlpk_error *error);

/* Finds the header's copy by way of the footer, and does not check it. */
dlpk_status dlpk_spare_header_read(const dlpk_storage *storage, dlpk_buffer *out,
                                   dlpk_error *error);

/* Reads and checks the header alone, which a cut file still has. `bytes` then holds all of it. */
dlpk_status dlpk_header_read(const dlpk_storage *storage, dlpk_header *out, dlpk_span *bytes,
                             dlpk_error *error);

/* Fills in the magic, the size and the checksum, and makes `out` the header with its schema. */
dlpk_status dlpk_header_encode(dlpk_header *header, const dlpk_schema *schema, dlpk_buffer *out,
                               dlpk_error *error);

#endif
