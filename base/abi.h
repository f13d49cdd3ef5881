/* Keeps programs that were built against another dlpk.h working. */
#ifndef DLPK_BASE_ABI_H
#define DLPK_BASE_ABI_H

#include "dlpk.h"

/* Copies a caller's options struct, which starts with its own size, into ours of `size` bytes.
 * Members that the caller lacks become zero, as all do if `given` is NULL. Members that we lack
 * must be zero. `init` names the macro that the caller should have started from. */
dlpk_status dlpk_options_copy(void *out, size_t size, const void *given, const char *init,
                              dlpk_error *error);

#endif
