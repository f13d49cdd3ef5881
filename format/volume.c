#include "format/volume.h"

#include <inttypes.h>

#include "format/head.h"
#include "format/remote/remote.h"

static dlpk_status fail_damaged(const dlpk_storage *storage, const char *what, dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CORRUPT, "%s: %s" DLPK_DAMAGE_REMEDY, storage->name, what);
}

/* ---- Header ---------------------------------------------------------------------------------- */

static dlpk_status check_magic(const dlpk_storage *storage, dlpk_header *out, dlpk_error *error)
{
    if (storage->size == 0)
        return fail_damaged(storage, "the file is empty", error);
    dlpk_range start = {0, DLPK_MIN(storage->size, sizeof *out)};
    DLPK_TRY(dlpk_storage_read(storage, start, out, error));
    if (memcmp(out->magic, DLPK_PARTIAL_MAGIC, DLPK_MAGIC_SIZE) == 0 &&
        start.size >= DLPK_MAGIC_SIZE)
        return dlpk_fail(error, DLPK_ERR_CORRUPT,
                         "%s: this is an unfinished build; finish it with 'dlpack build --resume'",
                         storage->name);
    if (memcmp(out->magic, DLPK_MAGIC, DLPK_MIN(start.size, DLPK_MAGIC_SIZE)) != 0)
        return dlpk_fail(error, DLPK_ERR_CORRUPT,
                         "%s: this is not a dlpack file; make one with 'dlpack build', or if it "
                         "was one, try 'dlpack repair'",
                         storage->name);
    if (start.size < sizeof *out)
        return fail_damaged(storage, "the file is cut short within its header", error);
    return DLPK_OK;
}

dlpk_status dlpk_header_read(const dlpk_storage *storage, dlpk_header *out, dlpk_span *bytes,
                             dlpk_error *error)
{
    DLPK_TRY(check_magic(storage, out, error));
    if (out->size < sizeof *out || out->size > storage->size)
        return fail_damaged(storage, "the file is cut short, or its header is damaged", error);
    DLPK_TRY(dlpk_storage_acquire(storage, (dlpk_range){0, out->size}, bytes, error));
    if (dlpk_header_checksum(bytes->data, out->size) != out->checksum ||
        memcmp(bytes->data, out, sizeof *out) != 0) /* two reads over a network may differ */
        return fail_damaged(storage, "its header is damaged", error);

    if (out->version > DLPK_FORMAT_VERSION)
        return dlpk_fail(error, DLPK_ERR_VERSION,
                         "%s: format version %u needs a newer dlpack; upgrade it", storage->name,
                         out->version);
    if (out->required_features != 0)
        return dlpk_fail(error, DLPK_ERR_VERSION,
                         "%s: it needs a newer dlpack for its features %#" PRIx64 "; upgrade it",
                         storage->name, out->required_features);
    if (out->version == 0 || out->part_count > DLPK_MAX_PARTS || out->part_interleaved > 1 ||
        out->part_number >= DLPK_MAX(out->part_count, 1))
        return fail_damaged(storage, "its header is malformed", error);
    return DLPK_OK;
}

dlpk_status dlpk_header_encode(dlpk_header *header, const dlpk_schema *schema, dlpk_buffer *out,
                               dlpk_error *error)
{
    memcpy(header->magic, DLPK_MAGIC, sizeof header->magic);
    header->size = sizeof *header + schema->encoded.size;
    out->size = 0;
    DLPK_TRY(dlpk_buffer_append(out, header, sizeof *header, error));
    DLPK_TRY(dlpk_buffer_append(out, schema->encoded.data, schema->encoded.size, error));
    header->checksum = dlpk_header_checksum(out->data, out->size);
    memcpy(out->data, header, sizeof *header);
    return DLPK_OK;
}

