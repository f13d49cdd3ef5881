/* The file of a build that can be resumed. It holds the pack's bytes so far, but a magic of its own
 * and a stamp stand where the pack's magic and header checksum will. */
#ifndef DLPK_FORMAT_PARTIAL_H
#define DLPK_FORMAT_PARTIAL_H

#include "base/atomic_file.h"
#include "format/assembly.h"

/* Takes the partial file of `path`, and empties it unless the options let the build go on with
 * what is in it. */
dlpk_status dlpk_partial_open(const char *path, const dlpk_format_writer_options *options,
                              dlpk_atomic_file *out, dlpk_error *error);

/* Makes the chunks that lie whole and sound at the file's front the assembly's own, and sets the
 * bit of each of their positions in `kept`. The assembly has just started. */
dlpk_status dlpk_partial_replay(dlpk_assembly *assembly, const dlpk_format_writer_options *options,
                                uint64_t *kept, dlpk_error *error);

#endif
