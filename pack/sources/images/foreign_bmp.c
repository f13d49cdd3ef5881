/* Windows and OS/2 bitmaps. This is our own because stb_image reads no run-length files, and takes
 * a file that is cut short for one that ends in black. */
#include <string.h>

#include "pack/sources/images/foreign.h"

enum { FILE_HEADER = 14, CORE_HEADER = 12, INFO_HEADER = 40 };
enum { PLAIN = 0, RUNS_8 = 1, RUNS_4 = 2, BIT_FIELDS = 3, ALPHA_BIT_FIELDS = 6 };

typedef struct bitmap {
    const dlpk_foreign_job *job;
    int64_t width, height;
    bool top_down;
    uint32_t bits, compression, masks[3];
    uint8_t palette[256][3];
    const uint8_t *next, *end;
} bitmap;

static uint32_t number_at(const uint8_t *at, size_t size)
{
    uint32_t number = 0;
    memcpy(&number, at, size);
    return number;
}

bool dlpk_is_bmp(const uint8_t *data, size_t size)
{
    if (size < FILE_HEADER + 4 || memcmp(data, "BM", 2) != 0)
        return false;
    uint32_t header = number_at(data + FILE_HEADER, 4);
    return header == CORE_HEADER || (header >= INFO_HEADER && header <= 124);
}

static dlpk_status fail_damaged(const bitmap *b)
{
    return dlpk_fail(b->job->error, DLPK_ERR_CONTENT, "the BMP is damaged or cut short");
}

static bool is_supported(const bitmap *b)
{
    switch (b->compression) {
    case PLAIN:
        return b->bits == 24 || (b->bits <= 32 && __builtin_popcount(b->bits) == 1);
    case RUNS_8:
    case RUNS_4:
        return b->bits == (b->compression == RUNS_8 ? 8 : 4);
    default:
        return (b->compression == BIT_FIELDS || b->compression == ALPHA_BIT_FIELDS) &&
               (b->bits == 16 || b->bits == 32);
    }
}

static dlpk_status read_header(bitmap *b)
{
    const uint8_t *data = b->job->data, *header = data + FILE_HEADER;
    size_t header_size = number_at(header, 4), start = number_at(data + 10, 4);
    if (start < FILE_HEADER + header_size || start > b->job->size)
        return fail_damaged(b);
    bool core = header_size == CORE_HEADER;
    b->width = (int32_t)number_at(header + 4, core ? 2 : 4);
    b->height = (int32_t)(core ? number_at(header + 6, 2) : number_at(header + 8, 4));
    b->top_down = b->height < 0;
    b->height = llabs(b->height);
    b->bits = number_at(header + (core ? 10 : 14), 2);
    b->compression = core ? PLAIN : number_at(header + 16, 4);
    b->next = data + start;
    b->end = data + b->job->size;
    if (!is_supported(b))
        return dlpk_fail(
            b->job->error, DLPK_ERR_CONTENT,
            "this kind of BMP is not supported (%u bits, compression %u); convert it to PNG",
            b->bits, b->compression);

    bool has_masks = b->compression >= BIT_FIELDS;
    if (has_masks && start < FILE_HEADER + INFO_HEADER + sizeof b->masks)
        return fail_damaged(b);
    for (size_t c = 0; c < 3; c++) {
        uint32_t usual = b->bits == 16 ? 0x7C00U >> 5 * c : 0xFF0000U >> 8 * c;
        b->masks[c] = has_masks ? number_at(header + INFO_HEADER + 4 * c, 4) : usual;
    }
    const uint8_t *entry = header + header_size;
    for (size_t i = 0; i < 256 && b->next - entry >= 3; i++, entry += core ? 3 : 4)
        for (size_t c = 0; c < 3; c++)
            b->palette[i][c] = entry[2 - c];
    return DLPK_OK;
}

static uint8_t *pixel_at(const bitmap *b, int64_t x, int64_t y)
{
    return b->job->pixels->data + 3 * ((b->top_down ? y : b->height - 1 - y) * b->width + x);
}

static uint32_t packed_at(const uint8_t *row, int64_t x, uint32_t bits)
{
    if (bits >= 8)
        return number_at(row + x * (bits / 8), bits / 8);
    return row[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1U << bits) - 1);
}

static void read_rows(const bitmap *b, int64_t stride)
{
    for (int64_t y = 0; y < b->height; y++) {
        for (int64_t x = 0; x < b->width; x++) {
            uint32_t packed = packed_at(b->next + y * stride, x, b->bits);
            uint8_t *out = pixel_at(b, x, y);
            for (int c = 0; c < 3; c++)
                out[c] =
                    b->bits <= 8
                        ? b->palette[packed][c]
                        : (uint8_t)(255ULL * (packed & b->masks[c]) / DLPK_MAX(b->masks[c], 1));
        }
    }
}

/* Pixels that the runs pass over keep the palette's first colour. */
static dlpk_status read_runs(bitmap *b)
{
    enum { END_OF_ROW, END_OF_PICTURE, JUMP };
    for (size_t at = 0; at < b->job->pixels->size; at += 3)
        memcpy(b->job->pixels->data + at, b->palette[0], 3);
    for (int64_t x = 0, y = 0; y < b->height && (y < b->height - 1 || x < b->width);) {
        if (b->end - b->next < 2)
            return fail_damaged(b);
        int64_t count = b->next[0], code = b->next[1];
        bool literal = count == 0 && code > JUMP;
        int64_t more = literal                      ? DLPK_DIV_UP(code * b->bits, 16) * 2
                       : count == 0 && code == JUMP ? 2
                                                    : 0;
        if (b->end - b->next < 2 + more)
            return fail_damaged(b);
        for (int64_t i = 0; i < (literal ? code : count) && x < b->width; i++, x++) {
            uint32_t index = literal ? packed_at(b->next + 2, i, b->bits)
                                     : packed_at(b->next + 1, i % (8 / b->bits), b->bits);
            memcpy(pixel_at(b, x, y), b->palette[index], 3);
        }
        if (count == 0 && code == END_OF_PICTURE)
            break;
        if (count == 0 && !literal) {
            x = code == JUMP ? x + b->next[2] : 0;
            y += code == JUMP ? b->next[3] : 1;
        }
        b->next += 2 + more;
    }
    return DLPK_OK;
}

dlpk_status dlpk_bmp_decode(const dlpk_foreign_job *job)
{
    bitmap b = {.job = job};
    DLPK_TRY(read_header(&b));
    DLPK_TRY(dlpk_foreign_begin(job, b.width, b.height, 3));
    if (!job->pixels)
        return DLPK_OK;
    if (b.compression == RUNS_8 || b.compression == RUNS_4)
        return read_runs(&b);
    int64_t stride = DLPK_DIV_UP(b.width * b.bits, 32) * 4;
    if (b.end - b.next < (b.height - 1) * stride + DLPK_DIV_UP(b.width * b.bits, 8))
        return fail_damaged(&b);
    read_rows(&b, stride);
    return DLPK_OK;
}
