/* Drawing on RGB pixels. Everything is clipped to the canvas, whatever the coordinates. */
#ifndef DLPK_UNPACK_CANVAS_H
#define DLPK_UNPACK_CANVAS_H

#include "base/planes.h"

#define DLPK_TEXT_HEIGHT 12

typedef struct dlpk_colour {
    uint8_t level[3];
} dlpk_colour;

typedef struct dlpk_canvas {
    uint8_t *pixels;
    size_t stride;
    int32_t width, height;
} dlpk_canvas;

/* `part` must lie within the canvas. */
dlpk_canvas dlpk_canvas_part(const dlpk_canvas *canvas, dlpk_rect part);

/* Bright colours that tell neighbouring numbers apart. */
dlpk_colour dlpk_colour_of(uint64_t number);

void dlpk_draw_rect(const dlpk_canvas *canvas, dlpk_rect rect, dlpk_colour colour);
void dlpk_draw_tint(const dlpk_canvas *canvas, int32_t x, int32_t y, dlpk_colour colour);
void dlpk_draw_line(const dlpk_canvas *canvas, const int32_t from[2], const int32_t to[2],
                    dlpk_colour colour);

/* One line on a ground of its own. Characters outside ASCII show as "?". */
void dlpk_draw_text(const dlpk_canvas *canvas, int32_t x, int32_t y, const char *text,
                    dlpk_colour ink, dlpk_colour ground);

#endif
