#include "base/abi.h"

#include <string.h>

#include "base/error.h"

const char *dlpk_version(void)
{
    return DLPK_VERSION;
}

dlpk_status dlpk_options_copy(void *out, size_t size, const void *given, const char *init,
                              dlpk_error *error)
{
    enum { LARGEST = 4096 };
    size_t given_size;
    memset(out, 0, size);
    if (!given)
        return DLPK_OK;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size || given_size > LARGEST)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the options are not initialised; start them from %s", init);
    for (size_t at = size; at < given_size; at++)
        if (((const uint8_t *)given)[at])
            return dlpk_fail(error, DLPK_ERR_VERSION,
                             "an option is set that libdlpk %s does not know; install a newer one",
                             DLPK_VERSION);
    memcpy(out, given, DLPK_MIN(size, given_size));
    return DLPK_OK;
}
