#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum { MESSAGE_SIZE = sizeof((dlpk_error *)0)->message };

/* What is too long loses its middle, as both ends matter: the file first and the remedy last. */
static void store(dlpk_error *error, const char *before, const char *format, va_list arguments,
                  const char *after)
{
    enum { LONGEST = 4 * MESSAGE_SIZE, HALF = MESSAGE_SIZE / 2 - 8 };
    char raw[LONGEST], joined[LONGEST + 2 * MESSAGE_SIZE];
    vsnprintf(raw, sizeof raw, format, arguments);
    size_t size = (size_t)snprintf(joined, sizeof joined, "%s", before);
    size += dlpk_text_escape(joined + size, LONGEST, raw, strlen(raw));
    size += (size_t)snprintf(joined + size, sizeof joined - size, "%s", after);
    if (size < MESSAGE_SIZE) {
        memcpy(error->message, joined, size + 1);
        return;
    }
    size_t head = HALF, tail = size - HALF;
    while (((unsigned char)joined[head] & 0xC0) == 0x80)
        head--;
    while (((unsigned char)joined[tail] & 0xC0) == 0x80)
        tail++;
    snprintf(error->message, MESSAGE_SIZE, "%.*s ... %.*s", (int)head, joined, HALF, joined + tail);
}

void dlpk_error_set(dlpk_error *error, dlpk_status status, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    store(error, "", format, arguments, "");
    va_end(arguments);
    error->status = status;
    error->system_errno = 0;
}

static const char *remedy_for(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return "; check the path";
    case EACCES:
    case EPERM:
        return "; check its permissions";
    case ENOSPC:
    case EDQUOT:
        return "; free some space or write to another disk";
    case EROFS:
    case EFBIG:
        return "; write to another disk";
    case EMFILE:
        return "; raise the limit with 'ulimit -n'";
    case EIO:
        return "; check the disk or the mount";
    default:
        return "";
    }
}

void dlpk_error_set_errno(dlpk_error *error, const char *format, ...)
{
    int number = errno;
    if (!error)
        return;
    char scratch[128], cause[256];
    snprintf(cause, sizeof cause, ": %s%s", strerror_r(number, scratch, sizeof scratch),
             remedy_for(number));
    va_list arguments;
    va_start(arguments, format);
    store(error, "", format, arguments, cause);
    va_end(arguments);
    error->status = DLPK_ERR_IO;
    error->system_errno = number;
}

void dlpk_error_prepend(dlpk_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    store(error, "", format, arguments, error->message);
    va_end(arguments);
}

void dlpk_error_append(dlpk_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    store(error, error->message, format, arguments, "");
    va_end(arguments);
}
