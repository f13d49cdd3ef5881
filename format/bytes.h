/* Taking numbers and strings out of bytes, and putting them in. A failure sticks, so a run of calls
 * needs one test at its end. */
#ifndef DLPK_FORMAT_BYTES_H
#define DLPK_FORMAT_BYTES_H

#include <string.h>

#include "base/memory.h"

static inline uint64_t dlpk_load_u64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

/* Whether `size` bytes at `offset` end at or before `limit`, without overflowing. */
static inline bool dlpk_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

typedef struct dlpk_bytes_in {
    const uint8_t *at;
    size_t left;
    bool failed;
} dlpk_bytes_in;

/* NULL if there are fewer. */
static inline const uint8_t *dlpk_take_bytes(dlpk_bytes_in *in, uint64_t size)
{
    if (DLPK_UNLIKELY(size > in->left)) {
        in->failed = true;
        in->left = 0;
        return NULL;
    }
    in->at += size;
    in->left -= size;
    return in->at - size;
}

static inline uint8_t dlpk_take_u8(dlpk_bytes_in *in)
{
    const uint8_t *at = dlpk_take_bytes(in, 1);
    return at ? *at : 0;
}

static inline uint64_t dlpk_take_u64(dlpk_bytes_in *in)
{
    const uint8_t *at = dlpk_take_bytes(in, 8);
    return at ? dlpk_load_u64(at) : 0;
}

/* Nine bytes at most, so the value is below 2^63. */
static inline uint64_t dlpk_take_varint(dlpk_bytes_in *in)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
        uint8_t byte = dlpk_take_u8(in);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

static inline const char *dlpk_take_string(dlpk_bytes_in *in)
{
    const uint8_t *at = dlpk_take_bytes(in, strnlen((const char *)in->at, in->left) + 1);
    return at ? (const char *)at : "";
}

typedef struct dlpk_bytes_out {
    dlpk_buffer *buffer;
    dlpk_error *error;
    dlpk_status status;
} dlpk_bytes_out;

/* Zeroes if `data` is NULL. */
static inline void dlpk_put_bytes(dlpk_bytes_out *out, const void *data, size_t size)
{
    if (out->status == DLPK_OK)
        out->status = dlpk_buffer_append(out->buffer, data, size, out->error);
}

static inline void dlpk_put_u64(dlpk_bytes_out *out, uint64_t value)
{
    dlpk_put_bytes(out, &value, sizeof value);
}

static inline void dlpk_put_varint(dlpk_bytes_out *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    dlpk_put_bytes(out, bytes, size);
}

static inline void dlpk_put_string(dlpk_bytes_out *out, const char *text)
{
    dlpk_put_bytes(out, text, strlen(text) + 1);
}

#endif
