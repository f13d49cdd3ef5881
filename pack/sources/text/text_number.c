#include "pack/sources/text/text_number.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Past this, a double no longer holds every whole number. */
#define LARGEST_EXACT 0x1p53

bool dlpk_text_to_number(const char *text, double *out)
{
    /* strtod alone would also take "nan", "infinity" and hexadecimal. */
    if (!*text || text[strspn(text, "0123456789+-.eE")])
        return false;
    char *end;
    *out = strtod(text, &end);
    return !*end && isfinite(*out);
}

bool dlpk_text_to_number_with_comma(const char *text, double *out)
{
    char copy[64];
    const char *comma = strchr(text, ',');
    size_t size = strlen(text);
    if (!comma || size >= sizeof copy)
        return false;
    memcpy(copy, text, size + 1);
    copy[comma - text] = '.';
    return dlpk_text_to_number(copy, out);
}

bool dlpk_text_to_integer(const char *text, int64_t *out)
{
    double number;
    if (!dlpk_text_to_number(text, &number))
        return false;
    if (!strpbrk(text, ".eE")) {
        errno = 0;
        *out = strtoll(text, NULL, 10);
        return errno == 0;
    }
    if (number != floor(number) || fabs(number) >= LARGEST_EXACT)
        return false;
    *out = (int64_t)number;
    return true;
}

bool dlpk_text_to_bool(const char *text, bool *out)
{
    *out = strcasecmp(text, "true") == 0;
    return *out || strcasecmp(text, "false") == 0;
}
