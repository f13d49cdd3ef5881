#include "base/flip_pairs.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Reads the number of a keypoint that has no twin yet. */
static bool read_single(const char **text, size_t count, const uint32_t *twins, uint32_t *out)
{
    const char *start = *text + strspn(*text, " ");
    size_t digits = strspn(start, "0123456789");
    unsigned long long number = strtoull(start, NULL, 10);
    *text = start + digits + strspn(start + digits, " ");
    *out = (uint32_t)number;
    return digits > 0 && number < count && twins[number] == number;
}

dlpk_status dlpk_flip_pairs_parse(const char *flip_pairs, size_t count, uint32_t *twins,
                                  dlpk_error *error)
{
    for (size_t i = 0; i < count; i++)
        twins[i] = (uint32_t)i;
    for (const char *at = flip_pairs; *at;) {
        uint32_t left, right;
        if (!read_single(&at, count, twins, &left) || *at++ != '-' ||
            !read_single(&at, count, twins, &right) || (*at && *at++ != ','))
            return dlpk_fail(error, DLPK_ERR_CONTENT,
                             "the dataset's flip_pairs are '%.200s', but must be like '1-2,3-4', "
                             "with each number below %zu and used once; correct them, as "
                             "'dlpack build --flip-pairs' does",
                             flip_pairs, count);
        twins[left] = right;
        twins[right] = left;
    }
    return DLPK_OK;
}

dlpk_status dlpk_flip_pairs_check(const char *flip_pairs, size_t count, dlpk_error *error)
{
    uint32_t *twins = dlpk_alloc(count, sizeof *twins, error);
    dlpk_status status =
        twins ? dlpk_flip_pairs_parse(flip_pairs, count, twins, error) : DLPK_ERR_MEMORY;
    free(twins);
    return status;
}
