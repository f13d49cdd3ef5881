/* The bytes of a seek index, as spec/seek-index.md lays them out, and the part that a window needs.
 */
#ifndef DLPK_CODEC_JPEG_INDEX_H
#define DLPK_CODEC_JPEG_INDEX_H

#include "codec/codec.h"
#include "codec/jpeg/markers.h"

enum { DLPK_INDEX_VERSION = 1, DLPK_INDEX_MAX_DC = 2047 };

typedef struct dlpk_index_header {
    uint8_t version;
    uint8_t mcu_shape; /* bit 0: 16 pixels wide; bit 1: 16 pixels high */
    uint16_t spacing;  /* MCUs from one entry to the next in a row; 0 if there are no entries */
    uint32_t tables_at, scan_at, scan_size;
} dlpk_index_header;

/* The decoder's state at the start of an MCU. */
typedef struct dlpk_index_entry {
    uint64_t bit; /* from the start of the scan, stuffed bytes included */
    int16_t dc[3];
} dlpk_index_entry;

typedef struct dlpk_index {
    dlpk_index_header header;
    int mcu_width, mcu_height, mcus_across, mcus_down;
    int entries_across;
    size_t entry_count, wrap_count;
    const uint8_t *wraps, *entries;
} dlpk_index;

/* The MCUs under a window, upsampling's margin included. Decoding starts further left, at the
 * entries in column `first_entry` of the index, which stand at MCU column `start`. */
typedef struct dlpk_index_region {
    int top, bottom, left, right;
    int start, first_entry, end_entry;
    uint64_t first_bit, end_bit;
} dlpk_index_region;

/* False if the index does not fit the image. */
bool dlpk_index_open(const dlpk_image *image, dlpk_index *out);
bool dlpk_index_locate(const dlpk_index *index, dlpk_rect window, dlpk_index_region *out);

/* Entry `entry_count` is the end of the scan. */
dlpk_index_entry dlpk_index_entry_at(const dlpk_index *index, size_t number);

/* Replaces the content of `out` with the index of a scan of `scan_size` bytes, with blank entries,
 * and describes it in `index`. The entries must then be put in rising order. */
dlpk_status dlpk_index_begin(const dlpk_jpeg_frame *frame, size_t scan_size, dlpk_buffer *out,
                             dlpk_index *index, dlpk_error *error);
void dlpk_index_put(const dlpk_index *index, dlpk_buffer *out, size_t number,
                    const dlpk_index_entry *entry);

#endif
