#include "format/places.h"

enum { PAGE_POSITIONS = 1 << 16 };

size_t dlpk_places_pages(const dlpk_places *places)
{
    return places->pages.size / sizeof(uint64_t *);
}

static uint64_t *page_at(const dlpk_places *places, size_t page)
{
    return page < dlpk_places_pages(places) ? ((uint64_t **)places->pages.data)[page] : NULL;
}

void dlpk_places_free(dlpk_places *places)
{
    for (size_t page = 0; page < dlpk_places_pages(places); page++)
        free(page_at(places, page));
    dlpk_buffer_free(&places->pages);
}

bool dlpk_places_has(const dlpk_places *places, uint64_t position)
{
    const uint64_t *entries = page_at(places, position / PAGE_POSITIONS);
    return entries && entries[position % PAGE_POSITIONS];
}

dlpk_status dlpk_places_put(dlpk_places *places, uint64_t position, uint64_t place,
                            dlpk_error *error)
{
    size_t page = position / PAGE_POSITIONS, known = dlpk_places_pages(places);
    if (page >= known)
        DLPK_TRY(dlpk_buffer_append(&places->pages, NULL, (page + 1 - known) * sizeof(uint64_t *),
                                    error));
    uint64_t **entries = (uint64_t **)places->pages.data + page;
    if (!*entries)
        *entries = dlpk_alloc_zeroed(PAGE_POSITIONS, sizeof **entries, error);
    if (!*entries)
        return DLPK_ERR_MEMORY;
    (*entries)[position % PAGE_POSITIONS] = place + 1;
    places->end = DLPK_MAX(places->end, position + 1);
    return DLPK_OK;
}

size_t dlpk_places_close_up(dlpk_places *places, size_t page, const uint64_t **out)
{
    uint64_t *entries = page_at(places, page);
    size_t count = 0, used = DLPK_MIN(places->end - page * PAGE_POSITIONS, PAGE_POSITIONS);
    for (size_t i = 0; entries && i < used; i++)
        if (entries[i])
            entries[count++] = entries[i] - 1;
    *out = entries;
    return count;
}
