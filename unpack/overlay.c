#include "unpack/overlay.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "loader/collate.h"
#include "unpack/objects.h"

enum { VOID_CLASS = 255, NAME_SIZE = 24 };

static const dlpk_colour black = {{0, 0, 0}}, white = {{255, 255, 255}};

typedef struct overlay {
    const dlpk_canvas *canvas;
    const dlpk_schema *schema;
    size_t row;
    int64_t size[2]; /* of the image: across, then down */
} overlay;

static int64_t integer_at(const dlpk_tensor *tensor, size_t row, int64_t within)
{
    return dlpk_integer_at(tensor->data, tensor->dtype,
                           row * (size_t)tensor->strides[0] + (size_t)within);
}

static const float *floats_of(const dlpk_tensor *tensor, size_t row, int64_t object)
{
    return (const float *)tensor->data + row * (size_t)tensor->strides[0] +
           object * tensor->strides[1];
}

static const char *class_name(const dlpk_schema *schema, int64_t number, char spare[NAME_SIZE])
{
    snprintf(spare, NAME_SIZE, "%" PRId64, number);
    return (uint64_t)number < schema->class_count ? schema->classes[number] : spare;
}

static void place(const overlay *o, const float *point, int32_t out[2])
{
    const int32_t side[2] = {o->canvas->width, o->canvas->height};
    for (int axis = 0; axis < 2; axis++)
        out[axis] = (int32_t)fmin(fmax(point[axis] * (double)side[axis] / (double)o->size[axis], 0),
                                  side[axis]);
}

/* `object` picks one of a row's instance masks, or is -1 for a mask of classes. */
static void draw_mask(const overlay *o, const dlpk_tensor *mask, int64_t object)
{
    int64_t first = object < 0 ? 0 : object * mask->strides[1];
    for (int32_t y = 0; y < o->canvas->height; y++) {
        int64_t line = first + (2 * y + 1) * o->size[1] / (2 * o->canvas->height) * o->size[0];
        for (int32_t x = 0; x < o->canvas->width; x++) {
            int64_t value =
                integer_at(mask, o->row, line + (2 * x + 1) * o->size[0] / (2 * o->canvas->width));
            if (value != 0 && value != VOID_CLASS)
                dlpk_draw_tint(o->canvas, x, y,
                               dlpk_colour_of((uint64_t)(object < 0 ? value : object)));
        }
    }
}

static void draw_boxes(const overlay *o, const dlpk_tensor *boxes, const dlpk_tensor *classes)
{
    for (int64_t i = boxes->shape[1]; i-- > 0;) {
        const float *box = floats_of(boxes, o->row, i);
        int32_t from[2], to[2];
        if (box[2] <= box[0] || box[3] <= box[1])
            continue;
        place(o, box, from);
        place(o, box + 2, to);
        int32_t width = DLPK_MAX(to[0] - from[0], 1), height = DLPK_MAX(to[1] - from[1], 1);
        int64_t number = classes && i < classes->shape[1] ? integer_at(classes, o->row, i) : -1;
        dlpk_colour colour = dlpk_colour_of((uint64_t)number);
        const dlpk_rect sides[] = {{from[0], from[1], width, 1},
                                   {from[0], from[1] + height - 1, width, 1},
                                   {from[0], from[1], 1, height},
                                   {from[0] + width - 1, from[1], 1, height}};
        for (size_t side = 0; side < DLPK_COUNT(sides); side++)
            dlpk_draw_rect(o->canvas, sides[side], colour);
        char spare[NAME_SIZE];
        if (number >= 0)
            dlpk_draw_text(o->canvas, from[0], DLPK_MAX(from[1] - DLPK_TEXT_HEIGHT, 0),
                           class_name(o->schema, number, spare), black, colour);
    }
}