static bool same_fields(const dlpk_schema *a, const dlpk_schema *b)
{
    bool same = a->field_count == b->field_count;
    for (size_t i = 0; same && i < a->field_count; i++)
        same = strcmp(a->fields[i].name, b->fields[i].name) == 0 &&
               strcmp(a->fields[i].type, b->fields[i].type) == 0 &&
               a->layouts[i].placement == b->layouts[i].placement &&
               a->layouts[i].leader == b->layouts[i].leader;
    return same;
}

static dlpk_status adopt_schema(dlpk_volume *volume, const dlpk_span *header,
                                dlpk_volume_context *context, dlpk_error *error)
{
    const uint8_t *data = header->data + sizeof(dlpk_header);
    size_t size = header->range.size - sizeof(dlpk_header);
    const dlpk_schema *first = volume->schema = context->first ? context->schema : NULL;
    const char *name = volume->storage->name;
    if (first && size > first->shared_size &&
        memcmp(data, first->encoded.data, first->shared_size) == 0)
        return DLPK_OK;

    dlpk_schema *schema;
    dlpk_status status = dlpk_schema_decode(data, size, &schema, error);
    if (status != DLPK_OK) {
        dlpk_error_prepend(error, "%s: ", name);
        if (status == DLPK_ERR_CORRUPT)
            dlpk_error_append(error, DLPK_DAMAGE_REMEDY);
        return status;
    }
    if (!first) {
        volume->schema = context->schema = schema;
        context->first = volume;
        return DLPK_OK;
    }
    bool fields_agree = same_fields(first, schema);
    dlpk_schema_destroy(schema);
    return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                     "%s: its %s differ from those of %s; open them apart, or build both %s", name,
                     fields_agree ? "classes" : "fields", context->first->storage->name,
                     fields_agree ? "with the same --classes" : "in the same way");
}

/* ---- Footer ---------------------------------------------------------------------------------- */

/* The footer and the trailer that this version writes. */
static uint64_t usual_tail_size(size_t field_count)
{
    return sizeof(dlpk_footer) + sizeof(dlpk_trailer) +
           (dlpk_section_slot_count(field_count) + 1) * sizeof(dlpk_section_entry);
}

/* Leaves the footer in `bytes`, which usually takes one read. */
static dlpk_status read_footer(const dlpk_storage *storage, size_t field_count, dlpk_footer *footer,
                               dlpk_span *bytes, dlpk_error *error)
{
    const char *cut = "the file is cut short, or its end is damaged";
    dlpk_trailer trailer;
    uint64_t tail_size = DLPK_MIN(usual_tail_size(field_count), storage->size);
    uint64_t end = storage->size - sizeof trailer;
    if (storage->size < sizeof trailer)
        return fail_damaged(storage, cut, error);
    DLPK_TRY(dlpk_storage_acquire(storage, (dlpk_range){storage->size - tail_size, tail_size},
                                  bytes, error));
    memcpy(&trailer, bytes->data + tail_size - sizeof trailer, sizeof trailer);
    if (memcmp(trailer.magic, DLPK_END_MAGIC, sizeof trailer.magic) != 0)
        return fail_damaged(storage, cut, error);

    dlpk_range range = {trailer.footer_offset, sizeof *footer};
    bool is_usual = range.offset == bytes->range.offset;
    if (!dlpk_fits(range.offset, range.size, end))
        return fail_damaged(storage, "its footer is damaged", error);
    if (!is_usual)
        DLPK_TRY(dlpk_storage_acquire(storage, range, bytes, error));
    memcpy(footer, bytes->data, sizeof *footer);
    range.size = end - range.offset;
    if (footer->frame.size != range.size ||
        dlpk_frame_tag(&footer->frame, range.offset) != DLPK_TAG_FOOTER)
        return fail_damaged(storage, "its footer is damaged", error);
    if (!is_usual)
        DLPK_TRY(dlpk_storage_acquire(storage, range, bytes, error));
    bytes->range = range;
    if (dlpk_frame_checksum(bytes->data, range.size, range.offset) != footer->frame.checksum ||
        memcmp(bytes->data, footer, sizeof *footer) != 0)
        return fail_damaged(storage, "its footer is damaged", error);
    return DLPK_OK;
}

