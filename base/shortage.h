/* Lack of memory within other libraries. Many report it as damaged input, and some go on and give
 * a wrong result, so the only sure sign is the ENOMEM that malloc() leaves in errno. Where the heap
 * cannot grow in place, as under an emulator, malloc() also leaves that after a success. Hence a
 * call is repeated before it is given up:
 *
 *     dlpk_shortage shortage = {0};
 *     while (dlpk_shortage_try(&shortage))
 *         status = call(...);
 *     return dlpk_shortage_judge(&shortage, status, error);
 */
#ifndef DLPK_BASE_SHORTAGE_H
#define DLPK_BASE_SHORTAGE_H

#include "base/error.h"

typedef struct dlpk_shortage {
    int tries;
    bool is_seen;
} dlpk_shortage;

static inline bool dlpk_shortage_try(dlpk_shortage *shortage)
{
    enum { MOST_TRIES = 3 };
    shortage->is_seen = shortage->tries > 0 && errno == ENOMEM;
    errno = 0;
    return shortage->tries++ == 0 || (shortage->is_seen && shortage->tries <= MOST_TRIES);
}

static inline dlpk_status dlpk_shortage_judge(const dlpk_shortage *shortage, dlpk_status status,
                                              dlpk_error *error)
{
    return shortage->is_seen ? dlpk_fail_memory(error) : status;
}

#endif
