#include "pack/sources/images/mask_file.h"

#include <string.h>

#include "codec/codec.h"
#include "codec/png_library.h"
#include "pack/label_map.h"

/* Deflate packs at most 1,032 bytes into one, and a byte holds at most 8 pixels. */
enum { BIT_DEPTH_AT = 24, MOST_PIXELS_PER_BYTE = 8 * 1032 };

typedef struct reading {
    const uint8_t *next, *end;
    png_structp png;
    png_infop header;
    dlpk_arena *arena;
    dlpk_error *error;
    uint8_t *samples; /* as the file has them, a byte or two each */
    size_t pixel_count, channels, sample_size;
} reading;

dlpk_status dlpk_mask_probe(const dlpk_tree *tree, const dlpk_tree_file *file, bool *wide,
                            dlpk_error *error)
{
    if (*wide || file->problem)
        return DLPK_OK;
    uint8_t start[BIT_DEPTH_AT + 1];
    size_t size;
    DLPK_TRY(dlpk_tree_read_part(tree, file, 0, start, sizeof start, &size, error));
    *wide = size == sizeof start && png_sig_cmp(start, 0, size) == 0 && start[BIT_DEPTH_AT] == 16;
    return DLPK_OK;
}

dlpk_field_spec dlpk_mask_field(bool wide, bool nullable)
{
    static const char *const types[2][2] = {{"mask", "mask?"}, {"mask<uint16>", "mask<uint16>?"}};
    return (dlpk_field_spec){.name = "mask", .type = types[wide][nullable]};
}

static void on_error(png_structp png, const char *cause)
{
    const reading *r = png_get_error_ptr(png);
    dlpk_error_set(r->error, DLPK_ERR_CONTENT, "the PNG is damaged (%s); fetch it again", cause);
    png_longjmp(png, 1);
}

static void give_bytes(png_structp png, uint8_t *out, size_t size)
{
    reading *r = png_get_io_ptr(png);
    if (size > (size_t)(r->end - r->next))
        png_error(png, "it is cut short");
    memcpy(out, r->next, size);
    r->next += size;
}

static dlpk_status read_samples(reading *r)
{
    png_set_read_fn(r->png, r, give_bytes);
    dlpk_png_prepare_reading(r->png);
    png_read_info(r->png, r->header);
    size_t height = png_get_image_height(r->png, r->header);
    r->pixel_count = height * png_get_image_width(r->png, r->header);
    if (r->pixel_count / MOST_PIXELS_PER_BYTE > (size_t)(r->end - r->next))
        png_error(r->png, "it is cut short");
    png_set_packing(r->png);
    png_set_swap(r->png);
    int passes = png_set_interlace_handling(r->png);
    png_read_update_info(r->png, r->header);
    r->channels = png_get_channels(r->png, r->header);
    r->sample_size = png_get_bit_depth(r->png, r->header) / 8;
    size_t stride = png_get_rowbytes(r->png, r->header);
    if (!(r->samples = dlpk_arena_take(r->arena, height * stride, r->error)))
        return DLPK_ERR_MEMORY;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(r->png, r->samples + y * stride, NULL);
    return DLPK_OK;
}

static dlpk_status catch_damage(reading *r)
{
    errno = 0;
    if (setjmp(png_jmpbuf(r->png)) != 0)
        return errno == ENOMEM ? dlpk_fail_memory(r->error) : DLPK_ERR_CONTENT;
    png_set_error_fn(r->png, r, on_error, dlpk_png_on_warning);
    return read_samples(r);
}

static unsigned sample_at(const reading *r, size_t pixel, size_t channel)
{
    size_t at = pixel * r->channels + channel;
    return r->sample_size == 2 ? ((const uint16_t *)r->samples)[at] : r->samples[at];
}