static bool holds(uint64_t size, uint64_t count, uint64_t entry_size)
{
    uint64_t product;
    return !__builtin_mul_overflow(count, entry_size, &product) && product == size;
}

static bool size_suits_kind(const dlpk_volume *volume, const dlpk_section_entry *entry)
{
    uint64_t samples = volume->summary.samples;
    uint64_t cell_size = dlpk_column_cell_size(volume->schema, entry->column);
    switch (entry->kind) {
    case DLPK_SECTION_LOCATORS:
        return holds(entry->size, samples + 1, sizeof(dlpk_locator));
    case DLPK_SECTION_CHUNKS:
        return holds(entry->size, volume->summary.chunks + 1, sizeof(dlpk_chunk_entry));
    case DLPK_SECTION_ENDS:
        return holds(entry->size, cell_size == DLPK_CELL_VARIES ? samples + 1 : 0, 8);
    case DLPK_SECTION_CELLS:
        return cell_size == DLPK_CELL_VARIES || holds(entry->size, samples, cell_size);
    default:
        return holds(entry->size, samples, 8);
    }
}

/* Where a section goes in the volume's table, or NULL if it should not exist. */
static dlpk_section *place_section(dlpk_volume *volume, const dlpk_section_entry *entry,
                                   size_t *next_unknown)
{
    if (entry->kind == 0 || (entry->kind == DLPK_SECTION_SPARE_HEADER &&
                             (entry->column != 0 || entry->size != volume->header.size)))
        return NULL;
    if (entry->kind > DLPK_SECTION_CELLS)
        return *next_unknown < volume->section_count ? &volume->sections[(*next_unknown)++] : NULL;
    size_t last_column = entry->kind >= DLPK_SECTION_ENDS ? volume->schema->field_count : 0;
    if (entry->column > last_column || !size_suits_kind(volume, entry))
        return NULL;
    dlpk_section *section = &volume->sections[dlpk_section_slot(entry->kind, entry->column)];
    return section->entry.kind == 0 ? section : NULL;
}

static uint64_t stored_size(const dlpk_section_entry *entry)
{
    return DLPK_ROUND_UP(entry->size, 8) +
           DLPK_DIV_UP(entry->size, DLPK_PAGE_SIZE) * DLPK_CHECKSUM_SIZE;
}

/* The sections must fill the file up to the footer. The table has one slot for each entry, so once
 * all are placed, none of the known ones is missing. */
static bool place_sections(dlpk_volume *volume, const dlpk_span *footer)
{
    size_t next_unknown = dlpk_section_slot_count(volume->schema->field_count);
    uint64_t offset = volume->sections_offset, end = footer->range.offset;
    for (size_t i = 0; i < volume->section_count; i++) {
        dlpk_section_entry entry;
        memcpy(&entry, footer->data + sizeof(dlpk_footer) + i * sizeof entry, sizeof entry);
        dlpk_section *section = place_section(volume, &entry, &next_unknown);
        if (!section || !dlpk_fits(offset, entry.size, end))
            return false;
        *section = (dlpk_section){entry, offset, volume->page_count};
        offset += stored_size(&entry);
        volume->page_count += DLPK_DIV_UP(entry.size, DLPK_PAGE_SIZE);
    }
    return offset == end;
}

