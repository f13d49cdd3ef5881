#include "codec/jpeg_library.h"

#include <jerror.h>

#include "codec/jpeg_segments.h"

enum {
    /* A scan of a few bytes can cost a pass over the whole image. Usual files have about ten. */
    MAX_SCANS = 256,
    /* Writers leave up to this many bytes after a scan when they flush or align their output. */
    MAX_STRAY_BYTES = 16,
    /* How many of a block's coefficients the library's smoothing looks at. */
    SMOOTHED_COEFFICIENTS = 10,
};

static dlpk_status explain(j_common_ptr jpeg, dlpk_error *error)
{
    int code = jpeg->err->msg_code;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (code == JERR_OUT_OF_MEMORY)
        return dlpk_fail_memory(error);
    if (!jpeg->is_decompressor)
        return dlpk_fail(error, DLPK_ERR_CONTENT, "libjpeg-turbo cannot write this JPEG: %s",
                         cause);
    if (((dlpk_libjpeg_input *)jpeg)->ran_out)
        return dlpk_fail(error, DLPK_ERR_CONTENT, DLPK_JPEG_CUT_SHORT);
    if (code == JWRN_EXTRANEOUS_DATA)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "the JPEG seems damaged: %d bytes of its data are left over; if the "
                         "picture looks right, rewrite it with 'jpegtran -copy all'",
                         jpeg->err->msg_parm.i[0]);
    if (code == JERR_FRACT_SAMPLE_NOTIMPL)
        return dlpk_fail(error, DLPK_ERR_CONTENT,
                         "JPEG with fractional chroma sampling is not supported; convert the file");
    return dlpk_fail(error, DLPK_ERR_CONTENT, "the JPEG is damaged (%s)" DLPK_FETCH_AGAIN, cause);
}

static _Noreturn void on_error(j_common_ptr jpeg)
{
    dlpk_libjpeg_trap *trap = (dlpk_libjpeg_trap *)jpeg->err;
    trap->status = explain(jpeg, trap->error);
    longjmp(trap->jump, 1);
}

/* Bytes left over after a scan are either a writer's padding or the sign that damage made the
 * decoder finish early. Padding is short, or a run of one value that starts about where the
 * decoder stopped; had it started earlier, it would have been decoded as pixels. */
static bool is_padding(const dlpk_libjpeg_input *input, size_t count)
{
    if (input->jpeg.input_scan_number == 0 || count <= MAX_STRAY_BYTES)
        return true;
    if (input->ran_out)
        return false;
    const uint8_t *last = input->source.next_input_byte - 1, *first = last;
    while (first > input->data && first[-1] == *last)
        first--;
    return first < last && (size_t)(last - first) < count + MAX_STRAY_BYTES;
}

static bool is_harmless(j_common_ptr jpeg)
{
    switch (jpeg->err->msg_code) {
    case JWRN_JFIF_MAJOR:
    case JWRN_ADOBE_XFORM:
    case JWRN_NOT_SEQUENTIAL: /* scan parameters that a sequential file has no use for */
        return true;
    case JWRN_EXTRANEOUS_DATA:
        return is_padding((dlpk_libjpeg_input *)jpeg, (unsigned)jpeg->err->msg_parm.i[0]);
    default:
        return false;
    }
}

static void on_message(j_common_ptr jpeg, int level)
{
    bool is_warning = level < 0;
    if (is_warning && !is_harmless(jpeg))
        on_error(jpeg);
}

struct jpeg_error_mgr *dlpk_libjpeg_trap_init(dlpk_libjpeg_trap *trap)
{
    jpeg_std_error(&trap->manager);
    trap->manager.error_exit = on_error;
    trap->manager.emit_message = on_message;
    return &trap->manager;
}

/* A file that lacks only its end marker is given one. If Huffman data is missing too, the library
 * warns. Arithmetic data may end anywhere, so there the marker is the only proof. */
static boolean supply_end_marker(j_decompress_ptr jpeg)
{
    static const JOCTET end_marker[] = {0xFF, JPEG_EOI};
    dlpk_libjpeg_input *input = (dlpk_libjpeg_input *)jpeg;
    bool again = input->ran_out;
    input->ran_out = true;
    if (again || jpeg->input_scan_number == 0 || jpeg->arith_code)
        ERREXIT(jpeg, JERR_INPUT_EOF);
    input->source.next_input_byte = end_marker;
    input->source.bytes_in_buffer = sizeof end_marker;
    return TRUE;
}

static void skip_bytes(j_decompress_ptr jpeg, long count)
{
    size_t skipped = DLPK_MIN((size_t)DLPK_MAX(count, 0), jpeg->src->bytes_in_buffer);
    jpeg->src->next_input_byte += skipped;
    jpeg->src->bytes_in_buffer -= skipped;
}

static void do_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

static dlpk_status limit_scans(const uint8_t *data, size_t size, dlpk_error *error)
{
    int scans = 0;
    dlpk_marker_walk walk = {.next = data, .end = data + size};
    while (dlpk_marker_next(&walk))
        if (walk.marker == DLPK_MARKER_SOS && ++scans > MAX_SCANS)
            return dlpk_fail(error, DLPK_ERR_LIMIT,
                             "the JPEG has more than the limit of %d scans; if it is a real "
                             "picture, rewrite it with 'jpegtran -copy all'",
                             MAX_SCANS);
    return DLPK_OK;
}

dlpk_status dlpk_libjpeg_begin(dlpk_libjpeg_input *input, const uint8_t *data, size_t size,
                               dlpk_error *error)
{
    input->data = data;
    input->size = size;
    input->source = (struct jpeg_source_mgr){
        .next_input_byte = data,
        .bytes_in_buffer = size,
        .init_source = do_nothing,
        .fill_input_buffer = supply_end_marker,
        .skip_input_data = skip_bytes,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    input->jpeg.err = dlpk_libjpeg_trap_init(&input->trap);
    DLPK_LIBJPEG_CATCH(&input->trap, error);
    jpeg_create_decompress(&input->jpeg);
    input->jpeg.mem->max_memory_to_use = 0; /* whatever $JPEGMEM says */
    input->jpeg.src = &input->source;
    jpeg_read_header(&input->jpeg, TRUE);
    return jpeg_has_multiple_scans(&input->jpeg) ? limit_scans(data, size, error) : DLPK_OK;
}

/* coef_bits holds, in zigzag order, how many low bits each coefficient lacks, or -1 for all. */
static bool lacks_bits(const struct jpeg_decompress_struct *jpeg, int coefficients)
{
    if (!jpeg->progressive_mode)
        return false;
    for (int c = 0; c < jpeg->num_components; c++)
        for (int k = 0; k < coefficients; k++)
            if (jpeg->coef_bits[c][k] != 0)
                return true;
    return false;
}

dlpk_status dlpk_libjpeg_check_scans(const dlpk_libjpeg_input *input, dlpk_error *error)
{
    /* A progressive file may leave out detail on purpose, but then it has its end marker. */
    bool missing = input->ran_out && lacks_bits(&input->jpeg, DCTSIZE2);
    /* A component gets its table with its first scan. */
    for (int c = 0; c < input->jpeg.num_components; c++)
        missing |= !input->jpeg.comp_info[c].quant_table;
    return missing ? dlpk_fail(error, DLPK_ERR_CONTENT, DLPK_JPEG_CUT_SHORT) : DLPK_OK;
}

bool dlpk_libjpeg_smooths(const dlpk_libjpeg_input *input)
{
    return lacks_bits(&input->jpeg, SMOOTHED_COEFFICIENTS);
}
