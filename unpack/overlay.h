/* Draws the labels of one row of a batch over its picture. */
#ifndef DLPK_UNPACK_OVERLAY_H
#define DLPK_UNPACK_OVERLAY_H

#include "format/schema.h"
#include "unpack/canvas.h"

/* The canvas shows the row's whole image, at any scale. Images are H×W×C and boxes x1 y1 x2 y2. */
void dlpk_overlay_labels(const dlpk_canvas *canvas, const dlpk_schema *schema,
                         const dlpk_batch *batch, const dlpk_tensor *image, size_t row);

/* The sample's number, and its classes or text. */
void dlpk_overlay_caption(const dlpk_schema *schema, const dlpk_batch *batch, size_t row, char *out,
                          size_t capacity);

#endif
