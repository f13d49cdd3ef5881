/* Checks what checksums cannot: that every image decodes, and that its seek index is right. */
#ifndef DLPK_UNPACK_AUDIT_H
#define DLPK_UNPACK_AUDIT_H

#include "format/verify.h"

/* Reports as dlpk_verify does, in the samples' order, but counts progress in samples and leaves the
 * file and the key to the messages. `threads` of 0 takes the usable processors. */
dlpk_status dlpk_audit(dlpk_dataset *dataset, uint32_t threads, const dlpk_verify_options *options,
                       dlpk_error *error);

#endif
