/* The keypoints that a mirror swaps, as a dataset's metadata spells them. */
#ifndef DLPK_BASE_FLIP_PAIRS_H
#define DLPK_BASE_FLIP_PAIRS_H

#include "base/error.h"

/* Sets each of `count` keypoints' `twins` entry to the keypoint that a mirror turns it into.
 * `flip_pairs` is like "1-2,3-4", or empty. Fails with DLPK_ERR_CONTENT. */
dlpk_status dlpk_flip_pairs_parse(const char *flip_pairs, size_t count, uint32_t *twins,
                                  dlpk_error *error);

/* The same without the result. It may also fail with DLPK_ERR_MEMORY. */
dlpk_status dlpk_flip_pairs_check(const char *flip_pairs, size_t count, dlpk_error *error);

#endif
