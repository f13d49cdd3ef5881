#include "unpack/canvas.h"

#include <string.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_easy_font.h>
#pragma GCC diagnostic pop

#include "base/macros.h"

dlpk_canvas dlpk_canvas_part(const dlpk_canvas *canvas, dlpk_rect part)
{
    uint8_t *corner = canvas->pixels + (size_t)part.y * canvas->stride + (size_t)part.x * 3;
    return (dlpk_canvas){corner, canvas->stride, part.width, part.height};
}

dlpk_colour dlpk_colour_of(uint64_t number)
{
    /* Hues go round by the golden angle, in 1,536 steps a turn. */
    int hue = (int)(number % 1536 * 587 % 1536);
    dlpk_colour colour;
    for (int c = 0; c < 3; c++) {
        int distance = abs((hue + 1536 + 768 - 512 * c) % 1536 - 768);
        colour.level[c] = (uint8_t)(90 + DLPK_CLAMP(512 - distance, 0, 255) * 165 / 255);
    }
    return colour;
}

void dlpk_draw_rect(const dlpk_canvas *canvas, dlpk_rect rect, dlpk_colour colour)
{
    for (int32_t y = DLPK_MAX(rect.y, 0); y < DLPK_MIN(rect.y + rect.height, canvas->height); y++)
        for (int32_t x = DLPK_MAX(rect.x, 0); x < DLPK_MIN(rect.x + rect.width, canvas->width); x++)
            memcpy(canvas->pixels + (size_t)y * canvas->stride + (size_t)x * 3, colour.level, 3);
}

void dlpk_draw_tint(const dlpk_canvas *canvas, int32_t x, int32_t y, dlpk_colour colour)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return;
    uint8_t *pixel = canvas->pixels + (size_t)y * canvas->stride + (size_t)x * 3;
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)((3 * pixel[c] + 2 * colour.level[c]) / 5);
}

void dlpk_draw_line(const dlpk_canvas *canvas, const int32_t from[2], const int32_t to[2],
                    dlpk_colour colour)
{
    int64_t across = to[0] - from[0], down = to[1] - from[1];
    int64_t steps = DLPK_MAX(DLPK_MAX(llabs(across), llabs(down)), 1);
    for (int64_t i = 0; i <= steps; i++) {
        dlpk_rect dot = {(int32_t)(from[0] + across * i / steps),
                         (int32_t)(from[1] + down * i / steps), 2, 2};
        dlpk_draw_rect(canvas, dot, colour);
    }
}

void dlpk_draw_text(const dlpk_canvas *canvas, int32_t x, int32_t y, const char *text,
                    dlpk_colour ink, dlpk_colour ground)
{
    enum { MARGIN = 2, MAX_STROKES = 32 };
    dlpk_draw_rect(canvas, (dlpk_rect){x, y, MARGIN, DLPK_TEXT_HEIGHT}, ground);
    for (x += MARGIN; *text && x < canvas->width; text++) {
        if ((*text & 0xC0) == 0x80)
            continue;
        char letter[2] = {*text >= ' ' && *text <= '~' ? *text : '?', '\0'};
        float strokes[MAX_STROKES][4][4]; /* corners of rectangles, each x, y and two others */
        int count = stb_easy_font_print(0, 0, letter, NULL, strokes, sizeof strokes);
        int advance = stb_easy_font_width(letter);
        dlpk_draw_rect(canvas, (dlpk_rect){x, y, advance + 1, DLPK_TEXT_HEIGHT}, ground);
        for (int i = 0; i < count; i++) {
            const float *first = strokes[i][0], *opposite = strokes[i][2];
            dlpk_draw_rect(canvas,
                           (dlpk_rect){x + (int)first[0], y + MARGIN + (int)first[1],
                                       (int)(opposite[0] - first[0]),
                                       (int)(opposite[1] - first[1])},
                           ink);
        }
        x += advance;
    }
}
