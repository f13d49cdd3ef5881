/* Runs a filter over a dataset's columns. It goes through each file in the order on disk, so that
 * every column is read once from front to back. */
#include "format/columns.h"
#include "format/filter.h"
#include "format/reader.h"
#include "format/value.h"

enum { BLOCK_PLACES = 512, MAX_BLOCK_CELL = 16 };

/* A block's worth of one column of small cells, read when the filter first asks for one. */
typedef struct cell_block {
    uint64_t end_place; /* 0 while it holds nothing of this file */
    uint8_t cells[BLOCK_PLACES * MAX_BLOCK_CELL];
} cell_block;

typedef struct scan {
    const dlpk_schema *schema;
    const dlpk_volume *volume;
    uint64_t place, first_place, end_place; /* the sample at hand, and its block */
    dlpk_page_cache pages;
    dlpk_record_reader reader;
    bool reader_used;
    cell_block **blocks; /* by field */
} scan;

static dlpk_status read_cell(scan *s, size_t column, dlpk_cell *out, dlpk_error *error)
{
    s->reader_used = true;
    return dlpk_cell_read(s->volume, &s->pages, column, s->place, &s->reader.arena, out, error);
}

static dlpk_status read_small_cell(scan *s, size_t field, const uint8_t **out, dlpk_error *error)
{
    size_t size = s->schema->layouts[field].cell_size;
    if (!s->blocks[field])
        s->blocks[field] = dlpk_alloc_zeroed(1, sizeof(cell_block), error);
    cell_block *block = s->blocks[field];
    if (!block)
        return DLPK_ERR_MEMORY;
    if (block->end_place != s->end_place) {
        DLPK_TRY(dlpk_section_read(s->volume, &s->pages,
                                   dlpk_section_slot(DLPK_SECTION_CELLS, 1 + field), s->first_place,
                                   s->end_place - s->first_place, size, block->cells, error));
        block->end_place = s->end_place;
    }
    *out = block->cells + (s->place - s->first_place) * size;
    return DLPK_OK;
}

static dlpk_status read_key(void *context, dlpk_value *out, dlpk_error *error)
{
    dlpk_cell cell;
    DLPK_TRY(read_cell(context, DLPK_KEY_COLUMN, &cell, error));
    *out = (dlpk_value){.data = cell.data, .size = cell.size};
    return DLPK_OK;
}

static dlpk_status read_value(void *context, size_t field, dlpk_value *out, dlpk_error *error)
{
    scan *s = context;
    const dlpk_field_layout *layout = &s->schema->layouts[field];
    dlpk_cell cell;
    if (layout->placement == DLPK_PLACED_IN_CELL && layout->cell_size <= MAX_BLOCK_CELL) {
        DLPK_TRY(read_small_cell(s, field, &cell.data, error));
        out->data = cell.data;
        out->size = layout->cell_size;
        out->is_null = false;
        return DLPK_OK;
    }
    DLPK_TRY(read_cell(s, 1 + field, &cell, error));
    if (layout->placement == DLPK_PLACED_IN_CELL)
        return dlpk_reader_value(&s->reader, field, &cell, out, error);
    out->is_null = cell.is_null;
    return DLPK_OK;
}

static dlpk_status read_image(void *context, size_t field, dlpk_stored_image *out,
                              dlpk_error *error)
{
    scan *s = context;
    dlpk_cell cell = {0};
    DLPK_TRY(s->schema->layouts[field].cell_size <= MAX_BLOCK_CELL
                 ? read_small_cell(s, field, &cell.data, error)
                 : read_cell(s, 1 + field, &cell, error));
    return dlpk_image_cell_read(&cell, out, error);
}

