#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *memory, dlpk_error *error)
{
    if (!memory)
        (void)dlpk_fail_memory(error);
    return memory;
}

void *dlpk_alloc(size_t count, size_t size, dlpk_error *error)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
        return checked(NULL, error);
    return checked(malloc(DLPK_MAX(total, 1)), error);
}

void *dlpk_alloc_zeroed(size_t count, size_t size, dlpk_error *error)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
        return checked(NULL, error);
    return checked(calloc(DLPK_MAX(total, 1), 1), error);
}

void *dlpk_alloc_aligned(size_t alignment, size_t size, dlpk_error *error)
{
    void *memory = NULL;
    if (size > PTRDIFF_MAX || posix_memalign(&memory, alignment, DLPK_MAX(size, 1)) != 0)
        return checked(NULL, error);
    return memory;
}

char *dlpk_strdup(const char *text, dlpk_error *error)
{
    return dlpk_format(error, "%s", text);
}

char *dlpk_format(dlpk_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? checked(NULL, error) : dlpk_alloc((size_t)length + 1, 1, error);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

dlpk_status dlpk_buffer_reserve(dlpk_buffer *buffer, size_t capacity, dlpk_error *error)
{
    if (buffer->data && capacity <= buffer->capacity)
        return DLPK_OK;
    capacity = DLPK_MAX(capacity, buffer->capacity + buffer->capacity / 2 + 64);
    uint8_t *data = capacity > PTRDIFF_MAX ? NULL : realloc(buffer->data, capacity);
    if (!data)
        return dlpk_fail_memory(error);
    buffer->data = data;
    buffer->capacity = capacity;
    return DLPK_OK;
}

dlpk_status dlpk_buffer_append(dlpk_buffer *buffer, const void *data, size_t size,
                               dlpk_error *error)
{
    if (size > SIZE_MAX - buffer->size)
        return dlpk_fail_memory(error);
    DLPK_TRY(dlpk_buffer_reserve(buffer, buffer->size + size, error));
    if (data)
        memcpy(buffer->data + buffer->size, data, size);
    else
        memset(buffer->data + buffer->size, 0, size);
    buffer->size += size;
    return DLPK_OK;
}

dlpk_status dlpk_buffer_scratch(dlpk_buffer *buffer, size_t size, dlpk_error *error)
{
    if (!buffer->data || size > buffer->capacity) {
        size_t capacity = DLPK_MAX(size, buffer->capacity + buffer->capacity / 4);
        dlpk_buffer_free(buffer);
        buffer->data = dlpk_alloc_aligned(64, capacity, error);
        if (!buffer->data)
            return DLPK_ERR_MEMORY;
        memset(buffer->data, 0, capacity);
        buffer->capacity = capacity;
    }
    buffer->size = size;
    return DLPK_OK;
}

void dlpk_buffer_free(dlpk_buffer *buffer)
{
    free(buffer->data);
    *buffer = (dlpk_buffer){0};
}
