/* What holds for every pack that a build reports as written. */
#ifndef DLPK_TESTS_FUZZ_PACK_TRIAL_H
#define DLPK_TESTS_FUZZ_PACK_TRIAL_H

#include <stdint.h>

/* One byte, of which every value is valid. */
typedef struct pack_trial {
    uint8_t target : 3; /* of unpacking; none if it is past the last */
    uint8_t pipeline : 2, instance_masks : 1, pad : 1;
} pack_trial;

/* Aborts unless the pack has so many samples, verifies deeply, loads, and unpacks into `folder`.
 * Shards must then read back as the same keys and labels. */
void try_pack(const char *path, uint64_t samples, pack_trial trial, const char *folder);

#endif