static dlpk_status adopt_footer(dlpk_volume *volume, const dlpk_footer *footer,
                                const dlpk_span *bytes, dlpk_error *error)
{
    const dlpk_storage *storage = volume->storage;
    if (footer->section_count < dlpk_section_slot_count(volume->schema->field_count) ||
        footer->section_count > (bytes->range.size - sizeof *footer) / sizeof(dlpk_section_entry) ||
        footer->sample_count > storage->size || footer->chunk_count > footer->sample_count ||
        footer->sections_offset < volume->header.size + sizeof(dlpk_frame) ||
        footer->sections_offset % 8 != 0)
        return fail_damaged(storage, "its footer is malformed", error);
    volume->summary = (dlpk_summary){footer->sample_count, footer->chunk_count, storage->size,
                                     footer->content_id, footer->totals};
    volume->sections_offset = footer->sections_offset;
    volume->section_count = footer->section_count;
    volume->sections = dlpk_alloc_zeroed(volume->section_count, sizeof(dlpk_section), error);
    if (!volume->sections)
        return DLPK_ERR_MEMORY;

    volume->page_count = 0;
    if (!place_sections(volume, bytes))
        return fail_damaged(storage, "its footer is malformed", error);
    return DLPK_OK;
}

dlpk_status dlpk_volume_read_footer(dlpk_volume *volume, dlpk_error *error)
{
    dlpk_footer footer;
    dlpk_span bytes = {0};
    dlpk_status status =
        read_footer(volume->storage, volume->schema->field_count, &footer, &bytes, error);
    if (status == DLPK_OK && footer.header_checksum != volume->header.checksum)
        status =
            fail_damaged(volume->storage, "its header and footer come from different packs", error);
    if (status == DLPK_OK)
        status = adopt_footer(volume, &footer, &bytes, error);
    dlpk_span_release(&bytes);
    return status;
}

/* ---- The spare header ------------------------------------------------------------------------ */

/* The header has a checksum of its own, so those of the pages are not needed. */
static dlpk_status gather_pages(const dlpk_storage *storage, uint64_t offset, uint64_t size,
                                dlpk_buffer *out, dlpk_error *error)
{
    if (!dlpk_fits(offset, size, storage->size))
        return fail_damaged(storage, "its footer is malformed", error);
    DLPK_TRY(dlpk_buffer_reserve(out, size, error));
    for (out->size = 0; out->size < size; offset += DLPK_PAGE_SIZE + DLPK_CHECKSUM_SIZE) {
        dlpk_range page = {offset, DLPK_MIN(size - out->size, DLPK_PAGE_SIZE)};
        DLPK_TRY(dlpk_storage_read(storage, page, out->data + out->size, error));
        out->size += page.size;
    }
    return DLPK_OK;
}

static dlpk_status find_spare_header(const dlpk_storage *storage, dlpk_span *bytes,
                                     dlpk_buffer *out, dlpk_error *error)
{
    dlpk_footer footer;
    DLPK_TRY(read_footer(storage, 0, &footer, bytes, error));
    uint64_t offset = footer.sections_offset;
    uint64_t room = (bytes->range.size - sizeof footer) / sizeof(dlpk_section_entry);
    for (size_t i = 0; i < DLPK_MIN(footer.section_count, room); i++) {
        dlpk_section_entry entry;
        memcpy(&entry, bytes->data + sizeof footer + i * sizeof entry, sizeof entry);
        if (entry.kind == DLPK_SECTION_SPARE_HEADER)
            return gather_pages(storage, offset, entry.size, out, error);
        offset += stored_size(&entry);
    }
    return fail_damaged(storage, "it has no spare header", error);
}

dlpk_status dlpk_spare_header_read(const dlpk_storage *storage, dlpk_buffer *out, dlpk_error *error)
{
    dlpk_span bytes = {0};
    dlpk_status status = find_spare_header(storage, &bytes, out, error);
    dlpk_span_release(&bytes);
    return status;
}

/* ---- Opening --------------------------------------------------------------------------------- */

dlpk_status dlpk_volume_presume_header(dlpk_volume *volume, const dlpk_volume *first,
                                       uint32_t number, dlpk_error *error)
{
    dlpk_buffer bytes = {0};
    volume->schema = first->schema;
    volume->header = first->header;
    volume->header.part_number = number;
    dlpk_status status = dlpk_header_encode(&volume->header, first->schema, &bytes, error);
    dlpk_buffer_free(&bytes);
    return status;
}

