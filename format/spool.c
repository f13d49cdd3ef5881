#include "format/spool.h"

#include "base/atomic_file.h"
#include "format/bytes.h"

enum { MEMORY_FOR_ALL = 32 << 20, SMALLEST_PIECE = 4 << 10, LARGEST_PIECE = 1 << 20 };

/* A stream is a row of full pieces in the file, and then a tail in memory. */
typedef struct spooled_stream {
    dlpk_buffer piece_offsets;
    dlpk_buffer tail;
    uint64_t size;
} spooled_stream;

struct dlpk_spool {
    dlpk_file file;
    uint64_t file_size;
    size_t piece_size, stream_count;
    spooled_stream streams[];
};

dlpk_status dlpk_spool_create(const char *beside, size_t stream_count, dlpk_spool **out,
                              dlpk_error *error)
{
    dlpk_spool *spool =
        dlpk_alloc_zeroed(1, sizeof *spool + stream_count * sizeof(spooled_stream), error);
    if (!spool)
        return DLPK_ERR_MEMORY;
    spool->stream_count = stream_count;
    spool->piece_size = LARGEST_PIECE;
    while (spool->piece_size > SMALLEST_PIECE && spool->piece_size * stream_count > MEMORY_FOR_ALL)
        spool->piece_size /= 2;
    dlpk_status status = dlpk_file_create_scratch(beside, &spool->file, error);
    if (status == DLPK_OK)
        *out = spool;
    else
        free(spool);
    return status;
}

void dlpk_spool_destroy(dlpk_spool *spool)
{
    if (!spool)
        return;
    for (size_t i = 0; i < spool->stream_count; i++) {
        dlpk_buffer_free(&spool->streams[i].piece_offsets);
        dlpk_buffer_free(&spool->streams[i].tail);
    }
    dlpk_file_close(&spool->file);
    free(spool);
}

static dlpk_status write_tail(dlpk_spool *spool, spooled_stream *stream, dlpk_error *error)
{
    DLPK_TRY(dlpk_file_write_at(&spool->file, stream->tail.data, spool->piece_size,
                                spool->file_size, error));
    DLPK_TRY(dlpk_buffer_append(&stream->piece_offsets, &spool->file_size, 8, error));
    spool->file_size += spool->piece_size;
    stream->tail.size = 0;
    return DLPK_OK;
}

dlpk_status dlpk_spool_append(dlpk_spool *spool, size_t stream, const void *data, size_t size,
                              dlpk_error *error)
{
    spooled_stream *to = &spool->streams[stream];
    for (size_t done = 0; done < size;) {
        size_t step = DLPK_MIN(size - done, spool->piece_size - to->tail.size);
        DLPK_TRY(dlpk_buffer_append(&to->tail, (const uint8_t *)data + done, step, error));
        to->size += step;
        done += step;
        if (to->tail.size == spool->piece_size)
            DLPK_TRY(write_tail(spool, to, error));
    }
    return DLPK_OK;
}

uint64_t dlpk_spool_size(const dlpk_spool *spool, size_t stream)
{
    return spool->streams[stream].size;
}

dlpk_status dlpk_spool_read(const dlpk_spool *spool, size_t stream, uint64_t offset, void *out,
                            size_t size, dlpk_error *error)
{
    const spooled_stream *from = &spool->streams[stream];
    for (size_t done = 0; done < size;) {
        size_t piece = (offset + done) / spool->piece_size;
        size_t within = (offset + done) % spool->piece_size;
        size_t step = DLPK_MIN(size - done, spool->piece_size - within);
        if (piece * 8 < from->piece_offsets.size) {
            uint64_t start = dlpk_load_u64(from->piece_offsets.data + piece * 8);
            DLPK_TRY(dlpk_file_read_at(&spool->file, (uint8_t *)out + done, step, start + within,
                                       error));
        } else {
            memcpy((uint8_t *)out + done, from->tail.data + within, step);
        }
        done += step;
    }
    return DLPK_OK;
}
