/* The input is an image file and a plot; see forgery.h. A JPEG that packing admits must decode as
 * libjpeg-turbo decodes it, at every level. Any other file, and any forgery, must stay within its
 * buffers and leave the decoder fit for the next image. PNG and WebP files come along. */
#include "codec/jpeg/index.h"
#include "tests/codec/oracles.h"
#include "tests/fuzz/forgery.h"

/* Some tables are built only once so many bytes have been decoded with the same codes. */
enum { WARMING_BYTES = 16000, MOST_WARMING_ROUNDS = 16 };

typedef struct trial {
    specimen sound;
    bool is_admitted;
    int32_t reduction;
    dlpk_buffer whole;
    dlpk_random random;
} trial;

static bool is_jpeg(const trial *t)
{
    return t->sound.image.info.format == DLPK_IMAGE_JPEG;
}

static void try_decoding(dlpk_decoder *decoder, trial *t, dlpk_image image)
{
    dlpk_rect window = choose_window(&t->random, image, t->reduction);
    dlpk_buffer pixels = {0};
    dlpk_buffer fetched =
        fetch_window(&image, dlpk_stored_window(&image.info, t->reduction, window));
    image.data = fetched.data;
    dlpk_status status = decode_reduced(decoder, &image, t->reduction, window, &pixels);
    REQUIRE(fuzz_succeeded(status, &test_error) || status == DLPK_ERR_CONTENT ||
                status == DLPK_ERR_LIMIT,
            "%s", test_error.message);
    dlpk_buffer_free(&pixels);
    dlpk_buffer_free(&fetched);
}

static void expect_same_index(dlpk_decoder *decoder, const specimen *s)
{
    dlpk_buffer index = {0};
    CHECK_OK(dlpk_decoder_check(decoder, &s->image, &index, TEST_ERROR));
    REQUIRE(index.size == s->index.size && memcmp(index.data, s->index.data, index.size) == 0,
            "the index depends on the level");
    dlpk_buffer_free(&index);
}

static void try_level(dlpk_cpu cpu, trial *t, const specimen *forged)
{
    const dlpk_image *image = &t->sound.image;
    dlpk_decoder *decoder = new_decoder(cpu);
    if (image->index && cpu != dlpk_cpu_detect())
        expect_same_index(decoder, &t->sound);
    size_t rounds = 1;
    if (image->index && image->index_size == sizeof(dlpk_index_header) &&
        dlpk_random_below(&t->random, 16) == 0)
        rounds += DLPK_MIN(WARMING_BYTES / image->size, MOST_WARMING_ROUNDS);
    for (size_t round = 0; round < rounds; round++) {
        if (forged && round + 1 == rounds)
            try_decoding(decoder, t, forged->image);
        if (t->is_admitted)
            expect_reduced_window(decoder, dlpk_cpu_name(cpu), *image, t->reduction,
                                  choose_window(&t->random, *image, t->reduction), t->whole.data);
        else
            try_decoding(decoder, t, *image);
    }
    dlpk_decoder_destroy(decoder);
}

static void expect_lossless_baseline(const trial *t)
{
    dlpk_buffer file = {0}, whole;
    dlpk_status status =
        dlpk_jpeg_to_baseline(t->sound.file.data, t->sound.file.size, &file, TEST_ERROR);
    if (fuzz_succeeded(status, &test_error)) {
        CHECK_OK(verdict(&file));
        REQUIRE(oracle_jpeg(&file, &whole) && whole.size == t->whole.size &&
                    memcmp(whole.data, t->whole.data, whole.size) == 0,
                "the baseline file has other pixels");
        dlpk_buffer_free(&whole);
    }
    dlpk_buffer_free(&file);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return fuzz_image_mutate(data, size, room, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    trial t = {.reduction = 1};
    plot wanted;
    if (!specimen_take(data, size, &t.sound, &wanted))
        return 0;
    t.random = (dlpk_random){dlpk_mix(wanted.seed)};
    if (is_jpeg(&t) && wanted.seed & 4)
        t.reduction <<= wanted.seed & 3;
    dlpk_status status = admit(&t.sound.file, &t.sound.image, &t.sound.index);
    t.is_admitted = fuzz_succeeded(status, &test_error);
    if (t.is_admitted && is_jpeg(&t))
        REQUIRE(oracle_reduced_jpeg(&t.sound.file, t.reduction, &t.whole),
                "libjpeg-turbo refuses a file that was admitted");
    else if (t.is_admitted)
        t.whole = decode_file(&t.sound.file);

    specimen forged;
    bool is_forged = specimen_forge(&t.sound, &wanted, &forged);
    FOR_EACH_CPU (cpu)
        try_level(cpu, &t, is_forged ? &forged : NULL);
    if (t.is_admitted && is_jpeg(&t) && !t.sound.image.index && t.reduction == 1)
        expect_lossless_baseline(&t);
    specimen_free(&forged);
    specimen_free(&t.sound);
    dlpk_buffer_free(&t.whole);
    return 0;
}