static dlpk_status load(dlpk_volume *volume, size_t rank, dlpk_volume_context *context,
                        dlpk_span *bytes, dlpk_error *error)
{
    const dlpk_storage *storage = volume->storage;
    const dlpk_volume *first = context->first;
    if (first && rank < first->header.part_count) {
        dlpk_footer footer;
        DLPK_TRY(dlpk_volume_presume_header(volume, first, (uint32_t)rank, error));
        dlpk_status status =
            read_footer(storage, volume->schema->field_count, &footer, bytes, error);
        if (status == DLPK_OK && footer.header_checksum == volume->header.checksum)
            return adopt_footer(volume, &footer, bytes, error);
        if (status != DLPK_OK && status != DLPK_ERR_CORRUPT)
            return status;
    }
    DLPK_TRY(dlpk_header_read(storage, &volume->header, bytes, error));
    DLPK_TRY(adopt_schema(volume, bytes, context, error));
    return dlpk_volume_read_footer(volume, error);
}

static uint64_t footer_offset(const dlpk_volume *volume)
{
    uint64_t offset = volume->sections_offset;
    for (size_t i = 0; i < volume->section_count; i++)
        offset += stored_size(&volume->sections[i].entry);
    return offset;
}

static dlpk_status load_url(dlpk_volume *volume, const char *url, size_t rank,
                            dlpk_volume_context *context, dlpk_span *bytes, dlpk_error *error)
{
    DLPK_TRY(dlpk_remote_open(context->remote, url, &volume->storage, error));
    int doubts = 0;
    dlpk_status status;
    do { /* until the storage is described it keeps nothing, so any range does for the doubt */
        free(volume->sections);
        volume->sections = NULL;
        status = load(volume, rank, context, bytes, error);
    } while (status == DLPK_ERR_CORRUPT &&
             dlpk_storage_doubt(volume->storage, (dlpk_range){0}, &doubts));
    if (status == DLPK_OK)
        dlpk_remote_describe(volume->storage, volume->summary.content_id, volume->sections_offset,
                             footer_offset(volume));
    return status;
}

static dlpk_status load_file(dlpk_volume *volume, const char *path, size_t rank,
                             dlpk_volume_context *context, dlpk_span *bytes, dlpk_error *error)
{
    DLPK_TRY(dlpk_storage_open(path, &volume->storage, error));
    DLPK_TRY(load(volume, rank, context, bytes, error));
    DLPK_TRY(dlpk_storage_settle(volume->storage, context->io, &context->budget, error));
    if (!volume->storage->map)
        return DLPK_OK;
    volume->mapped_id =
        volume->storage->map + footer_offset(volume) + offsetof(dlpk_footer, content_id);
    volume->sound_pages =
        dlpk_alloc_zeroed(DLPK_DIV_UP(volume->page_count, 64), sizeof(uint64_t), error);
    return volume->sound_pages ? DLPK_OK : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_volume_open(const char *path, size_t rank, dlpk_volume_context *context,
                             dlpk_volume **out, dlpk_error *error)
{
    dlpk_volume *volume = dlpk_alloc_zeroed(1, sizeof *volume, error);
    if (!volume)
        return DLPK_ERR_MEMORY;
    dlpk_span bytes = {0};
    volume->checksum = dlpk_checksum_for(context->cpu);
    dlpk_status status = dlpk_is_url(path) ? load_url(volume, path, rank, context, &bytes, error)
                                           : load_file(volume, path, rank, context, &bytes, error);
    dlpk_span_release(&bytes);
    if (status == DLPK_OK)
        *out = volume;
    else
        dlpk_volume_close(volume);
    return status;
}

void dlpk_volume_free(dlpk_volume *volume)
{
    dlpk_storage_close(volume->storage);
    free(volume->sections);
    free((void *)volume->sound_pages);
}

void dlpk_volume_close(dlpk_volume *volume)
{
    if (volume)
        dlpk_volume_free(volume);
    free(volume);
}
