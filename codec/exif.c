#include "codec/exif.h"

#include <stdbool.h>
#include <string.h>

enum { HEADER_SIZE = 8, ENTRY_SIZE = 12, TAG_ORIENTATION = 0x0112, TYPE_SHORT = 3, TYPE_LONG = 4 };

typedef struct tiff {
    const uint8_t *data;
    size_t size;
    bool big_endian;
} tiff;

/* A number of `bytes` bytes, or 0 if it does not lie within the data. */
static uint32_t number_at(const tiff *in, size_t offset, size_t bytes)
{
    if (offset + bytes > in->size)
        return 0;
    uint32_t value = 0;
    for (size_t i = 0; i < bytes; i++)
        value = value << 8 | in->data[offset + (in->big_endian ? i : bytes - 1 - i)];
    return value;
}

static uint32_t entry_value(const tiff *in, size_t entry)
{
    uint32_t type = number_at(in, entry + 2, 2), count = number_at(in, entry + 4, 4);
    /* The standard says SHORT, but some cameras write LONG. */
    if (count != 1 || (type != TYPE_SHORT && type != TYPE_LONG))
        return 0;
    return number_at(in, entry + 8, type == TYPE_SHORT ? 2 : 4);
}

uint8_t dlpk_exif_orientation(const uint8_t *data, size_t size)
{
    if (size >= DLPK_EXIF_PREFIX_SIZE && !memcmp(data, DLPK_EXIF_PREFIX, DLPK_EXIF_PREFIX_SIZE)) {
        data += DLPK_EXIF_PREFIX_SIZE;
        size -= DLPK_EXIF_PREFIX_SIZE;
    }
    if (size < HEADER_SIZE || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0))
        return 1;

    /* Only the first directory describes the picture; the second is the thumbnail's. */
    tiff in = {data, size, data[0] == 'M'};
    size_t directory = number_at(&in, 4, 4), entry = directory + 2;
    for (uint32_t left = number_at(&in, directory, 2); left > 0 && entry < size; left--) {
        if (number_at(&in, entry, 2) == TAG_ORIENTATION) {
            uint32_t value = entry_value(&in, entry);
            return value >= 1 && value <= 8 ? value : 1;
        }
        entry += ENTRY_SIZE;
    }
    return 1;
}

void dlpk_exif_write(uint8_t out[DLPK_EXIF_SIZE], uint8_t orientation)
{
    /* clang-format off */
    const uint8_t bytes[DLPK_EXIF_SIZE] = {
        'M', 'M', 0, '*', 0, 0, 0, HEADER_SIZE,
        0, 1, /* one entry: its tag, type, count and value */
        TAG_ORIENTATION >> 8, TAG_ORIENTATION & 0xFF, 0, TYPE_SHORT, 0, 0, 0, 1,
        0, orientation, 0, 0,
        0, 0, 0, 0, /* no further directory */
    };
    /* clang-format on */
    memcpy(out, bytes, sizeof bytes);
}
