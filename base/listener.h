/* How long work reports to whoever started it. */
#ifndef DLPK_BASE_LISTENER_H
#define DLPK_BASE_LISTENER_H

#include "base/error.h"

/* Both functions are called on the thread that started the work, and either may be NULL. */
typedef struct dlpk_listener {
    void *context;
    /* Something that the user should know, as one line. */
    void (*note)(void *context, const char *text);
    /* `total` is 0 while it is unknown. Returning false cancels the work. */
    bool (*progress)(void *context, uint64_t done, uint64_t total);
} dlpk_listener;

/* `listener` may be NULL. The second fails with DLPK_ERR_CANCELLED when the work should stop. */
void dlpk_listener_note(const dlpk_listener *listener, const char *format, ...) DLPK_PRINTF(2, 3);
dlpk_status dlpk_listener_progress(const dlpk_listener *listener, uint64_t done, uint64_t total,
                                   dlpk_error *error);

#endif