static void draw_skeleton(const overlay *o, const float *points, uint64_t count)
{
    const char *bones = dlpk_schema_metadata(o->schema, "skeleton");
    for (uint32_t first, second; bones && dlpk_next_keypoint_pair(&bones, &first, &second);) {
        if (first >= count || second >= count || points[3 * first + 2] <= 0 ||
            points[3 * second + 2] <= 0)
            continue;
        int32_t from[2], to[2];
        place(o, points + 3 * first, from);
        place(o, points + 3 * second, to);
        dlpk_draw_line(o->canvas, from, to, white);
    }
    /* A colour for each slot shows whether a mirror swapped left and right. */
    for (uint64_t i = 0; i < count; i++) {
        int32_t at[2];
        place(o, points + 3 * i, at);
        if (points[3 * i + 2] > 0)
            dlpk_draw_rect(o->canvas, (dlpk_rect){at[0] - 2, at[1] - 2, 5, 5}, dlpk_colour_of(i));
    }
}

static void draw_masks(const overlay *o, const dlpk_tensor *tensor)
{
    if (tensor->meaning != DLPK_MEANING_MASK)
        return;
    bool of_objects = tensor->ndim == 4;
    if (!of_objects)
        draw_mask(o, tensor, -1);
    for (int64_t object = 0; of_objects && object < tensor->shape[1]; object++)
        draw_mask(o, tensor, object);
}

void dlpk_overlay_labels(const dlpk_canvas *canvas, const dlpk_schema *schema,
                         const dlpk_batch *batch, const dlpk_tensor *image, size_t row)
{
    const overlay o = {canvas, schema, row, {image->shape[2], image->shape[1]}};
    for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++)
        draw_masks(&o, dlpk_batch_at(batch, i));
    for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++) {
        const dlpk_tensor *tensor = dlpk_batch_at(batch, i);
        if (tensor->meaning == DLPK_MEANING_BOXES)
            draw_boxes(&o, tensor,
                       strcmp(tensor->name, "boxes") == 0 ? dlpk_batch_get(batch, "box_labels")
                                                          : NULL);
        for (int64_t n = 0; tensor->meaning == DLPK_MEANING_KEYPOINTS && n < tensor->shape[1]; n++)
            draw_skeleton(&o, floats_of(tensor, row, n), (uint64_t)tensor->shape[2]);
    }
}

DLPK_PRINTF(3, 4) static void add_words(char *out, size_t capacity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out + strlen(out), capacity - strlen(out), format, arguments);
    va_end(arguments);
}

/* Classes come as one number or, after mixing and for several labels, as a weight for each. */
static void add_classes(const dlpk_schema *schema, const dlpk_tensor *classes, size_t row,
                        char *out, size_t capacity)
{
    char spare[NAME_SIZE];
    if (classes->ndim == 1 && integer_at(classes, row, 0) >= 0)
        add_words(out, capacity, " %s", class_name(schema, integer_at(classes, row, 0), spare));
    for (int64_t i = 0;
         classes->ndim == 2 && classes->dtype == DLPK_FLOAT32 && i < classes->shape[1]; i++) {
        float weight = *floats_of(classes, row, i);
        if (weight > 0)
            add_words(out, capacity, " %s", class_name(schema, i, spare));
        if (weight > 0 && weight < 1)
            add_words(out, capacity, " %.0f%%", 100 * weight);
    }
}

void dlpk_overlay_caption(const dlpk_schema *schema, const dlpk_batch *batch, size_t row, char *out,
                          size_t capacity)
{
    snprintf(out, capacity, "%" PRId64 " ", integer_at(dlpk_batch_get(batch, "index"), row, 0));
    for (size_t i = 0; i < dlpk_batch_tensor_count(batch); i++) {
        const dlpk_tensor *tensor = dlpk_batch_at(batch, i);
        if (tensor->meaning == DLPK_MEANING_CLASS && strcmp(tensor->name, "box_labels") != 0)
            add_classes(schema, tensor, row, out, capacity);
        if (tensor->meaning != DLPK_MEANING_TEXT)
            continue;
        uint64_t entry = tensor->row_offsets ? tensor->row_offsets[row] : row;
        if (tensor->row_offsets && entry == tensor->row_offsets[row + 1])
            continue;
        uint64_t size = tensor->offsets[entry + 1] - tensor->offsets[entry];
        add_words(out, capacity, " %.*s", (int)DLPK_MIN(size, capacity),
                  (const char *)tensor->data + tensor->offsets[entry]);
    }
}
