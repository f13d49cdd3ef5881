#include "base/listener.h"

#include <stdarg.h>
#include <stdio.h>

void dlpk_listener_note(const dlpk_listener *listener, const char *format, ...)
{
    if (!listener || !listener->note)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    listener->note(listener->context, text);
}

dlpk_status dlpk_listener_progress(const dlpk_listener *listener, uint64_t done, uint64_t total,
                                   dlpk_error *error)
{
    if (listener && listener->progress && !listener->progress(listener->context, done, total))
        return dlpk_fail(error, DLPK_ERR_CANCELLED, "interrupted");
    return DLPK_OK;
}
