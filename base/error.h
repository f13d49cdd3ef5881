/* Filling a dlpk_error. Every `error` may be NULL. Control characters and broken UTF-8 in the
 * arguments are escaped, so a file name cannot disturb the terminal that shows the message. */
#ifndef DLPK_BASE_ERROR_H
#define DLPK_BASE_ERROR_H

#include <errno.h>

#include "base/macros.h"
#include "dlpk.h"

/* Passes a failure up. Only for functions that have nothing to free. */
#define DLPK_TRY(call)                                                                             \
    do {                                                                                           \
        dlpk_status tried_ = (call);                                                               \
        if (tried_ != DLPK_OK)                                                                     \
            return tried_;                                                                         \
    } while (0)

/* These are macros so that the compiler and the analyser see which status comes back. `status` is
 * evaluated twice. dlpk_fail_errno adds ": " and the text of errno, and a remedy if it knows one.
 */
#define dlpk_fail(error, status, ...) (dlpk_error_set(error, status, __VA_ARGS__), (status))
#define dlpk_fail_errno(error, ...) (dlpk_error_set_errno(error, __VA_ARGS__), DLPK_ERR_IO)
#define dlpk_fail_memory(error)                                                                    \
    dlpk_fail(error, DLPK_ERR_MEMORY, "out of memory; use fewer threads or smaller batches")

void dlpk_error_set(dlpk_error *error, dlpk_status status, const char *format, ...)
    DLPK_PRINTF(3, 4);
void dlpk_error_set_errno(dlpk_error *error, const char *format, ...) DLPK_PRINTF(2, 3);

/* Put text before or after a message: where it happened, or what to do about it. */
void dlpk_error_prepend(dlpk_error *error, const char *format, ...) DLPK_PRINTF(2, 3);
void dlpk_error_append(dlpk_error *error, const char *format, ...) DLPK_PRINTF(2, 3);

#endif
