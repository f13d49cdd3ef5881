/* Writing JPEGs: from pixels, or from another JPEG's coefficients. */
#include "codec/exif.h"
#include "codec/jpeg_library.h"
#include "codec/jpeg_segments.h"

#include <jerror.h>

enum { MIN_ROOM = 16384 };

/* Start from all zeroes and `out`, and end with jpeg_destroy_compress. */
typedef struct jpeg_output {
    struct jpeg_compress_struct jpeg; /* first, so that the library's pointer leads to the whole */
    struct jpeg_destination_mgr destination;
    dlpk_buffer *out;
} jpeg_output;

static void make_room(j_compress_ptr jpeg)
{
    dlpk_buffer *out = ((jpeg_output *)jpeg)->out;
    if (dlpk_buffer_reserve(out, out->size + MIN_ROOM, NULL) != DLPK_OK)
        ERREXIT1(jpeg, JERR_OUT_OF_MEMORY, 0);
    jpeg->dest->next_output_byte = out->data + out->size;
    jpeg->dest->free_in_buffer = out->capacity - out->size;
}

static boolean on_full(j_compress_ptr jpeg)
{
    dlpk_buffer *out = ((jpeg_output *)jpeg)->out;
    out->size = out->capacity;
    make_room(jpeg);
    return TRUE;
}

static void on_finished(j_compress_ptr jpeg)
{
    dlpk_buffer *out = ((jpeg_output *)jpeg)->out;
    out->size = out->capacity - jpeg->dest->free_in_buffer;
}

static void create_output(jpeg_output *output, struct jpeg_error_mgr *errors)
{
    output->jpeg.err = errors;
    jpeg_create_compress(&output->jpeg);
    output->jpeg.mem->max_memory_to_use = 0; /* whatever $JPEGMEM says */
    output->destination = (struct jpeg_destination_mgr){
        .init_destination = make_room,
        .empty_output_buffer = on_full,
        .term_destination = on_finished,
    };
    output->jpeg.dest = &output->destination;
}

static void write_orientation(j_compress_ptr jpeg, uint8_t orientation)
{
    uint8_t exif[DLPK_EXIF_PREFIX_SIZE + DLPK_EXIF_SIZE] = DLPK_EXIF_PREFIX;
    dlpk_exif_write(exif + DLPK_EXIF_PREFIX_SIZE, orientation);
    jpeg_write_marker(jpeg, DLPK_MARKER_APP1, exif, sizeof exif);
}

static void write_pixels(j_compress_ptr jpeg, const dlpk_bitmap *bitmap,
                         const dlpk_encoding *encoding)
{
    jpeg->image_width = bitmap->width;
    jpeg->image_height = bitmap->height;
    jpeg->input_components = bitmap->channels;
    jpeg->in_color_space = bitmap->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, encoding->quality, TRUE);
    if (encoding->full_chroma)
        jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    jpeg->dct_method = JDCT_ISLOW; /* the one whose C and SIMD code give the same bits */
    jpeg->optimize_coding = TRUE;
    jpeg_start_compress(jpeg, TRUE);
    if (encoding->orientation > 1)
        write_orientation(jpeg, encoding->orientation);
    for (size_t y = 0; y < jpeg->image_height; y++) {
        JSAMPROW row = (JSAMPROW)bitmap->pixels + y * bitmap->width * bitmap->channels;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static dlpk_status compress(jpeg_output *output, dlpk_libjpeg_trap *trap, const dlpk_bitmap *bitmap,
                            const dlpk_encoding *encoding, dlpk_error *error)
{
    DLPK_LIBJPEG_CATCH(trap, error);
    create_output(output, dlpk_libjpeg_trap_init(trap));
    write_pixels(&output->jpeg, bitmap, encoding);
    return DLPK_OK;
}

dlpk_status dlpk_libjpeg_encode(const dlpk_bitmap *bitmap, const dlpk_encoding *encoding,
                                dlpk_buffer *out, dlpk_error *error)
{
    dlpk_libjpeg_trap trap;
    jpeg_output output = {.out = out};
    dlpk_status status = compress(&output, &trap, bitmap, encoding, error);
    jpeg_destroy_compress(&output.jpeg);
    return status;
}

/* Application segments after the first scan stay behind: no reader heeds them there, but in the
 * header they could change colours or orientation. So does the directory of an MPO's further
 * pictures, which are not copied. */
static void copy_metadata(j_compress_ptr jpeg, const uint8_t *data, size_t size)
{
    bool in_header = true;
    dlpk_marker_walk walk = {.next = data, .end = data + size};
    while (dlpk_marker_next(&walk)) {
        in_header &= walk.marker != DLPK_MARKER_SOS;
        bool application = walk.marker >= DLPK_MARKER_APP0 && walk.marker <= DLPK_MARKER_APP15 &&
                           !dlpk_marker_is(&walk, DLPK_MARKER_APP2, "MPF");
        if (walk.marker == DLPK_MARKER_COM || (application && in_header))
            jpeg_write_marker(jpeg, walk.marker, walk.content, walk.size);
    }
}

static dlpk_status transcode(dlpk_libjpeg_input *input, jpeg_output *output, bool progressive,
                             dlpk_error *error)
{
    DLPK_LIBJPEG_CATCH(&input->trap, error);
    jvirt_barray_ptr *coefficients = jpeg_read_coefficients(&input->jpeg);
    DLPK_TRY(dlpk_libjpeg_check_scans(input, error));
    if (dlpk_libjpeg_smooths(input))
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the progressive JPEG leaves out detail that decoders estimate, so a "
                         "rewritten copy would have other pixels; keep it as it is");

    create_output(output, input->jpeg.err);
    jpeg_copy_critical_parameters(&input->jpeg, &output->jpeg);
    output->jpeg.optimize_coding = TRUE;
    if (progressive)
        jpeg_simple_progression(&output->jpeg);
    /* The file's own markers, or their absence, say what its colour space is. */
    output->jpeg.write_JFIF_header = FALSE;
    output->jpeg.write_Adobe_marker = FALSE;
    jpeg_write_coefficients(&output->jpeg, coefficients);
    copy_metadata(&output->jpeg, input->data, input->size);
    jpeg_finish_compress(&output->jpeg);
    return DLPK_OK;
}

static dlpk_status rewrite(const uint8_t *data, size_t size, bool progressive, dlpk_buffer *out,
                           dlpk_error *error)
{
    out->size = 0;
    dlpk_image_info info;
    DLPK_TRY(dlpk_image_probe(data, size, UINT64_MAX, &info, error));
    if (info.format != DLPK_IMAGE_JPEG)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "only a JPEG can be rewritten without loss");

    dlpk_libjpeg_input input = {0};
    jpeg_output output = {.out = out};
    dlpk_status status = dlpk_libjpeg_begin(&input, data, size, error);
    if (status == DLPK_OK)
        status = transcode(&input, &output, progressive, error);
    jpeg_destroy_compress(&output.jpeg);
    jpeg_destroy_decompress(&input.jpeg);
    if (status != DLPK_OK)
        out->size = 0;
    return status;
}

dlpk_status dlpk_jpeg_to_baseline(const uint8_t *data, size_t size, dlpk_buffer *out,
                                  dlpk_error *error)
{
    return rewrite(data, size, false, out, error);
}

dlpk_status dlpk_jpeg_to_progressive(const uint8_t *data, size_t size, dlpk_buffer *out,
                                     dlpk_error *error)
{
    return rewrite(data, size, true, out, error);
}
