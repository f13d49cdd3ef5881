/* A GIF's first frame on its canvas, in the colours of its palette, transparent or not. */
#include <gif_lib.h>
#include <string.h>

#include "pack/sources/images/foreign.h"

typedef struct input {
    const uint8_t *next;
    size_t left;
} input;

bool dlpk_is_gif(const uint8_t *data, size_t size)
{
    return size >= 6 && (memcmp(data, "GIF87a", 6) == 0 || memcmp(data, "GIF89a", 6) == 0);
}

static int read_bytes(GifFileType *gif, GifByteType *out, int wanted)
{
    input *in = gif->UserData;
    size_t size = DLPK_MIN((size_t)wanted, in->left);
    memcpy(out, in->next, size);
    in->next += size;
    in->left -= size;
    return (int)size;
}

static dlpk_status fail(int code, dlpk_error *error)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return dlpk_fail_memory(error);
    const char *cause = GifErrorString(code);
    return dlpk_fail(error, DLPK_ERR_CONTENT, "the GIF is damaged or cut short (%s)",
                     cause ? cause : "no picture");
}

/* Reads up to the first frame's pixels. The canvas around it is its transparent colour, if any. */
static bool find_frame(GifFileType *gif, uint8_t *canvas)
{
    for (;;) {
        GifRecordType kind;
        GifByteType *block;
        int code;
        if (DGifGetRecordType(gif, &kind) != GIF_OK || kind == TERMINATE_RECORD_TYPE)
            return false;
        if (kind == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(gif) == GIF_OK;
        if (DGifGetExtension(gif, &code, &block) != GIF_OK)
            return false;
        if (code == GRAPHICS_EXT_FUNC_CODE && block && block[0] == 4 && block[1] & 1)
            *canvas = block[4];
        while (block)
            if (DGifGetExtensionNext(gif, &block) != GIF_OK)
                return false;
    }
}

static void paint(uint8_t *out, const uint8_t *indices, size_t step, size_t count,
                  const ColorMapObject *palette)
{
    for (size_t i = 0; i < count; i++, out += 3, indices += step) {
        GifColorType colour = {*indices, *indices, *indices};
        if (palette)
            colour = *indices < palette->ColorCount ? palette->Colors[*indices] : (GifColorType){0};
        out[0] = colour.Red;
        out[1] = colour.Green;
        out[2] = colour.Blue;
    }
}

static dlpk_status read_frame(GifFileType *gif, const dlpk_foreign_job *job)
{
    /* The first row and the step: of a plain frame, then of the four passes of an interlaced one.
     */
    static const int passes[][2] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    const GifImageDesc *frame = &gif->Image;
    uint8_t canvas = 0, line[UINT16_MAX];
    if (!find_frame(gif, &canvas) || frame->Width < 1 || frame->Height < 1)
        return fail(gif->Error, job->error);
    size_t width = (size_t)DLPK_MAX(gif->SWidth, frame->Left + frame->Width);
    size_t height = (size_t)DLPK_MAX(gif->SHeight, frame->Top + frame->Height);
    DLPK_TRY(dlpk_foreign_begin(job, (int64_t)width, (int64_t)height, 3));
    if (!job->pixels)
        return DLPK_OK;

    const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : gif->SColorMap;
    if ((size_t)frame->Width < width || (size_t)frame->Height < height)
        paint(job->pixels->data, &canvas, 0, width * height, palette);
    for (int pass = frame->Interlace ? 1 : 0; pass < (frame->Interlace ? 5 : 1); pass++) {
        for (int y = passes[pass][0]; y < frame->Height; y += passes[pass][1]) {
            if (DGifGetLine(gif, line, frame->Width) != GIF_OK)
                return fail(gif->Error, job->error);
            size_t first = (size_t)(frame->Top + y) * width + (size_t)frame->Left;
            paint(job->pixels->data + 3 * first, line, 1, (size_t)frame->Width, palette);
        }
    }
    return DLPK_OK;
}

dlpk_status dlpk_gif_decode(const dlpk_foreign_job *job)
{
    input in = {job->data, job->size};
    int code = 0;
    GifFileType *gif = DGifOpen(&in, read_bytes, &code);
    if (!gif)
        return fail(code, job->error);
    dlpk_status status = read_frame(gif, job);
    DGifCloseFile(gif, &code);
    return status;
}
