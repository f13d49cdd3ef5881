/* The place on disk of each position that a writer has been given. The table has pages, because
 * `repair` takes positions from a file, where they may lie any distance apart. */
#ifndef DLPK_FORMAT_PLACES_H
#define DLPK_FORMAT_PLACES_H

#include "base/memory.h"

/* Start from all zeroes. */
typedef struct dlpk_places {
    dlpk_buffer pages; /* each is NULL, or has a place + 1 or 0 for each of its positions */
    uint64_t end;      /* past the highest position */
} dlpk_places;

void dlpk_places_free(dlpk_places *places);

bool dlpk_places_has(const dlpk_places *places, uint64_t position);
dlpk_status dlpk_places_put(dlpk_places *places, uint64_t position, uint64_t place,
                            dlpk_error *error);

size_t dlpk_places_pages(const dlpk_places *places);

/* Gives the places on a page by rising position, and counts them. That uses the page up. */
size_t dlpk_places_close_up(dlpk_places *places, size_t page, const uint64_t **out);

#endif
