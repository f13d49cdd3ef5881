/* Making a filter's table of taps. */
#ifndef DLPK_TRANSFORM_TAPS_H
#define DLPK_TRANSFORM_TAPS_H

#include "base/memory.h"
#include "transform/kernels.h"

/* Works out the filter of `axis`. The table lies in `memory`. */
dlpk_status dlpk_taps_make(const dlpk_kernels *kernels, const dlpk_resize *resize, int axis,
                           bool mirror, dlpk_buffer *memory, dlpk_taps *out, dlpk_error *error);

#endif
