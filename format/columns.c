#include "format/columns.h"

#include <inttypes.h>

#include "base/random.h"

enum { CACHED_PAGES = 256 };

typedef struct dlpk_cached_page {
    const dlpk_volume *volume;
    uint64_t number;
    dlpk_span span;
} cached_page;

void dlpk_page_cache_free(dlpk_page_cache *cache)
{
    for (size_t i = 0; cache->pages && i < CACHED_PAGES; i++)
        dlpk_span_release(&cache->pages[i].span);
    free(cache->pages);
    cache->pages = NULL;
}

static uint64_t page_offset(const dlpk_section *section, uint64_t page)
{
    return section->offset + page * (DLPK_PAGE_SIZE + DLPK_CHECKSUM_SIZE);
}

dlpk_status dlpk_page_load(const dlpk_volume *volume, const dlpk_section *section, uint64_t page,
                           dlpk_span *span, dlpk_error *error)
{
    uint64_t left = DLPK_ROUND_UP(section->entry.size, 8) - page * DLPK_PAGE_SIZE;
    uint64_t size = DLPK_MIN(left, DLPK_PAGE_SIZE), offset = page_offset(section, page);
    uint64_t seed = dlpk_page_seed(volume->summary.content_id, offset);
    dlpk_range range = {offset, size + DLPK_CHECKSUM_SIZE};
    int doubts = 0;
    do {
        DLPK_TRY(dlpk_storage_acquire(volume->storage, range, span, error));
        if (volume->checksum(span->data, size, seed) == dlpk_load_u64(span->data + size))
            return DLPK_OK;
    } while (dlpk_storage_doubt(volume->storage, range, &doubts));
    return dlpk_fail(error, DLPK_ERR_CORRUPT,
                     "the column page at byte %" PRIu64 " fails its checksum", offset);
}

/* The bit says nothing about other memory, so it needs no ordering. */
static dlpk_status get_mapped_page(const dlpk_volume *volume, const dlpk_section *section,
                                   uint64_t page, const uint8_t **out, dlpk_error *error)
{
    uint64_t number = section->first_page + page, bit = 1ULL << (number % 64);
    _Atomic uint64_t *word = &volume->sound_pages[number / 64];
    if (DLPK_UNLIKELY(!(atomic_load_explicit(word, memory_order_relaxed) & bit))) {
        dlpk_span span = {0};
        DLPK_TRY(dlpk_page_load(volume, section, page, &span, error));
        atomic_fetch_or_explicit(word, bit, memory_order_relaxed);
    }
    *out = volume->storage->map + page_offset(section, page);
    return DLPK_OK;
}

static dlpk_status get_cached_page(const dlpk_volume *volume, dlpk_page_cache *cache,
                                   const dlpk_section *section, uint64_t page, const uint8_t **out,
                                   dlpk_error *error)
{
    if (!cache->pages)
        cache->pages = dlpk_alloc_zeroed(CACHED_PAGES, sizeof *cache->pages, error);
    if (!cache->pages)
        return DLPK_ERR_MEMORY;
    uint64_t number = section->first_page + page;
    cached_page *cached = &cache->pages[(dlpk_mix((uintptr_t)volume) + number) % CACHED_PAGES];
    if (cached->volume != volume || cached->number != number) {
        cached->volume = NULL;
        DLPK_TRY(dlpk_page_load(volume, section, page, &cached->span, error));
        cached->volume = volume;
        cached->number = number;
    }
    *out = cached->span.data;
    return DLPK_OK;
}

static dlpk_status fail_malformed(dlpk_error *error)
{
    return dlpk_fail(error, DLPK_ERR_CORRUPT, "a column holds an impossible entry");
}

dlpk_status dlpk_section_read(const dlpk_volume *volume, dlpk_page_cache *cache, size_t slot,
                              uint64_t first, uint64_t count, size_t entry_size, void *out,
                              dlpk_error *error)
{
    const dlpk_section *section = &volume->sections[slot];
    uint64_t offset, size;
    if (__builtin_mul_overflow(first, entry_size, &offset) ||
        __builtin_mul_overflow(count, entry_size, &size) ||
        !dlpk_fits(offset, size, section->entry.size))
        return fail_malformed(error);
    for (uint64_t done = 0; done < size;) {
        uint64_t page = (offset + done) / DLPK_PAGE_SIZE, within = (offset + done) % DLPK_PAGE_SIZE;
        uint64_t step = DLPK_MIN(size - done, DLPK_PAGE_SIZE - within);
        const uint8_t *data;
        DLPK_TRY(volume->storage->map
                     ? get_mapped_page(volume, section, page, &data, error)
                     : get_cached_page(volume, cache, section, page, &data, error));
        /* A memcpy would become a string instruction, which is slow for a few bytes. */
        memmove((uint8_t *)out + done, data + within, step);
        done += step;
    }
    if (DLPK_UNLIKELY(volume->mapped_id &&
                      dlpk_load_u64(volume->mapped_id) != volume->summary.content_id))
        return dlpk_fail(error, DLPK_ERR_IO,
                         "%s: it was written over since the dataset was opened; open that again",
                         volume->storage->name);
    return DLPK_OK;
}

