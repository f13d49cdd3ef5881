/* make_seeds ROOT: writes the seeds that need libjpeg-turbo's encoder, or the library with
 * checksums of 0. */
#include "tests/codec/jpegs.h"
#include "tests/fuzz/forgery.h"
#include "tests/fuzz/orders.h"
#include "tests/fuzz/scenes.h"
#include "tests/support/packs.h"

static const char *root;

/* The text lasts until the next call. */
static const char *next_path(const char *target)
{
    static char path[4096];
    static int number;
    snprintf(path, sizeof path, "%s/%s/made-%d", root, target, number++);
    return path;
}

/* Frees `file`. */
static void write_image(dlpk_buffer file)
{
    plot wanted = {.seed = (uint32_t)file.size};
    CHECK_OK(dlpk_buffer_append(&file, &wanted, sizeof wanted, TEST_ERROR));
    test_write_file(next_path("jpeg"), file.data, file.size);
    if (memmem(file.data, file.size, "\xFF\xC0\x00", 3))
        test_write_file(next_path("gpu"), file.data, file.size);
    dlpk_buffer_free(&file);
}

typedef enum coding { SEQUENTIAL, PROGRESSIVE, ARITHMETIC, AS_RGB, AS_CMYK } coding;

static void write_jpeg(recipe r, coding way)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    errors.output_message = oracle_stay_quiet;
    jpeg_create_compress(&jpeg);
    set_up_encoder(&jpeg, &r);
    jpeg.arith_code = way == ARITHMETIC;
    if (way == PROGRESSIVE)
        jpeg_simple_progression(&jpeg);
    if (way == AS_CMYK) {
        jpeg.input_components = 4;
        jpeg.in_color_space = JCS_CMYK;
    }
    if (way >= AS_RGB)
        jpeg_set_colorspace(&jpeg, jpeg.in_color_space);
    write_image(finish_jpeg(&jpeg, r.noise));
}

static void write_images(void)
{
    static const int layouts[][2] = {{0x11, 0},    {0x22, 0},    {0x11, 0x11}, {0x21, 0x11},
                                     {0x12, 0x11}, {0x22, 0x11}, {0x22, 0x12}, {0x41, 0x11}};
    for (int i = 0; i < (int)DLPK_COUNT(layouts); i++) {
        int luma = layouts[i][0], chroma = layouts[i][1];
        write_jpeg((recipe){130 + i, 36, 50, 90, luma, chroma, i % 3 * 2, true, false}, SEQUENTIAL);
        write_jpeg((recipe){17 + i, 25, 97, 255, luma, chroma, i % 2, i % 4, i == 2}, SEQUENTIAL);
        write_jpeg((recipe){30, 19 + i, 80, 60, luma, chroma, i % 3, true, false}, PROGRESSIVE);
    }
    write_jpeg((recipe){70, 300, 20, 110, 0x22, 0x11, 0, true, false}, SEQUENTIAL);
    write_jpeg((recipe){40, 40, 1, 0, 0x11, 0x11, 0, false, false}, SEQUENTIAL);
    for (coding way = ARITHMETIC; way <= AS_CMYK; way++)
        write_jpeg((recipe){35, 20, 60, 20, 0x22, 0x11, 0, false, false}, way);
    for (dlpk_image_format format = DLPK_IMAGE_JPEG; format <= DLPK_IMAGE_WEBP; format++)
        write_image(make_file(9, 7, 3, (dlpk_encoding){format, 50, .orientation = 6}));
}

static void write_noise(test_pack pack)
{
    dlpk_buffer file = test_read_file(test_pack_write("noise.dlpk", &pack));
    test_write_file(next_path("container"), file.data, file.size);
    dlpk_buffer_free(&file);
}

static void write_packs(void)
{
    for (uint32_t first = 0; first < FUZZ_SCENES; first++)
        fuzz_scenes_write(next_path("container"), first, 1 + first % 2);
    write_noise((test_pack){.count = 0});
    write_noise((test_pack){.count = 1, .first = 3});
    write_noise((test_pack){.count = 3, .options.chunk_size = 1});
    write_noise((test_pack){.count = 2, .options.part = {.number = 1, .count = 2}});
}

static void write_states(void)
{
    for (unsigned choice = 0; choice < FUZZ_ORDERS; choice++) {
        dlpk_loader *loader = fuzz_order_open(choice);
        dlpk_batch *batch;
        dlpk_state state;
        CHECK_OK(dlpk_loader_next(loader, &batch, TEST_ERROR));
        CHECK_OK(dlpk_loader_save(loader, &state, TEST_ERROR));
        char text[sizeof state.text + 1];
        test_write_file(next_path("state"), text,
                        snprintf(text, sizeof text, "%u%s", choice, state.text));
        dlpk_batch_release(batch);
        dlpk_loader_destroy(loader);
    }
}

int main(int count, char **arguments)
{
    REQUIRE(count == 2, "usage: make_seeds ROOT");
    root = arguments[1];
    write_images();
    write_packs();
    write_states();
    return 0;
}
