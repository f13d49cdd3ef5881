/* Generates a folder of JPEGs, one subfolder a class, for trying dlpack without a dataset.
 *
 *     make_pictures FOLDER [PICTURES_PER_CLASS]
 *
 * Each picture is a patterned disc on a cloudy ground, and the pattern is its class. Sizes, grain,
 * quality and chroma sampling vary so that the files cost about as much to decode as web photos. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <jpeglib.h>

enum { LONG_SIDE = 500, OCTAVES = 4 };
typedef enum pattern { CHECKS, COLUMNS, PLAIN, RINGS, ROWS, PATTERN_COUNT } pattern;
static const char *const class_names[PATTERN_COUNT] = {"checks", "columns", "plain", "rings",
                                                       "rows"};

typedef struct scene {
    pattern pattern;
    uint32_t seed;
    int width, height;
    float centre_x, centre_y, radius, frequency, grain;
    float ground[3], disc[3];
} scene;

static _Noreturn void fail(const char *path)
{
    fprintf(stderr, "make_pictures: %s: %s\n", path, strerror(errno));
    exit(1);
}

/* A number from -0.5 to 0.5 that depends on the arguments alone. */
static float noise(uint32_t seed, int x, int y)
{
    uint32_t bits = seed * 0x9E3779B1U + (uint32_t)x * 0x85EBCA77U + (uint32_t)y * 0xC2B2AE3DU;
    bits = (bits ^ (bits >> 16)) * 0x7FEB352DU;
    bits = (bits ^ (bits >> 15)) * 0x846CA68BU;
    return (float)(bits >> 8) / (1 << 24) - 0.5f;
}

static float mix(float a, float b, float share)
{
    return a + (b - a) * share;
}

/* Noise that changes over 2^`shift` pixels. */
static float smooth_noise(uint32_t seed, int x, int y, int shift)
{
    int left = x >> shift, top = y >> shift;
    float across = (float)(x - (left << shift)) / (float)(1 << shift);
    float down = (float)(y - (top << shift)) / (float)(1 << shift);
    return mix(mix(noise(seed, left, top), noise(seed, left + 1, top), across),
               mix(noise(seed, left, top + 1), noise(seed, left + 1, top + 1), across), down);
}

static float between(float low, float high)
{
    return mix(low, high, (float)rand() / (float)RAND_MAX);
}

static scene random_scene(pattern kind)
{
    scene s = {.pattern = kind, .seed = (uint32_t)rand()};
    int short_side = (int)between(333, 400);
    bool portrait = rand() % 4 == 0;
    s.width = portrait ? short_side : LONG_SIDE;
    s.height = portrait ? LONG_SIDE : short_side;
    s.centre_x = between(0.4f, 0.6f) * (float)s.width;
    s.centre_y = between(0.4f, 0.6f) * (float)s.height;
    s.radius = between(130, 190);
    s.frequency = between(0.06f, 0.1f);
    s.grain = between(10, 45);
    for (int c = 0; c < 3; c++) {
        s.ground[c] = between(70, 170);
        s.disc[c] = between(80, 180);
    }
    return s;
}

/* From -1 to 1, at (x, y) from the disc's centre. */
static float pattern_at(const scene *s, float x, float y)
{
    switch (s->pattern) {
    case CHECKS:
        return sinf(x * s->frequency) * sinf(y * s->frequency);
    case COLUMNS:
        return sinf(x * s->frequency);
    case RINGS:
        return sinf(sqrtf(x * x + y * y) * s->frequency);
    case ROWS:
        return sinf(y * s->frequency);
    default:
        return 0;
    }
}

static void paint_pixel(const scene *s, int x, int y, uint8_t *rgb)
{
    /* As in photos, coarse detail is stronger than fine detail, and colour has less of either. */
    float light = s->grain * noise(s->seed, x, y);
    for (int octave = 0; octave < OCTAVES; octave++)
        light += (25.0f + 12.0f * (float)octave) * smooth_noise(s->seed, x, y, 1 + 2 * octave);
    float tint = 24 * smooth_noise(s->seed + 1, x, y, 2);

    float dx = (float)x - s->centre_x, dy = (float)y - s->centre_y;
    bool on_disc = dx * dx + dy * dy < s->radius * s->radius;
    if (on_disc)
        light += 60 * pattern_at(s, dx, dy);
    for (int c = 0; c < 3; c++) {
        float value = (on_disc ? s->disc[c] : s->ground[c]) + light + tint * (float)(c - 1);
        rgb[c] = value < 0 ? 0 : value > 255 ? 255 : (uint8_t)value;
    }
}

static void write_picture(const char *path, const scene *s)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        fail(path);
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = (JDIMENSION)s->width;
    jpeg.image_height = (JDIMENSION)s->height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, (int)between(90, 98), TRUE);
    jpeg.optimize_coding = TRUE;
    int luma_sampling = rand() % 3 == 0 ? 2 : 1; /* 4:2:0 or 4:4:4 */
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = luma_sampling;

    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < s->height; y++) {
        uint8_t row[LONG_SIDE * 3];
        for (int x = 0; x < s->width; x++)
            paint_pixel(s, x, y, row + 3 * x);
        jpeg_write_scanlines(&jpeg, (JSAMPROW[]){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    if (fclose(file) != 0)
        fail(path);
}

int main(int argc, char **argv)
{
    char *rest = "";
    long per_class = argc == 3 ? strtol(argv[2], &rest, 10) : 100;
    if (argc < 2 || argc > 3 || *rest || per_class < 1) {
        fprintf(stderr, "usage: make_pictures FOLDER [PICTURES_PER_CLASS]\n");
        return 2;
    }
    /* A folder that exists already is refused, so that no file is ever overwritten. */
    if (mkdir(argv[1], 0777) != 0)
        fail(argv[1]);
    for (pattern kind = 0; kind < PATTERN_COUNT; kind++) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", argv[1], class_names[kind]);
        if (mkdir(path, 0777) != 0)
            fail(path);
        for (long number = 0; number < per_class; number++) {
            snprintf(path, sizeof path, "%s/%s/%04ld.jpg", argv[1], class_names[kind], number);
            scene s = random_scene(kind);
            write_picture(path, &s);
        }
    }
    return 0;
}