dlpk_status dlpk_map_read(const dlpk_volume *volume, dlpk_page_cache *cache, dlpk_section_kind map,
                          uint64_t from, uint64_t *out, dlpk_error *error)
{
    DLPK_TRY(dlpk_section_read(volume, cache, dlpk_section_slot(map, 0), from, 1, sizeof *out, out,
                               error));
    return *out < volume->summary.samples ? DLPK_OK : fail_malformed(error);
}

dlpk_status dlpk_locator_read(const dlpk_volume *volume, dlpk_page_cache *cache, uint64_t place,
                              dlpk_range *extent, uint64_t *checksum, dlpk_error *error)
{
    dlpk_locator pair[2] = {0};
    DLPK_TRY(dlpk_section_read(volume, cache, dlpk_section_slot(DLPK_SECTION_LOCATORS, 0), place, 2,
                               sizeof *pair, pair, error));
    if (pair[0].offset < volume->header.size || pair[0].offset >= pair[1].offset ||
        pair[1].offset > volume->sections_offset)
        return fail_malformed(error);
    *extent = (dlpk_range){pair[0].offset, pair[1].offset - pair[0].offset};
    *checksum = pair[0].checksum;
    return DLPK_OK;
}

static void warm(const dlpk_volume *volume, dlpk_section_kind kind, size_t column, uint64_t at)
{
    const dlpk_section *section = &volume->sections[dlpk_section_slot(kind, column)];
    __builtin_prefetch(volume->storage->map + page_offset(section, at / DLPK_PAGE_SIZE) +
                       at % DLPK_PAGE_SIZE);
}

void dlpk_place_warm(const dlpk_volume *volume, uint64_t place)
{
    enum { MOST_COLUMNS = 4 };
    if (!volume->storage->map)
        return;
    warm(volume, DLPK_SECTION_LOCATORS, 0, place * sizeof(dlpk_locator));
    size_t columns = DLPK_MIN(volume->schema->field_count, MOST_COLUMNS);
    for (size_t column = 1; column <= columns; column++) {
        uint64_t size = dlpk_column_cell_size(volume->schema, column);
        if (size != DLPK_CELL_VARIES)
            warm(volume, DLPK_SECTION_CELLS, column, place * size);
    }
}

dlpk_status dlpk_cell_read(const dlpk_volume *volume, dlpk_page_cache *cache, size_t column,
                           uint64_t place, dlpk_arena *arena, dlpk_cell *out, dlpk_error *error)
{
    size_t cells = dlpk_section_slot(DLPK_SECTION_CELLS, column);
    uint64_t size = dlpk_column_cell_size(volume->schema, column), start = place * size;
    out->is_null = false;
    if (size == DLPK_CELL_VARIES) {
        uint64_t ends[2] = {0};
        DLPK_TRY(dlpk_section_read(volume, cache, dlpk_section_slot(DLPK_SECTION_ENDS, column),
                                   place, 2, sizeof *ends, ends, error));
        start = ends[0] & ~DLPK_END_IS_NULL;
        size = (ends[1] & ~DLPK_END_IS_NULL) - start;
        out->is_null = ends[1] & DLPK_END_IS_NULL;
    }
    if (!dlpk_fits(start, size, volume->sections[cells].entry.size))
        return fail_malformed(error);
    uint8_t *data = dlpk_arena_take(arena, size + 1, error);
    if (!data)
        return DLPK_ERR_MEMORY;
    DLPK_TRY(dlpk_section_read(volume, cache, cells, start, size, 1, data, error));
    data[size] = 0;
    out->data = data;
    out->size = size;
    return dlpk_cell_suits(volume->schema, column, out) ? DLPK_OK : fail_malformed(error);
}
