/* Renders pixels that lie in memory, for the tests and their helper program. */
#ifndef DLPK_TESTS_TRANSFORM_PIXELS_H
#define DLPK_TESTS_TRANSFORM_PIXELS_H

#include "tests/support/testing.h"
#include "transform/pipeline.h"
#include "transform/retouch.h"

/* A window of height × width × channels bytes. */
typedef struct window_reader {
    const uint8_t *pixels;
    const dlpk_image_info *image;
    dlpk_rect unread;
} window_reader;

/* Spoils each row's slack, as a decoder may. */
static inline dlpk_status read_window(void *context, const dlpk_planes *rows, dlpk_error *error)
{
    (void)error;
    window_reader *reader = context;
    dlpk_rect *unread = &reader->unread;
    size_t channels = reader->image->channels;
    CHECK(rows->height > 0 && rows->height <= unread->height, "asked for %d rows", rows->height);
    for (int32_t y = 0; y < rows->height; y++, unread->y++, unread->height--) {
        size_t first = (size_t)unread->y * reader->image->width + unread->x;
        for (size_t channel = 0; channel < channels; channel++) {
            uint8_t *row = rows->plane[channel] + y * rows->stride;
            for (int32_t x = 0; x < rows->width; x++)
                row[x] = reader->pixels[(first + x) * channels + channel];
            memset(row + rows->width, 0xA5 + y, DLPK_ROW_SLACK);
        }
    }
    return DLPK_OK;
}

static inline void render_pixels(dlpk_renderer *renderer, const dlpk_plan *plan,
                                 const dlpk_image_info *image, const uint8_t *pixels,
                                 const dlpk_target *target)
{
    dlpk_rect window = plan->tiles[0].window;
    CHECK(window.x >= 0 && window.width > 0 && window.x + window.width <= image->width &&
              window.y >= 0 && window.height > 0 && window.y + window.height <= image->height,
          "the window leaves the image");
    window_reader reader = {pixels, image, window};
    dlpk_row_source rows = {window.width, window.height, image->channels, &reader, read_window};
    dlpk_retoucher retoucher = {0};
    dlpk_target first;
    CHECK_OK(dlpk_cpu_choose(&retoucher.cpu, TEST_ERROR));
    CHECK_OK(dlpk_retouch_begin(&retoucher, plan, target, &first, TEST_ERROR));
    CHECK_OK(dlpk_render(renderer, &plan->tiles[0], &rows, &first, TEST_ERROR));
    CHECK_OK(dlpk_retouch_finish(&retoucher, renderer, plan, target, TEST_ERROR));
    dlpk_retoucher_free(&retoucher);
}

static inline size_t output_size(const dlpk_plan *plan, dlpk_pixel_format format)
{
    return dlpk_image_size(format, plan->width, plan->height);
}

#endif