/* Many tools save grey as RGB or RGBA. Real colours need a table that the file does not have. */
static dlpk_status check_grey(const reading *r)
{
    for (size_t i = 0; r->channels > 1 && i < r->pixel_count; i++) {
        unsigned red = sample_at(r, i, 0);
        if (r->channels >= 3 && (sample_at(r, i, 1) != red || sample_at(r, i, 2) != red))
            return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                             "it holds colours, such as (%u, %u, %u), not class numbers; save it "
                             "as a grey or palette PNG",
                             red, sample_at(r, i, 1), sample_at(r, i, 2));
        size_t alpha = r->channels - 1;
        if (r->channels % 2 == 0 && sample_at(r, i, alpha) != sample_at(r, 0, alpha))
            return dlpk_fail(r->error, DLPK_ERR_CONTENT,
                             "parts of it are transparent, which gives no class number; save it "
                             "as a grey or palette PNG");
    }
    return DLPK_OK;
}

static dlpk_status take_first_channel(const reading *r, bool wide, dlpk_value *out)
{
    out->size = r->pixel_count << wide;
    out->data = r->samples;
    if (r->channels == 1 && r->sample_size == 1U << wide)
        return DLPK_OK;
    void *values = dlpk_arena_take(r->arena, out->size, r->error);
    if (!values)
        return DLPK_ERR_MEMORY;
    for (size_t i = 0; i < r->pixel_count; i++) {
        if (wide)
            ((uint16_t *)values)[i] = (uint16_t)sample_at(r, i, 0);
        else
            ((uint8_t *)values)[i] = (uint8_t)sample_at(r, i, 0);
    }
    out->data = values;
    return DLPK_OK;
}

static dlpk_status decode(const dlpk_buffer *file, bool wide, dlpk_exif exif,
                          dlpk_source_sample *sample, dlpk_value *out, dlpk_error *error)
{
    dlpk_image_format format;
    if (!dlpk_image_sniff(file->data, file->size, &format) || format != DLPK_IMAGE_PNG)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "it is no PNG; save masks as grey or palette PNGs");
    dlpk_image_info info;
    uint64_t max_pixels = sample->max_pixels ? sample->max_pixels : DLPK_DEFAULT_MAX_PIXELS;
    dlpk_arena *arena = &sample->arena;
    DLPK_TRY(dlpk_image_probe(file->data, file->size, max_pixels, &info, error));
    reading r = {file->data, file->data + file->size, .arena = arena, .error = error};
    r.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, dlpk_png_on_warning);
    r.header = png_create_info_struct(r.png);
    dlpk_status status = r.header ? catch_damage(&r) : dlpk_fail_memory(error);
    png_destroy_read_struct(&r.png, &r.header, NULL);
    DLPK_TRY(status);
    DLPK_TRY(check_grey(&r));
    DLPK_TRY(take_first_channel(&r, wide, out));
    out->shape[0] = info.height;
    out->shape[1] = info.width;
    if (exif == DLPK_EXIF_IGNORE || info.orientation == 1)
        return DLPK_OK;
    dlpk_label_map upright = {info.width, info.height, info.orientation, dlpk_upright_width(&info),
                              dlpk_upright_height(&info)};
    return dlpk_label_map_mask(&upright, 1U << wide, out, arena, error);
}

dlpk_status dlpk_mask_read(const dlpk_tree *tree, const dlpk_tree_file *file, bool wide,
                           dlpk_exif exif, dlpk_source_sample *sample, dlpk_value *out,
                           dlpk_error *error)
{
    *out = (dlpk_value){.is_null = !file, .ndim = file ? 2 : 0};
    if (!file || sample->labels_only)
        return DLPK_OK;
    dlpk_buffer bytes = {0};
    dlpk_status status = dlpk_tree_read_image(tree, file, &bytes, error);
    if (status == DLPK_OK)
        status = decode(&bytes, wide, exif, sample, out, error);
    dlpk_buffer_free(&bytes);
    if (status == DLPK_ERR_CONTENT || status == DLPK_ERR_LIMIT)
        dlpk_error_prepend(error, "its mask %s: ", dlpk_tree_place(file).text);
    return status;
}