/* Sets the bit of each sample in the block that passes. */
static dlpk_status scan_block(scan *s, const dlpk_dataset *dataset, size_t file,
                              const dlpk_filter *filter, uint64_t *passed, dlpk_error *error)
{
    uint64_t numbers[BLOCK_PLACES];
    dlpk_filter_sample sample = {s, 0, read_key, read_value, read_image};
    DLPK_TRY(dlpk_section_read(s->volume, &s->pages, dlpk_section_slot(DLPK_SECTION_NUMBERS, 0),
                               s->first_place, s->end_place - s->first_place, sizeof *numbers,
                               numbers, error));
    for (s->place = s->first_place; s->place < s->end_place; s->place++) {
        uint64_t number = numbers[s->place - s->first_place];
        if (number >= s->volume->summary.samples)
            return dlpk_fail(error, DLPK_ERR_CORRUPT,
                             "a column numbers a sample that is not there");
        bool passes;
        sample.index = dlpk_dataset_index(dataset, file, number);
        DLPK_TRY(dlpk_filter_test(filter, &sample, &passes, error));
        passed[sample.index / 64] |= (uint64_t)passes << sample.index % 64;
        if (s->reader_used)
            dlpk_reader_reset(&s->reader);
        s->reader_used = false;
    }
    return DLPK_OK;
}

static dlpk_status scan_files(scan *s, const dlpk_dataset *dataset, const dlpk_filter *filter,
                              uint64_t *passed, dlpk_error *error)
{
    DLPK_TRY(
        dlpk_reader_init(&s->reader, s->schema, dlpk_dataset_volume(dataset, 0)->checksum, error));
    for (size_t file = 0; file < dlpk_dataset_file_count(dataset); file++) {
        dlpk_status status = DLPK_OK;
        s->volume = dlpk_dataset_volume(dataset, file);
        for (size_t field = 0; field < s->schema->field_count; field++)
            if (s->blocks[field])
                s->blocks[field]->end_place = 0;
        for (s->end_place = 0; s->end_place < s->volume->summary.samples && status == DLPK_OK;) {
            s->first_place = s->end_place;
            s->end_place = DLPK_MIN(s->first_place + BLOCK_PLACES, s->volume->summary.samples);
            status = scan_block(s, dataset, file, filter, passed, error);
        }
        if (status == DLPK_ERR_CORRUPT) {
            dlpk_error_prepend(error, "%s: ", s->volume->storage->name);
            dlpk_error_append(error, DLPK_DAMAGE_REMEDY);
        }
        DLPK_TRY(status);
    }
    return DLPK_OK;
}

static dlpk_status mark_passing(const dlpk_dataset *dataset, const dlpk_filter *filter,
                                uint64_t *passed, dlpk_error *error)
{
    scan s = {.schema = dlpk_dataset_schema(dataset)};
    s.blocks = dlpk_alloc_zeroed(s.schema->field_count, sizeof(cell_block *), error);
    if (!s.blocks)
        return DLPK_ERR_MEMORY;
    dlpk_status status = scan_files(&s, dataset, filter, passed, error);
    for (size_t field = 0; field < s.schema->field_count; field++)
        free(s.blocks[field]);
    free(s.blocks);
    dlpk_reader_free(&s.reader);
    dlpk_page_cache_free(&s.pages);
    return status;
}

static dlpk_status list_bits(const uint64_t *words, size_t word_count, uint64_t **indices,
                             uint64_t *count, dlpk_error *error)
{
    size_t total = 0;
    for (size_t i = 0; i < word_count; i++)
        total += (size_t)__builtin_popcountll(words[i]);
    *indices = dlpk_alloc(total, sizeof **indices, error);
    if (!*indices)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < word_count; i++)
        for (uint64_t word = words[i]; word; word &= word - 1)
            (*indices)[(*count)++] = 64 * i + (uint64_t)__builtin_ctzll(word);
    return DLPK_OK;
}

dlpk_status dlpk_select(dlpk_dataset *dataset, const char *filter, uint64_t **indices,
                        uint64_t *count, dlpk_error *error)
{
    dlpk_filter *parsed;
    *indices = NULL;
    *count = 0;
    DLPK_TRY(
        dlpk_filter_create(filter ? filter : "", dlpk_dataset_schema(dataset), &parsed, error));
    size_t word_count = DLPK_DIV_UP(dlpk_sample_count(dataset), 64);
    uint64_t *passed = dlpk_alloc_zeroed(word_count, sizeof *passed, error);
    dlpk_status status = passed ? mark_passing(dataset, parsed, passed, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = list_bits(passed, word_count, indices, count, error);
    free(passed);
    dlpk_filter_destroy(parsed);
    return status;
}
