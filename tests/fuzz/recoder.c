/* A changed byte nearly always spoils a JPEG's scan. This mutator lets libjpeg-turbo read whatever
 * it can, change its size or its coefficients, and write them in another way, so that sound files
 * keep coming. */
#include "codec/jpeg_segments.h"
#include "tests/codec/oracles.h"
#include "tests/fuzz/forgery.h"

enum { MOST_SCANS = 80, MOST_LOW_BITS = 3, MOST_CHANGED_BITS = 10 };
enum { SOF0 = 0xC0, SOF2 = 0xC2 };

typedef struct recoder {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct in;
    struct jpeg_compress_struct out;
    jpeg_scan_info scans[MOST_SCANS];
    dlpk_random random;
    jmp_buf jump;
    uint8_t bytes[1 << 16];
    unsigned char *written;
    unsigned long size;
} recoder;

static int below(recoder *r, size_t bound)
{
    return (int)dlpk_random_below(&r->random, bound);
}

static void change_block(recoder *r, jvirt_barray_ptr *planes)
{
    int c = below(r, r->in.num_components), most = (2 << below(r, MOST_CHANGED_BITS)) - 1;
    const jpeg_component_info *about = &r->in.comp_info[c];
    JBLOCKARRAY rows = r->in.mem->access_virt_barray((j_common_ptr)&r->in, planes[c],
                                                     below(r, about->height_in_blocks), 1, TRUE);
    JCOEF *block = rows[0][below(r, about->width_in_blocks)];
    if (below(r, 3) == 0)
        memset(block, 0, sizeof(JBLOCK));
    for (int left = 1 << below(r, 8); left > 0; left--)
        block[below(r, DCTSIZE2)] = (JCOEF)(below(r, 2 * most + 1) - most);
}

static void add_band(recoder *r, jpeg_scan_info scan)
{
    scan.Al = below(r, MOST_LOW_BITS + 1);
    for (; scan.Al >= 0 && r->out.num_scans < MOST_SCANS; scan.Ah = scan.Al--)
        r->scans[r->out.num_scans++] = scan;
}

static void make_script(recoder *r)
{
    int components = r->out.num_components;
    bool interleaves = below(r, 2);
    r->out.scan_info = r->scans;
    r->out.num_scans = 0;
    for (int c = 0; c < (interleaves ? 1 : components); c++)
        add_band(r, (jpeg_scan_info){interleaves ? components : 1, {c, 1, 2, 3}, .Ss = 0});
    for (int c = 0; c < components; c++)
        for (int first = 1, last; first < DCTSIZE2; first = last + 1) {
            last = below(r, 2) ? DCTSIZE2 - 1 : first + below(r, DCTSIZE2 - first);
            add_band(r, (jpeg_scan_info){1, {c}, .Ss = first, .Se = last});
        }
    if (below(r, 8) == 0)
        r->out.num_scans -= below(r, r->out.num_scans);
}

static boolean refuse_more(j_compress_ptr jpeg)
{
    oracle_give_up((j_common_ptr)jpeg);
    return FALSE;
}

static bool recode(recoder *r, const uint8_t *data, size_t size)
{
    if (setjmp(r->jump))
        return false;
    jpeg_create_decompress(&r->in);
    jpeg_create_compress(&r->out);
    jpeg_mem_src(&r->in, data, size);
    jpeg_read_header(&r->in, TRUE);
    if ((uint64_t)r->in.image_width * r->in.image_height > MOST_PIXELS)
        return false;
    jvirt_barray_ptr *planes = jpeg_read_coefficients(&r->in);
    for (int left = below(r, 4); left > 0; left--)
        change_block(r, planes);
    jpeg_copy_critical_parameters(&r->in, &r->out);
    /* The usual tables have no code for the large values that a damaged file may give. */
    r->out.optimize_coding = TRUE;
    r->out.restart_interval = below(r, 2) ? r->in.restart_interval : (unsigned)below(r, 9);
    if (r->in.progressive_mode != (below(r, 8) == 0))
        make_script(r);
    r->written = r->bytes;
    r->size = sizeof r->bytes;
    jpeg_mem_dest(&r->out, &r->written, &r->size);
    r->out.dest->empty_output_buffer = refuse_more;
    jpeg_write_coefficients(&r->out, planes);
    jpeg_finish_compress(&r->out);
    return true;
}

/* Small sizes have the most corners. */
static void reshape(recoder *r, uint8_t *data, size_t size)
{
    dlpk_marker_walk walk = {.next = data, .end = data + size};
    while (dlpk_marker_next(&walk)) {
        if (walk.marker < SOF0 || walk.marker > SOF2 || walk.size < 9)
            continue;
        uint8_t *frame = data + (walk.content - data);
        for (uint8_t *side = frame + 1; side < frame + 5; side += 2) {
            side[0] = 0;
            side[1] = (uint8_t)(1 + below(r, (4 << below(r, 7)) - 1));
        }
        frame[7] = (uint8_t)(0x11 + 0x10 * below(r, 2) + below(r, 2));
    }
}

static size_t try_recoding(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static recoder r;
    r = (recoder){.random = {dlpk_mix(seed)}};
    r.in.err = r.out.err = jpeg_std_error(&r.errors);
    r.in.client_data = r.out.client_data = &r.jump;
    r.errors.error_exit = oracle_give_up;
    r.errors.output_message = oracle_stay_quiet;
    if (below(&r, 4) == 0)
        reshape(&r, data, size);
    bool done = recode(&r, data, size) && r.size <= room;
    jpeg_destroy_compress(&r.out);
    jpeg_destroy_decompress(&r.in);
    if (done)
        memcpy(data, r.bytes, r.size);
    return done ? r.size : size;
}

size_t fuzz_image_mutate(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    plot wanted;
    if (size <= sizeof wanted || memcmp(data, "\xFF\xD8", 2) != 0)
        return LLVMFuzzerMutate(data, size, room);
    size -= sizeof wanted;
    room -= sizeof wanted;
    memcpy(&wanted, data + size, sizeof wanted);
    if (seed % 4 == 0)
        LLVMFuzzerMutate((uint8_t *)&wanted, sizeof wanted, sizeof wanted);
    else if (seed % 4 == 1)
        size = try_recoding(data, size, room, seed);
    else
        size = LLVMFuzzerMutate(data, size, room);
    memcpy(data + size, &wanted, sizeof wanted);
    return size + sizeof wanted;
}
