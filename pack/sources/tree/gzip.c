#include "pack/sources/tree/gzip.h"

#include <zlib.h>

enum { GZIP_WRAPPER = 16 };

struct dlpk_gzip {
    const dlpk_stores *stores;
    dlpk_extent extent;
    uint64_t position;
    z_stream stream;
    bool between_members; /* a file may be several joined, and padded with zeroes */
    uint8_t input[64 << 10];
};

dlpk_status dlpk_gzip_open(const dlpk_stores *stores, dlpk_extent extent, dlpk_gzip **out,
                           dlpk_error *error)
{
    dlpk_gzip *gzip = dlpk_alloc_zeroed(1, sizeof *gzip, error);
    if (!gzip || inflateInit2(&gzip->stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK) {
        free(gzip);
        return dlpk_fail_memory(error);
    }
    gzip->stores = stores;
    gzip->extent = extent;
    *out = gzip;
    return DLPK_OK;
}

void dlpk_gzip_close(dlpk_gzip *gzip)
{
    if (gzip)
        inflateEnd(&gzip->stream);
    free(gzip);
}

static dlpk_status refill(dlpk_gzip *gzip, dlpk_error *error)
{
    size_t size = DLPK_MIN(gzip->extent.size - gzip->position, sizeof gzip->input);
    DLPK_TRY(
        dlpk_extent_read(gzip->stores, &gzip->extent, gzip->position, gzip->input, size, error));
    gzip->position += size;
    gzip->stream.next_in = gzip->input;
    gzip->stream.avail_in = (uInt)size;
    return DLPK_OK;
}

static dlpk_status inflate_some(dlpk_gzip *gzip, dlpk_error *error)
{
    int result = inflate(&gzip->stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        return dlpk_fail_memory(error);
    if (result != Z_OK && result != Z_STREAM_END)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "gzip: %s",
                         gzip->stream.msg ? gzip->stream.msg : "the data ends early");
    gzip->between_members = result == Z_STREAM_END;
    if (gzip->between_members)
        inflateReset(&gzip->stream);
    return DLPK_OK;
}

dlpk_status dlpk_gzip_read(dlpk_gzip *gzip, uint8_t *out, uint32_t capacity, size_t *size,
                           dlpk_error *error)
{
    z_stream *stream = &gzip->stream;
    stream->next_out = out;
    stream->avail_out = capacity;
    while (stream->avail_out > 0) {
        if (stream->avail_in == 0)
            DLPK_TRY(refill(gzip, error));
        if (gzip->between_members && stream->avail_in == 0)
            break;
        if (gzip->between_members && *stream->next_in == 0) {
            stream->next_in++;
            stream->avail_in--;
        } else {
            DLPK_TRY(inflate_some(gzip, error));
        }
    }
    *size = capacity - stream->avail_out;
    return DLPK_OK;
}
